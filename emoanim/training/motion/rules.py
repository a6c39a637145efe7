"""Fitting the rules' sizes and rates to one speaker, and to each of their emotions.

Sizes are matched on the variogram, which is the mean squared change over each of several lags. It
needs no mean, so neither the camera's offset nor the shortness of a clip biases it.
"""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from jaxtyping import Bool, Float
from scipy.optimize import nnls

from emoanim.dataset.motion_labels import GLANCE_DEGREES, MotionLabels
from emoanim.face.habits import PARTS, Habits, Scaling
from emoanim.face.traits import MotionTraits
from emoanim.training.motion.tape import Tape, ruled

_LAGS, _QUICK, _SLOW = (5, 10, 20, 50, 100), 1, 3  # In frames, and two places among them.
_LEAST_PAIRS = 100
_HEAD, _GAZE = PARTS["head"], PARTS["gaze"]
_LEAST_EMOTION_SECONDS = 5.0
# An emotion's prior counts as this much footage, for each field of a `Scaling`.
_PRIOR_SECONDS = np.array([2.0, 3.0, 3.0, 6.0])
_LARGEST_SCALING = np.array([3.0, 3.0, 4.0, 3.0])


def fit(tape: Tape, prior: Habits, manners: Mapping[str, MotionTraits]) -> Habits:
    """Returns a speaker's habits. What the tape doesn't show is the prior's."""
    labels, ones = tape.labels, np.ones((len(tape.emotions), 3))
    neutral = _scaling(labels, tape.emotions == 0, np.ones(4))
    energy, extent, glances, blinks = neutral

    slopes = _slopes(labels, tape.prosody.stress)
    residual = labels.moves - tape.prosody.stress[:, None] * np.nan_to_num(slopes)
    real = _variogram(labels, residual)
    glance_seconds = _glance_seconds(labels, real[_SLOW, _GAZE])

    def unit(kind: str) -> np.ndarray:
        sizes: dict[str, Any] = {k: (float(k == kind),) * 3 for k in ("drift", "shift", "sway")}
        habits = Habits(
            **sizes, glance=(1, 1), glance_seconds=glance_seconds, brow_drift=1, wander=1
        )
        return _variogram(labels, ruled(tape, habits, ones, 0).at_random)

    units = np.stack([unit(kind) for kind in ("drift", "shift", "sway")], axis=-1)
    drift, shift, sway = np.transpose([_sizes(units[:, axis], real[:, axis]) for axis in range(3)])
    others = np.sqrt(real[_SLOW] / units[_SLOW, :, 0])
    lengths = labels.blinks[labels.blinks > 0]
    found = {
        "drift": (extent * drift).clip(0, 15),
        "shift": (extent * shift).clip(0, 25),
        "sway": (energy * sway).clip(0, 10),
        "nod": (energy * slopes[_HEAD]).clip(-30, 30),
        "glance": (glances * others[_GAZE]).clip(0, 20),
        "glance_seconds": glance_seconds,
        "brow_lift": slopes[5].clip(0, 1),
        "brow_drift": others[5].clip(0, 0.3),
        "swell": slopes[6].clip(0, 1),
        "wander": others[6].clip(0, 0.3),
        "blinks_a_minute": np.clip(blinks * len(lengths) / labels.minutes, 1, 60),
        "blink_seconds": np.clip(np.median(lengths), 0.08, 0.35) if len(lengths) else np.nan,
    }
    fields = {name: np.asarray(value, float).round(3) for name, value in found.items()}
    fields = {name: value.tolist() for name, value in fields.items() if np.isfinite(value).all()}

    emotions = {}
    for number, (name, manner) in enumerate(manners.items(), 1):
        if _seconds(labels, is_felt := tape.emotions == number) >= _LEAST_EMOTION_SECONDS:
            scales = _scaling(labels, is_felt, neutral * [*manner.scales, manner.blinks]) / neutral
            emotions[name] = Scaling(*scales.clip(0.1, _LARGEST_SCALING).round(3).tolist())
    habits = msgspec.convert(msgspec.to_builtins(prior) | fields, Habits)
    return msgspec.structs.replace(habits, emotions=emotions)


def _variogram(
    labels: MotionLabels, values: Float[np.ndarray, "frames 7"], rows: Any = slice(None)
) -> Float[np.ndarray, "lags 7"]:
    return np.array([_mean(labels.changes(values, lag)[rows] ** 2) for lag in _LAGS])


def _mean(values: Float[np.ndarray, "frames columns"]) -> Float[np.ndarray, "columns"]:
    """Returns the mean of the known values, or NaN where they are too few."""
    counts = np.isfinite(values).sum(axis=0)
    return np.nansum(values, axis=0) / np.where(counts < _LEAST_PAIRS, np.nan, counts)


def _slopes(labels: MotionLabels, stress: Float[Any, "frames"]) -> Float[np.ndarray, "7"]:
    """Regresses the changes of each column on those of the stress."""
    moved, stressed = (labels.changes(a, _LAGS[_QUICK]) for a in (labels.moves, stress[:, None]))
    return _mean(moved * stressed) / (_mean(np.where(np.isnan(moved), np.nan, stressed**2)) + 1e-4)


def _sizes(
    units: Float[np.ndarray, "lags kinds"], real: Float[np.ndarray, "lags"]
) -> Float[np.ndarray, "kinds"]:
    """Returns the sizes of independent kinds of noise whose sum has the real variogram."""
    is_known = np.isfinite(real)
    if is_known.sum() < units.shape[1]:
        return np.full(units.shape[1], np.nan)
    return np.sqrt(
        nnls(units[is_known] / (real[is_known, None] + 1e-6), np.ones(is_known.sum()))[0]
    )


def _glance_seconds(labels: MotionLabels, variogram: Float[np.ndarray, "2"]) -> float:
    """The rules' smaller glances go uncounted, as a speaker's do, so they need a higher rate."""
    places = np.random.default_rng(0).uniform(-1, 1, (1000, 2)) * np.sqrt(1.5 * variogram)
    counted = np.mean(np.linalg.norm(np.diff(places, axis=0), axis=1) > GLANCE_DEGREES)
    seconds = 60 * labels.minutes / (len(labels.glances()) + 1) * max(counted, 0.5)
    return float(np.clip(seconds, 0.4, 6))


def _scaling(
    labels: MotionLabels, rows: Bool[np.ndarray, "frames"], prior: Float[np.ndarray, "4"]
) -> Float[np.ndarray, "4"]:
    """Returns the fields of a `Scaling` for some frames, against the whole tape."""

    def amounts(rows: np.ndarray) -> np.ndarray:
        quick, slow = _variogram(labels, labels.moves, rows)[[_QUICK, _SLOW]]
        sizes = np.sqrt([quick[_HEAD].sum(), slow[_HEAD].sum(), slow[_GAZE].sum()])
        return np.append(sizes, (labels.blinks[rows] > 0).sum() / max(_seconds(labels, rows), 1))

    ratios, seconds = (amounts(rows) + 1e-3) / (amounts(rows | True) + 1e-3), _seconds(labels, rows)
    trust = np.isfinite(ratios) * seconds / (seconds + _PRIOR_SECONDS)
    return prior + trust * (np.nan_to_num(ratios) - prior)


def _seconds(labels: MotionLabels, rows: Bool[np.ndarray, "frames"]) -> float:
    return 60 * labels._replace(stretches=labels.stretches[rows]).minutes
