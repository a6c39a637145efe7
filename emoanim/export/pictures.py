"""Writing the rendered frames as a GIF, or as numbered PNG files."""

import math
import re
import tempfile
import warnings
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from emoanim import files
from emoanim.errors import InputError, InputWarning
from emoanim.export.frames import Frames
from emoanim.export.rendering import render, with_progress
from emoanim.export.staging import Staging
from emoanim.render.view import TRANSPARENT

_GIF_TICK = Fraction(1, 100)
_PALETTE_FRAMES = 8


def write_gif(frames: Frames, path: Path, staging: Staging) -> None:
    """Writes a GIF with one palette and no dithering, so that only what moves is stored again."""
    view = staging.view()
    spread = np.linspace(0, len(frames) - 1, _PALETTE_FRAMES).astype(int).tolist()
    samples = np.vstack(list(render(frames, view, staging, spread)))
    palette = Image.fromarray(samples).quantize(255)  # The encoder marks "unchanged" by the last.
    colours = np.zeros((256, 4), np.uint8)
    rgb = np.reshape(palette.getpalette() or [], (-1, 3))
    colours[: len(rgb)] = np.insert(rgb, 0, 255, axis=1)
    # Browsers play a frame of one tick as ten.
    chosen = range(0, len(frames), math.ceil(2 * _GIF_TICK * frames.fps))
    with av.open(str(path.absolute()), "w", "gif") as container:
        stream: Any = container.add_stream("gif", frames.fps / chosen.step, time_base=_GIF_TICK)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = view.width, view.height, "pal8"
        pictures = with_progress(render(frames, view, staging, chosen), len(chosen))
        for index, picture in zip(chosen, pictures, strict=True):
            indexed = Image.fromarray(picture).quantize(palette=palette, dither=Image.Dither.NONE)
            planes: Any = np.asarray(indexed), colours
            frame = av.VideoFrame.from_ndarray(planes, "pal8")
            frame.pts, frame.time_base = round(index / frames.fps / _GIF_TICK), _GIF_TICK
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def write_pngs(frames: Frames, pattern: Path, staging: Staging) -> None:
    """Writes numbered PNGs. It replaces no earlier frames until all of these are drawn."""
    before, digits, after = _name_parts(pattern)
    pictures = with_progress(render(frames, staging.view(TRANSPARENT), staging), len(frames))
    with tempfile.TemporaryDirectory(".partial", ".", pattern.parent) as scratch:
        for index, picture in enumerate(pictures):
            name = f"{before}{index:0{digits}}{after}"
            Image.fromarray(picture).save(Path(scratch, name), "PNG", compress_level=2)
        for drawn in Path(scratch).iterdir():
            drawn.replace(pattern.with_name(drawn.name))
    if (stale := pattern.with_name(f"{before}{len(frames):0{digits}}{after}")).exists():
        note = f"{stale} and any later frames are left from a longer animation"
        warnings.warn(note, InputWarning, stacklevel=2)


def check_frames_spare(pattern: Path, inputs: Iterable[files.PathLike]) -> None:
    """Refuses a pattern that would give a frame the name of an input."""
    before, _, after = _name_parts(pattern)
    for path in (Path(path).resolve() for path in inputs):
        is_frame = re.fullmatch(rf"{re.escape(before)}\d+{re.escape(after)}", path.name)
        if is_frame and path.parent == pattern.parent.resolve():
            raise InputError(f"a frame of {pattern} would replace the input {path}")


def _name_parts(pattern: Path) -> tuple[str, int, str]:
    """Returns what comes before a frame's number, its least digits, and what comes after."""
    if match := re.fullmatch(r"(.*?)(?:%0?(\d?)d|(#+))(.*)", pattern.name):
        return match[1], int(match[2] or len(match[3] or "#")), match[4]
    return f"{pattern.stem}_", 5, pattern.suffix
