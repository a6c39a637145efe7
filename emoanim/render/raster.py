"""A multisampling triangle rasteriser.

Coverage and depth are tested at four points in each pixel, but a triangle is shaded once a pixel.
Vertices arrive as (column, row, nearness), where nearness is positive and grows toward the viewer.
"""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from jaxtyping import Float32, Int32, Int64, UInt8

# What each vertex hands to its pixels: light that the texture tints, light that it doesn't, the
# texture's coordinates, and the offset from the catch-light's centre, in radii of the catch-light.
DIFFUSE, SPECULAR, UV, GLINT = slice(0, 3), 3, slice(4, 6), slice(6, 8)
VARYINGS = 8

# A rotated grid gives four levels on near-horizontal edges, such as lids and lips.
_SAMPLE_X = (-0.125, 0.375, -0.375, 0.125)  # from the pixel's centre
_SAMPLE_Y = (-0.375, -0.125, 0.125, 0.375)
_SAMPLES = 4
_MARGIN = 0.125  # from a pixel's edge to its nearest sample
# The middle of each subset of the samples. Shading there never reaches beyond the triangle.
_SUBSETS = np.arange(2**_SAMPLES)[:, None] >> np.arange(_SAMPLES) & 1
_CENTROIDS = _SUBSETS @ np.c_[_SAMPLE_X, _SAMPLE_Y] / np.maximum(_SUBSETS.sum(axis=1), 1)[:, None]
_index = np.uint64  # an unsigned index spares numba's check for a negative one
_GLINT_BRIGHTNESS = 1.3

# A sample's RGBA is one integer, 16 bits a channel, with room to add a pixel's four samples.
_BITS = 13
_FULL = 1 << _BITS
_EVEN_CHANNELS = 0xFFFF_0000_FFFF
_LEVELS = np.linspace(0, 1, _SAMPLES * _FULL + 1)
_TO_SRGB = np.rint(
    255 * np.where(_LEVELS < 0.0031308, 12.92 * _LEVELS, 1.055 * _LEVELS ** (1 / 2.4) - 0.055)
).astype(np.uint8)


def _kernel(function: Callable[..., Any]) -> Any:
    # Numba can't compile the wrapper that run-time type checking puts around a function.
    jit = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy", forceinline=True)
    return jit(inspect.unwrap(function))


class Canvas:
    """A picture being drawn, in linear light with premultiplied alpha. Not for sharing."""

    def __init__(self, width: int, height: int) -> None:
        self.colour = np.zeros((height, width, _SAMPLES), np.int64)
        self.nearness = np.zeros((height, width, _SAMPLES), np.float32)

    def clear(self) -> None:
        self.colour.fill(0)
        self.nearness.fill(0)

    def draw(
        self,
        points: Float32[np.ndarray, "vertices 3"],
        varyings: Float32[np.ndarray, "vertices 8"],
        triangles: Int32[np.ndarray, "triangles 3"],
        texture: Float32[np.ndarray, "height width 4"],
        *,
        double_sided: bool = False,
        blended: bool = False,
        cutoff: float = 0.0,
    ) -> None:
        """Draws one mesh. Blended meshes hide nothing, so they must follow the opaque ones."""
        if blended:
            triangles = triangles[np.argsort(points[triangles, 2].sum(axis=1), kind="stable")]
        _rasterise(
            points,
            varyings,
            triangles,
            texture,
            double_sided,
            blended,
            cutoff,
            self.colour,
            self.nearness,
        )

    def over(
        self, backdrop: Float32[np.ndarray, "rows columns 3"]
    ) -> UInt8[np.ndarray, "rows columns 3"]:
        """The finished sRGB picture."""
        picture = np.empty(backdrop.shape, np.uint8)
        _resolve(self.colour, backdrop, _TO_SRGB, picture)
        return picture

    def alone(self) -> UInt8[np.ndarray, "rows columns 4"]:
        """The finished sRGB picture, with straight alpha."""
        sums = self.colour.sum(axis=-1)[..., None].view(np.uint16)
        alpha = sums[..., 3:].astype(np.float32) / (_SAMPLES * _FULL)
        levels = np.minimum(sums[..., :3] / np.maximum(alpha, 1e-6), _SAMPLES * _FULL)
        return np.dstack([_TO_SRGB[levels.astype(np.intp)], np.rint(255 * alpha).astype(np.uint8)])


