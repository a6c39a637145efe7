"""Moving a mesh's vertices by its shapes, and by the head's turn."""

import numpy as np
from jaxtyping import Float, Float32, Int64

from emoanim.avatar import names
from emoanim.avatar.meshes import Mesh
from emoanim.render import lanes
from emoanim.render.lanes import Lanes, kernel

# Each vertex's position, then its normal, both padded with a zero.
Vertices = Float32[np.ndarray, "_vertices 2 4"]


class Poser:
    """Poses a mesh as `Mesh.posed` does, but faster, since each shape moves few vertices."""

    def __init__(self, mesh: Mesh) -> None:
        self._rest, self._share_of_turn = _padded(mesh.rest), mesh.share_of_turn
        moved = {name: np.flatnonzero(deltas.any(axis=0)) for name, deltas in mesh.morphs.items()}
        self._controls = np.array([names.INDEX[name] for name in moved], np.intp)
        self._starts = np.cumsum([0, *map(len, moved.values())])
        self._moved = np.concatenate([np.zeros(0, np.int64), *moved.values()])
        deltas = [mesh.morphs[name][:, vertices] for name, vertices in moved.items()]
        self._deltas = _padded(np.hstack([mesh.rest[:, :0], *deltas]))

    def shaped(self, controls: Float[np.ndarray, "controls"]) -> Vertices:
        """Returns the vertices with the shapes applied. Their normals aren't yet of unit length."""
        vertices, weights = self._rest.copy(), controls[self._controls].astype(np.float32)
        _add_shapes(vertices, weights, self._starts, self._moved, self._deltas)
        return vertices

    def turned(
        self,
        vertices: Vertices,
        rotation: Float32[np.ndarray, "3 3"],
        pivot: Float[np.ndarray, "3 1"],
    ) -> Vertices:
        rows = np.zeros((4, 4), np.float32)  # How each axis changes, and then the pivot.
        rows[:3, :3], rows[3, :3] = rotation.T - np.eye(3), pivot[:, 0]
        result = np.empty_like(vertices)
        _turn(vertices, self._share_of_turn, rows, result)
        return result


def _padded(vertices: Float32[np.ndarray, "6 vertices"]) -> Vertices:
    result = np.zeros((vertices.shape[1], 2, 4), np.float32)
    result[..., :3] = vertices.T.reshape(-1, 2, 3)
    return result


@kernel
def _add_shapes(
    vertices: Vertices,
    weights: Float32[np.ndarray, " shapes"],
    starts: Int64[np.ndarray, " shapes+1"],
    moved: Int64[np.ndarray, " entries"],
    deltas: Float32[np.ndarray, "entries 2 4"],
) -> None:
    for shape, weight in enumerate(weights):
        if weight == 0:
            continue
        for entry in range(starts[shape], starts[shape + 1]):
            for half in range(2):
                at, delta = 2 * moved[entry] + half, lanes.load(deltas, 2 * entry + half)
                lanes.store(vertices, at, lanes.load(vertices, at) + weight * delta)


@kernel
def _turn(
    vertices: Vertices,
    shares: Float32[np.ndarray, " vertices"],
    rows: Float32[np.ndarray, "4 4"],
    result: Vertices,
) -> None:
    pivot = lanes.load(rows, 3)
    for vertex, share in enumerate(shares):
        position, normal = lanes.load(vertices, 2 * vertex), lanes.load(vertices, 2 * vertex + 1)
        normal = normal / np.sqrt(max(dot(normal, normal), np.float32(1e-12)))
        lanes.store(result, 2 * vertex, position + share * _times(rows, position - pivot))
        lanes.store(result, 2 * vertex + 1, normal + share * _times(rows, normal))


@kernel
def _times(rows: Float32[np.ndarray, "4 4"], vector: Lanes) -> Lanes:
    x, y, z = lanes.load(rows, 0), lanes.load(rows, 1), lanes.load(rows, 2)
    return x * vector[0] + y * vector[1] + z * vector[2]


@kernel
def dot(a: Lanes, b: Lanes) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
