"""Measuring and setting the gap between the reference head's lips, in NumPy or in JAX."""

from typing import Any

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
_JAW, _CLOSE = shapes.INDEX["jawOpen"], shapes.group("mouthClose")
_JAW_PER_MM = shapes.vector({"jawOpen": 1.0}) / LIP_GAP_MM[_JAW]
_PARTED_MM = 1.0


def lip_gap(weights: Float[Any, "*frames 52"]) -> Float[Any, "*frames"]:
    """Returns the gap in millimetres."""
    return (weights @ LIP_GAP_MM).clip(min=0)


def with_lip_gap(
    weights: Float[Any, "frames 52"], gap_mm: Float[Any, "frames"]
) -> Float[Any, "frames 52"]:
    """Returns `weights` with the lips `gap_mm` apart, and the mouth's shape otherwise kept.

    A mouth that is too open has all its opening shapes scaled down; one that is too shut drops
    its jaw. Lips that should meet are left pressed together.
    """
    excess = weights @ LIP_GAP_MM - gap_mm
    opening = weights @ (LIP_GAP_MM * OPENERS)
    lost = (excess / opening.clip(min=1e-6)).clip(0, 1)
    lacking = (gap_mm / _PARTED_MM).clip(0, 1) * (-excess).clip(min=0)
    result = weights * (1 - lost[:, None] * OPENERS) + lacking[:, None] * _JAW_PER_MM
    return result.clip(0, 1).astype(weights.dtype)


def without_folding(weights: Float[Any, "frames 52"]) -> Float[Any, "frames 52"]:
    """Clips to 0 to 1. mouthClose only undoes jawOpen: beyond that, the lower lip folds upward."""
    xp, weights = weights.__array_namespace__(), weights.clip(0, 1)
    return xp.where(_CLOSE, xp.minimum(weights, weights[:, _JAW, None]), weights)
