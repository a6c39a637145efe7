"""A Pipecat frame processor that gives a pipeline's speech a face. It needs the `pipecat` extra."""

import asyncio
import collections
import dataclasses
import math
import time
from typing import Any

import numpy as np

from emoanim.audio.clock import SAMPLE_RATE
from emoanim.errors import InputError, needs_extra
from emoanim.face import shapes
from emoanim.inference.animator import Animator, load
from emoanim.inference.chunk import Chunk
from emoanim.inference.frame_rate import FrameRate, parse_frame_rate
from emoanim.inference.stream import Stream
from emoanim.inference.style import NATURAL, Style
from emoanim.live.seam import Seam

with needs_extra("pipecat"):
    from pipecat.frames import frames as pipecat
    from pipecat.processors.frame_processor import FrameDirection, FrameProcessor

_Speech = pipecat.TTSAudioRawFrame | pipecat.SpeechOutputAudioRawFrame
_LULL_SECONDS = 0.3  # Speech that stops for this long has ended, though no frame says so.
_MESSAGE_SECONDS, _MESSAGE_FRAMES = 0.2, 24  # LiveKit takes no message over 15 KiB.
_RESTING_SECONDS = 0.4  # Of silence after an interruption, in which the mouth comes to rest.


@dataclasses.dataclass
class EmotionFrame(pipecat.DataFrame):
    """Sets an emotion, acts a cue, or both, from the next speech on. See `Stream.push`."""

    emotion: str | None = None
    cue: str | None = None


@dataclasses.dataclass
class FaceFrame(pipecat.OutputTransportMessageFrame):
    """The face during the speech that follows it.

    An output transport keeps it in step with that speech, and sends its `message` to the client.

    Attributes:
        utterance: Counts from 0.
        frames: Their times are seconds from the utterance's first sample.
    """

    utterance: int
    frames: Chunk


@dataclasses.dataclass
class _LullFrame(pipecat.ControlFrame):
    """Marks a pause in speech. As a frame, it is handled between others, never during one."""

    speech_count: int


