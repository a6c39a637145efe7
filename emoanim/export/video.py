"""Writing MP4 and WebM video with its sound, and the sound alone as WAV."""

import heapq
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from emoanim.audio.decode import Samples, audio_frame
from emoanim.export.frames import Frames
from emoanim.export.rendering import render, with_progress
from emoanim.export.staging import Staging
from emoanim.render.view import TRANSPARENT, View

SOUND_RATE = 48_000
_BT709 = 1
# The coder that PyAV 19 would choose can loop for ever where speech follows digital silence.
AAC_OPTIONS = {"aac_coder": "fast"}
# A head moves little and never cuts, so a narrow search for motion is enough. Threads that take
# whole frames, unlike those that share each frame, don't make the drawing wait for them.
_X264 = "me=dia:subme=1:partitions=i8x8,i4x4:weightp=0:b-adapt=0:scenecut=0:sliced-threads=0"


class _Codecs(NamedTuple):
    container: str
    container_options: dict[str, str]
    video: str
    video_options: dict[str, str]
    audio: str
    audio_options: dict[str, str]


# A fixed number of threads keeps the bytes the same on every machine.
_MP4 = _Codecs(
    "mp4",
    {"movflags": "+faststart"},
    "libx264",
    {"crf": "18", "preset": "veryfast", "threads": "2", "x264-params": _X264},
    "aac",
    AAC_OPTIONS,
)
_WEBM = _Codecs(
    "webm",
    {"fflags": "+bitexact"},
    "libvpx-vp9",
    {"crf": "22", "b": "0", "deadline": "realtime", "cpu-used": "6", "threads": "2"},
    "libopus",
    {},
)


def write_mp4(frames: Frames, path: Path, staging: Staging) -> None:
    _write(frames, path, staging, staging.view(), _MP4)


def write_webm(frames: Frames, path: Path, staging: Staging) -> None:
    _write(frames, path, staging, staging.view(TRANSPARENT), _WEBM)


def write_wav(frames: Frames, path: Path, _: Staging) -> None:
    with av.open(str(path.absolute()), "w", "wav") as container:
        stream = container.add_stream("pcm_s16le", SOUND_RATE, layout="mono")
        container.start_encoding()  # Or a sound too brief for one packet would leave no file.
        for packet in _audio_packets(stream, frames.sound.chunks(SOUND_RATE)):
            container.mux(packet)


def encode(
    path: Path,
    pictures: Iterator[np.ndarray],
    view: View,
    fps: Fraction,
    sound: Iterable[Samples],
    codecs: _Codecs = _MP4,
) -> None:
    """Writes `pictures` that were drawn for `view`, and mono `sound` at `SOUND_RATE`."""
    with av.open(
        str(path.absolute()), "w", codecs.container, codecs.container_options
    ) as container:
        video: Any = container.add_stream(codecs.video, fps, codecs.video_options)
        codec = video.codec_context
        codec.width, codec.height = view.width, view.height
        codec.pix_fmt = "yuva420p" if view.background == TRANSPARENT else "yuv420p"
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        audio = container.add_stream(
            codecs.audio, SOUND_RATE, codecs.audio_options, layout="mono", bit_rate=128_000
        )
        streams = _video_packets(video, pictures, fps), _audio_packets(audio, sound)
        for packet in heapq.merge(*streams, key=_decode_time):
            container.mux(packet)


def _write(frames: Frames, path: Path, staging: Staging, view: View, codecs: _Codecs) -> None:
    pictures = with_progress(render(frames, view, staging), len(frames))
    encode(path, pictures, view, frames.fps, frames.sound.chunks(SOUND_RATE), codecs)


def _video_packets(
    stream: Any, pictures: Iterator[np.ndarray], fps: Fraction
) -> Iterator[av.Packet]:
    reformatter = VideoReformatter()
    for index, picture in enumerate(pictures):
        frame = reformatter.reformat(
            av.VideoFrame.from_numpy_buffer(picture, "rgba" if picture.shape[-1] == 4 else "rgb24"),
            format=stream.codec_context.pix_fmt,
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        frame.pts, frame.time_base = index, 1 / fps
        yield from stream.encode(frame)
    yield from stream.encode()


def _audio_packets(stream: Any, sound: Iterable[Samples]) -> Iterator[av.Packet]:
    written = 0
    for chunk in sound:
        frame = audio_frame(chunk, SOUND_RATE)
        frame.pts, frame.time_base = written, Fraction(1, SOUND_RATE)
        written += len(chunk)
        yield from stream.encode(frame)
    yield from stream.encode()


def _decode_time(packet: av.Packet) -> Fraction:
    return Fraction((packet.dts or 0) * (packet.time_base or 0))
