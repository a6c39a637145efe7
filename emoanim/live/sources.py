"""Live sound from a pipe or a microphone."""

import collections
import logging
import queue
import sys
import threading
import time
from collections.abc import Iterator, Sequence

import numpy as np

from emoanim.errors import InputError, needs_extra
from emoanim.files import BinaryFile
from emoanim.inference.chunk import Chunk
from emoanim.inference.stream import Stream

_BLOCKS_A_SECOND = 50
_READ_AHEAD_BLOCKS = 60 * _BLOCKS_A_SECOND
_JUDGED_BLOCKS = 3 * _BLOCKS_A_SECOND
_JITTER_SECONDS = 0.04
_LONGEST_PERIOD_SECONDS = 0.35
_CONTAINERS = (b"RIFF", b"OggS", b"fLaC", b"ID3\x03", b"ID3\x04")
_log = logging.getLogger(__name__)


class Pipe:
    """Mono, 16-bit, little-endian samples from another program, read as soon as they are written.

    A file or a synthesiser writes faster than its sound plays, and has to be paced. A recorder
    writes as its sound happens, so whatever of it is waiting is only delay. The times at which
    the blocks arrive tell the two apart.
    """

    def __init__(self, file: BinaryFile, rate: int) -> None:
        self._file, self._rate = file, rate
        self._blocks: queue.Queue[tuple[float, bytes]] = queue.Queue(_READ_AHEAD_BLOCKS)
        self._arrivals: collections.deque[float] = collections.deque(maxlen=_JUDGED_BLOCKS)
        self._arrival = 0.0  # Of the block that is being animated.

    def animated(self, stream: Stream) -> Iterator[Chunk]:
        threading.Thread(target=self._read, daemon=True).start()
        if (block := self._next()).startswith(_CONTAINERS):
            raise InputError(
                "standard input takes raw samples, and this is a sound file. Give its name, or "
                f"pipe it through: ffmpeg -i - -f s16le -ac 1 -ar {self._rate} -"
            )
        while block:
            yield stream.push(np.frombuffer(block, "<i2", len(block) // 2))
            block = self._next()
        yield stream.finish()

    def is_behind(self) -> bool:
        # Once the queue fills, even a file arrives at the pace at which it is played.
        is_held_back = self._blocks.qsize() > _READ_AHEAD_BLOCKS // 2
        waited = time.monotonic() - self._arrival
        return not is_held_back and lags_live_sound(list(self._arrivals.copy()), waited)

    def _next(self) -> bytes:
        self._arrival, block = self._blocks.get()
        return block

    def _read(self) -> None:
        try:
            while block := self._file.read(2 * (self._rate // _BLOCKS_A_SECOND)):
                self._arrivals.append(now := time.monotonic())
                self._blocks.put((now, block))
        finally:
            self._blocks.put((time.monotonic(), b""))


def lags_live_sound(arrivals: Sequence[float], waited: float) -> bool:
    """Tells whether blocks come steadily in real time, and one has waited longer than it must."""
    if len(arrivals) < _JUDGED_BLOCKS:
        return False
    # A recorder writes several blocks at once, and the last of them waits for the others to play.
    period = np.diff(arrivals).max() + _JITTER_SECONDS
    drift = abs(arrivals[-1] - arrivals[0] - len(arrivals) / _BLOCKS_A_SECOND)
    return bool(drift < period < min(waited, _LONGEST_PERIOD_SECONDS))


def from_microphone(stream: Stream, device: str | None, rate: int) -> Iterator[Chunk]:
    """Animates a microphone. Each line that is typed meanwhile is the next emotion."""
    try:
        with needs_extra("microphone"):
            import sounddevice
    except OSError:
        raise InputError("a microphone needs PortAudio, which is Debian's libportaudio2") from None
    try:
        chosen = int(device) if device and device.isdecimal() else device
        microphone = sounddevice.InputStream(rate, device=chosen, channels=1, latency="low")
    except (sounddevice.PortAudioError, ValueError) as error:
        raise InputError(
            f"can't open the microphone: {error}. 'python -m sounddevice' lists the devices."
        ) from None
    typed: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=lambda: [*map(typed.put, sys.stdin)], daemon=True).start()
    _log.info("listening. Type an emotion and press Enter to change it, or Ctrl-C to stop.")
    with microphone:
        while True:
            samples = microphone.read(rate // _BLOCKS_A_SECOND)[0]
            try:
                yield stream.push(samples, None if typed.empty() else typed.get().strip() or None)
            except InputError as error:
                _log.warning("%s", error)
                yield stream.push(samples)
