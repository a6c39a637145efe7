"""How an emotion changes a voice. `scripts/fit_delivery.py` fits the table."""

import functools
import json
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from emoanim import assets
from emoanim.audio.decode import Samples

_NEUTRAL_DECIBELS = -22.0  # Of speech's RMS below full scale. It leaves room for a shout.
_QUIET, _HIGHEST_PEAK = 0.01, 0.98


class Delivery(NamedTuple):
    """A change from a voice's neutral way of speaking. All zeros is no change.

    Attributes:
        semitones: The rise in pitch.
        log_range: The base-2 logarithm of the factor on the range of pitch.
        log_pace: The same for the pace.
        decibels: The rise in loudness.
    """

    semitones: float = 0.0
    log_range: float = 0.0
    log_pace: float = 0.0
    decibels: float = 0.0


PLAIN = Delivery()


def delivery_of(strengths: Mapping[str, float]) -> Delivery:
    """Returns the delivery of a mix of emotions. One that isn't in the table counts as neutral."""
    known = {name: value for name, value in strengths.items() if name in _table()}
    total = sum((value * np.array(_table()[name]) for name, value in known.items()), np.zeros(4))
    return Delivery(*(total / max(sum(known.values()), 1)).tolist())


def levelled(samples: Samples, decibels: float) -> Samples:
    """Brings speech to `decibels` over the neutral level, or as near as its peak allows."""
    if not (peak := float(np.abs(samples).max(initial=0))):
        return samples
    level = float(np.sqrt(np.mean(samples[np.abs(samples) > _QUIET * peak] ** 2)))
    return samples * min(10 ** ((_NEUTRAL_DECIBELS + decibels) / 20) / level, _HIGHEST_PEAK / peak)


@functools.cache
def _table() -> dict[str, Delivery]:
    return {name: Delivery(**row) for name, row in json.loads(assets.DELIVERY.read_bytes()).items()}
