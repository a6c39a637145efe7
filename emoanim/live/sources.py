"""Sound that arrives as it is made."""

import io
import logging
import queue
import sys
import threading
from collections.abc import Iterator

import numpy as np

from emoanim.errors import InputError, needs_extra
from emoanim.inference.performance import Chunk
from emoanim.inference.stream import Stream

_BLOCKS_A_SECOND = 50
_CONTAINERS = (b"RIFF", b"OggS", b"fLaC", b"ID3\x03", b"ID3\x04")
_log = logging.getLogger(__name__)


def from_pipe(stream: Stream, pipe: io.BufferedIOBase, rate: int) -> Iterator[Chunk]:
    """Animates mono, 16-bit, little-endian samples as they come from `pipe`."""
    size = 2 * (rate // _BLOCKS_A_SECOND)
    if (block := pipe.read(size)).startswith(_CONTAINERS):
        raise InputError(
            "standard input takes raw samples, and this is a sound file. Give its name, or pipe it "
            f"through: ffmpeg -i - -f s16le -ac 1 -ar {rate} -"
        )
    while block:
        yield stream.push(np.frombuffer(block, "<i2", len(block) // 2))
        block = pipe.read(size)
    yield stream.finish()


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