@_kernel
def _rasterise(
    points: Float32[np.ndarray, "vertices 3"],
    varyings: Float32[np.ndarray, "vertices 8"],
    triangles: Int32[np.ndarray, "triangles 3"],
    texture: Float32[np.ndarray, "height width 4"],
    double_sided: bool,
    blended: bool,
    cutoff: float,
    colour: Int64[np.ndarray, "rows columns 4"],
    nearness: Float32[np.ndarray, "rows columns 4"],
) -> None:
    last_row, last_column = colour.shape[0] - 1, colour.shape[1] - 1
    solid = not blended and cutoff == 0
    # Most pixels have no texture, and there it is enough to mix the corners' finished colours.
    plain = solid and texture.size == 4
    finished = _finished(varyings, texture) if plain else np.zeros(len(points), np.int64)
    for triangle in range(len(triangles)):
        a = _index(triangles[triangle, 0])
        b = _index(triangles[triangle, 1])
        c = _index(triangles[triangle, 2])
        # Double precision, so that no sample slips between two neighbouring triangles.
        ax, ay, az = np.float64(points[a, 0]), np.float64(points[a, 1]), np.float64(points[a, 2])
        bx, by, bz = points[b, 0] - ax, points[b, 1] - ay, points[b, 2] - az
        cx, cy, cz = points[c, 0] - ax, points[c, 1] - ay, points[c, 2] - az
        area = bx * cy - by * cx  # negative when facing the viewer, since rows run downward
        if area == 0 or (area > 0 and not double_sided):
            continue
        b_per_x, b_per_y, c_per_x, c_per_y = cy / area, -cx / area, -by / area, bx / area
        a_per_x, a_per_y = -b_per_x - c_per_x, -b_per_y - c_per_y
        # The most that each corner's share can grow from a pixel's centre to one of its samples.
        a_reach = (0.5 - _MARGIN) * (abs(a_per_x) + abs(a_per_y))
        b_reach = (0.5 - _MARGIN) * (abs(b_per_x) + abs(b_per_y))
        c_reach = (0.5 - _MARGIN) * (abs(c_per_x) + abs(c_per_y))
        left = max(math.floor(ax + min(0.0, bx, cx) + _MARGIN), 0)
        right = min(math.floor(ax + max(0.0, bx, cx) - _MARGIN), last_column)
        top = max(math.floor(ay + min(0.0, by, cy) + _MARGIN), 0)
        bottom = min(math.floor(ay + max(0.0, by, cy) - _MARGIN), last_row)
        b_offsets, c_offsets = _offsets(b_per_x, b_per_y), _offsets(c_per_x, c_per_y)
        z_offsets = _offsets(b_per_x * bz + c_per_x * cz, b_per_y * bz + c_per_y * cz)
        at_a, at_b, at_c = finished[a], finished[b], finished[c]

        for row in range(top, bottom + 1):
            # Skip the columns that lie wholly outside an edge.
            x, y = 0.5 - ax, row + 0.5 - ay
            b_row, c_row = x * b_per_x + y * b_per_y, x * c_per_x + y * c_per_y
            first, final = _narrowed(float(left), float(right), b_row + b_reach, b_per_x)
            first, final = _narrowed(first, final, c_row + c_reach, c_per_x)
            first, final = _narrowed(first, final, 1 - b_row - c_row + a_reach, a_per_x)
            if first > final:
                continue
            for column in range(math.ceil(first), math.floor(final) + 1):
                i, j = _index(row), _index(column)
                b_here, c_here = b_row + column * b_per_x, c_row + column * c_per_x
                z_here, covered = az + b_here * bz + c_here * cz, 0
                for sample in range(_SAMPLES):
                    b_share, c_share = b_here + b_offsets[sample], c_here + c_offsets[sample]
                    z, behind = np.float32(z_here + z_offsets[sample]), nearness[i, j, sample]
                    # No branches: on triangles this small they can't be predicted.
                    seen = (min(b_share, c_share, 1 - b_share - c_share) >= 0) & (z > behind)
                    covered |= seen << sample
                    nearness[i, j, sample] = max(behind, z * np.float32(seen & solid))
                if not covered:
                    continue

                # The lens is long, so interpolation can ignore perspective.
                x, y = _CENTROIDS[_index(covered), 0], _CENTROIDS[_index(covered), 1]
                b_share = b_here + x * b_per_x + y * b_per_y
                c_share = c_here + x * c_per_x + y * c_per_y
                if plain:
                    fragment = _mixed(at_a, at_b, at_c, b_share, c_share)
                else:
                    shares = 1 - b_share - c_share, b_share, c_share
                    fragment = _shaded(varyings, (a, b, c), shares, texture, blended, cutoff)
                    if cutoff > 0:
                        if fragment == 0:
                            continue
                        for sample in range(_SAMPLES):
                            if covered >> sample & 1:
                                nearness[i, j, sample] = az + b_share * bz + c_share * cz
                for sample in range(_SAMPLES):
                    old = colour[i, j, sample]
                    new = fragment + _faded(old, _FULL - (fragment >> 48)) if blended else fragment
                    colour[i, j, sample] = new if covered >> sample & 1 else old


@_kernel
def _offsets(per_x: float, per_y: float) -> tuple[float, float, float, float]:
    """How a linear function changes from a pixel's centre to each of its samples."""
    first = _SAMPLE_X[0] * per_x + _SAMPLE_Y[0] * per_y
    second = _SAMPLE_X[1] * per_x + _SAMPLE_Y[1] * per_y
    return first, second, -second, -first


