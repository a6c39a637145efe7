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


def rotation(head: Float[np.ndarray, "*frames 3"]) -> Float[np.ndarray, "*frames 3 3"]:
    """Returns the matrices of yaw, pitch and roll, which undo `landmarks.head_angles`."""
    radians = np.moveaxis(np.radians(head, dtype=float), -1, 0)
    (cy, cp, cr), (sy, sp, sr) = np.cos(radians), np.sin(radians)
    rows = [
        [cy * cr + sy * sp * sr, sy * sp * cr - cy * sr, sy * cp],
        [cp * sr, cp * cr, -sp],
        [cy * sp * sr - sy * cr, sy * sr + cy * sp * cr, cy * cp],
    ]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))
