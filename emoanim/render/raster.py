"""A multisampling triangle rasteriser.

Coverage and depth are tested at four points in each pixel, and a texture is read once a pixel.
Vertices arrive as (column, row, nearness), where nearness is positive and grows toward the viewer.
"""

import math

import numpy as np
from jaxtyping import Float32, Int32, Int64

from emoanim.render import lanes
from emoanim.render.lanes import Lanes, kernel

# The values that are interpolated across a triangle: diffuse light, specular light, the texture's
# coordinates, and the offset from the eye's catch-light, in radii of the catch-light.
DIFFUSE, SPECULAR, UV, GLINT = slice(0, 3), 3, slice(4, 6), slice(6, 8)
VARYINGS = 8

# A rotated grid gives four levels on near-horizontal edges, such as lids and lips.
_SAMPLE_X = np.array([-0.125, 0.375, -0.375, 0.125], np.float32)  # from the pixel's centre
_SAMPLE_Y = np.array([-0.375, -0.125, 0.125, 0.375], np.float32)
SAMPLES = lanes.COUNT
# A block is four pixels of a row. These are its samples, from the first pixel's centre.
BLOCK = lanes.BLOCK_COUNT // SAMPLES
_BLOCK_X = (np.arange(BLOCK, dtype=np.float32)[:, None] + _SAMPLE_X).ravel()
_BLOCK_Y = np.tile(_SAMPLE_Y, BLOCK)
_MARGIN = np.float32(0.125)  # from a pixel's edge to its nearest sample
_LEAST_AREA = np.float32(1e-9)
_OVERLAP = 1e-4  # Of a triangle's size, so that rounding leaves no gap between two.
# The middle of each subset of the samples. Shading there never reaches beyond the triangle.
_SUBSETS = (np.arange(2**SAMPLES)[:, None] >> np.arange(SAMPLES) & 1).astype(np.float32)
_CENTROIDS = _SUBSETS @ np.pad(np.c_[_SAMPLE_X, _SAMPLE_Y], [(0, 0), (0, 2)])
_CENTROIDS /= np.maximum(_SUBSETS.sum(axis=1, keepdims=True), 1)
_FIRST_SAMPLE = _SUBSETS.argmax(axis=1)
_Point = tuple[float, float, float]
_Corners = tuple[_Point, _Point, _Point]
_index = np.uint64  # An unsigned index spares Numba's check for a negative one.
_GLINT_BRIGHTNESS = 1.3

# A sample's RGBA is one integer, 16 bits a channel, with room to add a pixel's four samples.
FULL = 1 << lanes.FRACTION_BITS
TEXEL_FULL = 65_535


@kernel
def cull(
    points: Float32[np.ndarray, "vertices 3"],
    triangles: Int32[np.ndarray, "triangles 3"],
    double_sided: bool,
    band_of_row: Int64[np.ndarray, " rows"],
    visible: Int32[np.ndarray, "triangles 5"],
    ranges: Int64[np.ndarray, "bands 2"],
    extents: Float32[np.ndarray, "bands 2"],
) -> None:
    """Lists the corners, top row and bottom row of each triangle that faces the viewer.

    Each band gets its range in that list, and its least and greatest column are widened.
    """
    count = 0
    for triangle in range(len(triangles)):
        a, b, c = triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]
        (ax, ay, _), (bx, by, _), (cx, cy, _) = _corners(points, a, b, c)
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)  # Negative when it faces the viewer.
        if area > -_LEAST_AREA and not (double_sided and area > _LEAST_AREA):
            continue
        top = max(math.floor(min(ay, by, cy) + _MARGIN), 0)
        bottom = min(math.floor(max(ay, by, cy) - _MARGIN), len(band_of_row) - 1)
        if top <= bottom:
            row = visible[_index(count)]
            row[0], row[1], row[2], row[3], row[4] = a, b, c, top, bottom
            count += 1
            for band in range(band_of_row[_index(top)], band_of_row[_index(bottom)] + 1):
                extent = extents[_index(band)]
                extent[0], extent[1] = min(extent[0], ax, bx, cx), max(extent[1], ax, bx, cx)
    ranges[:, 0] = count
    for place in range(count):
        last = count - 1 - place
        ranges[_index(band_of_row[_index(visible[place, 3])]), 1] = place + 1
        ranges[_index(band_of_row[_index(visible[_index(last), 4])]), 0] = last
    for band in range(1, len(ranges)):  # A triangle may cross several bands.
        ranges[band, 1] = max(ranges[band, 1], ranges[band - 1, 1])
        ranges[-1 - band, 0] = min(ranges[-1 - band, 0], ranges[-band, 0])


