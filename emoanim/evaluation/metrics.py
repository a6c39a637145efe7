"""The metrics, each on one clip. One that doesn't apply to the clip is NaN.

Predicted curves have 50 frames a second, from the first sample of the sound.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from emoanim.audio.clock import FRAME_RATE
from emoanim.avatar import head_points
from emoanim.face import mouth, shapes

_SHIFTS = np.arange(-24, 25) / 100
_CLOSURE_REACH_SECONDS = 0.1
_BEAT_SECONDS = 0.05  # The paper's deviation: three frames at 60 a second.
_ONSET_DB = 2.0  # The least rise in a frame.
_Curve = Float[np.ndarray, "inner"]
_Frames = Float[np.ndarray, "frames"]


class Metric(NamedTuple):
    title: str
    digits: int
    better: int  # 1 for higher, -1 for lower, and 0 for neither.
    meaning: str
    margin: float = 0.0  # How much worse than a baseline passes the gate. Seeds differ by less.


MOTION = {
    "head_speed": Metric("head °/s", 1, 0, "The head's median speed, in degrees a second."),
    "head_speed_distance": Metric(
        "speed off",
        1,
        -1,
        "The Wasserstein distance from its speeds to the real head's.",
        margin=1.0,
    ),
    "head_range": Metric(
        "head °", 1, 0, "The root mean square of the head's angle from its mean, in degrees."
    ),
    "head_range_distance": Metric(
        "range off",
        1,
        -1,
        "The Wasserstein distance from those angles to the real head's.",
        margin=0.5,
    ),
    "head_variety": Metric("variety °", 1, 0, "The mean angle between the heads of two seeds."),
    "blinks_a_minute": Metric("blinks", 1, 0, "Blinks a minute."),
    "blink_ms": Metric("blink ms", 0, 0, "How long a blink is at least half shut."),
    "glances_a_minute": Metric(
        "glances", 1, 0, "Moves of the gaze by 3 degrees within 120 ms, a minute."
    ),
    "nods_on_stress": Metric(
        "nods", 2, 0, "Pearson r between changes in the head's pitch and in the voice's stress."
    ),
    "brows_on_stress": Metric("brows", 2, 0, "The same for the rise of the brows."),
}
METRICS = {
    "lip_sync": Metric(
        "lip sync",
        3,
        1,
        "Pearson r of the lip gap with the tracked one, at the best shift within 240 ms; "
        "neutral timeline.",
        margin=0.02,
    ),
    "delay_ms": Metric(
        "delay ms",
        0,
        0,
        "The median of that shift, on the file's own timing. Positive: the lips are late.",
    ),
    "emotion_match": Metric(
        "emotion",
        3,
        1,
        "The cosine of the mean expression with the real face's, in spans that aren't "
        "neutral. A still face scores 0, and the real one 1.",
        margin=0.02,
    ),
    "emotion_contrast": Metric(
        "contrast",
        3,
        1,
        "How much nearer the real face is to the model's look for the right emotion than to its "
        "looks for the data's other emotions, by cosine. One face for them all scores 0.",
        margin=0.02,
    ),
    "emotion_size": Metric("size", 2, 0, "The size of that mean expression over the real one's."),
    "lip_error_mm": Metric(
        "LVE mm",
        2,
        -1,
        "Lip vertex error: the largest distance of a lip vertex from the labels', on the default "
        "head, averaged over frames; the clip's own timeline.",
        margin=0.5,
    ),
    "upper_error_mm": Metric(
        "upper mm",
        2,
        -1,
        "The same for brows, lids and cheeks, without blinks and gaze.",
        margin=0.2,
    ),
    "fdd_mm": Metric(
        "FDD mm",
        2,
        0,
        "Upper-face dynamics deviation: how much more each vertex there varies over time in the "
        "labels. Near 0 is best.",
    ),
    "diversity_mm": Metric(
        "diversity",
        2,
        0,
        "The mean distance in millimetres between the face's vertices under two seeds.",
    ),
    "beat_alignment": Metric(
        "beats", 2, 0, "How near the head's pauses fall to onsets in the sound, from 0 to 1."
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
        "silent gap",
        2,
        -1,
        "The mean lip gap in millimetres, 300 ms or more from any speech.",
        margin=1.0,
    ),
    "silence_motion": Metric("silent mm/s", 1, -1, "The lip gap's mean speed there.", margin=3.0),
    "closure": Metric(
        "closure",
        2,
        1,
        "The share of mid-sentence words in b or p whose lips come within 2 mm, within 100 ms "
        "of the word's start.",
        margin=0.05,
    ),
    "shut_in_speech": Metric(
        "shut",
        2,
        0,
        "The share of frames within words that are that shut. Read it with closure, which a "
        "still face wins.",
    ),
    "mbp_shut": Metric(
        "m/b/p",
        2,
        1,
        "The share of these phones with a lip gap within 2 mm, within 30 ms of them.",
        margin=0.05,
    ),
    "fv_narrow": Metric("f/v", 2, 1, "The same, within 5 mm.", margin=0.05),
    "tdnks_open": Metric(
        "t/d/n/k/s", 2, 1, "The share of these in which the gap passes 2 mm.", margin=0.05
    ),
    "ah_over_ee": Metric(
        "ah>ee",
        2,
        1,
        "The share of pairs in which AA, AE or AY opens wider than IY or UW.",
        margin=0.05,
    ),
    "oo_rounder": Metric(
        "oo rounder",
        2,
        1,
        "The share of pairs in which UW, W or OW is rounder than IY, IH or EY. Rounding is pucker "
        "plus funnel, less the mean smile and the mean stretch.",
        margin=0.05,
    ),
    "jaw_on_s": Metric(
        "jaw on s",
        2,
        -1,
        "The median of the least jawOpen in S and Z, over the jaw on ah.",
        margin=0.05,
    ),
    "jaw_on_ah": Metric("jaw on ah", 2, 0, "The median of the widest jawOpen in AA, AE and AY."),
    "projection": Metric(
        "pose shown",
        2,
        1,
        "How much of each emotion's pose shows, where 1 is all of it. The pose is the one that the "
        "model took from its video, or else the shipped one. Its interval resamples the emotions.",
        margin=0.1,
    ),
    **MOTION,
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
    """Returns the mean over frames of the largest vertex error in "lips" or "upper", in mm."""
    return float(_distances((predicted - labels) * ~shapes.GENERATED, region).max(axis=1).mean())


def dynamics_deviation(
    predicted: Float[np.ndarray, "frames 52"], labels: Float[np.ndarray, "frames 52"]
) -> float:
    """Returns CodeTalker's FDD (Xing et al. 2023), which is positive if the face is too still."""
    ours, theirs = (_distances(w * ~shapes.GENERATED, "upper") for w in (predicted, labels))
    return float((theirs.std(axis=0) - ours.std(axis=0)).mean())


