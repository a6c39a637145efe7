"""Writing MP4, WebM and ProRes video with its sound, and the sound alone as WAV."""

import heapq
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from emoanim.export import soundtrack
from emoanim.export.frames import Frames
from emoanim.export.rendering import render, with_progress
from emoanim.export.soundtrack import SOUND_RATE
from emoanim.export.staging import Staging
from emoanim.render.view import TRANSPARENT, View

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
    pixels: tuple[str, str] = "yuv420p", "yuva420p"  # Without alpha, and with it.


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
_MOV = _Codecs(
    "mov",
    {},
    "prores_aw",  # The other encoder, prores_ks, takes several times as long.
    {"profile": "4", "vendor": "apl0"},  # ProRes 4444.
    "pcm_s24le",
    {},
    ("yuv444p10le", "yuva444p10le"),
)


def write_mp4(frames: Frames, path: Path, staging: Staging) -> None:
    _write(frames, path, staging, staging.view(), _MP4)


def write_webm(frames: Frames, path: Path, staging: Staging) -> None:
    _write(frames, path, staging, staging.view(TRANSPARENT), _WEBM)


def write_mov(frames: Frames, path: Path, staging: Staging) -> None:
    _write(frames, path, staging, staging.view(TRANSPARENT), _MOV)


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
    sound: Iterable[np.ndarray],
    codecs: _Codecs = _MP4,
    layout: str = "mono",
) -> None:
    """Writes `pictures` that were drawn for `view`, and chunks of `sound` at `SOUND_RATE`."""
    with av.open(
        str(path.absolute()), "w", codecs.container, codecs.container_options
    ) as container:
        video: Any = container.add_stream(codecs.video, fps, codecs.video_options)
        codec = video.codec_context
        codec.width, codec.height = view.width, view.height
        codec.pix_fmt = codecs.pixels[view.background == TRANSPARENT]
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        bit_rate = 128_000 if layout == "mono" else 192_000
        audio = container.add_stream(
            codecs.audio, SOUND_RATE, codecs.audio_options, layout=layout, bit_rate=bit_rate
        )
        streams = _video_packets(video, pictures, fps), _audio_packets(audio, sound)
        for packet in heapq.merge(*streams, key=_decode_time):
            container.mux(packet)


def _write(frames: Frames, path: Path, staging: Staging, view: View, codecs: _Codecs) -> None:
    pictures = with_progress(render(frames, view, staging), len(frames))
    sound = soundtrack.mixed(frames.sound, staging.music_sound, staging.music_gain, staging.lufs)
    encode(path, pictures, view, frames.fps, sound, codecs, "stereo" if staging.music else "mono")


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


def _audio_packets(stream: Any, sound: Iterable[np.ndarray]) -> Iterator[av.Packet]:
    for frame in soundtrack.as_frames(sound):
        yield from stream.encode(frame)
    yield from stream.encode()


def _decode_time(packet: av.Packet) -> Fraction:
    return Fraction((packet.dts or 0) * (packet.time_base or 0))
