"""The portrait camera. All lengths are metres, in the default head's space."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float32

from emoanim.avatar.meshes import Mesh
from emoanim.render.lanes import kernel

# A long lens flatters a face.
_DISTANCE_IN_FRAMES = 3.5
_SPAN, _CENTRE, _CROWN = 0.256, -0.003, 0.121  # For the default head.
_MOST_TALLER = 0.25


@dataclasses.dataclass(frozen=True)
class Camera:
    width: int
    height: int
    span: float  # Of the picture's shorter side.
    centre: float

    @classmethod
    def framing(cls, meshes: Sequence[Mesh], width: int, height: int) -> "Camera":
        """Frames a head from the chin to the crown, unless the face would be too small."""
        top = max(mesh.rest[1, mesh.share_of_turn > 0.5].max(initial=0) for mesh in meshes)
        taller = float(np.clip(top - _CROWN, 0, _MOST_TALLER))
        return cls(width, height, _SPAN + 1.3 * taller, _CENTRE + 0.45 * taller)

    def project(
        self, positions: Float32[np.ndarray, "3 vertices"]
    ) -> Float32[np.ndarray, "vertices 3"]:
        """Returns each position's column, row and nearness."""
        points = np.empty((positions.shape[1], 3), np.float32)
        scale = min(self.width, self.height) / self.span
        lens = _DISTANCE_IN_FRAMES * self.span, scale, self.centre, self.width / 2, self.height / 2
        _project(positions, np.array(lens, np.float32), points)
        return points

    def could_see(self, mesh: Mesh) -> Bool[np.ndarray, " triangles"]:
        """Marks the triangles that may be in view, with room for the face and the head to move."""
        corners = self.project(mesh.rest[:3])[mesh.triangles]
        size, margin = np.array([self.width, self.height]), 0.3 * min(self.width, self.height)
        low, high = corners.min(axis=1), corners.max(axis=1)
        is_inside = (high[:, :2] > -margin) & (low[:, :2] < size + margin)
        return is_inside.all(axis=1) & (high[:, 2] < 5)


@kernel
def _project(
    positions: Float32[np.ndarray, "3 vertices"],
    lens: Float32[np.ndarray, "5"],
    points: Float32[np.ndarray, "vertices 3"],
) -> None:
    distance, scale, centre, middle_column, middle_row = lens
    for vertex in range(len(points)):
        nearness = distance / max(distance - positions[2, vertex], np.float32(0.1) * distance)
        points[vertex, 0] = middle_column + positions[0, vertex] * nearness * scale
        points[vertex, 1] = middle_row - (positions[1, vertex] - centre) * nearness * scale
        points[vertex, 2] = nearness
