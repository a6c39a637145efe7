"""An audio stream's packets as blocks of samples, at the times that the file gives them."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from emoanim.audio.channels import Block
from emoanim.audio.media import TIMESTAMP_SLACK_SECONDS

Timed = tuple[Block, int]  # With its sample rate, which may change in mid-file.
_BLOCK_SAMPLES = 32_768
# A larger jump in the timestamps is a restart, as where files are joined, and not a silence.
_LONGEST_OVERLAP_SECONDS = 0.25
_LONGEST_GAP_SECONDS = 3600
_LONGEST_MPEG_GAP_SECONDS = 10  # FFmpeg's own threshold, for streams whose clock may jump.
_DAMAGED = "damaged: a part of it can't be decoded"


def played(container: InputContainer, stream: av.AudioStream, faults: list[str]) -> Iterator[Timed]:
    """Yields a stream from its first sample, with silence where packets are missing or damaged."""
    return _gathered(_placed(container, stream, faults))


def _gathered(blocks: Iterable[Timed]) -> Iterator[Timed]:
    """Joins packets into larger blocks, since handling each 20 ms costs more than decoding it."""
    for (rate, _), run in itertools.groupby(blocks, lambda timed: (timed[1], timed[0].shape[1])):
        held, count = [], 0
        for block, _ in run:
            held.append(block)
            if (count := count + len(block)) >= _BLOCK_SAMPLES:
                yield np.concatenate(held), rate
                held, count = [], 0
        if held:
            yield np.concatenate(held), rate


def _placed(
    container: InputContainer, stream: av.AudioStream, faults: list[str]
) -> Iterator[Timed]:
    is_mpeg = container.format.name in ("mpeg", "mpegts")
    longest_gap = _LONGEST_MPEG_GAP_SECONDS if is_mpeg else _LONGEST_GAP_SECONDS
    expected = -np.inf
    for frame in _as_floats(_decoded(container, stream, faults)):
        block, rate = _timed(frame)
        if frame.time_base and (time := frame.time) is not None:
            gap = time - expected
            if not -_LONGEST_OVERLAP_SECONDS < gap < longest_gap:
                expected = time
            elif gap > TIMESTAMP_SLACK_SECONDS:
                silence = np.broadcast_to(np.float32(0), (round(gap * rate), block.shape[1]))
                yield from split(silence, rate)
                expected += len(silence) / rate
        yield block, rate
        expected += len(block) / rate


def as_blocks(frames: Iterable[av.AudioFrame]) -> Iterator[Timed]:
    """Yields the frames' samples end to end, whatever their times."""
    return map(_timed, _as_floats(frames))


def split(block: Block, rate: int) -> Iterator[Timed]:
    for start in range(0, len(block), _BLOCK_SAMPLES):
        yield block[start : start + _BLOCK_SAMPLES], rate


def _decoded(
    container: InputContainer, stream: av.AudioStream, faults: list[str]
) -> Iterator[av.AudioFrame]:
    """Skips bad packets, as players do. A single one isn't reported: it may be an MP3's tag."""
    was_bad = False
    try:
        for packet in container.demux(stream):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                if was_bad and not faults:
                    faults.append(_DAMAGED)
                was_bad = True
            else:
                was_bad = False
                yield from frames
    except av.FFmpegError:
        faults.append(_DAMAGED)


def _as_floats(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    for (kind, channels, _), run in itertools.groupby(
        frames, lambda frame: (frame.format.name, frame.layout.nb_channels, frame.sample_rate)
    ):
        if kind == "flt" or (kind, channels) == ("fltp", 1):
            yield from run
            continue
        to_float = av.AudioResampler("flt")
        for frame in run:
            # The resampler would make up times of its own.
            stamp, frame.pts = (frame.pts, frame.time_base), None
            for packed in to_float.resample(frame):
                if stamp[1] is not None:
                    packed.pts, packed.time_base = stamp
                yield packed


def _timed(frame: av.AudioFrame) -> Timed:
    channels = frame.layout.nb_channels
    plane: Any = frame.planes[0]  # PyAV's stubs don't say that it is a buffer.
    samples = np.frombuffer(plane, np.float32, frame.samples * channels)
    return samples.reshape(-1, channels), frame.sample_rate
