"""The portrait camera. All lengths are metres, in the reference head's space."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float32

from emoanim.avatar.meshes import Mesh
from emoanim.render.lanes import kernel
from emoanim.render.view import CLOSE, MEDIUM, WIDE

# A long lens flatters a face.
_DISTANCE_IN_FRAMES = 3.5
_SPAN, _CENTRE, _CROWN = 0.256, -0.003, 0.121  # For the reference head.
_BROWS, _CHIN = 0.04, -0.115
_MOST_TALLER = 0.25
# The least width and height that each shot shows, as multiples of the square that holds the head.
_SHOWN = {CLOSE: (1.0, 1.0), MEDIUM: (1.45, 2.1), WIDE: (2.2, 3.5)}
_NARROWEST = 0.8  # Any nearer, and a turning head would leave the picture.
_HEADROOM = 0.18  # The share of a picture's further height that goes above the head.
# A body is cut within this of its lowest point, and the cut may rise this much as it moves.
_DEEPEST_CUT, _CUT_MARGIN = 0.12, 0.012


@dataclasses.dataclass(frozen=True)
class Camera:
    """A level camera at the height of the eyes. It shifts its picture, and never tilts."""

    width: int
    height: int
    span: float  # Of the picture's shorter side.
    centre: float  # The height of the lens.
    centre_row: float  # Where that height is in the picture.
    distance: float

    @classmethod
    def framing(
        cls, meshes: Sequence[Mesh], width: int, height: int, shot: str = CLOSE
    ) -> "Camera":
        """Frames a shot. If the body ends within it, the camera moves in to hide the cut."""
        crown = max(mesh.rest[1, mesh.share_of_turn > 0.5].max(initial=0) for mesh in meshes)
        taller = float(np.clip(crown - _CROWN, 0, _MOST_TALLER))
        head, centre = _SPAN + 1.3 * taller, _CENTRE + 0.45 * taller
        (across, down), upright, shorter = _SHOWN[shot], height / width, min(width, height)
        shown = head * max(across * upright, down)  # From the top of the picture to its bottom.
        distance = _DISTANCE_IN_FRAMES * shown * shorter / height
        if (floor := _cut_below_lens(meshes, centre, distance)) is None:
            below = shown / 2
        else:
            fitting = head + (floor - head / 2) / (1 - _HEADROOM)
            shown = max(min(shown, fitting), head * max(_NARROWEST * upright, 1))
            below = min(head / 2 + (1 - _HEADROOM) * (shown - head), floor)
        centre_row = height * (1 - below / shown)
        return cls(width, height, shown * shorter / height, centre, centre_row, distance)

    @property
    def face_rows(self) -> tuple[float, float]:
        """The rows of the brows and of the chin."""
        points = np.array([[0, 0], [_BROWS, _CHIN], [0, 0]], np.float32)
        brows, chin = self.project(points)[:, 1].tolist()
        return brows, chin

    def project(
        self, positions: Float32[np.ndarray, "3 vertices"]
    ) -> Float32[np.ndarray, "vertices 3"]:
        """Returns each position's column, row and nearness."""
        points = np.empty((positions.shape[1], 3), np.float32)
        scale = min(self.width, self.height) / self.span
        lens = self.distance, scale, self.centre, self.width / 2, self.centre_row
        _project(positions, np.array(lens, np.float32), points)
        return points

    def could_see(self, mesh: Mesh) -> Bool[np.ndarray, " triangles"]:
        """Marks the triangles that may be in view, with room for the face and the head to move."""
        corners = self.project(mesh.rest[:3])[mesh.triangles]
        size, margin = np.array([self.width, self.height]), 0.3 * min(self.width, self.height)
        low, high = corners.min(axis=1), corners.max(axis=1)
        is_inside = (high[:, :2] > -margin) & (low[:, :2] < size + margin)
        return is_inside.all(axis=1) & (high[:, 2] < 5)


def _cut_below_lens(meshes: Sequence[Mesh], centre: float, distance: float) -> float | None:
    """Returns how far below the lens a picture may reach, or None for a head with no neck."""
    corners = np.concatenate([mesh.rest[:3].T[mesh.triangles] for mesh in meshes])
    lowest = corners[..., 1].min()
    if lowest > _CHIN - _CUT_MARGIN:
        return None
    # A cut is a hole's rim, whose edges have one triangle each. A closed body has only its base.
    limit = lowest + _DEEPEST_CUT
    low = corners[corners[..., 1].min(axis=1) < limit].reshape(-1, 3)
    points, welded = np.unique(low.round(4), axis=0, return_inverse=True)
    edges = np.sort(welded.reshape(-1, 3)[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2))
    edges, uses = np.unique(edges, axis=0, return_counts=True)
    rim = points[edges[uses == 1]]
    rim = rim[(rim[..., 1] < min(limit, _CHIN)).all(axis=1)].reshape(-1, 3)
    _, y, z = np.vstack([rim, low[low[:, 1] < lowest + _CUT_MARGIN]]).T
    seen = (centre - y) * distance / np.maximum(distance - z, 0.1 * distance)
    return max(float(seen.min()) - _CUT_MARGIN, centre - _CHIN)


@kernel
def _project(
    positions: Float32[np.ndarray, "3 vertices"],
    lens: Float32[np.ndarray, "5"],
    points: Float32[np.ndarray, "vertices 3"],
) -> None:
    distance, scale, centre, middle_column, centre_row = lens
    for vertex in range(len(points)):
        nearness = distance / max(distance - positions[2, vertex], np.float32(0.1) * distance)
        points[vertex, 0] = middle_column + positions[0, vertex] * nearness * scale
        points[vertex, 1] = centre_row - (positions[1, vertex] - centre) * nearness * scale
        points[vertex, 2] = nearness
