"""How the jaw, lips and tongue make each class of sound, at 50 frames a second.

The shapes are model-authored, since the tracker can't tell b from w and doesn't see the teeth.
Neighbouring sounds blend by their dominance, after Cohen and Massaro 1993.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy  # Its parts load on first use. Every command imports this, and few need one.
from jaxtyping import Float

from emoanim.audio.phones import CLASSES, Phone, class_shares
from emoanim.curves import smoothstep
from emoanim.face import mouth, poses, shapes

_Curve = Float[np.ndarray, "frames"]
_Shares = Float[np.ndarray, "frames classes"]
_Visemes = Float[np.ndarray, "frames visemes"]
_Weights = Float[np.ndarray, "frames 52"]
SHAPES = shapes.group(
    "mouthPucker", "mouthFunnel", "mouthStretch", "mouthDimple", "mouthRoll", "mouthPress",
    "mouthShrugUpper", "mouthUpperUp", "mouthLowerDown", "mouthClose", "tongueOut",
)  # fmt: skip
_ANY_GAP_MM = (0.0, np.inf)


class _Viseme(NamedTuple):
    classes: str
    usual_mm: float  # The gap between the lips.
    # How firmly it holds the lips' shape. The t of "two" has little, and is rounded by its vowel.
    dominance: float = 0.15
    pose: dict[str, float] = {}  # noqa: RUF012
    gap_mm: tuple[float, float] = _ANY_GAP_MM  # The least and the most that it can be made with.
    most_jaw: float = 1.0
    contact: dict[str, float] = {}  # noqa: RUF012  A brief gesture, which no neighbour weakens.


_SPREAD = {"mouthStretch": 0.17, "mouthDimple": 0.15, "mouthLowerDown": 0.15}
# Later rows override earlier ones where both hold.
_VISEMES = (
    _Viseme("a", 15.5, 0.8, {"mouthLowerDown": 0.1}),
    _Viseme("æ", 14.5, 0.8, _SPREAD),
    _Viseme("ɛ", 11.5, 0.8, _SPREAD),
    _Viseme("ʌ", 9.0, 0.3),
    _Viseme("ɪ", 8.0, 0.6, _SPREAD),
    _Viseme(
        "ij",
        7.0,
        0.9,
        {"mouthStretch": 0.38, "mouthDimple": 0.42, "mouthLowerDown": 0.35, "mouthUpperUp": 0.2},
        (3, 10),
    ),
    _Viseme("ɔ", 10.5, 1.0, {"mouthPucker": 0.45, "mouthFunnel": 0.32}, (3, 14)),
    _Viseme("o", 7.5, 1.2, {"mouthPucker": 0.6, "mouthFunnel": 0.33}, (3, 11)),
    _Viseme("ʊ", 6.0, 1.2, {"mouthPucker": 0.65, "mouthFunnel": 0.27}, (3, 9)),
    _Viseme("u", 4.5, 1.5, {"mouthPucker": 0.88, "mouthFunnel": 0.32}, (3, 6)),
    _Viseme("w", 3.0, 1.8, {"mouthPucker": 0.95, "mouthFunnel": 0.3}, (2.5, 4.5)),
    # Mandarin's ü is as tight as u, without the flare.
    _Viseme("y", 4.5, 1.5, {"mouthPucker": 0.85, "mouthFunnel": 0.15}, (2.5, 5.5)),
    _Viseme("ɹ", 6.0, 0.6, {"mouthPucker": 0.3, "mouthFunnel": 0.12}, (2.5, np.inf)),
    _Viseme("kŋhl", 8.5, 0.1, gap_mm=(2.8, np.inf)),
    _Viseme("tdn", 6.5, gap_mm=(2.8, np.inf)),
    _Viseme("θ", 6.5, gap_mm=(4.5, 9), contact={"tongueOut": 0.3}),
    _Viseme("s", 6.0, 0.3, {"mouthStretch": 0.1, "mouthLowerDown": 0.2}, (4, 7), 0.05),
    # Unlike English sh, pinyin's x is spread, and its sh only flares the lips a little.
    _Viseme("ɕ", 6.0, 0.2, _SPREAD | {"mouthLowerDown": 0.3}, (4, 7), 0.05),
    _Viseme("ʂ", 6.5, 0.4, {"mouthFunnel": 0.18, "mouthUpperUp": 0.15}, (4, 8), 0.07),
    _Viseme(
        "ʃ",
        5.5,
        1.0,
        {"mouthFunnel": 0.38, "mouthPucker": 0.25, "mouthUpperUp": 0.15},
        (4, 8),
        0.05,
    ),
    _Viseme(
        "fv",
        3.0,
        gap_mm=(2.2, 3.2),
        contact={"mouthRollLower": 0.85, "mouthUpperUp": 0.45, "mouthShrugUpper": 0.22},
    ),
    _Viseme(
        "pbm",
        0.0,
        gap_mm=(0, 0),
        contact={"mouthPress": 0.3, "mouthRollLower": 0.15, "mouthRollUpper": 0.15},
    ),
)
_MEMBERS = np.array([[name in set(v.classes) for v in _VISEMES] for name in CLASSES], np.float32)
CONSTRAINTS = len(_VISEMES) + len(shapes.NAMES)  # The width of a row of `constraints`.
_JAW, _CLOSE = shapes.INDEX["jawOpen"], shapes.INDEX["mouthClose"]
_BARING = poses.read_pose({"mouthLowerDown": 1.0, "mouthUpperUp": 0.6}, "viseme")
_MOST_BARED_MM = 4.2
_REPLACED = SHAPES * (1 - 0.5 * shapes.group("mouthPucker"))  # The b of "boot" is half rounded.
_ROUNDING, _ROUNDING_SHARE = shapes.group("mouthPucker", "mouthFunnel"), 0.8
# The second applies in a pause, where a faint guess at "oo" would otherwise pucker the lips.
_REST_DOMINANCE, _PAUSE_DOMINANCE = 0.04, 0.6
_LEAD_FRAMES = 1  # Lips move before they are heard.
_SHAPE_FRAMES, _GAP_FRAMES, _HOLD_FRAMES = 1.9, 1.5, 0.9  # Deviations of the blending in time.
_MIDDLE_MM, _SPREAD_MM = 8.4, 6.3
_MIDDLE_FRAMES = 60
_NARROWED_SHARE = 0.45  # Of a gap's excess over what its sound allows. On video, lips keep much.
_PHONES_SHARE = 0.25  # Of the gap. The rest comes from video.
_EFFORT_GAIN = 0.35
_PARTED_MM = 2.5
_OPEN_FROM, _OPEN_WITHIN = -0.2, 0.6  # In the probe's movement.
_RELAXED_SHARE = 0.55  # Of the probe's gap, which in a pause would leave the mouth hanging open.
# Before speech, and after it.
_OPEN_FRAMES, _PARTED_FRAMES, _MOVING_FRAMES = (9, 6), (6, 10), (24, 14)
_BREATH_FRAMES, _RECENT_FRAMES = (22, 0), (0, 20)


def spoken(movement: _Curve, effort: _Curve, shares: _Shares) -> _Weights:
    """Returns a neutral face that says these phones, from the curves that the probe reads."""
    early = _early(shares) @ _MEMBERS
    usual = _smoothed(early @ [v.usual_mm for v in _VISEMES], _GAP_FRAMES)
    voice = _smoothed(early.sum(axis=1), _GAP_FRAMES)
    # With no voice to go by, the probe's quicker changes are only noise.
    slow = _smoothed(movement, 3.0)
    # The movement is relative to the speech around it, so in a held vowel it fades to 0.
    middle = _MIDDLE_MM + _smoothed(usual - voice * _MIDDLE_MM, _MIDDLE_FRAMES)
    gap = middle + _SPREAD_MM * (slow + voice * (movement - slow))
    gap += _PHONES_SHARE * (usual - voice * gap)
    gap = np.maximum(gap, 0) * np.exp(_EFFORT_GAIN * np.clip(effort, -1, 1.2))

    # The lips stay parted through a short pause. After a long one, they open early for a breath.
    is_speech = smoothstep((_smoothed(voice, 2.5) - 0.3) / 0.4)
    breath = _around(is_speech, *_BREATH_FRAMES) * (1 - _around(is_speech, *_RECENT_FRAMES))
    is_near = np.max([_around(is_speech, *_OPEN_FRAMES), voice, breath], axis=0)
    gap *= _RELAXED_SHARE + (1 - _RELAXED_SHARE) * is_near
    gap += (1 - voice) * np.maximum(_PARTED_MM * _around(is_speech, *_PARTED_FRAMES) - gap, 0)
    weights = _shaped(np.zeros((len(gap), len(shapes.NAMES))), gap, early, _NARROWED_SHARE)
    return (weights * _around(is_speech, *_MOVING_FRAMES)[:, None]).astype(np.float32)


def plausible(shares: _Shares, movement: _Curve) -> _Shares:
    """Takes a guess at m, b, p, f or v for a d, where the probe also reads open lips."""
    is_open = smoothstep((scipy.ndimage.minimum_filter1d(movement, 3) - _OPEN_FROM) / _OPEN_WITHIN)
    doubted = shares * is_open[:, None] * np.isin(CLASSES, list("pbmfv"))
    return shares - doubted + doubted.sum(axis=1, keepdims=True) * np.equal(CLASSES, "d")


def articulated(weights: _Weights, times: _Curve, phones: Sequence[Phone]) -> _Weights:
    """Gives a face each phone's shape. Its lip gap stays, except where the phone rules it out."""
    early = _early(class_shares(phones, times)) @ _MEMBERS
    return _shaped(weights * ~SHAPES, mouth.lip_gap(weights), early).astype(np.float32)


