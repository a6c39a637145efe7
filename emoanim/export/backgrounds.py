"""An image or a video as a picture's background: upright, cropped to cover it, and looped."""

import contextlib
import functools
import io
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageCms, ImageOps

from emoanim import files
from emoanim.audio import media
from emoanim.errors import InputError, InputWarning, LimitError
from emoanim.export import filters
from emoanim.render.view import View

Picture = UInt8[np.ndarray, "rows columns 3"]
_STILLS = "JPEG", "PNG", "WEBP", "AVIF", "BMP", "TIFF"  # A GIF is played, as a video is.
_HEIC_BRANDS = b"heic", b"heix", b"mif1"
_MOST_MEGAPIXELS, _FASTEST_FPS = 50, 240  # A faster video plays at that rate.
_HDR_TRANSFERS = 16, 18  # PQ and HLG, in which phones film.
_UNSTATED_COLOURS = 2


class _Timed(NamedTuple):
    start: float
    frame: Any
    pixel_aspect: float


def pictures(view: View, times: Iterable[float]) -> Iterator[Picture]:
    """Yields the background of `view` at each of the `times`, which must not go back."""
    path = Path(view.background)
    brand = files.read_bytes(path, 12)[8:]
    if (still := _still(path, view)) is not None:
        return (still for _ in times)
    if brand in _HEIC_BRANDS:  # FFmpeg would give one of its tiles.
        raise InputError(f"{path} is a HEIC image, which can't be read. Save it as JPEG.")
    return _played(path, view, times)


def _still(path: Path, view: View) -> Picture | None:
    """Returns None if the file is no still image."""
    size = view.width, view.height
    try:
        stored = Image.open(path, formats=_STILLS)
    except Image.UnidentifiedImageError:
        return None
    except (Image.DecompressionBombError, OSError, ValueError):
        raise InputError(f"{path} is damaged, or has far too many pixels") from None
    with stored:
        stored.draft(None, (max(size), max(size)))  # A large JPEG is decoded at a smaller size.
        _check_size(path, stored.width * stored.height)
        try:
            image = _in_srgb(ImageOps.exif_transpose(stored))
        except (OSError, ValueError, SyntaxError):
            raise InputError(f"{path} is truncated or damaged") from None
    fitted = ImageOps.fit(image, size, Image.Resampling.LANCZOS)
    return np.asarray(
        Image.alpha_composite(Image.new("RGBA", size, "white"), fitted).convert("RGB")
    )


def _in_srgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # Pillow would clip it to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if profile := image.info.get("icc_profile"):
        # Viewers, too, ignore a profile that is damaged or doesn't fit its image.
        with contextlib.suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            mode = "RGBA" if image.has_transparency_data else "RGB"
            own = io.BytesIO(profile)
            image = ImageCms.profileToProfile(image, own, srgb, outputMode=mode) or image
    return image.convert("RGBA")


def _played(path: Path, view: View, times: Iterable[float]) -> Iterator[Picture]:
    frames, fitter = _looped(path), functools.lru_cache(1)(filters.chain)
    shown, following, picture = next(frames), next(frames), None
    if shown.frame.color_trc in _HDR_TRANSFERS:
        note = f"{path} is HDR video, and will look pale. Export it as SDR for true colours."
        warnings.warn(note, InputWarning, stacklevel=1)
    for time in times:
        while following.start <= time + 1e-3:
            shown, following, picture = following, next(frames), None
        if picture is None:
            graph = fitter(*_fitting(shown.frame, shown.pixel_aspect, view))
            graph.push(shown.frame)
            picture = graph.pull().to_ndarray()
        yield picture


def _looped(path: Path) -> Iterator[_Timed]:
    """Yields a video's frames over and over."""
    earliest = end = 0.0
    while True:
        offset = None
        with path.open("rb") as file, _opened(file, path) as container:
            if (stream := media.video_stream(container)) is None or stream.codec_context is None:
                raise InputError(f"{path} holds no image or video that can be read")
            _check_size(path, stream.codec_context.width * stream.codec_context.height)
            step, tick = 1 / float(stream.guessed_rate or 25), float(stream.time_base or 1)
            with contextlib.suppress(av.FFmpegError):  # A truncated video loops where it ends.
                for frame in container.decode(stream):
                    offset = end - (frame.time or 0) if offset is None else offset
                    start = max(end if frame.time is None else offset + frame.time, earliest)
                    earliest, end = (
                        start + 1 / _FASTEST_FPS,
                        start + (frame.duration * tick or step),
                    )
                    yield _Timed(start, frame, float(stream.sample_aspect_ratio or 1))
        if offset is None:
            raise InputError(f"{path} is truncated or damaged")


def _check_size(path: Path, pixels: int) -> None:
    if pixels > _MOST_MEGAPIXELS * 1e6:
        raise LimitError(f"{path} has over {_MOST_MEGAPIXELS} megapixels. Save a smaller copy.")


@contextlib.contextmanager
def _opened(file: files.BinaryFile, path: Path) -> Iterator[av.container.InputContainer]:
    with contextlib.ExitStack() as stack:
        try:
            container = stack.enter_context(media.open_media(file, str(path)))
        except InputError:
            raise InputError(f"{path} is not an image or a video, or is damaged") from None
        yield container


def _fitting(frame: Any, pixel_aspect: float, view: View) -> list[str]:
    """Returns the filters that crop a frame, turn it upright and scale it."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = (
        np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    )
    is_turned = abs(b) > abs(a)
    aspect = (view.width / view.height) ** (-1 if is_turned else 1) / pixel_aspect
    width, height = min(frame.width, frame.height * aspect), min(frame.height, frame.width / aspect)
    steps = [f"crop={max(round(width), 2)}:{max(round(height), 2)}", *["transpose"] * is_turned]
    steps += ["hflip"] * ((c if is_turned else a) < 0) + ["vflip"] * ((b if is_turned else d) < 0)
    scale = f"scale={view.width}:{view.height}:flags=bilinear"
    if frame.colorspace == _UNSTATED_COLOURS and min(frame.width, frame.height) >= 720:
        scale += ":in_color_matrix=bt709"  # As players assume.
    source = (
        f"buffer=video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1"
        f":colorspace={frame.colorspace}:range={frame.color_range}"
    )
    return [source, *steps, scale, "format=rgb24", "buffersink"]
