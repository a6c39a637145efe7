"""The stages that move the head and raise the brows, which speech alone doesn't determine."""

from typing import Any

import numpy as np

from emoanim.face import shapes
from emoanim.motion import noise
from emoanim.motion.emotion_set import EmotionSet
from emoanim.motion.stage import Context, Frames, Stage, history, smoothed, stateless

_POSTURE_SECONDS = 0.6  # To move from one emotion's posture to the next.
# Yaw, pitch and roll in degrees: a slow drift, a quicker sway in speech, and a nod on stress.
_DRIFT, _SWAY, _NOD = np.array([[2.2, 1.0, 1.2], [1.1, 0.6, 0.6], [0.0, 3.0, 0.0]])
_STRESSED_BROWS = 0.22 * shapes.group("browOuterUp") + 0.16 * shapes.group("browInnerUp")
_FROWN = shapes.group("browDown") / 2


def head(emotions: EmotionSet) -> Stage:
    traits = np.array([[t.yaw, t.pitch, t.roll, t.energy - 1] for t in emotions.traits])

    def update(past: Any, frames: Frames, context: Context) -> tuple[Any, Frames]:
        past, windows = context.clock.recent(past, context.emotions @ traits)
        eased = smoothed(windows)
        posture, energy = eased[:, :3], (1 + eased[:, 3:]).clip(0, 3)
        busy, stress = frames.prosody.busy[:, None], frames.prosody.stress[:, None]
        drift = noise.smooth(context, "drift", 0.05, 0.3) * _DRIFT * (0.6 + 0.4 * busy)
        sway = noise.smooth(context, "sway", 0.4, 1.1) * _SWAY * busy
        turn = posture + energy * (drift + sway + _NOD * stress)
        return past, frames._replace(head=frames.head + turn)

    return Stage(history(_POSTURE_SECONDS, 4), update)


def brows() -> Stage:
    def update(frames: Frames, context: Context) -> Frames:
        # A frown or a full raise leaves the brows little room.
        lift = context.style.brows * frames.prosody.stress * (1 - frames.weights @ _FROWN)
        raised = lift[:, None] * _STRESSED_BROWS * (1 - frames.weights)
        return frames._replace(weights=frames.weights + raised)

    return stateless(update)
