"""What cues make the face do: nods, looks, winks, shut lips, and any one shape."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float

from emoanim.curves import smoothstep
from emoanim.face import eyes, mouth, shapes
from emoanim.timeline.spans import EASE_LEAD_SECONDS, Span
from emoanim.timeline.vocabulary import CueKind

_Curve = Float[np.ndarray, "frames"]
_Weights = Float[np.ndarray, "frames 52"]
_Head = Float[np.ndarray, "frames 3"]
_Near = list[tuple[Span, str, float]]  # Each cue that shows, with its name and strength.
_NOD_DEGREES, _SHAKE_DEGREES = 9.0, 9.0
_HEAD_LOOK_DEGREES, _EYE_LOOK_DEGREES = 7.0, 24.5
_NOD_SECONDS, _SHAKE_SECONDS = 0.55, 0.6
_EYE_EASE_SECONDS, _FACE_EASE_SECONDS, _HEAD_EASE_SECONDS = 0.08, 0.16, 0.35

_LOOKS = {"look left": (1, 0), "look right": (-1, 0), "look up": (0, -1), "look down": (0, 1)}
_SHUT_EYES = {"wink": ("Left",), "wink right": ("Right",), "blink": ("Left", "Right")}
# Each shape by its name, and each pair by the name without its side.
_SHAPES = {name: np.array([index]) for name, index in shapes.INDEX.items()}
_SHAPES |= {
    pair[1]: np.array([index, shapes.MIRROR[index]])
    for name, index in shapes.INDEX.items()
    if (pair := re.fullmatch(r"([a-z]+[A-Z].*)Left", name))
}
CUES = {
    "nod": CueKind(0.6, False, ("nods", "nodding", "点头")),
    "shake": CueKind(1.0, False, ("shake head", "head shake", "shakes head", "摇头")),
    "wink": CueKind(0.4, False, ("winks", "wink left", "眨左眼")),
    "wink right": CueKind(0.4, False, ("眨右眼",)),
    "blink": CueKind(0.16, False, ("blinks", "眨眼")),
    "look left": CueKind(1.5, True, ("looks left", "向左看")),
    "look right": CueKind(1.5, True, ("looks right", "向右看")),
    "look up": CueKind(1.5, True, ("looks up", "向上看")),
    "look down": CueKind(1.5, True, ("looks down", "向下看")),
    "close lips": CueKind(0.5, True, ("close mouth", "闭嘴")),
    **dict.fromkeys(_SHAPES, CueKind(1.0, True)),
}


def moves_head(cues: Sequence[Span]) -> bool:
    return any(name in ("nod", "shake") for cue in cues for name in cue.strengths)


def with_cues(
    weights: _Weights, head: _Head, cues: Sequence[Span], times: _Curve, seconds: float, gaze: float
) -> tuple[_Weights, _Head]:
    """Applies cues, which override the emotion, the speech and generated motion while they last.

    Args:
        seconds: The length of the sound.
        gaze: The style's scale. Under 1, the eyes go partly with a turn of the head.
    """
    near = list(_near(cues, times))
    if not near:
        return weights, head
    turns = _head_turns(near, times, seconds)
    weights = _cued_gaze(weights, min(gaze, 1) * turns, near, times, seconds)
    return _cued_face(weights, near, times, seconds), head + turns


def _head_turns(near: _Near, times: _Curve, seconds: float) -> _Head:
    """Returns the yaw, pitch and roll in degrees that cues add, in a sound of `seconds`."""
    head = np.zeros((len(times), 3), np.float32)
    for cue, name, strength in near:
        since, length = times - cue.start, cue.end - cue.start
        if name in _LOOKS:
            share = strength * _eased(cue, name, times, seconds, _HEAD_EASE_SECONDS)
            head[:, :2] += _HEAD_LOOK_DEGREES * np.outer(share, _LOOKS[name])
        elif name in ("nod", "shake"):
            # A short cue holds one whole swing, and a long one repeats it.
            period = _NOD_SECONDS if name == "nod" else _SHAKE_SECONDS
            turns = since / (length if length < 1.5 * period else period)
            share = strength * smoothstep(np.minimum(since, length - since) / min(0.2, length / 3))
            if name == "nod":
                head[:, 1] += _NOD_DEGREES * share * np.sin(np.pi * turns) ** 2
            else:
                head[:, 0] += _SHAKE_DEGREES * share * np.sin(2 * np.pi * turns)
    return head.clip(-30, 30)


def _cued_gaze(
    weights: _Weights, turns: _Head, near: _Near, times: _Curve, seconds: float
) -> _Weights:
    """Keeps the eyes on their target as cues turn the head, unless a cue says where they look."""
    is_open = 1 - weights[:, shapes.group("eyeBlink")].mean(axis=1, keepdims=True)
    cued, looking = np.zeros((len(times), 2)), np.zeros((len(times), 1))
    for cue, name, strength in near:
        if name in _LOOKS:
            share = _eased(cue, name, times, seconds, _EYE_EASE_SECONDS)[:, None]
            cued += _EYE_LOOK_DEGREES * strength * share * _LOOKS[name]
            looking += share
    degrees = eyes.look_degrees(weights)
    steadying = eyes.look_weights(degrees - is_open * turns[:, :2]) - eyes.look_weights(degrees)
    kept = 1 - np.minimum(looking, 1) * eyes.LOOKS
    return (kept * (weights + steadying) + is_open * eyes.look_weights(cued)).astype(weights.dtype)


def _cued_face(weights: _Weights, near: _Near, times: _Curve, seconds: float) -> _Weights:
    result, shutting = weights.copy(), np.zeros(len(times))
    for cue, name, strength in near:
        if name in _SHUT_EYES:
            share = strength * _eased(cue, name, times, seconds, _EYE_EASE_SECONDS)
            _shut_eyes(result, _SHUT_EYES[name], share)
        elif name == "close lips":
            shutting += strength * _eased(cue, name, times, seconds, _FACE_EASE_SECONDS)
        elif name in _SHAPES:
            share, columns = _eased(cue, name, times, seconds, _FACE_EASE_SECONDS), _SHAPES[name]
            result[:, columns] += share[:, None] * (strength - result[:, columns])
    if shutting.any():
        gap = mouth.lip_gap(result) * (1 - np.minimum(shutting, 1))
        result = mouth.without_folding(mouth.with_lip_gap(result, gap))
    return result.clip(0, 1)


def _shut_eyes(weights: _Weights, sides: tuple[str, ...], share: _Curve) -> None:
    """Shuts the eyes on `sides`. A wink holds the other eye open, and lifts its own cheek."""
    for side in "Left", "Right":
        lid = shapes.INDEX[f"eyeBlink{side}"]
        weights[:, lid] += share * ((side in sides) - weights[:, lid])
    for side in sides:
        others = [shapes.INDEX[f"eye{part}{side}"] for part in ("Wide", "Squint", "LookDown")]
        weights[:, others] *= 1 - share[:, None]
    if len(sides) == 1:
        for part, amount in ("cheekSquint", 0.7), ("browDown", 0.3), ("mouthSmile", 0.2):
            column = shapes.INDEX[part + sides[0]]
            weights[:, column] += amount * share * (1 - weights[:, column])


def _near(cues: Sequence[Span], times: _Curve) -> Iterator[tuple[Span, str, float]]:
    first, last = float(times[0]), float(times[-1])
    for cue in cues:
        if cue.start - EASE_LEAD_SECONDS < last and not has_ended(cue, first):
            yield from ((cue, name, strength) for name, strength in cue.strengths.items())


def has_ended(cue: Span, time: float) -> bool:
    """Tells whether it changes no frame from `time` on."""
    return cue.end + 2 * _HEAD_EASE_SECONDS < time


def _eased(cue: Span, name: str, times: _Curve, seconds: float, ease: float) -> _Curve:
    """Returns a cue's strength from 0 to 1. A held cue that touches an end of the sound holds."""
    is_held, lead = CUES[name].is_held, min(ease / 2, EASE_LEAD_SECONDS)
    start = -np.inf if is_held and cue.start <= 0 else max(cue.start, lead)
    end = np.inf if is_held and cue.end >= seconds else max(cue.end, start + ease)
    return smoothstep((times - start + lead) / ease) - smoothstep((times - end + lead) / ease)
