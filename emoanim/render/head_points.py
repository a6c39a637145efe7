"""How the default head's skin moves under each shape, in millimetres."""

import functools
import json

import numpy as np
from jaxtyping import Float, Int

from emoanim import assets
from emoanim.avatar import default_head
from emoanim.avatar.meshes import Mesh
from emoanim.face import shapes


@functools.cache
def skin() -> Mesh:
    return next(mesh for mesh in default_head.load().meshes if mesh.material.name == "skin")


def vertex_basis(vertices: np.ndarray) -> Float[np.ndarray, "52 vertices 3"]:
    """Each shape's displacement, at weight 1, of the skin's `vertices`."""
    still = np.zeros_like(skin().rest)
    return 1000 * np.stack(
        [skin().morphs.get(name, still)[:3, vertices].T for name in shapes.NAMES]
    )


def landmark_vertices() -> Int[np.ndarray, "478"]:
    """The skin's vertex under each of MediaPipe's landmarks."""
    return np.array(json.loads(assets.HEAD_LANDMARKS.read_text()))


@functools.cache
def landmark_basis() -> Float[np.ndarray, "52 478 3"]:
    return vertex_basis(landmark_vertices())
