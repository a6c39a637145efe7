"""The 52 ARKit blendshapes. Left is the character's own left."""

import functools
from collections.abc import Mapping, Sequence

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


@functools.cache
def group(*prefixes: str) -> Bool[np.ndarray, "52"]:
    """Marks the shapes whose names start with one of `prefixes`."""
    marks = np.array([name.startswith(prefixes) for name in NAMES])
    marks.flags.writeable = False
    return marks


def vector(values: Mapping[str, float]) -> Float[np.ndarray, "52"]:
    """Lays named values out in the order of `NAMES`, with zeros elsewhere."""
    result = np.zeros(len(NAMES), np.float32)
    result[[INDEX[name] for name in values]] = list(values.values())
    return result


# Speech doesn't predict blinks and gaze, so they are left out of the loss and generated.
GENERATED = group("eyeBlink", "eyeLook")
# The shapes that carry a mood more than a word.
EXPRESSIVE = group(
    "brow", "eyeSquint", "eyeWide", "cheek", "nose", "mouthSmile", "mouthFrown", "mouthDimple"
)

# Indexing with this swaps left and right.
MIRROR = np.array(
    [
        INDEX[name.replace("Left", "Right") if "Left" in name else name.replace("Right", "Left")]
        for name in NAMES
    ]
)


def by_name(
    names: Sequence[str], values: Float[np.ndarray, "*rows columns"]
) -> Float[np.ndarray, "*rows 52"]:
    """Reorders columns to `NAMES`, in any letter case. Missing shapes are 0, and extras dropped."""
    column_of = {name.lower(): column for column, name in enumerate(names)}
    padded = np.concatenate([values, np.zeros_like(values[..., :1])], axis=-1)
    return padded[..., [column_of.get(name.lower(), -1) for name in NAMES]]
