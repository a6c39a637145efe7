"""One live connection: utterance after utterance, sound or text in and frames out."""

import asyncio
import contextlib
import math
import time
from typing import Any

import numpy as np
from pydantic import ValidationError
from starlette.websockets import WebSocket, WebSocketDisconnect

from emoanim.errors import InputError, RunError, located
from emoanim.face import oculus, presets, shapes
from emoanim.inference.chunk import Chunk
from emoanim.live.reply import Reply, Spoken
from emoanim.serving import messages, notes
from emoanim.serving.forms import LiveQuery, explained
from emoanim.serving.idler import Idler
from emoanim.serving.inbox import Audio, Inbox
from emoanim.serving.outbox import Outbox
from emoanim.serving.queues import first_of
from emoanim.serving.service import Service
from emoanim.serving.speaker import TextAllowance
from emoanim.speech.choice import or_hosts
from emoanim.timeline.reading import Typed

_POLICY_VIOLATION, _RESTARTING, _TRY_LATER = 1008, 1012, 1013
_TURN_SECONDS = 0.5  # The most that one stream animates before the others have their turn.
_STOP_SECONDS = 0.12  # A full stop ends its sentence once no text has followed for this long.
_LULL_SECONDS = 0.4  # A reply whose text is this late gives way to the idle face.
_ONE_KIND = "an utterance is either sound or text. Send finish before the other kind."


class _Closing(Exception):
    """Ends a connection. Its arguments are the close code and the message."""


