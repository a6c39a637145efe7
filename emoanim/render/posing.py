"""Moving a mesh's vertices by its shapes, and by its bones."""

import numpy as np
from jaxtyping import Float, Float32, Int32, Int64

from emoanim.avatar import names
from emoanim.avatar.meshes import Mesh
from emoanim.render import lanes
from emoanim.render.lanes import Lanes, kernel

# Each vertex's position, then its normal, both padded with a zero.
Vertices = Float32[np.ndarray, "_vertices 2 4"]


class Poser:
    """Poses a mesh as `Mesh.posed` does, but faster, since each shape moves few vertices."""

    def __init__(
        self,
        mesh: Mesh,
        slots: Int32[np.ndarray, "vertices 4"],
        weights: Float32[np.ndarray, "vertices 4"],
    ) -> None:
        """`slots` and `weights` are the skin, as `Avatar.skin` gives it."""
        self._rest, self._slots = _padded(mesh.rest), slots
        self._weights = np.where(slots > 0, weights, np.float32(0))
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

    def turned(self, vertices: Vertices, transforms: Float[np.ndarray, "slots 3 4"]) -> Vertices:
        """Returns the vertices moved by the bones, whose matrices are of `Avatar.transforms`."""
        changes = np.zeros((len(transforms), 4, 4), np.float32)  # Of each axis, then the origin.
        changes[..., :3] = (transforms - np.eye(3, 4)).mT
        result = np.empty_like(vertices)
        _skin(vertices, self._slots, self._weights, changes, result)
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
def _skin(
    vertices: Vertices,
    slots: Int32[np.ndarray, "vertices 4"],
    weights: Float32[np.ndarray, "vertices 4"],
    changes: Float32[np.ndarray, "slots 4 4"],
    result: Vertices,
) -> None:
    for vertex in range(len(slots)):
        position, normal = lanes.load(vertices, 2 * vertex), lanes.load(vertices, 2 * vertex + 1)
        normal = normal / np.sqrt(max(dot(normal, normal), np.float32(1e-12)))
        moved, tilted = position, normal
        for joint in range(4):
            weight, first = weights[vertex, joint], 4 * slots[vertex, joint]
            if weight > 1e-6:
                shift = lanes.load(changes, first + 3)
                moved = moved + weight * (_times(changes, first, position) + shift)
                tilted = tilted + weight * _times(changes, first, normal)
        lanes.store(result, 2 * vertex, moved)
        lanes.store(result, 2 * vertex + 1, tilted)


@kernel
def _times(rows: Float32[np.ndarray, "slots 4 4"], first: int, vector: Lanes) -> Lanes:
    x, y, z = lanes.load(rows, first), lanes.load(rows, first + 1), lanes.load(rows, first + 2)
    return x * vector[0] + y * vector[1] + z * vector[2]


@kernel
def dot(a: Lanes, b: Lanes) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