class FaceProcessor(FrameProcessor):
    """Goes between a speech service and the output transport, and passes every frame on in order.

    Speech waits only for the look-ahead's worth that follows it, so that its `FaceFrame` can go
    first. `emotion` holds until an `EmotionFrame`, and the rest are as for `Animator.stream`.
    """

    def __init__(
        self,
        model: Animator | None = None,
        emotion: str | None = None,
        *,
        fps: FrameRate = 30,
        seed: int = 0,
        style: Style = NATURAL,
        lookahead: str = "short",
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self._model, self._emotion, self._seed = model or load(), emotion, seed
        self._fps, self._style, self._lookahead = parse_frame_rate(fps), style, lookahead
        self._seam, self._utterance, self._cues = Seam(), -1, list[str]()
        self._stream: Stream | None = None
        self._rate, self._speech_count, self._seconds = 0, 0, 0.0
        # Frames that wait, each with the time in the utterance that the face must reach first.
        self._held = collections.deque[tuple[float, pipecat.Frame]]()
        self._speech_ends = 0.0  # When what was passed on will have played.
        self._lull: asyncio.Task[None] | None = None
        self._model.model.info.config.require_weights("a pipeline")
        # This refuses bad arguments, and compiles, before the pipeline runs.
        self._new_stream(SAMPLE_RATE)

    async def process_frame(self, frame: pipecat.Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        if isinstance(frame, pipecat.InterruptionFrame):
            await self.push_frame(frame, direction)
            await self._interrupt()
        elif isinstance(frame, pipecat.SystemFrame) or direction is FrameDirection.UPSTREAM:
            await self.push_frame(frame, direction)
        elif isinstance(frame, _Speech):
            await self._hear(frame)
        elif isinstance(frame, EmotionFrame):
            await self._direct(frame)
        elif isinstance(frame, _LullFrame):
            if frame.speech_count == self._speech_count:
                await self._finish()
        else:
            if isinstance(frame, pipecat.TTSStoppedFrame | pipecat.EndFrame | pipecat.StopFrame):
                await self._finish()
            if self._held:
                self._held.append((self._seconds, frame))
            else:
                await self.push_frame(frame)

    async def cleanup(self) -> None:
        await super().cleanup()
        await self._stop_waiting()

    def _new_stream(self, rate: int) -> Stream:
        stream = self._model.stream(
            fps=self._fps,
            seed=self._seed + self._utterance + 1,
            sample_rate=rate,
            style=self._style,
            lookahead=self._lookahead,
        )
        stream.feed(emotion=self._emotion)
        for cue in self._cues:
            stream.feed(cue=cue)
        return stream

    def _begin(self, rate: int) -> Stream:
        self._stream, self._rate, self._seconds = self._new_stream(rate), rate, 0.0
        self._utterance, self._cues = self._utterance + 1, []
        return self._stream

    async def _hear(self, frame: _Speech) -> None:
        await self._stop_waiting()
        if frame.sample_rate != self._rate:
            await self._finish()
        stream = self._stream or self._begin(frame.sample_rate)
        samples = np.frombuffer(frame.audio, "<i2", frame.num_frames * frame.num_channels)
        self._speech_count += 1
        self._seconds += frame.num_frames / frame.sample_rate
        self._held.append((self._seconds, frame))
        chunk = await asyncio.to_thread(stream.push, samples.reshape(-1, frame.num_channels))
        if len(chunk):
            await self._release(chunk, until=chunk.times[-1] + 1 / float(self._fps))
        self._lull = self.create_task(self._end_in_lull(self._speech_count))

    async def _direct(self, frame: EmotionFrame) -> None:
        try:
            stream = self._stream or self._new_stream(SAMPLE_RATE)
            stream.feed(emotion=frame.emotion, cue=frame.cue)
        except InputError as error:
            await self.push_error(str(error))
            return
        self._emotion = frame.emotion or self._emotion
        self._cues += [frame.cue] if frame.cue and not self._stream else []

    async def _finish(self) -> None:
        if stream := self._stream:
            self._stream = None
            await self._release(await asyncio.to_thread(stream.finish), until=np.inf)

    async def _interrupt(self) -> None:
        """Eases to rest from the frame that the clock says was showing."""
        unplayed = self._speech_ends - time.monotonic()
        was_speaking = self._stream is not None or unplayed > 0
        kept = [frame for _, frame in self._held if not frame.interruptible]
        self._held.clear()
        if was_speaking:
            self._seam.forget(round(unplayed * self._fps))
            self._begin(SAMPLE_RATE).feed(np.zeros(round(_RESTING_SECONDS * SAMPLE_RATE)))
            await self._finish()
        self._speech_ends = 0.0
        for frame in kept:
            await self.push_frame(frame)

    async def _release(self, chunk: Chunk, until: float) -> None:
        """Sends frames in short messages, and then the speech that waited for them."""
        size = min(math.ceil(_MESSAGE_SECONDS * self._fps), _MESSAGE_FRAMES)
        for first in range(0, len(chunk), size):
            part = self._seam.eased(chunk.part(slice(first, first + size)), self._utterance)
            self._speech_ends = max(self._speech_ends, time.monotonic()) + len(part) / self._fps
            await self.push_frame(FaceFrame(self._message(part), self._utterance, part))
        while self._held and self._held[0][0] <= until + 1e-9:
            await self.push_frame(self._held.popleft()[1])

    def _message(self, chunk: Chunk) -> dict[str, Any]:
        """Returns frames as an RTVI server message, which clients hand to `onServerMessage`."""
        rows = {"times": chunk.times, "frames": chunk.weights, "head": chunk.head}
        data = {"type": "emoanim", "utterance": self._utterance} | {
            name: values.astype(float).round(4).tolist()
            for name, values in rows.items()
            if values is not None
        }
        names = {"names": list(shapes.NAMES)} if chunk.times[0] == 0 else {}
        return {"label": "rtvi-ai", "type": "server-message", "data": data | names}

    async def _end_in_lull(self, speech_count: int) -> None:
        await asyncio.sleep(_LULL_SECONDS)
        await self.queue_frame(_LullFrame(speech_count))

    async def _stop_waiting(self) -> None:
        if lull := self._lull:
            self._lull = None
            await self.cancel_task(lull)
