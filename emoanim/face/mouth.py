"""The gap between the default head's lips: measuring it, and setting it."""

import numpy as np
from jaxtyping import Float

from emoanim.face import shapes

# What each shape, at weight 1, adds between the middles of the lips.
LIP_GAP_MM = shapes.vector({
    "jawForward": 1.38, "jawOpen": 33.6, "mouthClose": -33.76, "mouthFunnel": 11.64,
    "mouthPucker": -2.57, "mouthLeft": -1.43, "mouthRight": -1.43, "mouthSmileLeft": -1.41,
    "mouthSmileRight": -1.41, "mouthFrownLeft": 0.12, "mouthFrownRight": 0.12,
    "mouthDimpleLeft": 0.15, "mouthDimpleRight": 0.18, "mouthStretchLeft": 0.29,
    "mouthStretchRight": 0.29, "mouthRollLower": -2.4, "mouthRollUpper": -1.38,
    "mouthShrugLower": -4.88, "mouthShrugUpper": 3.53, "mouthPressLeft": -1.13,
    "mouthPressRight": -1.13, "mouthLowerDownLeft": 1.99, "mouthLowerDownRight": 1.99,
    "mouthUpperUpLeft": 2.48, "mouthUpperUpRight": 2.48, "cheekPuff": -1.16,
    "noseSneerLeft": 0.09, "noseSneerRight": 0.09,
})  # fmt: skip

SHUT_MM = 2.0  # Lips this near look shut.
OPENERS = LIP_GAP_MM > 1.5
_JAW, _CLOSE = shapes.INDEX["jawOpen"], shapes.INDEX["mouthClose"]
_PARTED_MM = 1.0


def lip_gap(weights: Float[np.ndarray, "*frames 52"]) -> Float[np.ndarray, "*frames"]:
    """Returns the gap in millimetres."""
    return np.asarray(np.maximum(weights @ LIP_GAP_MM, 0))


def with_lip_gap(
    weights: Float[np.ndarray, "frames 52"], gap_mm: Float[np.ndarray, "frames"]
) -> Float[np.ndarray, "frames 52"]:
    """Returns `weights` with the lips `gap_mm` apart, and the mouth's shape otherwise kept.

    A mouth that is too open has all its opening shapes scaled down; one that is too shut drops
    its jaw. Lips that should meet are left pressed together.
    """
    excess = weights @ LIP_GAP_MM - gap_mm
    opening = weights[:, OPENERS] @ LIP_GAP_MM[OPENERS]
    result = weights.copy()
    result[:, OPENERS] *= np.clip(1 - excess / np.maximum(opening, 1e-6), 0, 1)[:, None]
    parted = np.clip(gap_mm / _PARTED_MM, 0, 1)
    result[:, _JAW] += parted * np.maximum(-excess, 0) / LIP_GAP_MM[_JAW]
    return np.clip(result, 0, 1)


def without_folding(weights: Float[np.ndarray, "frames 52"]) -> Float[np.ndarray, "frames 52"]:
    """Clips to 0 to 1. mouthClose only undoes jawOpen: beyond that, the lower lip folds upward."""
    result = np.clip(weights, 0, 1)
    result[:, _CLOSE] = np.minimum(result[:, _CLOSE], result[:, _JAW])
    return result
