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


class History:
    """Keeps the last rows of a stream, so that a filter gives the same however they arrive."""

    def __init__(self, frames: int) -> None:
        self._frames = frames
        self._past: np.ndarray | None = None

    def extended(self, rows: Float[np.ndarray, "frames *channels"]) -> np.ndarray:
        """Returns `rows` after those that came before. The first row stands in for the past."""
        past = rows[:1].repeat(self._frames, axis=0) if self._past is None else self._past
        rows = np.concatenate([past, rows])
        self._past = rows[-self._frames :].copy()
        return rows
