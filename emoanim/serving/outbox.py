"""Sends a live client's messages, and estimates how much of them it has played."""

import asyncio
import math
import time
from typing import Any

import msgspec
import numpy as np
from starlette.websockets import WebSocket, WebSocketDisconnect

from emoanim.errors import InputError
from emoanim.inference.chunk import Chunk
from emoanim.live.reply import Spoken
from emoanim.live.seam import Seam
from emoanim.serving import messages
from emoanim.serving.forms import LiveQuery

_IDLE = -1  # The seam's utterance number for idle frames.
_MESSAGE_SECONDS = 0.5  # Of speech. Some clients take no message over 1 MiB.


class Outbox:
    """Sends a client's messages, assuming that it plays each frame as soon as it can.

    Attributes:
        speech_ends: When the utterances that were sent will have played, on the monotonic clock.
        idle_ends: The same for idle frames, or None unless they were the last to be sent.
        changes: A count that grows whenever idle frames that are being made become out of date.
    """

    def __init__(self, socket: WebSocket, query: LiveQuery, stall_seconds: int) -> None:
        self._socket, self._query, self._stall_seconds = socket, query, stall_seconds
        self._seam, self._fps = Seam(), float(query.arguments()["fps"])
        self._last_utterance = 0
        self.speech_ends, self.changes = -math.inf, 0
        self.idle_ends: float | None = None

    async def send(self, kind: str, fields: dict[str, Any]) -> None:
        text = msgspec.json.encode({"type": kind} | fields).decode()
        try:
            async with asyncio.timeout(self._stall_seconds):
                await self._socket.send_text(text)
        except TimeoutError:
            raise InputError("the client has stopped reading") from None
        except RuntimeError:  # Uvicorn raises this if the socket has closed meanwhile.
            raise WebSocketDisconnect from None

    async def send_frames(self, chunk: Chunk, utterance: int, heard: float) -> None:
        if not len(chunk):
            return
        start = max(self.speech_ends, time.monotonic())
        if self.idle_ends is not None:  # The client drops the idle frames that it hasn't shown.
            self._seam.forget(round((self.idle_ends - start) * self._fps))
        self.speech_ends, self.idle_ends = start + len(chunk) / self._fps, None
        self._last_utterance = utterance
        self.changes += 1
        fields = self._curves(chunk, utterance)
        await self.send("frames", {"utterance": utterance, "heard": heard} | fields)

    async def send_speech(self, spoken: Spoken, utterance: int) -> None:
        """Sends a stretch of speech. Words and frames go first, so the sound never plays alone."""
        if spoken.words:
            words = messages.words(spoken.words)
            await self.send("words", {"utterance": utterance, "words": words})
        rate, frames = spoken.sample_rate, spoken.frames
        size, done = round(_MESSAGE_SECONDS * rate), 0
        for first in range(0, max(len(spoken.samples), 1), size):
            samples, start = spoken.samples[first : first + size], spoken.start + first / rate
            end, is_last = start + len(samples) / rate, first + size >= len(spoken.samples)
            count = len(frames) if is_last else int(np.searchsorted(frames.times, end))
            await self.send_frames(frames.part(slice(done, count)), utterance, end)
            if len(samples):
                data = messages.encoded(samples, self._query.encoding)
                await self.send("sound", {"utterance": utterance, "start": start, "samples": data})
            done = count
            await asyncio.sleep(0)

    async def send_idle(self, chunk: Chunk, manner: str, utterance: int) -> None:
        if len(chunk):
            start = max(self.idle_ends or self.speech_ends, time.monotonic())
            self.idle_ends = start + len(chunk) / self._fps
            fields = self._curves(chunk, _IDLE)
            await self.send("idle", {"utterance": utterance, "manner": manner} | fields)

    def cut_off(self, at: float | None, utterance: int | None) -> None:
        """Records that the client stopped playing, `at` seconds into an utterance if it says."""
        utterance = self._last_utterance if utterance is None else utterance
        if at is not None and self._seam.rewind(at, utterance):
            self.idle_ends = None
            self.changes += 1
        self.speech_ends = -math.inf

    def _curves(self, chunk: Chunk, utterance: int) -> dict[str, Any]:
        eased = self._seam.eased(chunk, utterance)
        return messages.curves(eased, self._query.presets, self._query.visemes)
