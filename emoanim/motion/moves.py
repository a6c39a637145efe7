"""The stage that moves the head, the gaze and the brows, and varies the size of an expression.

Rules make these moves from noise and the speech, at the sizes of a speaker's `Habits`. If the model
has learned a flow, that then reshapes the random part of them.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from emoanim.audio.clock import FRAME_RATE
from emoanim.curves import smoothstep
from emoanim.face import shapes
from emoanim.face.habits import CHANNELS, PARTS, Habits
from emoanim.motion import flow, noise
from emoanim.motion.emotion_set import EmotionSet
from emoanim.motion.stage import Context, Curve, Frames, Prosody, Stage, history, smoothed

Moves = Float[Array, "frames 7"]
_Scales = Float[Array, "frames 3"]  # The emotions' `energy`, `range` and `glances`.
_POSTURE_SECONDS = 0.6  # To move from one emotion's posture to the next.
_SHIFT_SLOT_FRAMES, _SHIFT_FRAMES, _SACCADE_FRAMES = 60, 28, 2.5
NO_STRESS = history(_SHIFT_SLOT_FRAMES / FRAME_RATE)
_USUAL_STRESS = 0.1
_PITCH = np.array([0.0, 1.0, 0.0])
_RAISED = 1.1 * shapes.group("browOuterUp") + 0.8 * shapes.group("browInnerUp")
_FROWN = shapes.group("browDown") / 2


class _State(NamedTuple):
    manner: Any = history(_POSTURE_SECONDS, 7)
    stress: Any = NO_STRESS
    flow: Any = ()


def moves(emotions: EmotionSet) -> Stage:
    habits, learned = emotions.habits, np.zeros(CHANNELS, np.float32)
    for part in emotions.motion.flow if emotions.motion else ():
        learned[PARTS[part]] = 1
    manners = np.array(
        [[t.yaw, t.pitch, t.roll, t.bounce, *np.subtract(t.scales, 1)] for t in emotions.traits]
    )

    def update(state: _State, frames: Frames, context: Context) -> tuple[_State, Frames]:
        past_manner, windows = context.clock.recent(state.manner, context.emotions @ manners)
        eased = smoothed(windows)
        posture, bounce, scales = eased[:, :3], eased[:, 3:4], (1 + eased[:, 4:]).clip(0, 4)
        past_stress, stress = context.clock.recent(state.stress, frames.prosody.stress)
        made, past_flow = at_random(habits, scales, frames.prosody.busy, stress, context), ()
        if learned.any():
            size, style = flow.sizes(habits, scales), flow.style(habits)
            past_flow, shaped = flow.run(state.flow, made / size, frames.prosody, style, context)
            made += learned * (size * shaped - made)
        made += on_stress(habits, scales, frames.prosody)
        head, gaze, brows, expression = (made[:, columns] for columns in PARTS.values())

        bob = noise.smooth(context, "bounce", 1.9, 2.3, channels=1) * bounce * _PITCH
        # A frown or a full raise leaves the brows little room.
        lift = context.style.brows * brows * (1 - frames.weights @ _FROWN)[:, None]
        weights = frames.weights + (lift * _RAISED).clip(-1, 1) * (1 - frames.weights)
        return _State(past_manner, past_stress, past_flow), frames._replace(
            weights=jnp.maximum(weights, 0),
            head=frames.head + posture + head + bob,
            gaze=frames.gaze + context.style.gaze * gaze,
            swell=frames.swell + expression[:, 0],
        )

    return Stage(_State(flow=flow.FIRST_STATE if learned.any() else ()), update)


def at_random(
    habits: Habits,
    scales: _Scales,
    busy: Curve,
    stress: Float[Array, "window frames"],
    context: Context,
) -> Moves:
    """Returns the part of the rules' moves that depends on the seed. Its mean is 0."""
    energy, extent, glances, talking = scales[:, :1], scales[:, 1:2], scales[:, 2:], busy[:, None]
    # A phrase opens with a stress, and the posture shifts with that.
    cues = smoothstep((stress - 0.05) / 0.15)
    shift = noise.shifting(context, "shift", _SHIFT_SLOT_FRAMES, _SHIFT_FRAMES, 3, cues)
    slow = noise.smooth(context, "drift", 0.05, 0.3) * jnp.asarray(habits.drift)
    slow += shift * (0.3 + 0.7 * talking) * jnp.asarray(habits.shift)
    # The sway comes in bursts on stressed words, so the head is nearly still between them.
    lively = 0.35 * talking + 1.5 * smoothed(cues, 0.5)[:, None]
    quick = noise.smooth(context, "sway", 0.45, 1.4) * lively * jnp.asarray(habits.sway)
    slot = jnp.round(habits.glance_seconds * FRAME_RATE).astype(jnp.int32)
    gaze = noise.shifting(context, "glances", slot, _SACCADE_FRAMES, 2) * jnp.asarray(habits.glance)
    # The bound keeps a face from going blank.
    wander = 1.4 * jnp.tanh(wandering(context)[:, :2]) * (0.6 + 0.4 * talking)
    brows, expression = habits.brow_drift * wander[:, 1:], habits.wander * wander[:, :1]
    return jnp.concatenate([extent * slow + energy * quick, glances * gaze, brows, expression], 1)


def on_stress(habits: Habits, scales: _Scales, prosody: Prosody) -> Moves:
    """Returns the part that follows the speech: a nod, a lift of the brows and a swell."""
    stress = prosody.stress[:, None]
    nod = scales[:, :1] * stress * jnp.asarray(habits.nod)
    swell = habits.swell * (stress - _USUAL_STRESS * prosody.busy[:, None])
    return jnp.concatenate([nod, jnp.zeros((len(stress), 2)), habits.brow_lift * stress, swell], 1)


def wandering(context: Context) -> Float[Array, "frames 4"]:
    """Returns slow noise for the whole expression, and then for the brows, eyes and mouth alone."""
    return noise.smooth(context, "wander", 0.12, 0.5, channels=4)
