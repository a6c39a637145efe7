"""Turning a head, and the neck of one that has no skeleton."""

import numpy as np
import scipy
from jaxtyping import Float, Float32

PIVOT = np.array([[0], [-0.08], [-0.08]], np.float32)  # Metres from between the eyes.
# The turn fades out down the neck, across a plane that slopes as the jaw does.
_JAW_SLOPE, _STILL_BELOW, _TURNED_ABOVE = 0.45, -0.185, -0.13


def share_of_turn(rest: Float32[np.ndarray, "6 vertices"]) -> Float32[np.ndarray, " vertices"]:
    height = rest[1] + _JAW_SLOPE * rest[2]
    return np.interp(height, (_STILL_BELOW, _TURNED_ABOVE), (0, 1)).astype(np.float32)


def quaternions(head: Float[np.ndarray, "frames 3"]) -> Float[np.ndarray, "frames 4"]:
    """Returns the same turns as `rotation`, as x, y, z and w."""
    return scipy.spatial.transform.Rotation.from_euler("YXZ", head, degrees=True).as_quat()


def rotation(head: Float[np.ndarray, "3"]) -> Float32[np.ndarray, "3 3"]:
    """Returns the matrix of yaw, pitch and roll, which undoes `landmarks.head_angles`."""
    (cy, cp, cr), (sy, sp, sr) = np.cos(np.radians(head)), np.sin(np.radians(head))
    yaw = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    pitch = np.array([[1, 0, 0], [0, cp, -sp], [0, sp, cp]])
    roll = np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]])
    return (yaw @ pitch @ roll).astype(np.float32)
