"""Re-encoding real clips with faults put in, for tests and benchmarks."""

import heapq
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.decode import audio_frame, open_sound
from emoanim.export.video import AAC_OPTIONS


def read_clip(path: Path) -> tuple[list[np.ndarray], np.ndarray]:
    """Its pictures as stored, and its 16 kHz sound."""
    with av.open(str(path)) as container:
        pictures = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    return pictures, np.concatenate(list(open_sound(path).chunks(SAMPLE_RATE)))


def delayed(sound: np.ndarray, seconds: float) -> np.ndarray:
    shift = round(seconds * SAMPLE_RATE)
    return np.pad(sound, (max(shift, 0), max(-shift, 0)))[max(-shift, 0) :][: len(sound)]


def write_clip(
    path: Path,
    pictures: Iterable[np.ndarray],
    sound: np.ndarray | None,
    times: Iterable[float] | None = None,
    *,
    sound_start: float = 0.0,
    pixel_format: str = "yuv420p",
    pixel_aspect: Fraction | None = None,
    rotation: int = 0,
    options: dict[str, str] | None = None,
) -> Path:
    """Pictures come at `times`, or else 25 a second."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pictures = iter(pictures)
    first = next(pictures)
    with av.open(str(path), "w", options=options or {}) as container:
        video = container.add_stream("libx264", 25, {"preset": "ultrafast", "crf": "20", "g": "50"})
        video.codec_context.height, video.codec_context.width = first.shape[:2]
        video.codec_context.pix_fmt = pixel_format
        video.codec_context.time_base = Fraction(1, 25 if times is None else 1000)
        if pixel_aspect:
            video.codec_context.sample_aspect_ratio = pixel_aspect
        if rotation:
            video.set_display_rotation(rotation)
        sound_packets = []
        if sound is not None:
            codec, settings = ("pcm_s16le", {}) if path.suffix == ".avi" else ("aac", AAC_OPTIONS)
            audio = container.add_stream(codec, SAMPLE_RATE, settings, layout="mono")
            frame = audio_frame(sound.astype(np.float32), SAMPLE_RATE)
            frame.pts, frame.time_base = round(sound_start * SAMPLE_RATE), Fraction(1, SAMPLE_RATE)
            sound_packets = [*audio.encode(frame), *audio.encode()]
        stamps = None if times is None else [round(time * 1000) for time in times]

        def video_packets() -> Iterable[av.Packet]:
            for index, picture in enumerate(p for part in ([first], pictures) for p in part):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
                frame.pts = stamps[index] if stamps else index
                frame.time_base = video.codec_context.time_base
                yield from video.encode(frame)
            yield from video.encode()

        for packet in heapq.merge(
            video_packets(), sound_packets, key=lambda p: p.dts * p.time_base
        ):
            container.mux(packet)
    return path
