"""Meshes of quads, and the parts that a host is made of."""

import dataclasses

import numpy as np
import scipy
from jaxtyping import Bool, Float, Int

from scripts.hosts.fields import Field, unit
from scripts.hosts.makehuman import Points

Quads = Int[np.ndarray, "_quads 4"]


@dataclasses.dataclass
class Part:
    """A mesh with one material. Colours are in linear light."""

    name: str
    points: Points
    quads: Quads
    colours: Field  # One for each vertex, or one for all.
    roughness: float
    uvs: Float[np.ndarray, "quads 4 2"] | None = None
    texture: Float[np.ndarray, "rows columns channels"] | None = None
    alpha_mode: str = "OPAQUE"
    is_double_sided: bool = False
    shapes: dict[str, Points] = dataclasses.field(default_factory=dict)
    weights: Float[np.ndarray, "vertices bones"] | None = None  # None follows the head.
    shading_normals: Points | None = None  # In place of the surface's own.

    @property
    def normals(self) -> Points:
        given = self.shading_normals
        return normals(self.points, self.quads) if given is None else given


def normals(points: Points, quads: Quads) -> Points:
    a, b, c, d = points[quads.T]
    of_quads = np.cross(c - a, d - b).repeat(4, axis=0)
    sums = [np.bincount(quads.ravel(), axis, len(points)) for axis in of_quads.T]
    return unit(np.stack(sums, axis=1))


def triangles(quads: Quads) -> Int[np.ndarray, "triangles 3"]:
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def grid(*shape: int) -> Quads:
    """Joins vertices that are laid out as (..., rows, columns) into one sheet for each grid."""
    at = np.arange(np.prod(shape)).reshape(shape)
    corners = at[..., :-1, :-1], at[..., :-1, 1:], at[..., 1:, 1:], at[..., 1:, :-1]
    return np.stack(corners, axis=-1).reshape(-1, 4)


def _incidence(groups: Int[np.ndarray, "groups members"], count: int) -> scipy.sparse.csr_array:
    rows = np.arange(len(groups)).repeat(groups.shape[1])
    return scipy.sparse.csr_array(
        (np.ones(groups.size), (rows, groups.ravel())), (len(groups), count)
    )


def _means(matrix: scipy.sparse.sparray) -> scipy.sparse.csr_array:
    return scipy.sparse.diags_array(1 / np.maximum(matrix.sum(axis=1), 1e-9)) @ matrix


def neighbours(quads: Quads, count: int) -> scipy.sparse.csr_array:
    """Marks the vertices that share a quad."""
    incidence = _incidence(quads, count)
    return incidence.T @ incidence


def blurred(values: Field, quads: Quads, rounds: int) -> Field:
    step = _means(neighbours(quads, len(values)))
    for _ in range(rounds):
        values = step @ values
    return values


def rings(quads: Quads, is_seed: Bool[np.ndarray, " vertices"]) -> Field:
    """Counts the loops of quads between each vertex and the seeds, up to 99."""
    links, seeds = neighbours(quads, len(is_seed)), np.flatnonzero(is_seed)
    hops = scipy.sparse.csgraph.dijkstra(links, indices=seeds, unweighted=True, min_only=True)
    return hops.clip(max=99)


def islands(uvs: Float[np.ndarray, "quads 4 2"]) -> Int[np.ndarray, " quads"]:
    """Numbers the quads by the piece of the texture that they lie in."""
    corners = np.unique(uvs.reshape(-1, 2), axis=0, return_inverse=True)[1].reshape(-1, 4)
    links = neighbours(corners, corners.max() + 1)
    return scipy.sparse.csgraph.connected_components(links)[1][corners[:, 0]]


class Subdivision:
    """One step of Catmull-Clark. The old vertices keep their numbers, and a quad becomes four."""

    def __init__(self, quads: Quads, count: int) -> None:
        sides = np.sort(np.stack([quads, np.roll(quads, -1, axis=1)], axis=-1).reshape(-1, 2))
        edges, edge_of, uses = np.unique(sides, axis=0, return_inverse=True, return_counts=True)
        edge_of, diagonal = edge_of.reshape(-1, 4), scipy.sparse.diags_array
        corners, ends = _incidence(quads, count), _incidence(edges, count)
        centres, middles, is_rim = corners / 4, ends / 2, (uses != 2) * 1.0
        beside = _means(_incidence(edge_of, len(edges)).T) @ centres
        on_edges = middles + diagonal((1 - is_rim) / 2) @ (beside - middles)

        same, valence, rims = scipy.sparse.eye_array(count), ends.sum(axis=0), ends.T @ is_rim
        inner = _means(corners.T) @ centres + 2 * _means(ends.T) @ middles - 3 * same
        along_rim = _means(ends.T @ diagonal(is_rim)) @ middles - same
        is_inner = (rims == 0) & (valence > 0)
        moved = (
            diagonal(is_inner / valence.clip(min=1)) @ inner + diagonal((rims == 2) / 2) @ along_rim
        )
        self._matrix = scipy.sparse.vstack([same + moved, on_edges, centres]).tocsr()
        middle = count + len(edges) + np.arange(len(quads))
        self.quads = _quartered(quads, count + edge_of, middle)

    def __call__(self, values: Field) -> Field:
        return self._matrix @ values

    @staticmethod
    def uvs(uvs: Float[np.ndarray, "quads 4 2"]) -> Float[np.ndarray, "4*quads 4 2"]:
        return _quartered(uvs, (uvs + np.roll(uvs, -1, axis=1)) / 2, uvs.mean(axis=1))


def _quartered(corners: np.ndarray, sides: np.ndarray, middle: np.ndarray) -> np.ndarray:
    middles = np.broadcast_to(middle[:, None], corners.shape)
    quarters = np.stack([corners, sides, middles, np.roll(sides, 1, axis=1)], axis=2)
    return quarters.reshape(-1, *corners.shape[1:])


def ellipsoid(
    rows: int, columns: int, squareness: float = 0
) -> Float[np.ndarray, "rows columns 3"]:
    """A unit sphere with its poles on Y, for `grid`. A squareness near 1 makes it a rounded box."""
    up, around = np.meshgrid(
        np.linspace(-np.pi / 2, np.pi / 2, rows), np.linspace(-np.pi, np.pi, columns), indexing="ij"
    )
    sphere = np.stack([np.cos(up) * np.sin(around), np.sin(up), np.cos(up) * np.cos(around)], -1)
    return np.sign(sphere) * np.abs(sphere.round(9)) ** (1 - squareness)
