"""Drawing surfaces into a picture.

A picture's samples take 48 bytes a pixel, which is far more than a core's cache holds. So it is
drawn in bands of rows, and each band is cleared, drawn and averaged while it is in the cache.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float, Float32, Int32, Int64, UInt8

from emoanim.render import lanes, raster
from emoanim.render.lanes import kernel
from emoanim.render.raster import BLOCK, FULL, SAMPLES, TEXEL_FULL

_index = np.uint64  # An unsigned index spares Numba's check for a negative one.
_BAND_PIXELS = 16_384
# The table has an entry for any 16 bits, so that no sum can be out of its bounds.
_LEVELS = np.minimum(np.arange(1 << 16) / (SAMPLES * FULL), 1)
_TO_SRGB = np.rint(
    255 * np.where(_LEVELS < 0.0031308, 12.92 * _LEVELS, 1.055 * _LEVELS ** (1 / 2.4) - 0.055)
).astype(np.uint8)


@dataclasses.dataclass(frozen=True, eq=False)
class Surface:
    """A mesh, projected and lit. A blended one hides nothing, and is drawn after the others."""

    points: Float32[np.ndarray, "vertices 3"]
    varyings: Float32[np.ndarray, "vertices 8"]
    triangles: Int32[np.ndarray, "triangles 3"]
    texture: Int64[np.ndarray, "height width"]  # From `packed_texture`.
    double_sided: bool = False
    blended: bool = False
    cutoff: float = 0.0

    @property
    def is_sheer(self) -> bool:
        return self.blended or self.cutoff > 0


def packed_texture(rgba: Float[np.ndarray, "height width 4"]) -> Int64[np.ndarray, "height width"]:
    """Packs linear colours with premultiplied alpha, at 16 bits a channel."""
    return _as_integers(rgba, TEXEL_FULL)


def _as_integers(rgba: np.ndarray, full: int) -> np.ndarray:
    return np.rint(rgba.clip(0, 1) * full).astype(np.uint16, order="C").view(np.int64)[..., 0]


class Canvas:
    """Draws pictures of one size, over a backdrop in linear light. Threads may share it."""

    def __init__(
        self, width: int, height: int, backdrop: Float[np.ndarray, "rows columns 3"] | None = None
    ) -> None:
        self._width, self._is_opaque = width, backdrop is not None
        rgba = np.zeros((height, width + -width % BLOCK, 4), np.float32)  # Of whole blocks.
        if backdrop is not None:
            rgba[:, :width, :3], rgba[..., 3] = backdrop, 1
        self._backdrop = _as_integers(rgba, FULL)
        self._blank = np.empty((*self._backdrop.shape, 3 if self._is_opaque else 4), np.uint8)
        samples, whole = np.empty((1, rgba.shape[1], SAMPLES), np.int64), range(rgba.shape[1])
        for row, pixels in zip(self._backdrop, self._blank, strict=True):
            samples[0] = row[:, None]
            self._resolve(samples, whole, pixels[None])
        # Much thinner bands would cut most triangles, and set them up again for each part.
        self._band_rows = max(_BAND_PIXELS // width, 16)

    def picture(self, surfaces: Sequence[Surface]) -> UInt8[np.ndarray, "rows columns channels"]:
        """Returns sRGB pixels. With no backdrop, they have a straight alpha too."""
        picture = self._blank.copy()
        for top, columns, colour, _ in self._bands(surfaces):
            self._resolve(colour, columns, picture[top:])
        return np.ascontiguousarray(picture[:, : self._width])

    def depth(self, surfaces: Sequence[Surface]) -> Float32[np.ndarray, "rows columns"]:
        """Returns each pixel's mean nearness, which is 0 where nothing is drawn."""
        result = np.zeros(self._backdrop.shape, np.float32)
        for top, columns, _, nearness in self._bands(surfaces):
            drawn = slice(columns.start, columns.stop)
            result[top : top + len(nearness), drawn] = nearness[:, drawn].mean(axis=-1)
        return result[:, : self._width]

    def _resolve(self, colour: np.ndarray, columns: range, picture: np.ndarray) -> None:
        resolve = _resolve_opaque if self._is_opaque else _resolve_with_alpha
        resolve(colour, columns.start, columns.stop, _TO_SRGB, picture)

    def _bands(
        self, surfaces: Sequence[Surface]
    ) -> Iterator[tuple[int, range, np.ndarray, np.ndarray]]:
        """Yields each band's first row, drawn columns and samples. The next overwrites them."""
        (height, width), step = self._backdrop.shape, self._band_rows
        colours, depths = (_aligned((step, width, SAMPLES), t) for t in (np.int64, np.float32))
        scratch = np.empty(step * width, np.int64), np.empty((step * width, 4), np.float32)
        slopes = np.empty((max([0, *(len(s.triangles) for s in surfaces)]), 7, 4), np.float32)
        extents = np.tile(np.array([width, -1], np.float32), (-(-height // step), 1))
        ordered = sorted(surfaces, key=_turn)
        culled = [(surface, *_culled(surface, height, step, extents)) for surface in ordered]
        # Whole blocks are cleared, since a kernel reads whole blocks.
        edges = (BLOCK * (extents // BLOCK + (0, 1))).clip(0, width).astype(int).tolist()
        for band, (left, right) in enumerate(edges):
            top, columns = band * step, range(left, right)
            colour, nearness = colours[: height - top], depths[: height - top]
            _clear(self._backdrop[top:], columns.start, columns.stop, colour, nearness)
            for surface, visible, ranges in culled:
                if not len(triangles := visible[slice(*ranges[band])]):
                    continue
                mesh = surface.points, surface.varyings, triangles, surface.texture
                if surface.is_sheer:
                    alpha = surface.blended, np.float32(surface.cutoff)
                    raster.rasterise_sheer(*mesh, *alpha, top, colour, nearness, *scratch)
                elif surface.texture.size > 1:
                    raster.rasterise_solid(*mesh, top, colour, nearness, slopes)
                else:
                    raster.rasterise_plain(*mesh, top, colour, nearness)
            yield top, columns, colour, nearness


def _turn(surface: Surface) -> int:
    """Orders surfaces so that those which are cheap to shade may hide the others."""
    return 3 if surface.blended else 2 if surface.is_sheer else int(surface.texture.size > 1)


def _aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Returns an empty array that starts on a cache line, so that no block straddles two."""
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, memory.data, -memory.ctypes.data % 64)


def _culled(
    surface: Surface, height: int, band_rows: int, extents: Float32[np.ndarray, "bands 2"]
) -> tuple[np.ndarray, list[list[int]]]:
    """Returns the triangles that can show, in drawing order, and each band's range among them.

    `extents` are each band's least and greatest column, and are widened to hold those triangles.
    """
    points, triangles = surface.points, surface.triangles
    if surface.blended:
        a, b, c = points[:, 2].take(triangles.T)
        triangles = triangles.take(np.argsort(a + b + c), axis=0)
    visible = np.empty((len(triangles), 5), np.int32)
    ranges = np.zeros((-(-height // band_rows), 2), np.int64)
    band_of_row = np.arange(height) // band_rows
    raster.cull(points, triangles, surface.double_sided, band_of_row, visible, ranges, extents)
    return visible, ranges.tolist()


@kernel
def _clear(
    backdrop: Int64[np.ndarray, "_rows columns"],
    start: int,
    stop: int,
    colour: Int64[np.ndarray, "rows columns 4"],
    nearness: Float32[np.ndarray, "rows columns 4"],
) -> None:
    for first in range(0, colour.size // SAMPLES, colour.shape[1]):
        for pixel in range(first + start, first + stop):
            behind = backdrop.flat[pixel]
            lanes.store(colour, pixel, lanes.of_integers(behind, behind, behind, behind))
            lanes.store(nearness, pixel, lanes.of(0, 0, 0, 0))


@kernel
def _resolve_opaque(
    colour: Int64[np.ndarray, "rows columns 4"],
    start: int,
    stop: int,
    to_srgb: UInt8[np.ndarray, " levels"],
    picture: UInt8[np.ndarray, "_rows columns 3"],
) -> None:
    for first in range(0, colour.size // SAMPLES, colour.shape[1]):
        for pixel in range(first + start, first + stop):
            total = _total(colour, pixel)
            for channel in range(3):
                picture.flat[3 * pixel + channel] = to_srgb[_index(total >> 16 * channel & 0xFFFF)]


@kernel
def _resolve_with_alpha(
    colour: Int64[np.ndarray, "rows columns 4"],
    start: int,
    stop: int,
    to_srgb: UInt8[np.ndarray, " levels"],
    picture: UInt8[np.ndarray, "_rows columns 4"],
) -> None:
    for first in range(0, colour.size // SAMPLES, colour.shape[1]):
        for pixel in range(first + start, first + stop):
            total, opacity = _total(colour, pixel), 255
            if total >> 48 & 0xFFFF != SAMPLES * FULL:  # Most pixels are opaque.
                channels = lanes.unpacked(total)
                alpha = channels[3] / (SAMPLES * FULL)
                total = lanes.packed(min(channels / max(alpha, 1e-6), SAMPLES * FULL))
                opacity = int(255 * alpha + 0.5)
            for channel in range(3):
                picture.flat[4 * pixel + channel] = to_srgb[_index(total >> 16 * channel & 0xFFFF)]
            picture.flat[4 * pixel + 3] = opacity


@kernel
def _total(colour: Int64[np.ndarray, "rows columns 4"], pixel: int) -> int:
    samples = lanes.load(colour, pixel)
    return samples[0] + samples[1] + samples[2] + samples[3]
