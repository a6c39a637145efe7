"""A stretch of a video as upright, square-pixelled frames and 16 kHz sound on one clock."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import av
import numpy as np
from jaxtyping import Int16, UInt8

from emoanim import schema
from emoanim.audio import channels, decode, media, packets
from emoanim.audio.channels import USUAL, Selection
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.errors import InputError
from emoanim.files import BinaryFile

Picture = UInt8[np.ndarray, "height width 3"]

_NAME = "the file"
_LONGEST_SIDE = 4096
_SHORTEST_FRAME_SECONDS = 1 / 75  # Slow-motion footage is thinned to about 60 frames a second.
# Some containers seek to after the key frame that was wanted, so each try starts earlier.
_SEEK_LEADS_SECONDS = (0.5, 12.0, np.inf)


class MediaInfo(schema.Struct, frozen=True):
    origin: float  # The time of the first sound, on the file's own clock.
    seconds: float
    selection: Selection  # The track and channel that are to be heard.
    note: str = ""


def probe(
    file: BinaryFile, on_progress: Callable[[], None], needs_video: bool, wanted: Selection = USUAL
) -> MediaInfo:
    """Checks a file's streams, and measures its length and its choice of sound."""
    mismatch = media.size_mismatch(file)
    with media.open_media(file, _NAME) as container:
        video = _stream(container, "video")
        if needs_video and video is None:
            raise InputError("no video: the file holds no video stream")
        track = media.track_number(container, wanted.track)
        media.check_decoders([video] if needs_video else [])
        end = media.scan_end(container, on_progress)
        note = media.truncation(container, end) or mismatch
    frames = _decoded(file, "audio", None, track)
    if (first := next(frames, None)) is None:
        raise InputError(f"no sound: the audio stream is empty or damaged. {note}".strip())
    balance = channels.Balance()
    for block, _ in packets.as_blocks(frame for _, frame in itertools.chain([first], frames)):
        if wanted.channel or block.shape[1] == 1:  # There is nothing to choose.
            channels.to_mono(block, wanted.channel)  # Refuses a channel that isn't there.
            break
        balance.add(block)
        on_progress()
    selection = Selection(track, wanted.channel or balance.rescue)
    return MediaInfo(first[0], max(end - first[0], 0), selection, note)


def read_sound(
    file: BinaryFile, origin: float, start: float, end: float, selection: Selection = USUAL
) -> Int16[np.ndarray, "samples"]:
    """Reads a stretch of sound by its timestamps, so that a dropout doesn't shift what follows."""
    result = np.zeros(round((end - start) * SAMPLE_RATE), np.float32)
    frames = _frames_from(file, "audio", origin, start, selection.track)
    filled = 0
    for time, run in _unbroken_runs(itertools.takewhile(lambda f: f[0] < end + 0.1, frames)):
        samples = np.concatenate(
            [result[:0], *decode.mono_samples(run, SAMPLE_RATE, selection.channel)]
        )
        offset = round((time - start) * SAMPLE_RATE)
        samples = samples[max(-offset, 0) : max(len(result) - offset, 0)]
        filled = max(offset, 0) + len(samples)
        result[filled - len(samples) : filled] = samples
    return np.clip(np.nan_to_num(result[:filled]) * 32768, -32768, 32767).round().astype(np.int16)


def read_pictures(
    file: BinaryFile, origin: float, start: float, end: float
) -> Iterator[tuple[float, Picture]]:
    """Yields each frame with its own time, in seconds from `start`."""
    with media.open_media(file, _NAME) as container:
        pixel_aspect = float(_stream(container, "video").sample_aspect_ratio or 1)
    reformatter = av.video.reformatter.VideoReformatter()
    previous = -np.inf
    for time, frame in _frames_from(file, "video", origin, start):
        if time >= end - 1e-6:
            return
        if time < start - 1e-6 or time < previous + _SHORTEST_FRAME_SECONDS:
            continue
        previous = time
        size = np.array([frame.width * pixel_aspect, frame.height])
        width, height = (size * min(1, _LONGEST_SIDE / size.max())).round().astype(int).tolist()
        picture = reformatter.reformat(frame, width, height, "rgb24", threads=1).to_ndarray()
        yield time - start, _upright(picture, frame)


def _upright(picture: Picture, frame: av.VideoFrame) -> UInt8[np.ndarray, "rows columns 3"]:
    """Applies a frame's display matrix, since `rotation` takes a mirror for half a turn."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        picture = picture[::-1] if a * d < b * c else picture
    return np.rot90(picture, round(frame.rotation / 90))


def _stream(container: av.container.InputContainer, kind: str, track: int | None = None) -> Any:
    if kind == "audio":
        return container.streams.audio[media.track_number(container, track) - 1]
    return media.video_stream(container)


def _frames_from(
    file: BinaryFile, kind: str, origin: float, start: float, track: int | None = None
) -> Iterator[tuple[float, Any]]:
    """Yields the frames from `start` or a little before it, timed from `origin`."""
    for lead in _SEEK_LEADS_SECONDS:
        frames = _decoded(file, kind, origin + start - lead if start > lead else None, track)
        first = list(itertools.islice(frames, 1))
        if start <= lead or (first and first[0][0] <= origin + start):
            return ((time - origin, frame) for time, frame in itertools.chain(first, frames))
    raise AssertionError("the last lead always starts from the beginning")


def _decoded(
    file: BinaryFile, kind: str, seek_to: float | None, track: int | None
) -> Iterator[tuple[float, Any]]:
    """Steps over damaged packets, and stops quietly where a truncated file does."""
    with media.open_media(file, _NAME) as container, contextlib.suppress(av.FFmpegError):
        stream = _stream(container, kind, track)
        stream.codec_context.thread_count = 1  # Every core already has a worker.
        if seek_to is not None:
            container.seek(int(seek_to / stream.time_base), stream=stream)
        # AVI stores no display times: frames leave the decoder in the order of the packets' clock.
        by_decode_order = kind == "video" and container.format.name == "avi"
        pending: list[int] = []
        expected = 0.0
        for packet in container.demux(stream):
            if by_decode_order and packet.dts is not None:
                pending.append(packet.dts)
            try:
                frames = packet.decode()
            except av.FFmpegError:
                del pending[-1:]  # No frame will come for its time.
                continue
            for frame in frames:
                stamp = pending.pop(0) if pending else frame.pts
                time = expected if stamp is None else float(stamp * stream.time_base)
                yield time, frame
                expected = time + _duration(frame, stream)


def _duration(frame: Any, stream: Any) -> float:
    if isinstance(frame, av.AudioFrame):
        return frame.samples / frame.sample_rate
    return 1 / float(stream.guessed_rate or 25)


def _unbroken_runs(
    frames: Iterator[tuple[float, Any]],
) -> list[tuple[float, list[av.AudioFrame]]]:
    runs: list[tuple[float, list[av.AudioFrame]]] = []
    expected = -np.inf
    for time, frame in frames:
        if abs(time - expected) > media.TIMESTAMP_SLACK_SECONDS:
            runs.append((time, []))
            expected = time
        runs[-1][1].append(frame)
        expected += frame.samples / frame.sample_rate
    return runs
