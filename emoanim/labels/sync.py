"""How well lips agree with sound at each delay."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from emoanim.labellers.sync_model import openness_of

DELAYS = np.arange(-55, 56) / 100  # Seconds. Positive means that the sound is late.
# Lips and sound are compared as closures, as syllables and as phrases. Another voice seldom agrees
# on all three.
_TREND_REACHES_SECONDS = (0.105, 0.301, 1.051)
_LEAST_MOVEMENT = 0.03
# Speech is rhythmic, so near ties are common. The smaller delay is the likelier.
_COST_PER_SECOND = 0.15
_UNSHIFTED = np.abs(DELAYS) <= 0.04  # Within a frame.
# Most true voices are nearly in time, and another's agrees best at any delay. So those delays
# need less agreement.
_NEEDED = np.where(np.abs(DELAYS) <= 0.12, 0.33, 0.41)
_CLEAR_LEAD, _AMPLE_SECONDS = 0.2, 8


class Agreement(NamedTuple):
    by_delay: Float[np.ndarray, "delays"]  # A mean of Pearson's r.
    seconds: float

    @property
    def best(self) -> int:
        """The likeliest of the delays that agree well enough, or else of them all."""
        return int(np.argmax(self.by_delay - _COST_PER_SECOND * np.abs(DELAYS) + self._is_enough))

    @property
    def delay(self) -> float:
        return float(DELAYS[self.best])

    @property
    def score(self) -> float:
        return float(self.by_delay[self.best])

    @property
    def is_shift_doubtful(self) -> bool:
        """Whether a short clip would agree nearly as well without its shift."""
        lead = self.score - self.by_delay[_UNSHIFTED].max()
        is_weak = lead < _CLEAR_LEAD and self.seconds < _AMPLE_SECONDS
        return bool(is_weak and not _UNSHIFTED[self.best])

    @property
    def is_own_voice(self) -> bool:
        return bool(self._is_enough.any())

    @property
    def _is_enough(self) -> Bool[np.ndarray, "delays"]:
        """Marks the delays that agree well enough. Chance is higher in a short clip."""
        return self.by_delay >= _NEEDED * min((3 / self.seconds) ** 0.27, 1)


def agreement(
    heard: tuple[Float[np.ndarray, "inner"], Float[np.ndarray, "inner"]],
    times: Float[np.ndarray, "frames"],
    lip_gap_mm: Float[np.ndarray, "frames"],
    seconds: float,
) -> Agreement:
    """Correlates `SyncModel.openness` with a face's lip gap, at each delay."""
    heard_times, heard_values = heard
    at, scores = times + DELAYS[:, None], []
    for reach in _TREND_REACHES_SECONDS:
        seen = _detrended(openness_of(lip_gap_mm), times, reach)
        guessed = np.interp(at, heard_times, _detrended(heard_values, heard_times, reach), 0, 0)
        # The floor keeps a still face's jitter from agreeing by luck.
        energy = max(float(seen @ seen), _LEAST_MOVEMENT * reach * len(seen))
        scores.append(guessed @ seen / np.sqrt((guessed**2).sum(axis=1) * energy + 1e-9))
    return Agreement(np.mean(scores, axis=0), seconds)


def pooled(parts: list[Agreement]) -> Agreement:
    seconds = [part.seconds for part in parts]
    return Agreement(np.average([part.by_delay for part in parts], 0, seconds), sum(seconds))


def _detrended(
    values: Float[np.ndarray, "frames"], times: Float[np.ndarray, "frames"], reach: float
) -> Float[np.ndarray, "frames"]:
    """Subtracts the mean of the frames nearby, however unevenly they fall."""
    sums = np.concatenate([[0], np.cumsum(values, dtype=float)])
    first, last = np.searchsorted(times, times - reach), np.searchsorted(times, times + reach)
    return values - (sums[last] - sums[first]) / (last - first)
