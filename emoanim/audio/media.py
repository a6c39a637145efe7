"""Opening media files, and telling when one has been cut short."""

import contextlib
import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import av
from av.container import InputContainer

from emoanim.errors import InputError, located
from emoanim.files import BinaryFile

# What is taken from a folder. A file that is named is read by its content.
SOUND_SUFFIXES = (
    ".wav", ".flac", ".ogg", ".opus", ".mp3", ".m4a", ".aac", ".aif", ".aiff", ".wma", ".mp4",
    ".mov", ".mkv", ".webm",
)  # fmt: skip
# For these, FFmpeg's figure for the length may be a guess.
_UNSTATED_LENGTH = {"aac", "ac3", "eac3", "amr", "dts", "mp3", "mpeg", "mpegts"}
# A WAV is otherwise read in tiny packets, after a long search for other codecs among its samples.
_WAV_OPTIONS = {"max_size": "65536", "max_probe_packets": "1"}
# Before 19, PyAV refuses a file with a tag that isn't UTF-8, unless it is told not to.
_ANY_TAGS: Any = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
_LONGEST_OGG_PAGE = 65_307
_MP3_HEADER = re.compile(rb"\xff.{12,37}(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f]....(....)", re.DOTALL)
# Programs that write WAV to a pipe put a size about this large in the header.
_PLACEHOLDER_SIZE = 0x7F00_0000


@contextlib.contextmanager
def open_media(file: BinaryFile, name: str) -> Iterator[InputContainer]:
    """Opens a file by its content. A playlist can't make FFmpeg open other files or URLs."""
    file.seek(0)
    if not (head := file.read(12)):
        raise InputError(f"{name} is empty")
    file.seek(0)
    options = {"protocol_whitelist": "none"} | (_WAV_OPTIONS if head.endswith(b"WAVE") else {})
    try:
        container = av.open(_Unnamed(file), "r", options=options, **_ANY_TAGS)
    except (av.FFmpegError, OSError):
        raise InputError(f"{name} is not audio or video, or is truncated or damaged") from None
    with container:
        yield container


def check_playable(file: BinaryFile, name: str) -> None:
    """Refuses a file that ends before its own header says it does, or has no decoder."""
    if _ends_mid_structure(file):
        raise InputError(f"{name} is truncated: it ends in the middle of its data")
    with open_media(file, name) as container:
        with located(name):
            check_decoders(container.streams.audio[:1])
        if note := truncation(container, scan_end(container)):
            raise InputError(f"{name} is {note}")


def check_decoders(streams: Iterable[av.stream.Stream]) -> None:
    if any(stream.codec_context is None for stream in streams):
        raise InputError("unknown codec: FFmpeg has no decoder for it")


def scan_end(container: InputContainer, on_progress: Callable[[], None] = lambda: None) -> float:
    """The time at which the readable packets end, on the file's own clock."""
    end = 0.0
    with contextlib.suppress(av.FFmpegError):
        for packet in container.demux():
            start = packet.dts if packet.pts is None else packet.pts
            if start is not None and packet.time_base is not None:
                end = max(end, float((start + (packet.duration or 0)) * packet.time_base))
            on_progress()
    return end


def truncation(container: InputContainer, end: float) -> str:
    """Says how far `end` falls short of the stated length, if it does."""
    stated = _stated_seconds(container)
    if stated is None or end > stated - 0.25:
        return ""
    return f"truncated: it holds {end:.1f} s of {stated:.1f} s"


def _stated_seconds(container: InputContainer) -> float | None:
    if container.duration is None or container.format.name in _UNSTATED_LENGTH:
        return None
    return container.duration / av.time_base


def _ends_mid_structure(file: BinaryFile) -> bool:
    """FFmpeg takes the length of WAV, Ogg and MP3 from what is there, so it can't tell."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    head = file.read(12)
    if head.startswith(b"RIFF") and head.endswith(b"WAVE"):
        while len(chunk := file.read(8)) == 8:
            stated = int.from_bytes(chunk[4:], "little")
            if chunk.startswith(b"data"):
                return size - file.tell() < stated < _PLACEHOLDER_SIZE
            file.seek(stated + stated % 2, io.SEEK_CUR)
        return False
    if head.startswith(b"OggS"):
        file.seek(max(0, size - _LONGEST_OGG_PAGE))
        tail = file.read()
        page = tail[tail.rfind(b"OggS\0") :]
        return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])
    # An MP3's first frame, after any ID3 tag, may state how many bytes of sound there are.
    tag = 10 + sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1]))
    start = file.seek(tag if head.startswith(b"ID3") else 0)
    header = _MP3_HEADER.match(file.read(64))
    return header is not None and size - start < 0.99 * int.from_bytes(header[1])


class _Unnamed:
    """Hides a file's name, whose suffix FFmpeg would otherwise trust."""

    def __init__(self, file: BinaryFile) -> None:
        self.read: Any = file.read
        self.tell = file.tell
        self._file = file

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError):
            return -1  # FFmpeg probes with seeks that may fail, and expects C's answer.
