"""The rendered head with its sound, as H.264 and AAC that browsers play."""

import heapq
import itertools
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace
from tqdm import tqdm

from emoanim.audio.decode import Samples, audio_frame
from emoanim.export.frames import Frames

SIZE = 512
SOUND_RATE = 48_000
_BT709 = 1


def write_mp4(frames: Frames, path: Path) -> None:
    pictures = tqdm(
        render(frames, SIZE), "rendering", len(frames), False, unit="frame", disable=None
    )
    encode_mp4(path, iter(pictures), (SIZE, SIZE), frames.fps, frames.sound.chunks(SOUND_RATE))


def encode_mp4(
    path: Path,
    pictures: Iterator[np.ndarray],
    size: tuple[int, int],
    fps: Fraction,
    sound: Iterable[Samples],
) -> None:
    """Writes RGB `pictures` of `size` (width, height), and mono `sound` at `SOUND_RATE`."""
    with av.open(str(path.absolute()), "w", "mp4", options={"movflags": "+faststart"}) as container:
        # A fixed number of threads keeps the bytes the same on every machine.
        options = {"crf": "18", "preset": "veryfast", "threads": "2"}
        video = container.add_stream("libx264", fps, options)
        video.width, video.height = size
        video.pix_fmt = "yuv420p"
        codec = video.codec_context
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        audio = container.add_stream("aac", SOUND_RATE, layout="mono", bit_rate=128_000)

        def video_packets() -> Iterator[av.Packet]:
            for index, picture in enumerate(pictures):
                frame = av.VideoFrame.from_ndarray(picture, "rgb24").reformat(
                    format="yuv420p",
                    dst_colorspace=Colorspace.ITU709,
                    dst_color_range=ColorRange.MPEG,
                )
                frame.pts, frame.time_base = index, 1 / fps
                yield from video.encode(frame)
            yield from video.encode()

        def audio_packets() -> Iterator[av.Packet]:
            written = 0
            for chunk in sound:
                frame = audio_frame(chunk, SOUND_RATE)
                frame.pts, frame.time_base = written, Fraction(1, SOUND_RATE)
                written += len(chunk)
                yield from audio.encode(frame)
            yield from audio.encode()

        for packet in heapq.merge(video_packets(), audio_packets(), key=_decode_time):
            container.mux(packet)


def _decode_time(packet: av.Packet) -> Fraction:
    return Fraction((packet.dts or 0) * (packet.time_base or 0))


def render(frames: Frames, size: int) -> Iterator[np.ndarray]:
    # Imported late: numba is slow to load, and the other formats don't need it.
    from emoanim.render.renderer import Renderer
    from emoanim.render.sketch import Sketcher

    renderer = Renderer(size) if frames.points is None else Sketcher(size)
    threads = min(os.cpu_count() or 1, 8)
    with ThreadPoolExecutor(threads) as pool:
        columns = [frames.values] if frames.head is None else [frames.values, frames.head]
        jobs = (pool.submit(renderer.draw, *row) for row in zip(*columns, strict=True))
        ahead = list(itertools.islice(jobs, 2 * threads))  # Bounded, so that memory stays flat.
        while ahead:
            yield ahead.pop(0).result()
            ahead.extend(itertools.islice(jobs, 1))