@_kernel
def _finished(
    varyings: Float32[np.ndarray, "vertices 8"], texture: Float32[np.ndarray, "1 1 4"]
) -> Int64[np.ndarray, " vertices"]:
    red, green, blue, _ = texture[0, 0]
    colours = np.empty(len(varyings), np.int64)
    for vertex in range(len(varyings)):
        shine = varyings[vertex, SPECULAR]
        colours[vertex] = _pack(
            red * varyings[vertex, 0] + shine,
            green * varyings[vertex, 1] + shine,
            blue * varyings[vertex, 2] + shine,
            1.0,
        )
    return colours


@_kernel
def _mixed(a: int, b: int, c: int, b_share: float, c_share: float) -> int:
    """Three packed colours by their shares, which add up to exactly one, so alpha stays full."""
    b_kept, c_kept = int(b_share * _FULL), int(c_share * _FULL)
    a_kept = _FULL - b_kept - c_kept
    mixed = 0
    for shift in 0, 16:
        mask = _EVEN_CHANNELS
        pair = (a >> shift & mask) * a_kept + (b >> shift & mask) * b_kept
        mixed |= (pair + (c >> shift & mask) * c_kept >> _BITS & mask) << shift
    return mixed


@_kernel
def _shaded(
    varyings: Float32[np.ndarray, "vertices 8"],
    corners: tuple[Any, Any, Any],
    shares: tuple[float, float, float],
    texture: Float32[np.ndarray, "height width 4"],
    blended: bool,
    cutoff: float,
) -> int:
    """A textured pixel's packed colour. It is 0 where the cutoff leaves a hole."""

    def here(k: int) -> float:
        a, b, c = corners
        return shares[0] * varyings[a, k] + shares[1] * varyings[b, k] + shares[2] * varyings[c, k]

    red, green, blue, alpha = _texel(texture, here(4), here(5))
    if cutoff > 0:
        if alpha < cutoff:
            return 0
        red, green, blue = red / alpha, green / alpha, blue / alpha
    if not blended:
        alpha = 1.0
    glint = _GLINT_BRIGHTNESS * max(1 - here(6) ** 2 - here(7) ** 2, 0.0)
    shine = alpha * (here(SPECULAR) + glint)
    return _pack(red * here(0) + shine, green * here(1) + shine, blue * here(2) + shine, alpha)


@_kernel
def _narrowed(first: float, final: float, at_zero: float, per_column: float) -> tuple[float, float]:
    """The part of a run of columns where a linear function isn't negative."""
    if per_column > 0:
        return max(first, -at_zero / per_column), final
    if per_column < 0:
        return first, min(final, -at_zero / per_column)
    return first, final


@_kernel
def _texel(
    texture: Float32[np.ndarray, "height width 4"], u: float, v: float
) -> tuple[float, float, float, float]:
    height, width, _ = texture.shape
    x = min(max((u - math.floor(u)) * width - 0.5, 0.0), width - 1.0)
    y = min(max((v - math.floor(v)) * height - 0.5, 0.0), height - 1.0)
    red, green, blue, alpha = 0.0, 0.0, 0.0, 0.0
    for corner in range(4):
        row, column = int(y) + corner // 2, int(x) + corner % 2
        share = (1 - abs(y - row)) * (1 - abs(x - column))
        i, j = _index(min(row, height - 1)), _index(min(column, width - 1))
        red += share * texture[i, j, 0]
        green += share * texture[i, j, 1]
        blue += share * texture[i, j, 2]
        alpha += share * texture[i, j, 3]
    return red, green, blue, alpha


@_kernel
def _pack(red: float, green: float, blue: float, alpha: float) -> int:
    """No channel may exceed alpha, or blending could carry into its neighbour."""
    return (
        int(min(max(red, 0.0), alpha) * _FULL)
        | int(min(max(green, 0.0), alpha) * _FULL) << 16
        | int(min(max(blue, 0.0), alpha) * _FULL) << 32
        | int(alpha * _FULL) << 48
    )


@_kernel
def _faded(packed: int, kept: int) -> int:
    """Scales a packed colour by `kept` / `_FULL`, two channels at a time."""
    even = (packed & _EVEN_CHANNELS) * kept >> _BITS & _EVEN_CHANNELS
    odd = (packed >> 16 & _EVEN_CHANNELS) * kept >> _BITS & _EVEN_CHANNELS
    return even | odd << 16


@_kernel
def _resolve(
    colour: Int64[np.ndarray, "rows columns 4"],
    backdrop: Float32[np.ndarray, "rows columns 3"],
    to_srgb: UInt8[np.ndarray, " levels"],
    picture: UInt8[np.ndarray, "rows columns 3"],
) -> None:
    for row in range(picture.shape[0]):
        for column in range(picture.shape[1]):
            total = 0
            for sample in range(_SAMPLES):
                total += colour[row, column, sample]
            uncovered = _SAMPLES * _FULL - (total >> 48 & 0xFFFF)
            for channel in range(3):
                level = total >> 16 * channel & 0xFFFF
                level += int(uncovered * backdrop[row, column, channel])
                picture[row, column, channel] = to_srgb[_index(min(level, _SAMPLES * _FULL))]
