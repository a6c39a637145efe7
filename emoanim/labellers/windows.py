"""The windows that emotions are recognised in.

Recognisers read the scores that the model must predict. With shorter windows, the timeline would
tell the model how the lips move.
"""

import math

import numpy as np
from jaxtyping import Bool, Float

HOP_SECONDS = 0.5
_REACH_SECONDS = 0.75


def window_centres(seconds: float) -> Float[np.ndarray, "windows"]:
    """Returns each window's middle. The last takes any remainder, so none is under a hop."""
    return (np.arange(max(math.floor(seconds / HOP_SECONDS), 1)) + 0.5) * HOP_SECONDS


def window_members(
    times: Float[np.ndarray, "frames"], seconds: float
) -> Bool[np.ndarray, "windows frames"]:
    return np.abs(times - window_centres(seconds)[:, None]) <= _REACH_SECONDS


def window_means(
    values: Float[np.ndarray, "frames channels"], members: Bool[np.ndarray, "windows frames"]
) -> Float[np.ndarray, "windows channels"]:
    """Returns the mean over each window's frames, which is zeros where it has none."""
    return members.astype(values.dtype) @ values / np.maximum(members.sum(1, keepdims=True), 1)
