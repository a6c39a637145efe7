"""Hair, as ribbons that each stand for a lock: a bob, and a short crop."""

import numpy as np
import scipy
from jaxtyping import Float

from scripts.hosts import surface
from scripts.hosts.cast import Host
from scripts.hosts.face import Face
from scripts.hosts.fields import Field, bump, curve, linear, mix, noise, ramp, unit, xyz
from scripts.hosts.surface import Part

# Curves from the parting to the ends, from the right of the face round the back to its left.
_GUIDES = np.array([
    [(20, 66, 8), (7, 67, 19), (-22, 56, 24), (-52, 32, 14),
     (-67, -4, -3), (-69, -46, -10), (-61, -92, -16), (-43, -128, -18)],
    [(20, 84, -6), (4, 96, 3), (-33, 86, 12), (-65, 52, 4),
     (-83, 4, -16), (-90, -46, -26), (-87, -96, -30), (-60, -133, -32)],
    [(19, 103, -45), (0, 114, -45), (-42, 104, -45), (-75, 67, -48),
     (-91, 12, -55), (-100, -45, -60), (-100, -96, -64), (-74, -130, -66)],
    [(14, 103, -92), (-2, 111, -98), (-34, 101, -108), (-64, 66, -122),
     (-76, 10, -132), (-81, -45, -134), (-80, -98, -136), (-70, -144, -140)],
    [(9, 96, -116), (7, 96, -128), (3, 82, -150), (0, 50, -168),
     (0, 5, -176), (0, -45, -173), (0, -96, -170), (0, -140, -166)],
    [(13, 103, -92), (26, 106, -98), (46, 93, -108), (66, 60, -122),
     (76, 10, -132), (81, -45, -134), (80, -98, -136), (70, -144, -140)],
    [(17, 103, -45), (32, 107, -45), (57, 92, -45), (78, 58, -48),
     (90, 8, -55), (98, -45, -60), (98, -96, -64), (74, -130, -66)],
    [(18, 84, -6), (31, 89, -2), (53, 74, 0), (72, 44, -6),
     (83, 0, -20), (89, -48, -30), (86, -96, -34), (60, -133, -34)],
    [(18, 66, 8), (29, 66, 13), (46, 54, 12), (62, 29, 2),
     (69, -6, -7), (70, -48, -13), (62, -93, -21), (44, -128, -22)],
], float)  # fmt: skip
# The height of the hairline, by degrees round the head from the front. The ear is at 90.
_HAIRLINE = {
    0: 65, 20: 66, 35: 63, 44: 42, 54: 24, 64: 4, 66: -18, 75: -20,
    80: 12, 100: 12, 112: -20, 135: -58, 180: -68,
}  # fmt: skip
_SHEEN_DIRECTION = unit(np.array([-0.15, 0.3, 1]))


def styled(face: Face, host: Host) -> tuple[Part, Field]:
    """Returns the hair, and how far each vertex of the skin is above the hairline."""
    is_head, ear = face.is_used & (face.y > -60), face.ear
    degrees = np.degrees(np.arctan2(face.x, face.z - ear[2]))
    is_ear = (np.hypot((face.y - ear[1] + 4) / 36, (face.z - ear[2] - 1) / 24) < 1) & (face.x > 50)
    above = np.where(is_ear, -10, face.y - curve(degrees, _HAIRLINE))
    above = surface.blurred(above, face.quads, 2) - 99 * ~face.is_used
    rng = np.random.default_rng(0)
    if host.hairstyle == "bob":
        return _bob(host, rng), above - 6
    return _crop(face, host, above, is_head & ~is_ear & (above > -25), rng), above


