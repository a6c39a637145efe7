"""The expression prior: poses laid over real speech along random timelines."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from emoanim.audio.clock import FRAME_RATE
from emoanim.curves import smoothstep
from emoanim.face import mouth, shapes
from emoanim.timeline.spans import Span

_NEUTRAL_SHARE, _FULL_SHARE, _MIXED_SHARE = 0.2, 0.55, 0.2
# Speech narrower than this starts to close a pose's own opening, and shuts it below the second.
_OPEN_MM, _SHUT_MM = 9.0, 1.5
# An open pose and an open vowel share the jaw, or together they would gape.
_SHARED_OPENING = 0.2
_ROUNDING = shapes.group("mouthPucker", "mouthFunnel")
_SPREADING = shapes.group("mouthSmile", "mouthStretch", "mouthDimple")


def random_timeline(
    emotions: Sequence[str], seconds: float, rng: np.random.Generator
) -> list[Span]:
    spans, start = [], -rng.uniform(0, 1)
    while start < seconds:
        end = start + rng.uniform(0.5, 3.0)
        count = 0 if rng.random() < _NEUTRAL_SHARE else 1 + (rng.random() < _MIXED_SHARE)
        names = [emotions[index] for index in rng.permutation(len(emotions))[:count]]
        is_full = len(names) == 1 and rng.random() < _FULL_SHARE
        spans.append(Span(start, end, {n: 1.0 if is_full else rng.uniform(0.1, 1) for n in names}))
        start = end
    return spans


def with_expression(
    speech: Float[np.ndarray, "frames 52"],
    speaking: Float[np.ndarray, "frames"],
    pose: Float[np.ndarray, "frames 52"],
) -> Float[np.ndarray, "frames 52"]:
    """Lays `pose` over `speech`. Merely adding them would keep the lips apart on every b and p."""
    pose = np.clip(pose, 0, 1)
    speech_gap = mouth.lip_gap(np.clip(speech, 0, 1))
    openness = smoothstep((speech_gap - _SHUT_MM) / (_OPEN_MM - _SHUT_MM))
    pose_share = 1 - speaking * (1 - openness * (1 - _SHARED_OPENING))

    # A smile gives way a little to "oo", and an open vowel lifts the whole face a little.
    rounding = np.clip(speech[:, _ROUNDING].sum(axis=1, keepdims=True), 0, 1)
    liveliness = 1 - 0.08 * speaking * (1 - _smoothed(openness))
    shaped = pose * liveliness[:, None] * (1 - 0.3 * rounding * _SPREADING)
    smile = pose[:, _SPREADING].max(axis=1, keepdims=True)
    combined = np.clip(speech * (1 - 0.5 * smile * _ROUNDING) + shaped, 0, 1)
    return mouth.with_lip_gap(combined, speech_gap + pose_share * mouth.lip_gap(pose))


def _smoothed(values: Float[np.ndarray, "frames"]) -> Float[np.ndarray, "frames"]:
    """Over the last fifth of a second, which is what a causal model can know."""
    length = FRAME_RATE // 5
    return np.convolve(values, np.ones(length) / length)[: len(values)]
