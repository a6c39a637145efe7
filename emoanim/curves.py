"""Resampling and easing curves in time."""

import numpy as np
from jaxtyping import Float


def resample(
    values: Float[np.ndarray, "known *channels"],
    times: Float[np.ndarray, "known"],
    at: Float[np.ndarray, "frames"],
) -> Float[np.ndarray, "frames *channels"]:
    """Interpolates linearly between ascending `times`, and holds the ends."""
    position = np.interp(at, times, np.arange(len(times)))
    before = position.astype(int)
    after = np.minimum(before + 1, len(times) - 1)
    share = (position - before).astype(np.float32).reshape(-1, *[1] * (values.ndim - 1))
    return values[before] * (1 - share) + values[after] * share


def smoothstep(x: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    x = np.minimum(np.maximum(x, 0), 1)  # np.clip costs a live stream several times as much.
    return x * x * (3 - 2 * x)