def _bob(host: Host, rng: np.random.Generator) -> Part:
    """Only the outside of a lock is drawn, which is quicker. Broad ones line the bob both ways."""
    lining, count, down = 56, 560, np.linspace(0, 1, 22) ** 1.1
    rank, each = np.arange(count)[:, None], (count, 1)
    is_lining, is_inward = rank < 2 * lining, rank < lining
    around = np.r_[
        np.tile(np.linspace(0.028, 0.972, lining), 2), rng.beta(0.5, 0.5, count - 2 * lining)
    ]
    around = around[:, None]
    clump = np.interp(around, np.linspace(0, 1, 70), rng.normal(size=70))
    # Locks differ only in their last steps, since straight pieces of other lengths would cross.
    along = down - np.where(is_lining, 0.03, rng.uniform(0, 0.05, each)) * ramp(down, 0.86, 1)
    drift = 0.004 * rng.normal(size=each) * np.sin(4 * down + 6 * rng.random(each)) * ~is_lining
    middle, right, below = (
        _on_guides((around + drift).clip(0, 1), along, *order) for order in ((0, 0), (1, 0), (0, 1))
    )
    normals = unit(np.cross(right, below))
    normals *= np.sign((normals * (middle - (0, 0, -70))).sum())

    # Fine strays soften the edge that frames the face, and a slow wave catches the light.
    is_stray = (np.abs(around - 0.5) > 0.48) & ~is_lining & (rng.random(each) < 0.6)
    straying = is_stray * rng.exponential(1.8, each).clip(max=5) * ramp(down, 0, 0.3)
    straying *= 1 + 0.4 * np.sin(7 * down + 6 * rng.random(each))
    height = np.where(is_lining, -1.0 * is_inward, rng.uniform(0.2, 1, each)) + 0.25 * clump
    height = height * ramp(down, 0, 0.12) + 0.8 * straying
    height += 1.8 * np.sin(15 * along + 10 * np.abs(around - 0.5) - 1) * ramp(down, 0.35, 0.6)
    middle += (
        normals * height[..., None] + unit(right) * (np.sign(around - 0.5) * straying)[..., None]
    )

    width = np.where(is_stray, rng.uniform(0.1, 0.35, each), rng.uniform(1.2, 3.2, each))
    width = np.where(
        is_lining, 9 * ramp(down, 1.06 + is_inward, 0.9), width * ramp(down, 1.01, 0.88)
    )
    width *= 0.35 + 0.65 * ramp(down, 0, 0.2)
    tone = np.where(is_lining, 0.8, rng.lognormal(0.08, 0.17, each) * (1 + 0.12 * clump))
    normals *= 1 - 2 * is_inward[..., None]
    return _ribbons(host, middle, normals, width, tone * (0.75 + 0.5 * down), clump, rng)


def _on_guides(around: Field, along: Field, *derivatives: int) -> Field:
    knots = [np.linspace(0, 1, count) for count in _GUIDES.shape[:2]]
    splines = [
        scipy.interpolate.RectBivariateSpline(*knots, v) for v in np.moveaxis(_GUIDES, -1, 0)
    ]
    return np.stack([spline.ev(around, along, *derivatives) for spline in splines], axis=-1)