def constraints(
    phones: Sequence[Phone], times: _Curve, strength: float
) -> Float[np.ndarray, "frames constraints"]:
    """Returns what known phones ask of a face: how firmly each viseme holds, then least weights."""
    early = _early(class_shares(phones, times)) @ _MEMBERS
    holds = strength * _holds(early)
    least = strength * _ROUNDING_SHARE * _ROUNDING * _blended(early)
    least += holds @ [poses.read_pose(v.contact, "viseme") for v in _VISEMES]
    return np.hstack([holds, least], dtype=np.float32)


def constrained(
    weights: Float[Any, "frames 52"], rows: Float[Any, "frames constraints"]
) -> Float[Any, "frames 52"]:
    """Makes NumPy or JAX weights meet `constraints`. Rows of zeros change nothing."""
    holds, least = rows[:, : len(_VISEMES)], rows[:, len(_VISEMES) :]
    return mouth.with_lip_gap(weights.clip(min=least), _allowed(mouth.lip_gap(weights), holds))


def _smoothed(values: np.ndarray, deviation_frames: float) -> np.ndarray:
    return scipy.ndimage.gaussian_filter1d(values, deviation_frames, axis=0)


def _around(marks: _Curve, before: int, after: int) -> _Curve:
    widened = scipy.ndimage.maximum_filter1d(
        marks, before + 1 + after, origin=(after - before) // 2
    )
    return _smoothed(widened, 3.0)


