"""Turning the eyes with ARKit's eight `eyeLook` shapes, in NumPy or in JAX."""

from typing import Any

import numpy as np
from jaxtyping import Float

from emoanim.face import shapes

FULL_LOOK_DEGREES = 35
LOOKS = shapes.group("eyeLook")
# Yaw is to the character's left and pitch is down, as for the head.
_YAW_AND_PITCH = np.array([
    1.0 * shapes.group("eyeLookOutLeft", "eyeLookInRight")
    - shapes.group("eyeLookInLeft", "eyeLookOutRight"),
    1.0 * shapes.group("eyeLookDown") - shapes.group("eyeLookUp"),
], np.float32)  # fmt: skip


def look_weights(degrees: Float[Any, "frames 2"]) -> Float[Any, "frames 52"]:
    """Returns the weights that turn both eyes by a yaw and a pitch. Other shapes are 0."""
    return (degrees @ (_YAW_AND_PITCH / FULL_LOOK_DEGREES)).clip(0, 1)


def look_degrees(weights: Float[Any, "frames 52"]) -> Float[Any, "frames 2"]:
    """Returns the mean yaw and pitch of the two eyes."""
    return weights @ (_YAW_AND_PITCH.T * FULL_LOOK_DEGREES / 2)
