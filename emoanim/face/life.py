"""The motion of the head and the brows, which speech doesn't determine and so is generated.

A frame depends on its time, the seed and the two seconds before it, however the frames arrive.
"""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np
from jaxtyping import Float

from emoanim.curves import History
from emoanim.face import shapes
from emoanim.face.motion import Motion
from emoanim.face.prosody import Prosody, trailing
from emoanim.schema import Struct

_Degrees = Annotated[float, msgspec.Meta(ge=-30, le=30)]
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
_POSTURE_SECONDS, _HISTORY_FRAMES = 0.6, 30
# Yaw, pitch and roll in degrees: a slow drift, and a quicker sway that comes with speech.
_DRIFT, _SWAY = np.array([2.2, 1.0, 1.2]), np.array([1.1, 0.6, 0.6])
_NOD_DEGREES = 3.0
_STRESSED_BROWS = 0.22 * shapes.group("browOuterUp") + 0.16 * shapes.group("browInnerUp")
_FROWN = shapes.group("browDown") / 2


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
    """Adds each emotion's posture, a drift and sway of the head, and nods and brows on stress."""

    def __init__(self, manners: Sequence[Manner], seed: int, brows: float) -> None:
        self._manners = np.array([[m.yaw, m.pitch, m.roll, m.energy - 1] for m in manners])
        self._brows = brows
        self._drift, self._sway = Wander([seed, 0], 0.05, 0.3), Wander([seed, 1], 0.4, 1.1)
        self._history = History(_HISTORY_FRAMES)

    def __call__(
        self, motion: Motion, strengths: Float[np.ndarray, "frames emotions"], prosody: Prosody
    ) -> None:
        manner = self._history.extended(strengths @ self._manners)
        *posture, energy = (trailing(m, _POSTURE_SECONDS)[_HISTORY_FRAMES:] for m in manner.T)
        times, busy = prosody.times, prosody.busy[:, None]
        wander = self._drift(times) * _DRIFT * (0.6 + 0.4 * busy) + self._sway(times) * _SWAY * busy
        wander[:, 1] += _NOD_DEGREES * prosody.stress
        motion.head += wander * np.clip(1 + energy, 0, 3)[:, None] + np.column_stack(posture)

        # A frown or a full raise leaves the brows little room.
        lift = self._brows * prosody.stress * (1 - motion.weights @ _FROWN)
        motion.weights = motion.weights + lift[:, None] * _STRESSED_BROWS * (1 - motion.weights)


class Wander:
    """Channels of smooth noise with a deviation near 1, between two frequencies in hertz."""

    def __init__(self, seed: list[int], slowest: float, fastest: float, channels: int = 3) -> None:
        rng = np.random.default_rng(seed)
        self._hertz = np.geomspace(slowest, fastest, 4) * rng.uniform(0.85, 1.15, (channels, 4))
        self._phases = rng.random((channels, 4))

    def __call__(self, times: Float[np.ndarray, "frames"]) -> Float[np.ndarray, "frames channels"]:
        turns = times[:, None, None] * self._hertz + self._phases
        return np.sin(2 * np.pi * turns).sum(axis=-1) / 2**0.5
