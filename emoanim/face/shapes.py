"""The 52 ARKit blendshapes. Left is the character's own left."""

from collections.abc import Mapping

import numpy as np
from jaxtyping import Bool, Float

# In the order of Epic's EARFaceBlendShape, which Live Link and Audio2Face also use.
NAMES = (
    "eyeBlinkLeft", "eyeLookDownLeft", "eyeLookInLeft", "eyeLookOutLeft", "eyeLookUpLeft",
    "eyeSquintLeft", "eyeWideLeft", "eyeBlinkRight", "eyeLookDownRight", "eyeLookInRight",
    "eyeLookOutRight", "eyeLookUpRight", "eyeSquintRight", "eyeWideRight", "jawForward",
    "jawLeft", "jawRight", "jawOpen", "mouthClose", "mouthFunnel", "mouthPucker", "mouthLeft",
    "mouthRight", "mouthSmileLeft", "mouthSmileRight", "mouthFrownLeft", "mouthFrownRight",
    "mouthDimpleLeft", "mouthDimpleRight", "mouthStretchLeft", "mouthStretchRight",
    "mouthRollLower", "mouthRollUpper", "mouthShrugLower", "mouthShrugUpper", "mouthPressLeft",
    "mouthPressRight", "mouthLowerDownLeft", "mouthLowerDownRight", "mouthUpperUpLeft",
    "mouthUpperUpRight", "browDownLeft", "browDownRight", "browInnerUp", "browOuterUpLeft",
    "browOuterUpRight", "cheekPuff", "cheekSquintLeft", "cheekSquintRight", "noseSneerLeft",
    "noseSneerRight", "tongueOut",
)  # fmt: skip
INDEX = {name: index for index, name in enumerate(NAMES)}


def group(*prefixes: str) -> Bool[np.ndarray, "52"]:
    """Marks the shapes whose names start with one of `prefixes`."""
    return np.array([name.startswith(prefixes) for name in NAMES])


def vector(values: Mapping[str, float]) -> Float[np.ndarray, "52"]:
    """Lays named values out in the order of `NAMES`, with zeros elsewhere."""
    result = np.zeros(len(NAMES), np.float32)
    result[[INDEX[name] for name in values]] = list(values.values())
    return result


# Speech doesn't predict blinks and gaze, so they are left out of the loss and generated.
GENERATED = group("eyeBlink", "eyeLook")
