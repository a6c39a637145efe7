"""Motion that speech doesn't determine, and so is generated: the head's, the brows', and laughs.

A frame depends on its time, the seed and the two seconds before it, however the frames arrive.
"""

import functools
from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np
from jaxtyping import Float

from emoanim.audio.clock import FRAME_RATE
from emoanim.curves import smoothstep
from emoanim.face import mouth, shapes
from emoanim.schema import Struct

_Curve = Float[np.ndarray, "frames"]
_Degrees = Annotated[float, msgspec.Meta(ge=-30, le=30)]
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
_HISTORY_FRAMES = 2 * FRAME_RATE
# Yaw, pitch and roll in degrees: a slow drift, and a quicker sway that comes with speech.
_DRIFT, _SWAY = np.array([2.2, 1.0, 1.2]), np.array([1.1, 0.6, 0.6])
_NOD_DEGREES = 3.0
_STRESSED_BROWS = 0.22 * shapes.group("browOuterUp") + 0.16 * shapes.group("browInnerUp")
_FROWN = shapes.group("browDown") / 2
_LAUGH_HERTZ, _BOUT_SECONDS = 4.6, 1.7
_SHAKEN = shapes.group("cheekSquint", "eyeSquint", "browInnerUp")


class Manner(Struct, frozen=True):
    """How an emotion moves, at full strength."""

    yaw: _Degrees = 0.0
    pitch: _Degrees = 0.0
    roll: _Degrees = 0.0
    energy: Annotated[float, msgspec.Meta(ge=0, le=3)] = 1.0  # Scales the head's motion.
    laugh: _Share = 0.0
    # The rest apply only to a model that acts.
    fade: _Share = 0.25  # How much of its peak the expression loses as it settles.
    lids: _Share = 0.0  # How far the upper lids droop.
    gaze_yaw: _Degrees = 0.0  # Where the eyes rest, from the listener, with the head's signs.
    gaze_pitch: _Degrees = 0.0


class Life:
    def __init__(self, manners: Sequence[Manner], seed: int, brows: float, head: float) -> None:
        self._manners = np.array([[m.yaw, m.pitch, m.roll, m.energy - 1, m.laugh] for m in manners])
        self._brows, self._head = brows, head
        self._drift, self._sway, self._unevenness = (
            _Wander([seed, purpose], *hertz)
            for purpose, hertz in enumerate([(0.05, 0.3), (0.4, 1.1), (0.1, 0.4)])
        )
        self._past: np.ndarray | None = None

    def __call__(
        self,
        weights: Float[np.ndarray, "frames 52"],
        strengths: Float[np.ndarray, "frames emotions"],
        amplitude: _Curve,
        times: _Curve,
    ) -> tuple[Float[np.ndarray, "frames 52"], Float[np.ndarray, "frames 3"]]:
        """Takes the next frames at 50 a second, and returns their weights and head angles."""
        gap, manner = mouth.lip_gap(weights), strengths @ self._manners
        rows = np.column_stack([gap, amplitude, manner])
        past = rows[:1].repeat(_HISTORY_FRAMES, axis=0) if self._past is None else self._past
        rows = np.concatenate([past, rows])
        self._past = rows[-_HISTORY_FRAMES:]
        speaking, stress, busy, *posture, energy = (
            curve[_HISTORY_FRAMES:] for curve in _followed(rows)
        )

        wander = self._drift(times) * _DRIFT * (0.6 + 0.4 * busy[:, None])
        wander += self._sway(times) * _SWAY * busy[:, None]
        wander[:, 1] += _NOD_DEGREES * stress
        head = wander * np.clip(1 + energy, 0, 3)[:, None] + np.column_stack(posture)

        # A frown or a full raise leaves the brows little room.
        room = 1 - weights @ _FROWN
        weights = weights + (self._brows * stress * room)[:, None] * _STRESSED_BROWS * (1 - weights)

        laugh = np.clip(manner[:, 4], 0, 1)
        if laugh.any():
            bout, pulse = self._laughter(times)
            head[:, 1] += laugh * (2 - 4 * bout - 2.2 * bout * pulse)
            slack = laugh * (1 - bout * (0.25 + 0.75 * pulse))
            weights[:, _SHAKEN] *= 1 - 0.25 * slack[:, None]
            # It scales the opening, which keeps closures, and gives way to words.
            narrowed = mouth.with_lip_gap(weights, gap * (1 - slack * (0.8 - 0.65 * speaking)))
            weights = np.where(laugh[:, None] > 0, narrowed, weights)
        return weights.astype(np.float32), (self._head * head).astype(np.float32)

    def _laughter(self, times: _Curve) -> tuple[_Curve, _Curve]:
        """Bouts that burst out and die down to a breath, and the pulses within them."""
        uneven = times + 0.06 * self._unevenness(times)[:, 0]
        progress = uneven / _BOUT_SECONDS % 1
        bout = smoothstep(progress / 0.08) * (1 - 0.35 * progress) * smoothstep(6 - 6 * progress)
        return bout, 0.5 - 0.5 * np.cos(2 * np.pi * _LAUGH_HERTZ * uneven)


class _Wander:
    """Smooth noise with a deviation near 1, between two frequencies."""

    def __init__(self, seed: list[int], slowest: float, fastest: float) -> None:
        rng = np.random.default_rng(seed)
        self._hertz = np.geomspace(slowest, fastest, 4) * rng.uniform(0.85, 1.15, (3, 4))
        self._phases = rng.random((3, 4))

    def __call__(self, times: _Curve) -> Float[np.ndarray, "frames 3"]:
        turns = times[:, None, None] * self._hertz + self._phases
        return np.sin(2 * np.pi * turns).sum(axis=-1) / 2**0.5


def _followed(rows: Float[np.ndarray, "frames columns"]) -> list[np.ndarray]:
    """Speaking, stress and lasting speech from 0 to 1, then the eased posture and energy."""
    gap, amplitude, *manner, _ = rows.T
    speaking = smoothstep((_trailing(np.abs(np.append(0, gap[1:] - gap[:-1])), 0.4) - 0.08) / 0.3)
    # Against the recent level, so that the recording's gain doesn't matter.
    prominence = _trailing(amplitude, 0.16) / (_trailing(amplitude, 1.4) + 1e-6)
    stress = _trailing(smoothstep((prominence - 1.2) / 1.2) * speaking, 0.36)
    return [speaking, stress, _trailing(speaking, 1.2), *(_trailing(m, 0.6) for m in manner)]


def _trailing(values: _Curve, seconds: float) -> _Curve:
    return np.correlate(values, _window(seconds), "full")[: len(values)]  # It is symmetric.


@functools.cache
def _window(seconds: float) -> Float[np.ndarray, "_frames"]:
    window = np.hanning(round(seconds * FRAME_RATE) + 2)[1:-1]
    return window / window.sum()
