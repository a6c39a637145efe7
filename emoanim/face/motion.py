"""The frames of a performance while its generated parts are being added."""

import dataclasses

import numpy as np
from jaxtyping import Float

from emoanim.face import shapes

_SHAPES = len(shapes.NAMES)
COLUMNS = _SHAPES + 6


@dataclasses.dataclass(eq=False)
class Motion:
    """Each stage of a performance changes it in place."""

    weights: Float[np.ndarray, "frames 52"]
    head: Float[np.ndarray, "frames 3"]  # Yaw, pitch and roll, in degrees.
    lids: Float[np.ndarray, "frames"]  # From 0 for open eyes to 1 for shut.
    gaze: Float[np.ndarray, "frames 2"]  # Yaw and pitch from the listener, in degrees.

    @classmethod
    def still(cls, weights: Float[np.ndarray, "frames 52"]) -> "Motion":
        count = len(weights)
        return cls(weights, np.zeros((count, 3)), np.zeros(count), np.zeros((count, 2)))

    @classmethod
    def from_rows(cls, rows: Float[np.ndarray, "frames columns"]) -> "Motion":
        rest = rows[:, _SHAPES:]
        return cls(rows[:, :_SHAPES].copy(), rest[:, :3].copy(), rest[:, 3], rest[:, 4:].copy())

    def rows(self) -> Float[np.ndarray, "frames columns"]:
        """Everything side by side, to be resampled at once."""
        return np.column_stack([self.weights, self.head, self.lids, self.gaze]).astype(np.float32)
