"""The metrics, each on one clip. One that doesn't apply to the clip is NaN.

Predicted curves have 50 frames a second, from the first sample of the sound.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from emoanim.audio.clock import FRAME_RATE
from emoanim.face import mouth, shapes
from emoanim.render import head_points

_SHIFTS = np.arange(-24, 25) / 100
_CLOSURE_REACH_SECONDS = 0.1
_Curve = Float[np.ndarray, "inner"]
_Frames = Float[np.ndarray, "frames"]


class Metric(NamedTuple):
    title: str
    digits: int
    better: int  # 1 for higher, -1 for lower, and 0 for neither.
    meaning: str


METRICS = {
    "lip_sync": Metric(
        "lip sync",
        3,
        1,
        "Pearson r of the lip gap with the tracked one, at the best shift within 240 ms; "
        "neutral timeline.",
    ),
    "delay_ms": Metric(
        "delay ms",
        0,
        0,
        "The median of that shift, on the file's own timing. Positive: the lips are late.",
    ),
    "lip_error_mm": Metric(
        "lip mm",
        2,
        -1,
        "The largest distance of a lip vertex from the labels', on the default head, averaged "
        "over frames; the clip's own timeline.",
    ),
    "upper_error_mm": Metric(
        "upper mm", 2, -1, "The same for brows, lids and cheeks, without blinks and gaze."
    ),
    "amplitude": Metric(
        "amplitude", 2, 0, "The lip gap's standard deviation over the tracked one's."
    ),
    "jitter_mm": Metric(
        "jitter mm",
        2,
        0,
        "The root mean square of the lip gap's second difference, at 50 frames a second. Near "
        "the labels' is best.",
    ),
    "silence_gap_mm": Metric(
        "silent gap", 2, -1, "The mean lip gap in millimetres, 300 ms or more from any speech."
    ),
    "silence_motion": Metric("silent mm/s", 1, -1, "The lip gap's mean speed there."),
    "closure": Metric(
        "closure",
        2,
        1,
        "The share of mid-sentence words in b or p whose lips come within 2 mm, within 100 ms "
        "of the word's start.",
    ),
    "shut_in_speech": Metric(
        "shut",
        2,
        0,
        "The share of frames within words that are that shut. Read it with closure, which a "
        "still face wins.",
    ),
    "mbp_shut": Metric(
        "m/b/p", 2, 1, "The share of these phones with a lip gap within 2 mm, within 30 ms of them."
    ),
    "fv_narrow": Metric("f/v", 2, 1, "The same, within 5 mm."),
    "tdnks_open": Metric("t/d/n/k/s", 2, 1, "The share of these in which the gap passes 2 mm."),
    "ah_over_ee": Metric(
        "ah>ee", 2, 1, "The share of pairs in which AA, AE or AY opens wider than IY or UW."
    ),
    "oo_rounder": Metric(
        "oo rounder",
        2,
        1,
        "The share of pairs in which UW, W or OW is rounder than IY, IH or EY. Rounding is pucker "
        "plus funnel, less the mean smile and the mean stretch.",
    ),
    "oo_rounded": Metric("oo rounded", 2, 1, "The share of UW and W whose rounding passes 0.15."),
    "jaw_on_s": Metric(
        "jaw on s", 2, -1, "The median of the least jawOpen in S and Z, over the jaw on ah."
    ),
    "jaw_on_ah": Metric("jaw on ah", 2, 0, "The median of the widest jawOpen in AA, AE and AY."),
    "projection": Metric(
        "emotion",
        2,
        1,
        "How much of each emotion's shipped pose shows, where 1 is all of it. Its interval "
        "resamples the emotions.",
    ),
}


def lip_sync(predicted: _Curve, times: _Frames, tracked: _Frames) -> tuple[float, float]:
    """Returns r, and the shift in milliseconds. A still face scores 0 and has no shift."""
    clock = np.arange(len(predicted)) / FRAME_RATE
    scores = np.zeros(len(_SHIFTS))
    for index, shift in enumerate(_SHIFTS):
        heard = (times + shift >= 0) & (times + shift <= clock[-1])
        ours, theirs = np.interp(times[heard] + shift, clock, predicted), tracked[heard]
        if heard.sum() > 2 and ours.std() > 1e-6 and theirs.std() > 1e-6:
            scores[index] = np.corrcoef(ours, theirs)[0, 1]
    return float(scores.max()), 1000 * float(_SHIFTS[scores.argmax()]) if scores.any() else math.nan


def vertex_error(
    predicted: Float[np.ndarray, "frames 52"], labels: Float[np.ndarray, "frames 52"], region: str
) -> float:
    """The mean of the largest distance, not of its square. `region` is "lips" or "upper"."""
    moves = ((predicted - labels) * ~shapes.GENERATED) @ _region_basis(region)
    return float(np.linalg.norm(moves.reshape(len(moves), -1, 3), axis=-1).max(axis=1).mean())


def amplitude(predicted: _Frames, tracked: _Frames) -> float:
    return float(predicted.std() / tracked.std()) if tracked.std() > 0 else math.nan


def jitter(predicted: _Curve) -> float:
    return float(np.sqrt(np.mean(np.diff(predicted, 2) ** 2)))


def in_silence(predicted: _Curve, is_silent: Bool[np.ndarray, "inner"]) -> tuple[float, float]:
    """Returns the mean gap, and its mean speed."""
    pairs = is_silent[1:] & is_silent[:-1]
    if not pairs.any():
        return math.nan, math.nan
    return float(predicted[is_silent].mean()), float(
        np.abs(np.diff(predicted))[pairs].mean() * FRAME_RATE
    )


def closure(predicted: _Curve, words: Sequence[tuple[str, float, float]]) -> tuple[float, float]:
    """Returns the share of closures made, and the share of speech that is shut."""
    clock = np.arange(len(predicted)) / FRAME_RATE
    is_shut = predicted <= mouth.SHUT_MM
    made = [
        is_shut[np.abs(clock - start) <= _CLOSURE_REACH_SECONDS + 1e-9].any()
        for word, start, _ in words[1:]
        if word.startswith(("b", "p")) and not word.startswith(("ph", "ps", "pn"))
    ]
    in_words = np.zeros(len(clock), bool)
    for _, start, end in words:
        in_words |= (clock >= start) & (clock < end)
    return (
        float(np.mean(made)) if made else math.nan,
        float(is_shut[in_words].mean()) if in_words.any() else math.nan,
    )


@functools.cache
def _region_basis(region: str) -> Float[np.ndarray, "52 coordinates"]:
    """Every fourth vertex, which changes the largest distance very little."""
    x, y, z = 1000 * head_points.skin().rest[:3]
    if region == "lips":
        inside = (np.hypot(x / 28, (y + 64) / 13) < 1) & (z > 10)
    else:
        inside = (y > -25) & (y < 50) & (z > -10)
    return head_points.vertex_basis(np.flatnonzero(inside)[::4]).reshape(len(shapes.NAMES), -1)
