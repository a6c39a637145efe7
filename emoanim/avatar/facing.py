"""Finding which way a face looks, for files that don't follow glTF's +Y up and +Z forward."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Float32

from emoanim.avatar.bones import Bone
from emoanim.avatar.meshes import Mesh
from emoanim.avatar.scene import Scene

_MOUTH, _EYES = ("jawOpen", "aa"), ("eyeBlink", "blink")
_CLEARLY = 1.5  # Another axis must fit this many times better than the usual one.
_Weights = list[Float32[np.ndarray, " _vertices"]]  # An array for each mesh.


def find(meshes: Sequence[Mesh], bones: Sequence[Bone], scene: Scene) -> Float[np.ndarray, "3 3"]:
    """Returns the quarter turns that put the eyes above the mouth, and the face toward +Z."""

    def part(prefixes: tuple[str, ...], is_jaw: bool) -> _Weights:
        """How much each vertex belongs to a part: by its shapes, or else by its bones."""
        moves = [np.linalg.norm(_deltas(mesh, prefixes), axis=0) for mesh in meshes]
        held = scene.under(*(bone.node for bone in bones if bone.is_jaw == is_jaw))
        weights = moves if any(map(np.any, moves)) else [mesh.share(held) for mesh in meshes]
        total = max(sum(one.sum() for one in weights), 1e-30)
        return [one / total for one in weights]

    mouth, eyes = part(_MOUTH, True), part(_EYES, False)
    up, forward = np.zeros((2, 3))
    has_both = any(map(np.any, mouth)) and any(map(np.any, eyes))
    for mesh, of_mouth, of_eyes in zip(meshes, mouth, eyes, strict=True):
        up += mesh.rest[:3] @ (of_eyes - of_mouth) if has_both else -_deltas(mesh, _MOUTH).sum(1)
        # Summed by area, the normals of folds and teeth cancel, and those of the face remain.
        a, b, c = mesh.rest[:3].T[mesh.triangles.T]
        areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
        forward += (mesh.rest[3:] * (of_mouth + of_eyes))[:, mesh.triangles].sum(axis=2) @ areas
    up = _nearest_axis(up, usual=1)
    forward = _nearest_axis(forward * (up == 0), usual=1 if up[2] else 2)
    return np.array([np.cross(up, forward), up, forward])


def _deltas(mesh: Mesh, prefixes: tuple[str, ...]) -> Float32[np.ndarray, "3 vertices"]:
    found = (deltas[:3] for name, deltas in mesh.morphs.items() if name.startswith(prefixes))
    return sum(found, np.zeros_like(mesh.rest[:3]))


def _nearest_axis(vector: Float[np.ndarray, "3"], usual: int) -> Float[np.ndarray, "3"]:
    axis = np.abs(vector).argmax()
    axis = axis if abs(vector[axis]) > _CLEARLY * abs(vector[usual]) else usual
    return np.eye(3)[axis] * (-1 if vector[axis] < 0 else 1)