@kernel
def rasterise_plain(
    points: Float32[np.ndarray, "vertices 3"],
    varyings: Float32[np.ndarray, "vertices 8"],
    visible: Int32[np.ndarray, "triangles 5"],
    texture: Int64[np.ndarray, "1 1"],
    first_row: int,
    colour: Int64[np.ndarray, "rows columns 4"],
    nearness: Float32[np.ndarray, "rows columns 4"],
) -> None:
    """Draws opaque triangles with no texture, a block at a time, from their corners' colours."""
    rows, columns, _ = colour.shape
    tint = _texel(texture, lanes.of(0, 0, 0, 0))
    for triangle in range(len(visible)):
        top = max(visible[triangle, 3], first_row)
        bottom = min(visible[triangle, 4], first_row + rows - 1)
        if top > bottom:
            continue
        a, b, c = visible[triangle, 0], visible[triangle, 1], visible[triangle, 2]
        corners = _corners(points, a, b, c)
        left, right = _columns(corners, columns)
        corner, per_x, per_y = _planes(corners, left - left % BLOCK, top)
        at_a = _level(tint, varyings, a)
        toward_b, toward_c = _level(tint, varyings, b) - at_a, _level(tint, varyings, c) - at_a
        down = toward_b * per_y[1] + toward_c * per_y[2]  # How the colour changes with each row.
        x, y = lanes.load_block(_BLOCK_X, 0), lanes.load_block(_BLOCK_Y, 0)
        for column in range(left // BLOCK, right // BLOCK + 1):
            of_a, of_b, of_c, z = _in_block(corner, per_x, per_y, x, y)
            red = of_b * toward_b[0] + of_c * toward_c[0] + at_a[0]
            green = of_b * toward_b[1] + of_c * toward_c[1] + at_a[1]
            blue = of_b * toward_b[2] + of_c * toward_c[2] + at_a[2]
            for row in range(top - first_row, bottom - first_row + 1):
                block = row * (columns // BLOCK) + column
                old, old_z = lanes.load_block(colour, block), lanes.load_block(nearness, block)
                seen = (min(min(of_a, of_b), of_c) > -_OVERLAP) & (z > old_z)
                new = lanes.packed_planes(max(red, 0), max(green, 0), max(blue, 0))
                lanes.store(colour, block, lanes.where(seen, new, old))
                lanes.store(nearness, block, lanes.where(seen, z, old_z))
                of_a, of_b = of_a + per_y[0], of_b + per_y[1]
                of_c, z = of_c + per_y[2], z + per_y[3]
                red, green, blue = red + down[0], green + down[1], blue + down[2]
            x = x + BLOCK


@kernel
def _level(tint: Lanes, varyings: Float32[np.ndarray, "vertices 8"], vertex: int) -> Lanes:
    """Returns a corner's colour on the samples' scale, ready to be rounded down."""
    return _lit(tint, lanes.load(varyings, 2 * vertex), lanes.of(0, 0, 1, 1), 1.0) * FULL + 0.5


@kernel
def _columns(corners: _Corners, columns: int) -> tuple[int, int]:
    (ax, _, _), (bx, _, _), (cx, _, _) = corners
    left, right = math.floor(min(ax, bx, cx) + _MARGIN), math.floor(max(ax, bx, cx) - _MARGIN)
    return max(left, 0), min(right, columns - 1)


@kernel
def _planes(corners: _Corners, column: int, row: int) -> tuple[Lanes, ...]:
    """Returns the barycentric weights and the nearness at a pixel's centre, and their slopes."""
    (ax, ay, az), (bx, by, bz), (cx, cy, cz) = corners
    per_x = lanes.of(by - cy, cy - ay, ay - by, (cy - ay) * (bz - az) + (ay - by) * (cz - az))
    per_y = lanes.of(cx - bx, ax - cx, bx - ax, (ax - cx) * (bz - az) + (bx - ax) * (cz - az))
    area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
    per_x, per_y = per_x / area, per_y / area
    offset = lanes.of(column, row, 0, 0) + 0.5 - lanes.of(ax, ay, 0, 0)
    centre = lanes.of(1, 0, 0, az) + per_x * offset[0] + per_y * offset[1]
    return centre, per_x, per_y


@kernel
def rasterise_solid(
    points: Float32[np.ndarray, "vertices 3"],
    varyings: Float32[np.ndarray, "vertices 8"],
    visible: Int32[np.ndarray, "triangles 5"],
    texture: Int64[np.ndarray, "height width"],
    first_row: int,
    colour: Int64[np.ndarray, "rows columns 4"],
    nearness: Float32[np.ndarray, "rows columns 4"],
    slopes: Float32[np.ndarray, "_triangles 7 4"],
) -> None:
    """Draws opaque textured triangles, and shades only what shows, however deep they lie.

    Each sample is first marked with its nearest triangle. A mark is negative, and a colour never.
    """
    rows, columns, _ = colour.shape
    least, most = columns, -1
    for triangle in range(len(visible)):
        top = max(visible[triangle, 3], first_row)
        bottom = min(visible[triangle, 4], first_row + rows - 1)
        if top > bottom:
            continue
        a, b, c = visible[triangle, 0], visible[triangle, 1], visible[triangle, 2]
        corners = _corners(points, a, b, c)
        left, right = _columns(corners, columns)
        left, least, most = left - left % BLOCK, min(least, left), max(most, right)
        corner, per_x, per_y = _planes(corners, left, top)
        lanes.store(slopes, 7 * triangle + 6, lanes.of(left, top - first_row, 0, 0))
        for half in range(2):
            at_a = lanes.load(varyings, 2 * a + half)
            to_b = lanes.load(varyings, 2 * b + half) - at_a
            to_c = lanes.load(varyings, 2 * c + half) - at_a
            lanes.store(slopes, 7 * triangle + half, at_a + to_b * corner[1] + to_c * corner[2])
            lanes.store(slopes, 7 * triangle + half + 2, to_b * per_x[1] + to_c * per_x[2])
            lanes.store(slopes, 7 * triangle + half + 4, to_b * per_y[1] + to_c * per_y[2])
        x, y = lanes.load_block(_BLOCK_X, 0), lanes.load_block(_BLOCK_Y, 0)
        for column in range(left // BLOCK, right // BLOCK + 1):
            of_a, of_b, of_c, z = _in_block(corner, per_x, per_y, x, y)
            for row in range(top - first_row, bottom - first_row + 1):
                block = row * (columns // BLOCK) + column
                old_z = lanes.load_block(nearness, block)
                seen = (min(min(of_a, of_b), of_c) > -_OVERLAP) & (z > old_z)
                if lanes.bits(seen):
                    old = lanes.load_block(colour, block)
                    lanes.store(colour, block, lanes.where(seen, ~triangle, old))
                    lanes.store(nearness, block, lanes.where(seen, z, old_z))
                of_a, of_b = of_a + per_y[0], of_b + per_y[1]
                of_c, z = of_c + per_y[2], z + per_y[3]
            x = x + BLOCK
    # In narrow tiles, nearby pixels read nearby texels whichever way the texture is turned.
    for column in range(least // BLOCK, most // BLOCK + 1):
        for row in range(rows):
            if lanes.bits(_are_marked(lanes.load_block(colour, row * (columns // BLOCK) + column))):
                for step in range(BLOCK):
                    _shade_marked(colour, row, BLOCK * column + step, slopes, texture)


@kernel
def _shade_marked(
    colour: Int64[np.ndarray, "rows columns 4"],
    row: int,
    column: int,
    slopes: Float32[np.ndarray, "_triangles 7 4"],
    texture: Int64[np.ndarray, "height width"],
) -> None:
    """Shades a pixel once for each triangle that has marked some of its samples.

    A triangle's `slopes` are its varyings at one pixel, their changes with each column and with
    each row, and that pixel's place. The lens is long, so interpolation can ignore perspective.
    """
    pixel = row * colour.shape[1] + column
    samples = lanes.load(colour, pixel)
    marked = lanes.bits(_are_marked(samples))
    while marked:
        mark = colour.flat[SAMPLES * pixel + _FIRST_SAMPLE[_index(marked)]]
        seen, first = samples == mark, 7 * ~mark
        at = lanes.of(column, row, 0, 0) - lanes.load(slopes, first + 6)
        at = at + lanes.load(_CENTROIDS, lanes.bits(seen))
        light, place = _on_slope(slopes, first, at), _on_slope(slopes, first + 1, at)
        fragment = _lit(_texel(texture, place), light, place, np.float32(1))
        lanes.store(colour, pixel, lanes.where(seen, _packed(fragment), lanes.load(colour, pixel)))
        marked &= ~lanes.bits(seen)


@kernel
def _are_marked(samples: Lanes) -> Lanes:
    return 0 > samples  # noqa: SIM300  (Lanes have no `<`.)


@kernel
def _on_slope(slopes: Float32[np.ndarray, "_triangles 7 4"], first: int, at: Lanes) -> Lanes:
    per_x, per_y = lanes.load(slopes, first + 2), lanes.load(slopes, first + 4)
    return lanes.load(slopes, first) + per_x * at[0] + per_y * at[1]


@kernel
def _in_block(corner: Lanes, per_x: Lanes, per_y: Lanes, x: Lanes, y: Lanes) -> tuple[Lanes, ...]:
    """Returns the barycentric weights and the nearness at each sample of a block."""
    return (
        x * per_x[0] + y * per_y[0] + corner[0],
        x * per_x[1] + y * per_y[1] + corner[1],
        x * per_x[2] + y * per_y[2] + corner[2],
        x * per_x[3] + y * per_y[3] + corner[3],
    )


@kernel
def rasterise_sheer(
    points: Float32[np.ndarray, "vertices 3"],
    varyings: Float32[np.ndarray, "vertices 8"],
    visible: Int32[np.ndarray, "triangles 5"],
    texture: Int64[np.ndarray, "height width"],
    blended: bool,
    cutoff: np.float32,
    first_row: int,
    colour: Int64[np.ndarray, "rows columns 4"],
    nearness: Float32[np.ndarray, "rows columns 4"],
    hits: Int64[np.ndarray, " pixels"],
    centres: Float32[np.ndarray, "pixels 4"],
) -> None:
    """Draws triangles that are blended or have holes, and shades each of their pixels once."""
    for triangle in range(len(visible)):
        top = max(visible[triangle, 3], first_row)
        bottom = min(visible[triangle, 4], first_row + len(colour) - 1)
        if top > bottom:
            continue
        a, b, c = visible[triangle, 0], visible[triangle, 1], visible[triangle, 2]
        corners = _corners(points, a, b, c)
        count, per_x, per_y = _cover(corners, top, bottom, first_row, nearness, hits, centres)
        for hit in range(count):
            pixel, subset = hits[_index(hit)] >> SAMPLES, hits[_index(hit)] & 2**SAMPLES - 1
            centre, seen = lanes.load(centres, hit), lanes.load(_SUBSETS, subset) > 0
            middle = lanes.load(_CENTROIDS, subset)
            shares = centre + per_x * middle[0] + per_y * middle[1]
            fragment = _mixed(varyings, 2 * a, 2 * b, 2 * c, shares)
            place = _mixed(varyings, 2 * a + 1, 2 * b + 1, 2 * c + 1, shares)
            texel = _texel(texture, place)
            if cutoff > 0:
                if texel[3] < cutoff:
                    continue
                texel = texel / texel[3]
            fragment = _lit(texel, fragment, place, texel[3] if blended else np.float32(1))
            old = lanes.load(colour, pixel)
            if blended:
                lanes.store(
                    colour, pixel, lanes.where(seen, lanes.over(_packed(fragment), old), old)
                )
            else:
                lanes.store(colour, pixel, lanes.where(seen, _packed(fragment), old))
                z = centre[3] + _to_samples(per_x[3], per_y[3])
                lanes.store(nearness, pixel, lanes.where(seen, z, lanes.load(nearness, pixel)))


@kernel
def _cover(
    corners: _Corners,
    top: int,
    bottom: int,
    first_row: int,
    nearness: Float32[np.ndarray, "rows columns 4"],
    hits: Int64[np.ndarray, " pixels"],
    centres: Float32[np.ndarray, "pixels 4"],
) -> tuple[int, Lanes, Lanes]:
    """Lists the pixels where a triangle shows, each with the bits of its samples that do.

    Each is listed with `_planes` at its centre, and their slopes are returned after the count.
    """
    columns = nearness.shape[1]
    left, right = _columns(corners, columns)
    corner, per_x, per_y = _planes(corners, left, top)
    to_a, to_b = _to_samples(per_x[0], per_y[0]), _to_samples(per_x[1], per_y[1])
    to_c, to_z = _to_samples(per_x[2], per_y[2]), _to_samples(per_x[3], per_y[3])
    count = 0
    for row in range(top, bottom + 1):
        start = corner + per_y * (row - top)
        for step in range(right - left + 1):
            pixel, centre = (row - first_row) * columns + left + step, start + per_x * step
            least = min(min(centre[0] + to_a, centre[1] + to_b), centre[2] + to_c)
            is_nearer = centre[3] + to_z > lanes.load(nearness, pixel)
            subset = lanes.bits((least > -_OVERLAP) & is_nearer)
            # No branch: in triangles this small, it couldn't be predicted.
            hits[_index(count)] = pixel << SAMPLES | subset
            lanes.store(centres, count, centre)
            count += subset != 0
    return count, per_x, per_y


@kernel
def _to_samples(per_x: float, per_y: float) -> Lanes:
    """Returns how a linear function changes from a pixel's centre to each of its samples."""
    return lanes.load(_SAMPLE_X, 0) * per_x + lanes.load(_SAMPLE_Y, 0) * per_y


@kernel
def _corners(points: Float32[np.ndarray, "vertices 3"], a: int, b: int, c: int) -> _Corners:
    return _point(points, a), _point(points, b), _point(points, c)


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
    squares = place * place
    glint = max(lanes.of(1, 1, 1, 1) - squares[2] - squares[3], 0) * _GLINT_BRIGHTNESS
    colour = texel * light + (glint + light[SPECULAR]) * alpha
    return min(max(colour, lanes.of(0, 0, 0, 1)), alpha)


@kernel
def _texel(texture: Int64[np.ndarray, "height width"], uv: Lanes) -> Lanes:
    """Reads a repeating texture with bilinear filtering, at the first two lanes."""
    height, width = texture.shape
    size = lanes.of(width, height, 1, 1)
    # Clamped, since a kernel checks no bounds.
    at: Lanes = min(max((uv - lanes.floor(uv)) * size - 0.5, 0), size - 1)
    shares, left, top = at - lanes.floor(at), int(at[0]), int(at[1])
    first, right, down = top * width + left, left + 1 < width, width * (top + 1 < height)
    upper = _between(texture, first, first + right, shares[0])
    lower = _between(texture, first + down, first + down + right, shares[0])
    return (upper + (lower - upper) * shares[1]) * (1 / TEXEL_FULL)


@kernel
def _between(texture: np.ndarray, a: int, b: int, share: float) -> Lanes:
    first, second = lanes.unpacked(texture.flat[a]), lanes.unpacked(texture.flat[b])
    return first + (second - first) * share


@kernel
def _packed(colour: Lanes) -> int:
    return lanes.packed(colour * FULL + 0.5)
