"""Laying one sRGB picture with a straight alpha over another."""

from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from emoanim.render.lanes import kernel

Picture = UInt8[np.ndarray, "rows columns channels"]


class Overlay(NamedTuple):
    image: Image.Image
    left: int
    top: int


def over(
    picture: UInt8[np.ndarray, "rows columns 4"], background: UInt8[np.ndarray, "rows columns 3"]
) -> UInt8[np.ndarray, "rows columns 3"]:
    result = background.copy()
    _blend(picture.reshape(-1), result.reshape(-1))
    return result


def with_overlay(picture: Picture, overlay: Overlay | None) -> Picture:
    """Lays a small image over a picture, which may be transparent and is changed in place."""
    if overlay is None:
        return picture
    picture = np.require(picture, requirements="W")
    part = picture[overlay.top :, overlay.left :][: overlay.image.height, : overlay.image.width]
    under = Image.fromarray(part).convert("RGBA")
    under.alpha_composite(overlay.image)
    part[:] = np.asarray(under.convert("RGBA"[: part.shape[2]]))
    return picture


@kernel
def _blend(rgba: UInt8[np.ndarray, " _front"], rgb: UInt8[np.ndarray, " _back"]) -> None:
    """Pillow takes several times as long, since it copies both pictures in and out."""
    for pixel in range(len(rgb) // 3):
        alpha = np.uint16(rgba[4 * pixel + 3])
        for channel in range(3):
            front, back = rgba[4 * pixel + channel], rgb[3 * pixel + channel]
            mixed = np.uint16(front * alpha + back * (255 - alpha) + 128)
            rgb[3 * pixel + channel] = np.uint16(mixed + (mixed >> 8)) >> 8  # Divides by 255.
