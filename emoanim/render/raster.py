"""A multisampling triangle rasteriser.

Coverage and depth are tested at four points in each pixel, but a triangle is shaded once a pixel.
Vertices arrive as (column, row, nearness), where nearness is positive and grows toward the viewer.
"""

import math

import numpy as np
from jaxtyping import Float32, Int32, Int64, UInt8

from emoanim.render import lanes
from emoanim.render.lanes import Lanes, kernel

# What each vertex hands to its pixels: light that the texture tints, light that it doesn't, the
# texture's coordinates, and the offset from the catch-light's centre, in radii of the catch-light.
DIFFUSE, SPECULAR, UV, GLINT = slice(0, 3), 3, slice(4, 6), slice(6, 8)
VARYINGS = 8

# A rotated grid gives four levels on near-horizontal edges, such as lids and lips.
_SAMPLE_X = np.array([-0.125, 0.375, -0.375, 0.125], np.float32)  # from the pixel's centre
_SAMPLE_Y = np.array([-0.375, -0.125, 0.125, 0.375], np.float32)
_SAMPLES = lanes.COUNT
_MARGIN = 0.125  # from a pixel's edge to its nearest sample
_OVERLAP = 1e-4  # Of a triangle's size, lest rounding let a sample slip between two.
# The middle of each subset of the samples. Shading there never reaches beyond the triangle.
_SUBSETS = (np.arange(2**_SAMPLES)[:, None] >> np.arange(_SAMPLES) & 1).astype(np.float32)
_CENTROIDS = _SUBSETS @ np.pad(np.c_[_SAMPLE_X, _SAMPLE_Y], [(0, 0), (0, 2)])
_CENTROIDS /= np.maximum(_SUBSETS.sum(axis=1, keepdims=True), 1)
_Point = tuple[float, float, float]
_index = np.uint64  # an unsigned index spares numba's check for a negative one
_GLINT_BRIGHTNESS = 1.3

# A sample's RGBA is one integer, 16 bits a channel, with room to add a pixel's four samples.
_FULL = 1 << 13
_LEVELS = np.linspace(0, 1, _SAMPLES * _FULL + 1)
_TO_SRGB = np.rint(
    255 * np.where(_LEVELS < 0.0031308, 12.92 * _LEVELS, 1.055 * _LEVELS ** (1 / 2.4) - 0.055)
).astype(np.uint8)


class Canvas:
    """A picture being drawn, in linear light with premultiplied alpha. Not for sharing."""

    def __init__(self, width: int, height: int) -> None:
        self.colour = np.zeros((height, width, _SAMPLES), np.int64)
        self.nearness = np.zeros((height, width, _SAMPLES), np.float32)
        self._scratch = (
            np.empty(height * width, np.int64),
            np.empty((height * width, 4), np.float32),
        )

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
            *self._scratch,
        )

    def over(
        self, backdrop: Float32[np.ndarray, "rows columns 3"]
    ) -> UInt8[np.ndarray, "rows columns 3"]:
        """Returns the finished sRGB picture, over a backdrop."""
        picture = np.empty(backdrop.shape, np.uint8)
        _resolve(self.colour, backdrop, _TO_SRGB, picture)
        return picture

    def alone(self) -> UInt8[np.ndarray, "rows columns 4"]:
        """Returns the finished sRGB picture, with straight alpha."""
        sums = self.colour.sum(axis=-1)[..., None].view(np.uint16)
        alpha = sums[..., 3:].astype(np.float32) / (_SAMPLES * _FULL)
        levels = np.minimum(sums[..., :3] / np.maximum(alpha, 1e-6), _SAMPLES * _FULL)
        return np.dstack([_TO_SRGB[levels.astype(np.intp)], np.rint(255 * alpha).astype(np.uint8)])


@kernel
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
    hits: Int64[np.ndarray, " pixels"],
    centres: Float32[np.ndarray, "pixels 4"],
) -> None:
    # Most pixels have no texture, and there it is enough to mix the corners' finished colours.
    plain = not blended and cutoff == 0 and texture.size == 4
    for triangle in range(len(triangles)):
        a, b, c = triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]
        corners = _point(points, a), _point(points, b), _point(points, c)
        count, per_x, per_y = _cover(corners, double_sided, nearness, hits, centres)
        for hit in range(count):
            pixel, subset = hits[_index(hit)] >> _SAMPLES, hits[_index(hit)] & 2**_SAMPLES - 1
            centre, seen = lanes.load(centres, hit), lanes.load(_SUBSETS, subset) > 0
            # The lens is long, so interpolation can ignore perspective.
            middle = lanes.load(_CENTROIDS, subset)
            shares = centre + per_x * middle[0] + per_y * middle[1]
            fragment = _mixed(varyings, 2 * a, 2 * b, 2 * c, shares)
            if plain:
                fragment = _lit(lanes.load(texture, 0), fragment, lanes.of(0, 0, 1, 1), 1.0)
            else:
                place = _mixed(varyings, 2 * a + 1, 2 * b + 1, 2 * c + 1, shares)
                texel = _texel(texture, place[0], place[1])
                if texel[3] < cutoff or (blended and texel[3] == 0):
                    continue
                if cutoff > 0:
                    texel = texel / texel[3]
                fragment = _lit(texel, fragment, place, texel[3] if blended else 1.0)
            old = lanes.load(colour, pixel)
            if blended:
                lanes.store(colour, pixel, lanes.where(seen, _over(fragment, old), old))
            else:
                lanes.store(colour, pixel, lanes.where(seen, _packed(fragment), old))
                z = centre[3] + _to_samples(per_x[3], per_y[3])
                lanes.store(nearness, pixel, lanes.where(seen, z, lanes.load(nearness, pixel)))


