"""The stages that move the head and raise the brows, which speech alone doesn't determine."""

from typing import Any

import numpy as np

from emoanim.face import shapes
from emoanim.motion import noise
from emoanim.motion.emotion_set import EmotionSet
from emoanim.motion.stage import Context, Frames, Stage, history, smoothed, stateless

_POSTURE_SECONDS = 0.6  # To move from one emotion's posture to the next.
# Yaw, pitch and roll in degrees: a slow drift, shifts of posture, a sway in speech, and a nod.
_DRIFT, _SHIFT, _SWAY, _NOD = np.array(
    [[1.4, 0.8, 1.0], [5.5, 2.4, 3.8], [1.7, 1.1, 1.1], [0.0, 5.0, 0.0]]
)
_SHIFT_SLOT_FRAMES, _SHIFT_FRAMES = 70, 32
_PITCH = np.array([0.0, 1.0, 0.0])
_STRESSED_BROWS = 0.22 * shapes.group("browOuterUp") + 0.16 * shapes.group("browInnerUp")
_FROWN = shapes.group("browDown") / 2


def head(emotions: EmotionSet) -> Stage:
    traits = np.array([[t.yaw, t.pitch, t.roll, t.energy - 1, t.bounce] for t in emotions.traits])

    def update(past: Any, frames: Frames, context: Context) -> tuple[Any, Frames]:
        past, windows = context.clock.recent(past, context.emotions @ traits)
        eased = smoothed(windows)
        posture, energy, bounce = eased[:, :3], (1 + eased[:, 3:4]).clip(0, 3), eased[:, 4:]
        busy, stress = frames.prosody.busy[:, None], frames.prosody.stress[:, None]
        drift = noise.smooth(context, "drift", 0.05, 0.3) * _DRIFT
        shift = noise.shifting(context, "shift", _SHIFT_SLOT_FRAMES, _SHIFT_FRAMES, 3) * _SHIFT
        sway = noise.smooth(context, "sway", 0.45, 1.4) * _SWAY * busy
        bob = noise.smooth(context, "bounce", 1.9, 2.3, channels=1) * bounce * _PITCH
        # Energy quickens the head more than it widens its range, which would turn the face away.
        turn = posture + energy.clip(max=1.2) * (drift + shift * (0.3 + 0.7 * busy))
        turn += energy * (sway + _NOD * stress) + bob
        return past, frames._replace(head=frames.head + turn)

    return Stage(history(_POSTURE_SECONDS, 5), update)


def brows() -> Stage:
    def update(frames: Frames, context: Context) -> Frames:
        # A frown or a full raise leaves the brows little room.
        lift = context.style.brows * frames.prosody.stress * (1 - frames.weights @ _FROWN)
        raised = lift[:, None] * _STRESSED_BROWS * (1 - frames.weights)
        return frames._replace(weights=frames.weights + raised)

    return stateless(update)
