"""Bootstrap confidence intervals, of scores or of their differences clip by clip."""

import functools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from emoanim.schema import Struct

_DRAWS = 2000
FEWEST_UNITS = 5


class Estimate(Struct, frozen=True):
    """A value with its 95% interval, from `count` of the `unit` that it resamples."""

    value: float
    low: float
    high: float
    count: int
    unit: str = "clips"


class Bootstrap:
    """Resamples speakers, whose clips are alike, or else clips when the speakers are too few."""

    def __init__(self, speakers: Sequence[str]) -> None:
        self._speakers = np.unique(speakers, return_inverse=True)[1]

    def estimate(self, values: Float[np.ndarray, "clips"], median: bool = False) -> Estimate | None:
        """Returns the mean or median with its interval, or None if every value is NaN."""
        applies = np.isfinite(values)
        if not applies.any():
            return None
        # This is decided for each metric, since perhaps only a few speakers show an emotion.
        values, (speakers, groups) = (
            values[applies],
            np.unique(self._speakers[applies], return_inverse=True),
        )
        is_by_speaker = FEWEST_UNITS <= len(speakers) < len(values)
        groups = groups if len(speakers) >= FEWEST_UNITS else np.arange(len(values))
        count = int(groups.max()) + 1
        weights = _draws(count)[:, groups]
        if median:
            order = np.argsort(values)
            shares = np.cumsum(weights[:, order], axis=1) / weights.sum(axis=1, keepdims=True)
            middles = [
                values[order][(shares >= 0.5 + nudge).argmax(axis=1)] for nudge in (-1e-6, 1e-6)
            ]
            statistics = np.mean(middles, axis=0)
        else:
            statistics = weights @ values / weights.sum(axis=1)
        low, high = np.percentile(statistics[1:], [2.5, 97.5]).tolist()
        unit = "speakers" if is_by_speaker else "clips"
        return Estimate(float(statistics[0]), low, high, count, unit)


@functools.lru_cache(maxsize=4)
def _draws(count: int) -> Float[np.ndarray, "draws count"]:
    """Returns how often each draw takes each unit. The first takes all once, for the value."""
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _DRAWS)
    return np.concatenate([np.ones((1, count)), draws]).astype(np.float32)