def _crop(face: Face, host: Host, above: Field, is_scalp: Field, rng: np.random.Generator) -> Part:
    """Short at the sides, and longer on top, where it is swept up and away from a parting."""
    skull, outward = face.points[is_scalp], surface.normals(face.points, face.quads)[is_scalp]
    nearest = scipy.spatial.KDTree(skull)
    quads = face.quads[above[face.quads].min(axis=1) > -1]
    a, b, c, d = face.points[quads.T]
    odds = np.linalg.norm(np.cross(c - a, d - b), axis=1) * (0.5 + ramp(a[:, 2], -110, -10))
    count, steps = 2300, 6
    chosen, shares = (
        quads[rng.choice(len(quads), count, p=odds / odds.sum())],
        rng.dirichlet([1] * 4, count),
    )
    at = np.einsum("lk,lka->la", shares, face.points[chosen])
    inside = ramp((shares * above[chosen]).sum(axis=1), 0, 22)
    x, y, z = at.T
    top, front, way = ramp(y, 42, 80), ramp(z, -90, 0), np.where(x > 38, 1, -1)
    is_swept = ramp(y, 45, 62) * (way < 0) * ramp(x, -66, -42)
    comb = mix(xyz(0.3 * np.sign(x), -0.75, -0.8), xyz(-0.85, 0.75 * front - 0.2, -0.6), is_swept)
    tufts = scipy.spatial.KDTree(at[:170]).query(at)[1]
    comb += 0.13 * rng.normal(size=(170, 3))[tufts] + 0.05 * rng.normal(size=(count, 3))
    length = (11 + 9 * inside + 14 * top + 26 * is_swept) * rng.uniform(0.8, 1.15, count)
    trim = 0.3 + 0.7 * ramp(np.linalg.norm(xyz(np.abs(x), y, z) - face.ear, axis=1), 28, 65)
    length *= trim
    clump = rng.normal(size=170)[tufts]
    lift = 1.5 + 3 * inside + 3 * top + is_swept * (3 * top + 10.5 * front)
    lift *= trim * (1 + 0.08 * clump) * rng.uniform(0.65, 1, count)

    middles, normals, down = [], [], np.linspace(0, 1, steps)
    for share in down:
        _, near = nearest.query(at, 6)
        normal = unit(outward[near].mean(axis=1))
        at = at - normal * ((at - skull[near].mean(axis=1)) * normal).sum(axis=1, keepdims=True)
        middles.append(at + normal * (lift * np.sin(2 * share) ** 0.8)[:, None])
        normals.append(normal)
        along = unit(comb - normal * (comb * normal).sum(axis=1, keepdims=True))
        at = at + along * (length / (steps - 1))[:, None]
    width = ((0.8 + 1.4 * inside) * rng.uniform(0.7, 1.3, count))[:, None]
    width = width * curve(down, {0: 0.35, 0.25: 1, 0.6: 0.9, 1: 0.08})
    tone = rng.lognormal(0, 0.15, (count, 1)) * (0.7 + 0.7 * down)
    return _ribbons(
        host, np.stack(middles, 1), np.stack(normals, 1), width, tone, clump[:, None], rng
    )


def _ribbons(
    host: Host,
    middles: Float[np.ndarray, "locks steps 3"],
    normals: Float[np.ndarray, "locks steps 3"],
    half_widths: Float[np.ndarray, "locks steps"],
    tones: Float[np.ndarray, "locks steps"],
    clumps: Float[np.ndarray, "locks 1"],
    rng: np.random.Generator,
) -> Part:
    """Locks of one clump shine together. They are opaque, so that no viewer has to sort them."""
    steps, edges = np.gradient(middles, axis=1), np.array([-1, 1])
    across = edges[:, None] * unit(np.cross(steps, normals))[:, :, None]
    # Like a shingle, each dips into those below it, so that no gap shows along the outline.
    tilt = edges[:, None] * normals[:, :, None] * half_widths.clip(max=2.5)[..., None, None] / 4
    tilt *= -np.sign(middles[:, -1, 0])[:, None, None, None]
    points = middles[:, :, None] + tilt + across * half_widths[..., None, None]

    # The sheen is painted on, where the strands lie across the way to the lights.
    slope = unit(steps) @ _SHEEN_DIRECTION + 0.05 * clumps + rng.normal(0, 0.04, clumps.shape)
    sheen = bump(slope / 0.14) * ramp(normals @ _SHEEN_DIRECTION, -0.1, 0.7)
    colours = mix(linear(host.hair), linear("#8c6f62"), 0.5 * sheen) * tones[..., None]

    quads, starts = surface.grid(*points.shape[:-1]), rng.random((2, len(points), 1, 1))
    lengths = np.linalg.norm(steps, axis=-1, keepdims=True).cumsum(axis=1)
    uvs = xyz(starts[0] + edges * half_widths[..., None] / 110, starts[1] + lengths / 250)[..., :2]
    streaks = (0.7 + 0.15 * noise((128, 256), (14, 0.7), 0)).clip(0.2, 1)
    return Part(
        "hair",
        points.reshape(-1, 3),
        quads,
        colours.repeat(2, axis=1).reshape(-1, 3) / streaks.mean(),
        roughness=0.6,
        uvs=uvs.reshape(-1, 2)[quads],
        texture=np.dstack([streaks] * 3),
        is_double_sided=host.hairstyle == "crop",
        shading_normals=unit(normals[:, :, None] + 0.2 * across).reshape(-1, 3),
    )