def diversity(takes: Sequence[Float[np.ndarray, "frames 52"]]) -> float:
    """Returns the mean vertex distance over all pairs, as in FaceDiffuser (Stan et al. 2023)."""
    pairs = [_distances(a - b, "face").mean() for a, b in itertools.combinations(takes, 2)]
    return float(np.mean(pairs)) if pairs else math.nan


def beat_alignment(head: Float[np.ndarray, "frames 3"], loudness_db: _Curve) -> float:
    """Returns the beat alignment score of Li et al. 2021, with the sound's onsets as beats."""
    speed = np.linalg.norm(np.diff(gaussian_filter1d(head, 2.0, axis=0), axis=0), axis=1)
    rise = np.diff(gaussian_filter1d(loudness_db, 1.0))
    pauses, onsets = find_peaks(-speed)[0], find_peaks(rise, _ONSET_DB, distance=5)[0]
    if not (len(pauses) and len(onsets)):
        return math.nan
    seconds = np.abs(pauses[:, None] - onsets).min(axis=1) / FRAME_RATE
    return float(np.exp(-(seconds**2) / (2 * _BEAT_SECONDS**2)).mean())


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


def _distances(
    weights: Float[np.ndarray, "frames 52"], region: str
) -> Float[np.ndarray, "frames vertices"]:
    """Returns how far each vertex is moved from rest, in millimetres."""
    return np.linalg.norm((weights @ _region_basis(region)).reshape(len(weights), -1, 3), axis=-1)


@functools.cache
def _region_basis(region: str) -> Float[np.ndarray, "52 coordinates"]:
    """Returns the blendshape basis of every fourth vertex, which hardly changes any metric."""
    x, y, z = 1000 * head_points.skin().rest[:3]
    if region == "lips":
        inside = (np.hypot(x / 28, (y + 64) / 13) < 1) & (z > 10)
    else:
        inside = (y > (-25 if region == "upper" else -110)) & (y < 50) & (z > -10)
    return head_points.vertex_basis(np.flatnonzero(inside)[::4]).reshape(len(shapes.NAMES), -1)
