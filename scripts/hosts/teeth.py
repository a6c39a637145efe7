"""The teeth, gums and tongue. They darken toward the throat, since no viewer shades them so."""

import numpy as np

from scripts.hosts import expressions, surface
from scripts.hosts.face import Face
from scripts.hosts.fields import Field, bump, curve, linear, mix, ramp, unit, xyz
from scripts.hosts.makehuman import Points
from scripts.hosts.surface import Part

# Each tooth's width and height, and how far its edge falls short of the middle tooth's.
_UPPER = (
    (8.1, 10.6, 0),
    (6.3, 9.7, 0.6),
    (6.9, 10.4, 0.7),
    (6.6, 10, 1.9),
    (6.6, 9.5, 2.9),
    (10, 9, 4),
)
_LOWER = (5.3, 9, 0), (5.7, 9, 0), (6.6, 9.5, -0.3), (7, 8, -1), (7, 8, -2), (10.5, 7, -3)
_BEHIND_LIPS, _BELOW_LIPS = 5.5, 3.3  # The edge of the upper front teeth.


def parts(face: Face) -> list[Part]:
    edge = face.lips - (0, _BELOW_LIPS, _BEHIND_LIPS)
    upper, lower = _row(_UPPER, edge, 1), _row(_LOWER, edge + xyz(0, 1, -3), -1)
    points, quads, colours = zip(upper, lower, strict=True)
    teeth = Part(
        "enamel",
        np.vstack(points),
        np.vstack([quads[0], quads[1] + len(points[0])]),
        np.vstack([colours[0], (0.74, 0.68, 0.62) * colours[1]]),
        0.35,
    )
    _follow_jaw(teeth, face, np.arange(len(teeth.points)) >= len(points[0]))

    ball = surface.ellipsoid(11, 17, 0.15)
    points = (edge + (0, -4.5, -29) + ball * (19, 6, 25)).reshape(-1, 3)
    points[:, 1] += 4 * bump((points[:, 2] - edge[2] + 32) / 18) - bump(points[:, 0] / 4)
    colours = linear("#b8555a") * _light(points, edge, 26)
    tongue = Part("tongue flesh", points, surface.grid(11, 17), colours, 0.5)
    _follow_jaw(tongue, face, np.ones(len(points)))
    tip = ramp(points[:, 2] - edge[2], -55, -10)
    tongue.shapes["tongueOut"] = xyz(-0.2 * points[:, 0] * tip, 9 * tip, 26 * tip)
    return [teeth, tongue]


def _follow_jaw(part: Part, face: Face, share: Field) -> None:
    moves = {"jawOpen": expressions.jaw_opening(face, part.points)} | expressions.JAW_SLIDES
    part.shapes = {name: share[:, None] * move for name, move in moves.items()}


def _light(points: Points, edge: Field, falloff: float) -> Field:
    return np.exp((points[:, 2:] - edge[2]).clip(max=0) / (falloff * np.array([1.3, 1, 0.85])))


def _arch(along: Field) -> Points:
    """The point that lies `along` millimetres round the dental arch from its middle."""
    far = np.abs(along)
    across = curve(far, {0: 0, 8: 7.9, 15: 14.2, 22: 19.2, 35: 24.5, 55: 28})
    return xyz(
        np.sign(along) * across, 0, -curve(far, {0: 0, 4: 0.25, 15: 4, 22: 9, 35: 21, 55: 41})
    )


def _row(teeth: tuple, edge: Field, up: int) -> tuple[Points, surface.Quads, Field]:
    """Returns a row of teeth with its gum. `up` is the way from their edges to their roots."""
    widths, heights, shorts = np.array([*teeth[::-1], *teeth]).T[..., None, None]
    middles = np.cumsum(widths).reshape(widths.shape) - widths / 2 - widths.sum() / 2
    across, tall, deep = np.moveaxis(surface.ellipsoid(9, 13, 0.55), -1, 0)
    rootward = (up * tall + 1) / 2
    along = middles + across * widths * (0.56 - 0.1 * rootward**2)
    thickness = (1.1 + 1.3 * rootward + 2.2 * ramp(np.abs(middles), 15, 32)) * (deep - 1)
    crowns = _placed(along, up * (shorts + heights * rootward), thickness + 0.8 * rootward)
    enamel = mix(linear("#fbf6ec"), linear("#e3d3ba"), ramp(rootward, 0.5, 1.1) + 0 * along)
    enamel = enamel * (1 - 0.2 * np.abs(across[..., None]) ** 6)

    along, rise = np.meshgrid(np.linspace(-48, 48, 33), [5, 8.6, 10.5, 14, 19][::up])
    gum = _placed(
        along,
        up * (rise + 0.7) + np.abs(along) / 14,
        curve(rise, {5: -2, 8.6: 0.2, 10.5: 0.9, 19: -1}),
    )
    points = edge + np.vstack([crowns.reshape(-1, 3), gum.reshape(-1, 3)])
    quads = surface.grid(*crowns.shape[:-1]), crowns.size // 3 + surface.grid(*gum.shape[:-1])
    colours = np.vstack([enamel.reshape(-1, 3), np.tile(linear("#c9747a"), (along.size, 1))])
    return points, np.vstack(quads), colours * _light(points, edge, 16)


def _placed(along: Field, height: Field, outward: Field) -> Points:
    normal = np.cross(unit(_arch(along + 1) - _arch(along - 1)), (0, 1, 0))
    return _arch(along) + xyz(0, height) + normal * outward[..., None]