async def serve(socket: WebSocket, service: Service) -> None:
    """Runs one connection. It accepts even one that it refuses, so that a browser can read why."""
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
        self._at_rest = asyncio.Event()  # Set between utterances.
        self._allowance = TextAllowance(self._limits)
        self._outbox = Outbox(socket, query, self._limits.stall_seconds)
        self._idler = Idler(self._outbox, query, service)
        self._begin(0)

    async def run(self) -> None:
        ready = {
            "fps": float(self._query.arguments()["fps"]),
            "names": shapes.NAMES,
            "presets": presets.NAMES,
            "visemes": oculus.NAMES,
            "emotions": self._service.animator.emotions,
        }
        await self._outbox.send("ready", ready)
        async with asyncio.TaskGroup() as tasks:
            for task in self._read, self._perform, self._idler.run, self._close_when_drained:
                tasks.create_task(task())

    def _begin(self, utterance: int) -> None:
        self._utterance, self._heard, self._split_sample = utterance, 0, bytearray()
        self._stream = self._service.animator.stream(
            lookahead=self._query.lookahead, **self._arguments()
        )
        self._stream.feed(emotion=self._emotion)
        self._reply: Reply | None = None
        self._early_cues: list[str] = []  # Kept in case the utterance turns out to be text.
        self._is_too_long = False
        self._idler.utterance, self._idler.patience = utterance, None
        self._idler.wake()

    def _arguments(self) -> dict[str, Any]:
        query, arguments = self._query, self._query.arguments()
        arguments["seed"] += self._utterance  # Or each would blink at the same moments.
        timeline = Typed(query.emotions) if query.emotions and self._emotion is None else None
        return arguments | {"emotions": timeline, "sample_rate": query.sample_rate}

    @property
    def _has_begun(self) -> bool:
        return bool(self._heard or self._reply)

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
                await self._admit(message["bytes"] if text is None else messages.read_command(text))
            except InputError as error:
                await self._complain(error)
            await asyncio.sleep(0)  # A flood of messages would otherwise keep the loop.

    async def _admit(self, item: bytes | messages.Command) -> None:
        if isinstance(item, messages.Finish | messages.Interrupt):
            self._allowance.end_utterance()
        if not isinstance(item, messages.Text):
            await self._inbox.put(item)
            return
        allowed, complaint = self._allowance.admit(item.text)
        if complaint:
            await self._complain(complaint, self._allowance.utterance)
        if allowed:
            await self._inbox.put(messages.Text(allowed))

    async def _perform(self) -> None:
        while True:
            if not self._has_begun and not self._inbox:
                self._at_rest.set()
            item = await self._next_item()
            self._at_rest.clear()
            match item:
                case Audio():
                    await self._hear(item)
                case messages.Text():
                    await self._say(item.text)
                case messages.Emotion():
                    await self._feel(item.emotion)
                case messages.Cue():
                    await self._cue(item.cue)
                case messages.Idle():
                    self._idler.manner = item.manner
                    self._idler.wake()
                case messages.Finish():
                    await self._finish()
                case messages.Interrupt():
                    self._outbox.cut_off(item.at, item.utterance)
                    await self._end("interrupted")
            await asyncio.sleep(0)

    async def _next_item(self) -> Audio | messages.Command:
        try:
            async with asyncio.timeout(
                _STOP_SECONDS if self._reply and self._reply.awaits_space else None
            ):
                return await self._inbox.get()
        except TimeoutError:
            return messages.Text(" ")

    async def _hear(self, audio: Audio) -> None:
        if self._reply:
            await self._complain(_ONE_KIND, self._utterance)
            return
        data, width = self._split_sample + audio.data, self._dtype.itemsize
        samples = np.frombuffer(data, self._dtype, len(data) // width)
        self._split_sample = data[samples.nbytes :]
        with located(f"with encoding={self._query.encoding}"):
            self._stream.feed(samples)
        self._heard += len(samples)
        is_hurried = self._service.stream_count == 1 or bool(self._inbox)
        await self._send_frames(await self._service.batcher.pull(self._stream, is_hurried))
        self._service.metrics.latency.observe(time.monotonic() - audio.arrival)

    async def _say(self, text: str) -> None:
        if self._heard:
            await self._complain(_ONE_KIND, self._utterance)
            return
        if self._reply is None:
            settings = self._service.settings
            self._reply = Reply(
                self._service.animator,
                voice=or_hosts(settings.voice, self._query.avatar),
                speed=self._query.speed,
                sounds=settings.sounds,
                **self._arguments(),
            )
            self._stream = self._reply.stream
            self._stream.feed(emotion=self._emotion)
            for cue in self._early_cues:
                self._stream.feed(cue=cue)
        if not self._is_too_long:
            self._reply.push(text)  # We drop the iterator, which would speak on the event loop.
            await self._speak(self._reply)

    async def _speak(self, reply: Reply) -> None:
        """Sends the clauses that are due. An interruption doesn't wait for the voice."""
        warned: list[str] = []

        def speak_next() -> Spoken | None:
            with notes.collected(warned):
                return reply.speak_next()

        while reply.is_due and not self._is_too_long and not self._inbox.interrupted.is_set():
            deadline = max(self._outbox.speech_ends, time.monotonic())
            job = self._service.speaker.run(speak_next, deadline)
            interrupted = asyncio.create_task(self._inbox.interrupted.wait())
            try:
                await first_of(job, interrupted)
            finally:
                job.cancel()
                interrupted.cancel()
            if job.cancelled():
                return
            for note in warned[:5]:
                await self._outbox.send("warning", {"utterance": self._utterance, "message": note})
            warned.clear()
            try:
                spoken = job.result()
            except (InputError, RunError) as error:
                await self._complain(error, self._utterance)
            else:
                await self._send_speech(spoken)

    async def _feel(self, emotion: str) -> None:
        try:
            self._stream.feed(emotion=emotion)
            self._emotion = self._idler.emotion = emotion
        except InputError as error:
            await self._complain(error)

    async def _cue(self, cue: str) -> None:
        idle = None if self._has_begun else self._idler.showing
        try:
            (idle.stream if idle else self._stream).feed(cue=cue)
        except InputError as error:
            await self._complain(error)
        else:
            if not idle and not self._has_begun:
                self._early_cues.append(cue)

    async def _finish(self) -> None:
        if self._reply:
            self._reply.finish()
            await self._speak(self._reply)
        elif self._heard:
            self._stream.end()
            await self._send_frames(await self._service.batcher.pull(self._stream, is_hurried=True))
        await self._end(
            "interrupted" if self._reply and self._inbox.interrupted.is_set() else "finished"
        )

    async def _end(self, kind: str) -> None:
        await self._outbox.send(kind, {"utterance": self._utterance})
        self._begin(self._utterance + 1)

    async def _close_when_drained(self) -> None:
        await self._service.draining.wait()
        await self._at_rest.wait()
        raise _Closing(_RESTARTING, "the server is shutting down")

    async def _send_frames(self, chunk: Chunk) -> None:
        if len(chunk):
            self._idler.patience = math.inf
        heard = self._heard / self._query.sample_rate
        await self._outbox.send_frames(chunk, self._utterance, heard)

    async def _send_speech(self, spoken: Spoken | None) -> None:
        if spoken and spoken.end > self._limits.seconds:
            self._is_too_long = True
            limit = f"the speech is longer than the limit of {self._limits.seconds} seconds"
            await self._complain(f"{limit}, and its rest is left out", self._utterance)
        elif spoken:
            self._idler.patience = _LULL_SECONDS
            await self._outbox.send_speech(spoken, self._utterance)

    async def _complain(self, error: Exception | str, utterance: int | None = None) -> None:
        place = {} if utterance is None else {"utterance": utterance}
        await self._outbox.send("error", {"message": str(error)} | place)