@kernel
def _cover(
    corners: tuple[_Point, _Point, _Point],
    double_sided: bool,
    nearness: Float32[np.ndarray, "rows columns 4"],
    hits: Int64[np.ndarray, " pixels"],
    centres: Float32[np.ndarray, "pixels 4"],
) -> tuple[int, Lanes, Lanes]:
    """Lists the pixels where a triangle shows, each with the bits of its samples that do.

    The three corners' shares and the nearness are linear across the picture. They are listed for
    each pixel's centre, and their slopes are returned after the count.
    """
    (ax, ay, az), (bx, by, bz), (cx, cy, cz) = corners
    rows, columns, _ = nearness.shape
    per_x = lanes.of(by - cy, cy - ay, ay - by, (cy - ay) * (bz - az) + (ay - by) * (cz - az))
    per_y = lanes.of(cx - bx, ax - cx, bx - ax, (ax - cx) * (bz - az) + (bx - ax) * (cz - az))
    area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)  # Negative when it faces the viewer.
    if abs(area) < 1e-9 or (area > 0 and not double_sided):
        return 0, per_x, per_y
    per_x, per_y = per_x / area, per_y / area
    left = max(math.floor(min(ax, bx, cx) + _MARGIN), 0)
    right = min(math.floor(max(ax, bx, cx) - _MARGIN), columns - 1)
    top = max(math.floor(min(ay, by, cy) + _MARGIN), 0)
    bottom = min(math.floor(max(ay, by, cy) - _MARGIN), rows - 1)
    to_a, to_b = _to_samples(per_x[0], per_y[0]), _to_samples(per_x[1], per_y[1])
    to_c, to_z = _to_samples(per_x[2], per_y[2]), _to_samples(per_x[3], per_y[3])
    corner = lanes.of(1, 0, 0, az) + per_x * (left + 0.5 - ax) + per_y * (top + 0.5 - ay)
    count = 0
    for row in range(top, bottom + 1):
        start = corner + per_y * (row - top)
        for step in range(right - left + 1):
            pixel, centre = row * columns + left + step, start + per_x * step
            least = min(min(centre[0] + to_a, centre[1] + to_b), centre[2] + to_c)
            is_nearer = centre[3] + to_z > lanes.load(nearness, pixel)
            subset = lanes.bits((least > -_OVERLAP) & is_nearer)
            # No branch: in triangles this small, it couldn't be predicted.
            hits[_index(count)] = pixel << _SAMPLES | subset
            lanes.store(centres, count, centre)
            count += subset != 0
    return count, per_x, per_y


@kernel
def _to_samples(per_x: float, per_y: float) -> Lanes:
    """Returns how a linear function changes from a pixel's centre to each of its samples."""
    return lanes.load(_SAMPLE_X, 0) * per_x + lanes.load(_SAMPLE_Y, 0) * per_y


@kernel
def _point(points: Float32[np.ndarray, "vertices 3"], vertex: int) -> _Point:
    return points[_index(vertex), 0], points[_index(vertex), 1], points[_index(vertex), 2]


@kernel
def _mixed(array: np.ndarray, a: int, b: int, c: int, shares: Lanes) -> Lanes:
    at_a = lanes.load(array, a)
    toward_b, toward_c = lanes.load(array, b) - at_a, lanes.load(array, c) - at_a
    return at_a + toward_b * shares[1] + toward_c * shares[2]


@kernel
def _lit(texel: Lanes, light: Lanes, place: Lanes, alpha: float) -> Lanes:
    """Shades a fragment from the two halves of its varyings. No channel exceeds `alpha`."""
    glint = _GLINT_BRIGHTNESS * max(1 - place[2] ** 2 - place[3] ** 2, 0)
    colour = texel * light + alpha * (light[SPECULAR] + glint)
    return min(max(colour, lanes.of(0, 0, 0, 1)), alpha)


@kernel
def _texel(texture: Float32[np.ndarray, "height width 4"], u: float, v: float) -> Lanes:
    height, width, _ = texture.shape
    x, y = (u - np.floor(u)) * width - 0.5, (v - np.floor(v)) * height - 0.5
    # Clamped as integers too, since nothing else stands between a bad number and the memory.
    left, top = min(max(int(x), 0), width - 1), min(max(int(y), 0), height - 1)
    right, bottom = min(left + 1, width - 1), min(top + 1, height - 1)
    upper = _between(texture, top * width + left, top * width + right, max(x - left, 0))
    lower = _between(texture, bottom * width + left, bottom * width + right, max(x - left, 0))
    return upper + (lower - upper) * max(y - top, 0)


@kernel
def _between(array: np.ndarray, a: int, b: int, share: float) -> Lanes:
    return lanes.load(array, a) + (lanes.load(array, b) - lanes.load(array, a)) * share


@kernel
def _over(fragment: Lanes, samples: Lanes) -> Lanes:
    kept = (1 - fragment[3]) / _FULL
    return lanes.of_integers(
        _packed(fragment + kept * lanes.unpacked(samples[0])),
        _packed(fragment + kept * lanes.unpacked(samples[1])),
        _packed(fragment + kept * lanes.unpacked(samples[2])),
        _packed(fragment + kept * lanes.unpacked(samples[3])),
    )


@kernel
def _packed(colour: Lanes) -> int:
    return lanes.packed(min(max(colour, 0), 1) * _FULL + 0.5)


@kernel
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
