"""One live connection: utterance after utterance, sound in and frames out."""

import asyncio
import contextlib
import time
from typing import Any

import msgspec
import numpy as np
from pydantic import ValidationError
from starlette.websockets import WebSocket, WebSocketDisconnect

from emoanim.errors import InputError, located
from emoanim.face import oculus, presets, shapes
from emoanim.inference import stream as streams
from emoanim.inference.performance import Chunk
from emoanim.serving import messages
from emoanim.serving.forms import LiveQuery, explained
from emoanim.serving.inbox import Audio, Inbox
from emoanim.serving.seam import Seam
from emoanim.serving.service import Service
from emoanim.timeline.reading import Typed

_POLICY_VIOLATION, _RESTARTING, _TRY_LATER = 1008, 1012, 1013
_TURN_SECONDS = 0.5  # The most that one stream animates before the others have their turn.
_NO_SOUND = np.zeros(0, np.float32)


class _Closing(Exception):
    """Its arguments are the close code and the message."""


async def serve(socket: WebSocket, service: Service) -> None:
    """Refusals come after the handshake, since a browser's script can't read any other."""
    await socket.accept()
    try:
        if service.draining.is_set():
            raise _Closing(_RESTARTING, "the server is shutting down")
        if service.stream_count >= (most := service.settings.limits.streams):
            raise _Closing(_TRY_LATER, f"the server is at its limit of {most} streams")
        with service.counting_stream():
            await _Session(socket, service).run()
    except* (_Closing, InputError) as group:
        error = group.exceptions[0]
        code, text = error.args if isinstance(error, _Closing) else (_POLICY_VIOLATION, str(error))
        with contextlib.suppress(WebSocketDisconnect, RuntimeError, TimeoutError):
            async with asyncio.timeout(1):
                await socket.send_json({"type": "error", "message": text})
                await socket.close(code)
    except* WebSocketDisconnect:
        pass


class _Session:
    def __init__(self, socket: WebSocket, service: Service) -> None:
        try:
            self._query = query = LiveQuery.model_validate(dict(socket.query_params))
        except ValidationError as error:
            raise InputError(explained(error.errors())) from None
        self._socket, self._service, self._limits = socket, service, service.settings.limits
        self._dtype = np.dtype(query.encoding).newbyteorder("<")
        self._inbox = Inbox(round(_TURN_SECONDS * query.sample_rate) * self._dtype.itemsize)
        self._emotion: str | None = None
        self._at_rest = asyncio.Event()  # Between utterances.
        self._seam = Seam()
        self._begin(0)

    async def run(self) -> None:
        ready = {
            "fps": float(self._query.arguments()["fps"]),
            "names": shapes.NAMES,
            "presets": presets.NAMES,
            "visemes": oculus.NAMES,
            "emotions": self._service.animator.emotions,
        }
        await self._send("ready", ready)
        async with asyncio.TaskGroup() as tasks:
            for task in self._read, self._perform, self._close_when_drained:
                tasks.create_task(task())

    def _begin(self, utterance: int) -> None:
        query, arguments = self._query, self._query.arguments()
        arguments["seed"] += utterance  # Or each would blink at the same moments.
        timeline = Typed(query.emotions) if query.emotions and self._emotion is None else None
        arguments |= {"sample_rate": query.sample_rate, "lookahead": query.lookahead}
        self._stream = self._service.animator.stream(timeline, **arguments)
        streams.hear(self._stream, _NO_SOUND, self._emotion)
        self._utterance, self._heard, self._split_sample = utterance, 0, bytearray()

    async def _read(self) -> None:
        while True:
            try:
                async with asyncio.timeout(self._limits.idle_seconds):
                    message = await self._socket.receive()
            except TimeoutError:
                raise InputError(f"nothing came for {self._limits.idle_seconds} seconds") from None
            if message["type"] == "websocket.disconnect":
                raise WebSocketDisconnect
            text = message.get("text")
            try:
                await self._inbox.put(
                    message["bytes"] if text is None else messages.read_command(text)
                )
            except InputError as error:
                await self._send("error", {"message": str(error)})
            await asyncio.sleep(0)  # A flood of messages would otherwise keep the loop.

    async def _perform(self) -> None:
        while True:
            if not self._heard and not self._inbox:
                self._at_rest.set()
            item = await self._inbox.get()
            self._at_rest.clear()
            if isinstance(item, Audio):
                await self._hear(item)
            elif isinstance(item, messages.Emotion):
                await self._feel(item.emotion)
            elif isinstance(item, messages.Cue):
                await self._cue(item.cue)
            else:
                await self._end(is_interrupted=isinstance(item, messages.Interrupt))
            await asyncio.sleep(0)

    async def _hear(self, audio: Audio) -> None:
        data, width = self._split_sample + audio.data, self._dtype.itemsize
        samples = np.frombuffer(data, self._dtype, len(data) // width)
        self._split_sample = data[samples.nbytes :]
        with located(f"with encoding={self._query.encoding}"):
            streams.hear(self._stream, samples)
        self._heard += len(samples)
        is_hurried = self._service.stream_count == 1 or bool(self._inbox)
        await self._service.batcher.catch_up(self._stream, is_hurried)
        await self._send_frames(await self._service.batcher.settled(self._stream))
        self._service.metrics.latency.observe(time.monotonic() - audio.arrival)

    async def _feel(self, emotion: str) -> None:
        try:
            streams.hear(self._stream, _NO_SOUND, emotion)
            self._emotion = emotion
        except InputError as error:
            await self._send("error", {"message": str(error)})

    async def _cue(self, cue: str) -> None:
        try:
            streams.hear(self._stream, _NO_SOUND, cue=cue)
        except InputError as error:
            await self._send("error", {"message": str(error)})

    async def _end(self, is_interrupted: bool) -> None:
        if self._heard and not is_interrupted:
            await self._send_frames(await self._service.batcher.finish(self._stream))
        kind = "interrupted" if is_interrupted else "finished"
        await self._send(kind, {"utterance": self._utterance})
        self._begin(self._utterance + 1)

    async def _close_when_drained(self) -> None:
        await self._service.draining.wait()
        await self._at_rest.wait()
        raise _Closing(_RESTARTING, "the server is shutting down")

    async def _send_frames(self, chunk: Chunk) -> None:
        if len(chunk):
            chunk = self._seam.eased(chunk)
            place = {"utterance": self._utterance, "heard": self._heard / self._query.sample_rate}
            curves = messages.curves(chunk, self._query.presets, self._query.visemes)
            await self._send("frames", place | curves)

    async def _send(self, kind: str, fields: dict[str, Any]) -> None:
        text = msgspec.json.encode({"type": kind} | fields).decode()
        try:
            async with asyncio.timeout(self._limits.stall_seconds):
                await self._socket.send_text(text)
        except TimeoutError:
            raise InputError("the client has stopped reading") from None
        except RuntimeError:  # The server's word for a socket that has closed meanwhile.
            raise WebSocketDisconnect from None
