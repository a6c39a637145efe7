"""Soft shadows, worked out once for each vertex so that they cost nothing and never flicker."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float, Float32

from emoanim.avatar.meshes import Mesh
from emoanim.render import raster
from emoanim.render.canvas import Canvas, Surface, packed_texture

_CELL_METRES = 0.42 / 160
_FARTHEST_METRES = 0.7  # From the eyes. The map ends here, and what lies beyond is lit.
_WHITE = np.ones((1, 1, 4), np.float32)
_LAMPS = 14
_LAMP_SPREAD = 0.42  # radians from the light's centre to its edge
# Closer occluders are ignored: they are folds, such as the eyelids', that open as the face moves.
_IGNORED_METRES, _FULL_METRES = 0.004, 0.012


def light_reaching(
    meshes: Sequence[Mesh],
    controls: Float[np.ndarray, "controls"],
    direction: Float[np.ndarray, "3"],
) -> list[Float32[np.ndarray, " _vertices"]]:
    """Returns the share of a broad light from `direction` that reaches each vertex."""
    posed = [mesh.posed(controls) for mesh in meshes]
    lit = [np.zeros(positions.shape[1], np.float32) for positions, _ in posed]
    reach = min(max(np.linalg.norm(p, axis=0).max() for p, _ in posed), _FARTHEST_METRES)
    size = 2 * int(reach / _CELL_METRES + 2)
    canvas = Canvas(size, size)
    casters = [
        (_caster(m), p) for m, (p, _) in zip(meshes, posed, strict=True) if not m.material.blended
    ]
    for lamp in _lamps(direction):
        seen = [replace(one, points=_seen_from(lamp, p, size)) for one, p in casters]
        nearest = np.pad(canvas.depth(seen), 1)
        for total, (positions, normals) in zip(lit, posed, strict=True):
            # Lifted off the surface, or a slope would shadow itself within one cell of the map.
            points = _seen_from(lamp, positions + _CELL_METRES * normals, size)
            column, row = np.clip((points[:, :2] + 1).astype(int), 0, size + 1).T
            behind = nearest[row, column] - points[:, 2]
            total += np.interp(behind, (_IGNORED_METRES, _FULL_METRES), (1 / _LAMPS, 0))
    return [mesh.smoothed(total, 4) for mesh, total in zip(meshes, lit, strict=True)]


def _caster(mesh: Mesh) -> Surface:
    """Returns a mesh as an unlit surface, which keeps its texture only if that has holes."""
    unlit, material = np.zeros((mesh.rest.shape[1], raster.VARYINGS), np.float32), mesh.material
    unlit[:, raster.UV] = mesh.uvs.T
    texture = packed_texture(material.texture if material.cutoff else _WHITE)
    return Surface(mesh.rest[:3].T, unlit, mesh.triangles, texture, cutoff=material.cutoff)


def _axes(forward: Float[np.ndarray, "3"]) -> Float[np.ndarray, "3 3"]:
    right = np.cross((0, 1, 0), forward)
    axes = np.stack([right, np.cross(forward, right), forward])
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def _lamps(direction: Float[np.ndarray, "3"]) -> Float[np.ndarray, "lamps 3"]:
    """Directions spread evenly over the light's disc, like the seeds of a sunflower."""
    index = np.arange(_LAMPS) + 0.5
    radius, angle = _LAMP_SPREAD * np.sqrt(index / _LAMPS), index * np.pi * (3 - np.sqrt(5))
    offsets = np.stack([radius * np.cos(angle), radius * np.sin(angle), np.ones(_LAMPS)], -1)
    return offsets @ _axes(direction)


def _seen_from(
    lamp: Float[np.ndarray, "3"], positions: Float32[np.ndarray, "3 vertices"], size: int
) -> Float32[np.ndarray, "vertices 3"]:
    x, y, z = np.einsum("ij,jv->iv", _axes(lamp).astype(np.float32), positions)
    return np.stack([size / 2 + x / _CELL_METRES, size / 2 - y / _CELL_METRES, z + 1], -1)
