"""Measures of generated motion. A frame-by-frame error would favour a still head, so these compare
sizes, rates and distributions."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d
from scipy.stats import wasserstein_distance

from emoanim.audio.clock import FRAME_RATE
from emoanim.dataset.motion_labels import MotionLabels
from emoanim.face.habits import PARTS

_HEAD, _PITCH, _BROWS = PARTS["head"], 1, PARTS["brows"].start
_STRESS_FRAMES = 15


def measures(
    takes: Sequence[MotionLabels], real: MotionLabels, stress: Float[np.ndarray, "frames"]
) -> dict[str, float]:
    """Returns the mean of each measure over `takes`, which are of the same speech as `real`."""
    if not (takes and real.minutes):
        return {}
    each = [_of_take(take, real, stress) for take in takes]
    found = {name: _mean([one[name] for one in each]) for name in each[0]}
    apart = (a.moves[:, _HEAD] - b.moves[:, _HEAD] for a, b in itertools.combinations(takes, 2))
    return found | {"head_variety": _mean([float(_lengths(angles).mean()) for angles in apart])}


def head_speeds(take: MotionLabels) -> Float[np.ndarray, "seen"]:
    return _lengths(take.changes(take.moves[:, _HEAD], 1)) * FRAME_RATE


def _of_take(take: MotionLabels, real: MotionLabels, stress: np.ndarray) -> dict[str, float]:
    speeds, (turns, real_turns) = (
        head_speeds(take),
        (_lengths(t.moves[:, _HEAD]) for t in (take, real)),
    )
    blinks = take.blinks[take.blinks > 0]
    return {
        "head_speed": float(np.median(speeds)),
        "head_speed_distance": float(wasserstein_distance(speeds, head_speeds(real))),
        "head_range": float(np.sqrt(np.mean(turns**2))),
        "head_range_distance": float(wasserstein_distance(turns, real_turns)),
        "blinks_a_minute": len(blinks) / take.minutes,
        "blink_ms": 1000 * _mean(blinks.tolist()),
        "glances_a_minute": len(take.glances()) / take.minutes,
        "nods_on_stress": _with_stress(take, _PITCH, stress),
        "brows_on_stress": _with_stress(take, _BROWS, stress),
    }


def _with_stress(take: MotionLabels, column: int, stress: np.ndarray) -> float:
    """Correlates changes, since slow motion would otherwise hide the response."""
    both = np.column_stack([take.moves[:, column], gaussian_filter1d(stress, 3)])
    changes = take.changes(both, _STRESS_FRAMES)
    changes = changes[np.isfinite(changes).all(axis=1)]
    return float(np.corrcoef(changes.T)[0, 1]) if changes.std(axis=0).min() > 1e-6 else math.nan


def _lengths(vectors: Float[np.ndarray, "frames axes"]) -> Float[np.ndarray, "seen"]:
    lengths = np.linalg.norm(vectors, axis=1)
    return lengths[np.isfinite(lengths)]


def _mean(values: Sequence[float]) -> float:
    known = [value for value in values if math.isfinite(value)]
    return float(np.mean(known)) if known else math.nan
