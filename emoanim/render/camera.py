"""The portrait camera."""

import numpy as np
from jaxtyping import Float32

# A long lens flatters a face. All in metres, in the avatar's space.
_DISTANCE = 0.9
_FRAME_HEIGHT = 0.256
_CENTRE_HEIGHT = -0.003


def project(
    positions: Float32[np.ndarray, "3 vertices"], size: int
) -> Float32[np.ndarray, "vertices 3"]:
    """Each position's column, row and nearness in a picture `size` pixels square."""
    x, y, z = positions
    nearness = _DISTANCE / (_DISTANCE - z)
    scale = nearness * (size / _FRAME_HEIGHT)
    return np.stack([size / 2 + x * scale, size / 2 - (y - _CENTRE_HEIGHT) * scale, nearness], -1)
