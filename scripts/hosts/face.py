"""The skin of the head and neck, with coordinates that follow the lips and the eyelids.

The origin is midway between the centres of the eyeballs. The face is symmetric, so `x` is the
distance from its middle, and a move along it is outward on both sides.
"""

import numpy as np
import scipy
from jaxtyping import Bool, Float

from scripts.hosts import surface
from scripts.hosts.fields import Field, bump, curve, ramp, xyz
from scripts.hosts.makehuman import Base, Points

# Vertices of the base mesh.
_UNDER_NOSE, _UPPER_LIP, _LOWER_LIP, _IN_MOUTH, _BEHIND_EYE = 343, 474, 493, 625, 8023
# The rings at the edges of the lips and of the lids.
LIP_RING, LID_RING = 2, 2


class Face:
    """Most attributes have a value for each vertex.

    Attributes:
        mouth_ring, eye_ring: Loops of quads, counted outward from the lining, where they are 0.
        above_lips, from_lips: The height above the line where the lips meet, and distance from it.
        lip_side: 1 above the mouth and -1 below. Along the lips, it falls to 0 at the corners.
        upper_lid, lower_lid: The vertices on the edge of each left lid, from the nose outward.
        upper_y, lower_y: The height of those edges at the vertex's `x`.
        along_eye: 0 at the eye's inner corner, and 1 at its outer one.
        nose, lips, ear: The points under the nose, between the lips and at the left ear's rim.
    """

    def __init__(self, base: Base, body: Points, neckline: float) -> None:
        is_kept = (base.mesh.groups == "body") & _is_bare(body[base.mesh.quads], neckline)
        quads, uvs = base.mesh.quads[is_kept], base.mesh.uvs[is_kept]
        self.subdivided = fine = surface.Subdivision(quads, len(body))
        self.points, self.quads, self.uvs = fine(body), fine.quads, fine.uvs(uvs)
        islands = surface.islands(uvs)

        def island_of(vertex: int) -> np.ndarray:
            return islands == islands[(quads == vertex).any(axis=1)][0]

        def rings_around(is_lining: np.ndarray) -> Field:
            is_seed = np.isin(np.arange(len(body)), quads[is_lining])
            outward = surface.rings(quads, is_seed)
            return fine(outward - surface.rings(quads, outward > 0).clip(1, 9) + 1)

        self.is_textured = island_of(_UNDER_NOSE).repeat(4)
        self.mouth_ring = rings_around(island_of(_IN_MOUTH))
        skin = body[base.group("body")]
        other_eye = np.linalg.norm(skin - skin[_BEHIND_EYE] * (-1, 1, 1), axis=1).argmin()
        self.eye_ring = rings_around(island_of(_BEHIND_EYE) | island_of(other_eye))
        # The lining of the cheeks would hide the back teeth.
        self.points[:, 0] *= 1 + 0.25 * ramp(self.mouth_ring, 0, -2)
        self.is_used = np.isin(np.arange(len(self.points)), self.quads)
        self.nose = self.points[_UNDER_NOSE].copy()
        is_chin = self.is_used & (self.x < 1) & (self.z > self.nose[2] - 28) & (self.y > -150)
        self.chin_y = self.y[is_chin].min()

        is_head = self.is_used & (self.y > -60)
        self.ear = self.folded[is_head & (self.x > self.x[is_head].max() - 5)].mean(axis=0)
        # MakeHuman's earlobes end in a square corner.
        x, y, z = (self.folded - self.ear).T
        lobe = ramp(x, -13, 0) * bump((y + 32) / 15, (z - 8) / 22)
        self.points += self.mirrored(lobe[:, None] * (-4, 8, 0))
        eyeball = body[base.group("helper-l-eye")]
        self.eye_centre = eyeball.mean(axis=0)
        self.eye_radius = 0.53 * np.ptp(eyeball[:, 0])
        self._find_lids()
        self.eye_centre[0] = (self.eye_centre[0] + self.x[self.upper_lid[[0, -1]]].mean()) / 2
        self._jaw_opening = fine(base.arkit_shape("jawOpen"))
        self.find_lips()

    @property
    def x(self) -> Field:
        return np.abs(self.points[:, 0])

    @property
    def y(self) -> Field:
        return self.points[:, 1]

    @property
    def z(self) -> Field:
        return self.points[:, 2]

    @property
    def folded(self) -> Points:
        """The points, with the right half laid on the left."""
        return xyz(self.x, self.y, self.z)

    def mirrored(self, moves: Points) -> Points:
        """Turns outward moves into moves along X."""
        return moves * xyz(np.sign(self.points[:, 0].round(3)), 1, 1)

    def find_lips(self) -> None:
        """Closes the lips, and lays elliptic coordinates around the line where they meet."""
        edge = np.flatnonzero(np.abs(self.mouth_ring - LIP_RING) < 0.2)
        corner = edge[self.x[edge].argmax()]
        opened = self.y + self._jaw_opening[:, 1]
        side = np.where(opened > opened[corner], 1, -1)
        self.half_width = half = self.x[corner]
        upper, lower = (self._line(edge[side[edge] == s], corner) for s in (1, -1))
        middle = (upper + lower) / 2
        self.lips = (self.points[_UPPER_LIP] + self.points[_LOWER_LIP]) / 2
        self.lips[1] = middle[_UPPER_LIP]
        self.points[:, 1] -= (
            side * ((upper - lower) / 2 + 0.15 * ramp(self.x, half, half - 3))
            * bump((self.y - middle) / 6) * ramp(self.z, -25, -10)
        )  # fmt: skip
        self.above_lips = height = self.y - middle
        height = np.where(self.x < half, side * np.maximum(side * height, 1e-3), height)
        elliptic = np.arccosh((self.x + 1j * height) / half)
        self.lip_side = np.sin(elliptic.imag)
        self.from_lips = half * np.sinh(elliptic.real)

    def _line(self, vertices: np.ndarray, *ends: int) -> Field:
        """Returns the height of a row of vertices at each vertex's `x`."""
        row = np.concatenate([vertices, ends])
        return curve(self.x, dict(zip(self.x[row].round(1), self.y[row], strict=True)))

    def _find_lids(self) -> None:
        edge = np.flatnonzero((np.abs(self.eye_ring - LID_RING) < 0.2) & (self.points[:, 0] > 0))
        around = self.points[edge] - self.points[edge].mean(axis=0)
        edge = edge[np.arctan2(around[:, 1], around[:, 0]).argsort()[::-1]]
        edge = np.roll(edge, -self.x[edge].argmin())  # From the inner corner, over the top.
        turn = self.x[edge].argmax()
        inner, outer = edge[[0, turn]]
        self.upper_lid, self.lower_lid = edge[: turn + 1], np.r_[inner, edge[: turn - 1 : -1]]
        self.along_eye = (self.x - self.x[inner]) / (self.x[outer] - self.x[inner])
        self.upper_y, self.lower_y = (
            self._line(lid[1:-1], inner, outer) for lid in (self.upper_lid, self.lower_lid)
        )
        self.is_upper_lid = self.y > (self.upper_y + self.lower_y) / 2
        folded = self.folded
        self.from_lids = scipy.spatial.KDTree(folded[edge]).query(folded)[0]

    def lids(self, upper: Field | float, lower: Field | float, reach: float = 11) -> Points:
        """Raises the edge of each lid, and slides the skin near it over the eyeball."""
        rise = np.where(self.is_upper_lid, upper, lower) * ramp(self.from_lids, reach, 1.2)
        offset = self.folded - self.eye_centre
        squared = (offset[:, 1:] ** 2).sum(axis=1).clip(min=1)
        forward = np.sqrt((squared - (offset[:, 1] + rise) ** 2).clip(min=0)) - np.abs(offset[:, 2])
        return xyz(0, rise, forward.clip(-4, 4) * (offset[:, 2] > 1))

    @property
    def eye_opening(self) -> Field:
        """The gap between the lids at each vertex's `x`, as a share of the widest."""
        gap = self.upper_y - self.lower_y
        return gap.clip(min=0) / gap.max()

    def shape_eyes(self, upper: dict[float, float], lower: dict[float, float]) -> None:
        """Redraws the edges of the lids through the given heights, and lays them on the eyeball."""
        inner, outer = self.y[self.upper_lid[[0, -1]]]
        wanted = [
            scipy.interpolate.CubicSpline([0, *lid, 1], [inner, *lid.values(), outer])
            for lid in (upper, lower)
        ]
        along = self.along_eye.clip(0, 1)
        moves = self.lids(wanted[0](along) - self.upper_y, wanted[1](along) - self.lower_y)
        self.points += surface.blurred(moves, self.quads, 2)
        self._find_lids()
        edge = np.concatenate([self.upper_lid, self.lower_lid])
        folded = self.folded
        gaps = (self.on_eyeball(folded[edge], 0.4)[:, 2] - self.z[edge]).clip(-2, 2.5)
        distances, nearest = scipy.spatial.KDTree(folded[edge]).query(folded, 8)
        self.points[:, 2] += (
            gaps[nearest].mean(axis=1) * ramp(distances[:, 0], 10, 2) * ramp(along, 0, 0.2)
        )
        is_over = np.hypot(self.x - self.eye_centre[0], self.y) < self.eye_radius - 0.3
        sunk = (self.on_eyeball(folded, 0.4)[:, 2] - self.z).clip(min=0)
        self.points[:, 2] += sunk * is_over * (self.eye_ring >= LID_RING) * (self.z > -10)
        self._find_lids()

    def on_eyeball(self, points: Points, lift: float) -> Points:
        """Moves points along Z to `lift` above the left eyeball."""
        across = ((points - self.eye_centre)[..., :2] ** 2).sum(axis=-1)
        depth = np.sqrt(((self.eye_radius + lift) ** 2 - across).clip(min=4))
        return xyz(points[..., 0], points[..., 1], self.eye_centre[2] + depth)


def _is_bare(
    corners: Float[np.ndarray, "quads 4 3"], neckline: float
) -> Bool[np.ndarray, " quads"]:
    """Skin that the clothes hide is left out, so that it can't show through them."""
    x, y, z = np.moveaxis(corners, -1, 0)
    toward_collar = np.maximum(ramp(abs(x), 35, 80), ramp(z, -50, -110))
    lowest = -neckline - 12 + (neckline - 135) * toward_collar
    return (y > lowest).any(axis=1) & ((abs(x) < 74) | (y > -100)).all(axis=1)
