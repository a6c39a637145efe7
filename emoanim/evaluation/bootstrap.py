"""Bootstrap confidence intervals. The same draws serve every model, so comparisons are paired."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from emoanim.schema import Struct

_DRAWS = 2000
FEWEST_UNITS = 5


class Estimate(Struct, frozen=True):
    """A value with its 95% interval, from `count` speakers or clips."""

    value: float
    low: float
    high: float
    count: int


class Bootstrap:
    """Resamples speakers, whose clips are alike, or else clips when the speakers are too few."""

    def __init__(self, speakers: Sequence[str]) -> None:
        names, groups = np.unique(speakers, return_inverse=True)
        self.unit = "speakers" if len(names) >= FEWEST_UNITS else "clips"
        groups = groups if self.unit == "speakers" else np.arange(len(speakers))
        self._groups, count = groups, groups.max() + 1
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _DRAWS)
        # The first row takes every clip once, and so gives the value itself.
        self._weights = np.concatenate([np.ones((1, count)), draws])[:, groups].astype(np.float32)

    def estimate(self, values: Float[np.ndarray, "clips"], median: bool = False) -> Estimate | None:
        """Returns the mean or median with its interval, or None if every value is NaN."""
        applies = np.isfinite(values)
        if not applies.any():
            return None
        values, weights = values[applies], self._weights[:, applies]
        weights = weights[weights.any(axis=1)]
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
        return Estimate(float(statistics[0]), low, high, len(set(self._groups[applies])))
