"""How well lips agree with sound at each delay."""

from collections.abc import Iterator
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
_NEARLY_IN_TIME = np.abs(DELAYS) <= 0.12
_NEEDED = np.where(_NEARLY_IN_TIME, 0.33, 0.41)
_NEEDED_AT_A_KNOWN_DELAY = 0.27
_CLEAR_LEAD, AMPLE_SECONDS = 0.2, 8
_LOCAL_SECONDS = 1.0
Heard = tuple[Float[np.ndarray, "inner"], Float[np.ndarray, "inner"]]  # `SyncModel.openness`


class Agreement(NamedTuple):
    by_delay: Float[np.ndarray, "delays"]  # A mean of Pearson's r.
    seconds: float
    known_delay: float | None = None  # As the footage around a short stretch gives it.

    @property
    def best(self) -> int:
        """The likeliest of the delays that agree well enough, or else of the expected ones."""
        favoured = self._is_enough if self.is_own_voice else self._is_expected
        return int(np.argmax(self.by_delay - _COST_PER_SECOND * np.abs(DELAYS) + 2 * favoured))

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
        is_weak = lead < _CLEAR_LEAD and self.seconds < AMPLE_SECONDS and self.known_delay is None
        return bool(is_weak and not _UNSHIFTED[self.best])

    @property
    def is_own_voice(self) -> bool:
        return bool(self._is_enough.any())

    @property
    def _is_enough(self) -> Bool[np.ndarray, "delays"]:
        """Marks the delays that agree well enough. Chance is higher in a short clip."""
        needed = _NEEDED
        if self.known_delay is not None:
            needed = np.where(self._is_expected, _NEEDED_AT_A_KNOWN_DELAY, np.inf)
        return self.by_delay >= needed * min((3 / self.seconds) ** 0.27, 1)

    @property
    def _is_expected(self) -> Bool[np.ndarray, "delays"]:
        if self.known_delay is None:
            return _NEARLY_IN_TIME
        return np.abs(DELAYS - self.known_delay) <= 0.045


def agreement(
    heard: Heard,
    times: Float[np.ndarray, "frames"],
    lip_gap_mm: Float[np.ndarray, "frames"],
    seconds: float,
) -> Agreement:
    """Correlates `SyncModel.openness` with a face's lip gap, at each delay."""
    scores = []
    for seen, guessed, floor in _movements(heard, times, lip_gap_mm):
        energy = max(float(seen @ seen), floor * len(seen))
        scores.append(guessed @ seen / np.sqrt((guessed**2).sum(axis=1) * energy + 1e-9))
    return Agreement(np.mean(scores, axis=0), seconds)


def local_agreement(
    heard: Heard, times: Float[np.ndarray, "frames"], lip_gap_mm: Float[np.ndarray, "frames"]
) -> Float[np.ndarray, "2 delays frames"]:
    """Returns each frame's term of that correlation, and its sound's energy, which averages 1."""
    terms = []
    for seen, guessed, floor in _movements(heard, times, lip_gap_mm):
        energy = np.maximum(_mean_near(seen**2, times, _LOCAL_SECONDS), floor)
        guessed = guessed / np.sqrt((guessed**2).mean() + 1e-9)
        terms.append([guessed * seen / np.sqrt(energy), guessed**2])
    return np.mean(terms, axis=0)


def _movements(
    heard: Heard, times: Float[np.ndarray, "frames"], lip_gap_mm: Float[np.ndarray, "frames"]
) -> Iterator[tuple[Float[np.ndarray, "frames"], Float[np.ndarray, "delays frames"], float]]:
    """Yields the seen and the guessed movement at each scale of time, and the least energy.

    That floor keeps a still face's jitter from agreeing by luck.
    """
    (heard_times, guess), openness = heard, openness_of(lip_gap_mm)
    for reach in _TREND_REACHES_SECONDS:
        movement = guess - _mean_near(guess, heard_times, reach)
        guessed = np.interp(times + DELAYS[:, None], heard_times, movement, 0, 0)
        yield openness - _mean_near(openness, times, reach), guessed, _LEAST_MOVEMENT * reach


def _mean_near(
    values: Float[np.ndarray, "frames"], times: Float[np.ndarray, "frames"], reach: float
) -> Float[np.ndarray, "frames"]:
    """Returns the mean of the frames nearby, however unevenly they fall."""
    sums = np.concatenate([[0], np.cumsum(values, dtype=float)])
    first, last = np.searchsorted(times, times - reach), np.searchsorted(times, times + reach)
    return (sums[last] - sums[first]) / (last - first)
