"""Opening media files, and finding those that are truncated or joined."""

import contextlib
import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import av
from av.container import InputContainer

from emoanim.errors import InputError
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
# Containers often round timestamps, so only a longer gap between packets is a real one.
TIMESTAMP_SLACK_SECONDS = 0.03
_LONGEST_OGG_PAGE = 65_307
_MP3_HEADER = re.compile(rb"\xff.{12,37}(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f]....(....)", re.DOTALL)
# Programs that write WAV to a pipe put a size about this large in the header.
_PLACEHOLDER_SIZE = 0x7000_0000
_SHORTEST_NOTED_BYTES = 1024  # Padding and an ID3v1 tag are shorter.
_CUT_SHORT = "truncated: it ends in the middle of its data"
_HOLDS_MORE = "longer than its header states: the rest is not read"


@contextlib.contextmanager
def open_media(file: BinaryFile, name: str, start: int = 0) -> Iterator[InputContainer]:
    """Opens a file by its content. A playlist can't make FFmpeg open other files or URLs.

    `start` is the byte at which the media begins, as `joined_parts` gives it.
    """
    file.seek(start)
    if not (head := file.read(12)):
        raise InputError(f"{name} is empty")
    file.seek(start)
    options = {"protocol_whitelist": "none"} | (_WAV_OPTIONS if head.endswith(b"WAVE") else {})
    try:
        container = av.open(_Unnamed(file, start), "r", options=options, **_ANY_TAGS)
    except (av.FFmpegError, OSError):
        raise InputError(f"{name} is not audio or video, or is truncated or damaged") from None
    with container:
        yield container


def track_number(container: InputContainer, track: int | None) -> int:
    """Returns `track` if the file has it, or by default the one that players choose, from 1."""
    streams = container.streams.audio
    if not streams:
        raise InputError("no sound: the file holds no audio stream")
    if track is None:
        marks = [bool(stream.disposition & av.stream.Disposition.default) for stream in streams]
        track = marks.index(max(marks)) + 1
    if track > len(streams):
        raise InputError(f"no audio track {track}: the file has only {len(streams)}")
    check_decoders([streams[track - 1]])
    return track


def video_stream(container: InputContainer) -> Any:
    """Returns the first video that isn't an album's cover, or None."""
    cover = av.stream.Disposition.attached_pic
    return next((s for s in container.streams.video if not s.disposition & cover), None)


def check_decoders(streams: Iterable[av.stream.Stream]) -> None:
    if any(stream.codec_context is None for stream in streams):
        raise InputError("unknown codec: FFmpeg has no decoder for it")


def scan_end(container: InputContainer, on_progress: Callable[[], None] = lambda: None) -> float:
    """Returns the time at which the readable packets end, on the file's own clock."""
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


def size_mismatch(file: BinaryFile, start: int = 0) -> str:
    """Returns a note if a WAV, Ogg or MP3 hasn't the size that it states. FFmpeg can't tell."""
    size = file.seek(0, io.SEEK_END)
    file.seek(start)
    head = file.read(12)
    if _is_wav(head):
        return _walk_wav(file, size)[0]
    return _CUT_SHORT if _ends_mid_structure(file, head, size) else ""


def joined_parts(file: BinaryFile) -> list[int]:
    """Returns where each of several joined WAV files starts, since FFmpeg reads only the first."""
    size, starts, start = file.seek(0, io.SEEK_END), [], file.seek(0)
    while _is_wav(file.read(12)):
        starts.append(start)
        start = file.seek(_walk_wav(file, size)[1])
    return starts or [0]


def _is_wav(head: bytes) -> bool:
    return head.startswith(b"RIFF") and head.endswith(b"WAVE")


def _walk_wav(file: BinaryFile, size: int) -> tuple[str, int]:
    """Walks the chunks from the file's position. Returns any fault, and where this WAV ends."""
    has_passed_sound = False
    while len(chunk := file.read(8)) == 8:
        stated, left = int.from_bytes(chunk[4:], "little"), size - file.tell()
        if has_passed_sound and chunk.startswith(b"ID3"):  # A tag with a size of its own form.
            break
        if has_passed_sound and (chunk.startswith(b"RIFF") or stated > left):
            return _HOLDS_MORE if left > _SHORTEST_NOTED_BYTES else "", file.tell() - 8
        if chunk.startswith(b"data"):
            # With a size of 0 or one past the file's end, FFmpeg reads to the end.
            if not 0 < stated <= left:
                return _CUT_SHORT if 0 < stated < _PLACEHOLDER_SIZE else "", size
            has_passed_sound = True
        file.seek(stated, io.SEEK_CUR)
        if stated % 2 and file.read(1).strip(b"\0"):  # Some programs leave out the padding.
            file.seek(-1, io.SEEK_CUR)
    return "", size


def _ends_mid_structure(file: BinaryFile, head: bytes, size: int) -> bool:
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
    """A file from `start` on, without its name, whose suffix FFmpeg would otherwise trust."""

    def __init__(self, file: BinaryFile, start: int) -> None:
        self.read: Any = file.read
        self._file, self._start = file, start

    def tell(self) -> int:
        return self._file.tell() - self._start

    def seek(self, offset: int, whence: int) -> int:
        try:
            self._file.seek(offset + self._start * (whence == io.SEEK_SET), whence)
        except (OSError, ValueError):
            return -1  # FFmpeg probes with seeks that may fail, and expects C's answer.
        return self.tell()
