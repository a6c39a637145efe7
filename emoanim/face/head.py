"""The motion of the head and the brows, which speech doesn't determine and so is generated.

A frame depends on its time, the seed and the two seconds before it, however the frames arrive.
"""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np
from jaxtyping import Float

from emoanim.face import shapes
from emoanim.face.motion import FrameBatch, Motion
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


class MotionTraits(Struct, frozen=True):
    """How an emotion moves the head and the eyes at full strength: a pose file's `manner`."""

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


class HeadMotion:
    """Adds each emotion's posture, a drift and sway of the head, and nods and brows on stress.

    Args:
        brows: Scales how far the brows rise on a stressed syllable.
    """

    def __init__(self, traits: Sequence[MotionTraits], brows: float) -> None:
        self._traits = np.array([[t.yaw, t.pitch, t.roll, t.energy - 1] for t in traits])
        self._brows = brows

    def __call__(
        self,
        motion: Motion,
        strengths: Float[np.ndarray, "frames emotions"],
        prosody: Prosody,
        batch: FrameBatch,
    ) -> None:
        traits, new = batch.with_history("posture", strengths @ self._traits, _HISTORY_FRAMES)
        *posture, energy = (trailing(column, _POSTURE_SECONDS)[new] for column in traits.T)
        drift, sway = batch.noise(0, 0.05, 0.3), batch.noise(1, 0.4, 1.1)
        busy = prosody.busy[:, None]
        wander = drift * _DRIFT * (0.6 + 0.4 * busy) + sway * _SWAY * busy
        wander[:, 1] += _NOD_DEGREES * prosody.stress
        motion.head += wander * np.clip(1 + energy, 0, 3)[:, None] + np.column_stack(posture)

        # A frown or a full raise leaves the brows little room.
        lift = self._brows * prosody.stress * (1 - motion.weights @ _FROWN)
        motion.weights = motion.weights + lift[:, None] * _STRESSED_BROWS * (1 - motion.weights)
