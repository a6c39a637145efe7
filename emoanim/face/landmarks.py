"""Measurements on MediaPipe's 478 face landmarks."""

import numpy as np
from jaxtyping import Float

COUNT = 478
EYE_CORNERS = [33, 263]  # The outer ones: the subject's right, then left.
LIP_MIDDLES = [13, 14]  # The inner edges: upper, then lower.
MOUTH_CORNERS = [61, 291]
EYE_SPAN_MM = 90.0
# A model gives displacements in this unit, which makes them about as large as weights.
DISPLACEMENT_UNIT_MM = 20.0


def distance(
    points: Float[np.ndarray, "*frames 478 axes"], pair: list[int]
) -> Float[np.ndarray, "*frames"]:
    first, second = (points[..., index, :].astype(np.float32) for index in pair)
    return np.asarray(np.linalg.norm(first - second, axis=-1))


def in_millimetres(pixels: Float[np.ndarray, "478 3"]) -> Float[np.ndarray, "478 3"]:
    """Converts square pixels to glTF's axes, with the origin between the eyes."""
    centred = pixels - pixels[EYE_CORNERS].mean(axis=0)
    return centred * [1, -1, -1] * EYE_SPAN_MM / distance(pixels, EYE_CORNERS)


def head_angles(rotation: Float[np.ndarray, "3 3"]) -> Float[np.ndarray, "3"]:
    """Returns yaw, pitch and roll in degrees: right-handed turns about +Y, +X and then +Z."""
    yaw = np.arctan2(rotation[0, 2], rotation[2, 2])
    pitch = np.arcsin(np.clip(-rotation[1, 2], -1, 1))
    roll = np.arctan2(rotation[1, 0], rotation[1, 1])
    return np.degrees([yaw, pitch, roll])


def facing_forward(
    points: Float[np.ndarray, "frames 478 3"], head: Float[np.ndarray, "frames 3"]
) -> Float[np.ndarray, "frames 478 3"]:
    """Undoes the head's turn."""
    points = points.astype(np.float32)
    for angle, (a, b) in zip(
        np.radians(head.T, dtype=np.float32), ((2, 0), (1, 2), (0, 1)), strict=True
    ):
        cos, sin = np.cos(angle)[:, None], np.sin(angle)[:, None]
        first, second = points[..., a].copy(), points[..., b].copy()
        points[..., a], points[..., b] = cos * first + sin * second, cos * second - sin * first
    return points