def _early(shares: _Shares) -> _Shares:
    return np.pad(shares, [(0, _LEAD_FRAMES), (0, 0)], "edge")[_LEAD_FRAMES:]


def _blended(shares: _Visemes) -> _Weights:
    pulls = _smoothed(shares * [v.dominance for v in _VISEMES], _SHAPE_FRAMES)
    targets = np.array([poses.read_pose(viseme.pose, "viseme") for viseme in _VISEMES])
    pause = _smoothed(1 - shares.sum(axis=1), _SHAPE_FRAMES)
    rest = _REST_DOMINANCE + _PAUSE_DOMINANCE * pause**2
    return pulls @ targets / (pulls.sum(axis=1) + rest)[:, None]


def _holds(shares: _Visemes) -> _Visemes:
    """A faint guess holds nothing, since lips that half shut on each one follow speech worse."""
    return smoothstep((_smoothed(shares, _HOLD_FRAMES) - 0.12) / 0.35)


def _allowed(
    gap: Float[Any, "frames"], holds: Float[Any, "frames visemes"], narrowed: float = 1
) -> Float[Any, "frames"]:
    """Limits the gap. Unless the lips touch something, only `narrowed` of an excess is removed."""
    for column, viseme in enumerate(_VISEMES):
        if viseme.gap_mm != _ANY_GAP_MM:
            least, most = viseme.gap_mm
            excess = (gap - most).clip(min=0) * (1 if viseme.contact else narrowed)
            gap = gap + holds[:, column] * ((least - gap).clip(min=0) - excess)
    return gap


def _shaped(face: _Weights, gap: _Curve, shares: _Visemes, narrowed: float = 1) -> _Weights:
    holds = _holds(shares)
    face, gap = face + _blended(shares), _allowed(gap, holds, narrowed)
    for viseme, hold in zip(_VISEMES, holds.T, strict=True):
        if viseme.contact:
            face += hold[:, None] * (poses.read_pose(viseme.contact, "viseme") - _REPLACED * face)
    # Lips take a moment to part, and smoothing alone would keep them from meeting.
    face = mouth.with_lip_gap(face, np.minimum(gap, _smoothed(gap, _HOLD_FRAMES)))

    # Where the teeth must be near each other, the lips make the gap alone.
    raised = np.maximum(face[:, _JAW, None] - [v.most_jaw for v in _VISEMES], 0) * holds
    face[:, _JAW] -= raised.max(axis=1)
    bared_mm = np.minimum(raised.max(axis=1) * mouth.LIP_GAP_MM[_JAW], _MOST_BARED_MM)
    face += _smoothed(bared_mm, _HOLD_FRAMES)[:, None] * _BARING / (_BARING @ mouth.LIP_GAP_MM)
    # Between open vowels the jaw has no time to shut, and the lips meet over it.
    hanging = holds[:, -1] * 0.3 * _smoothed(face[:, _JAW], 3.0)
    face[:, [_JAW, _CLOSE]] += hanging[:, None]
    return np.clip(face, 0, 1)
