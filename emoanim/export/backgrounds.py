"""An image or a video as a picture's background: upright, cropped to cover it, and looped."""

import contextlib
import functools
import io
import itertools
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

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
_MOST_VIDEO_PIXELS = 8192 * 4320
_HDR_TRANSFERS = 16, 18  # PQ and HLG, in which phones film.
_UNSTATED_COLOURS = 2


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
        with Image.open(path, formats=_STILLS) as stored:
            stored.draft(None, (2 * max(size),) * 2)  # A large JPEG decodes faster when reduced.
            image = _in_srgb(ImageOps.exif_transpose(stored))
    except Image.UnidentifiedImageError:
        return None
    except Image.DecompressionBombError:
        raise LimitError(f"{path} has too many pixels. Save a smaller copy.") from None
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
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, 0, mode) or image
    return image.convert("RGBA")


def _played(path: Path, view: View, times: Iterable[float]) -> Iterator[Picture]:
    frames, fitter = _looped(path), functools.lru_cache(1)(filters.chain)
    (_, frame), (end, following) = itertools.islice(frames, 2)
    if frame.color_trc in _HDR_TRANSFERS:
        note = f"{path} is HDR video, and will look pale. Export it as SDR for true colours."
        warnings.warn(note, InputWarning, stacklevel=1)
    picture = None
    for time in times:
        while end <= time + 1e-3:
            frame, picture, (end, following) = following, None, next(frames)
        if picture is None:
            source = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}"
            source += f":colorspace={frame.colorspace}:range={frame.color_range}:time_base=1"
            graph = fitter(f"buffer={source}", *_fitting(frame, view), "buffersink")
            graph.push(frame)
            picture = graph.pull().to_ndarray()
        yield picture


def _looped(path: Path) -> Iterator[tuple[float, Any]]:
    """Yields each frame with the time at which it starts, over and over."""
    end = 0.0
    while True:
        offset = None
        with path.open("rb") as file, _opened(file, path) as container:
            cover = av.stream.Disposition.attached_pic
            stream = next((s for s in container.streams.video if not s.disposition & cover), None)
            if stream is None or stream.codec_context is None:
                raise InputError(f"{path} holds no image or video that can be read")
            if stream.codec_context.width * stream.codec_context.height > _MOST_VIDEO_PIXELS:
                raise LimitError(f"{path} is larger than the limit of 8K")
            step, tick = 1 / float(stream.guessed_rate or 25), float(stream.time_base or 1)
            with contextlib.suppress(av.FFmpegError):  # A truncated video loops where it ends.
                for frame in container.decode(stream):
                    offset = end - (frame.time or 0) if offset is None else offset
                    start = end if frame.time is None else offset + frame.time
                    end = max(end, start + (frame.duration * tick or step))
                    frame.opaque = stream.sample_aspect_ratio
                    yield start, frame
        if offset is None:
            raise InputError(f"{path} is truncated or damaged")


@contextlib.contextmanager
def _opened(file: files.BinaryFile, path: Path) -> Iterator[av.container.InputContainer]:
    with contextlib.ExitStack() as stack:
        try:
            container = stack.enter_context(media.open_media(file, str(path)))
        except InputError:
            raise InputError(f"{path} is not an image or a video, or is damaged") from None
        yield container


def _fitting(frame: Any, view: View) -> list[str]:
    """Returns the filters that crop a frame, turn it upright and scale it."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = (
        np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    )
    is_turned = abs(b) > abs(a)
    aspect = (view.width / view.height) ** (-1 if is_turned else 1) / float(frame.opaque or 1)
    width, height = min(frame.width, frame.height * aspect), min(frame.height, frame.width / aspect)
    steps = [f"crop={max(round(width), 2)}:{max(round(height), 2)}", *["transpose"] * is_turned]
    steps += ["hflip"] * ((c if is_turned else a) < 0) + ["vflip"] * ((b if is_turned else d) < 0)
    scale = f"scale={view.width}:{view.height}:flags=bilinear"
    if frame.colorspace == _UNSTATED_COLOURS and min(frame.width, frame.height) >= 720:
        scale += ":in_color_matrix=bt709"  # As players assume.
    return [*steps, scale, "format=rgb24"]
