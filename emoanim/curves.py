"""Resampling and easing curves in time."""

from typing import Any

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


def smoothstep(x: Float[Any, "*shape"]) -> Float[Any, "*shape"]:
    """Rises smoothly from 0 to 1 as `x` does. It takes NumPy and JAX arrays alike."""
    x = x.clip(0, 1)
    return x * x * (3 - 2 * x)
