"""The reference head's blendshapes as a linear basis, in millimetres."""

import functools
import json

import numpy as np
from jaxtyping import Float, Int

from emoanim import assets
from emoanim.avatar import reference_head
from emoanim.avatar.meshes import Mesh
from emoanim.face import shapes


@functools.cache
def skin() -> Mesh:
    """Returns the mesh of the reference head's skin."""
    return next(mesh for mesh in reference_head.load().meshes if mesh.material.name == "skin")


def vertex_basis(vertices: np.ndarray) -> Float[np.ndarray, "52 vertices 3"]:
    """Returns how far each blendshape, at weight 1, moves the skin's `vertices`."""
    still = np.zeros_like(skin().rest)
    return 1000 * np.stack(
        [skin().morphs.get(name, still)[:3, vertices].T for name in shapes.NAMES]
    )


def landmark_vertices() -> Int[np.ndarray, "478"]:
    """Returns the index of the skin's vertex under each of MediaPipe's landmarks."""
    return np.array(json.loads(assets.HEAD_LANDMARKS.read_text()))


@functools.cache
def landmark_basis() -> Float[np.ndarray, "52 478 3"]:
    """Returns how far each blendshape, at weight 1, moves each of MediaPipe's landmarks."""
    return vertex_basis(landmark_vertices())
