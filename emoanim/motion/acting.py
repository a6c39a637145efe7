"""The stages that make an expression arrive, peak, settle and keep changing while it is held.

Acting scales the part of each frame that is owed to a pose. An emotion that has no pose is left
as the network gives it.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from emoanim.curves import smoothstep
from emoanim.face import mouth, shapes
from emoanim.motion import moves, noise
from emoanim.motion.emotion_set import EmotionSet
from emoanim.motion.stage import (
    Context,
    Frames,
    Prosody,
    Stage,
    chain,
    history,
    smoothed,
    stateless,
)

_Weights = Float[Array, "frames 52"]
_PEAK_SECONDS = 0.7  # An expression peaks for this long, and then starts to settle.
# The parts of the face, in the order that an expression reaches them.
_BROWS, _MOUTH = shapes.group("brow"), shapes.group("jaw", "mouth", "tongue")
_PARTS = _BROWS, ~(_BROWS | _MOUTH), _MOUTH
_SIDES = np.sign(shapes.MIRROR - np.arange(len(shapes.NAMES))) * ~shapes.group("jaw")
# The other shapes of the mouth spell out words, so they are left alone during speech.
_FREE = shapes.EXPRESSIVE | shapes.group("mouthStretch", "mouthLeft", "mouthRight")
_QUIVER = 0.2 * shapes.group("mouthShrugLower") + 0.1 * shapes.group("mouthFrown")


def acting(emotions: EmotionSet) -> Stage:
    settings = emotions.acting
    fades = np.array([t.fade for t in emotions.traits])
    eye_traits = np.array([[t.lids, t.gaze_yaw, t.gaze_pitch] for t in emotions.traits])
    # At the largest scale, which is 2, the mouth takes four lags to arrive.
    seconds = max(_PEAK_SECONDS + settings.settle_seconds + 0.02, 4 * settings.lag_seconds)

    def update(past: Any, frames: Frames, context: Context) -> tuple[Any, Frames]:
        scale, time = context.style.acting, context.clock.seconds[:, None]
        past, felt = context.clock.recent(past, context.emotions)
        lag = scale * settings.lag_seconds
        arrived = context.emotions, smoothed(felt, lag), smoothed(felt, 2 * lag)
        # An expression that is there from the first frame still has its peak to come.
        begun = smoothstep((time - _PEAK_SECONDS) / max(settings.settle_seconds, 1e-6))
        settled = begun * smoothed(felt, settings.settle_seconds, delay=_PEAK_SECONDS)

        living = _living(emotions, frames, context)
        acted = jnp.zeros_like(frames.weights)
        for number, (part, strengths) in enumerate(zip(_PARTS, arrived, strict=True)):
            hold = (1 - jnp.minimum(scale * fades, 0.8)) * living[:, number, None]
            peak = jnp.maximum(strengths - settled, 0) * smoothstep(time / 0.3)
            acted += (strengths * hold + peak * (1 - hold)) @ (emotions.poses * part)
        lean = jnp.tanh(3 * noise.smooth(context, "lean", 0.03, 0.15, channels=1)) * _SIDES
        acted *= 1 - jnp.minimum(scale * settings.asymmetry, 1) * jnp.maximum(lean, 0)

        eyes = jnp.minimum(scale, 1) * arrived[1] @ eye_traits
        pose = context.emotions @ emotions.poses
        return past, frames._replace(
            weights=_rescaled(frames.weights, pose, acted, frames.prosody),
            lids=frames.lids + jnp.minimum(eyes[:, 0], 1),
            gaze=frames.gaze + jnp.minimum(context.style.gaze, 1) * eyes[:, 1:],
        )

    return Stage(history(seconds, len(emotions.names)), update)


def trembling(emotions: EmotionSet) -> Stage:
    trembles = np.array([t.tremble for t in emotions.traits])

    def update(frames: Frames, context: Context) -> Frames:
        size = context.style.acting * (context.emotions @ trembles).clip(0, 1)
        # Waves of nearly one frequency beat against each other, so it comes in fits.
        quiver = size[:, None] * jnp.tanh(noise.smooth(context, "tremble", 6.5, 7.5, channels=1))
        weights = (frames.weights + quiver * _QUIVER).clip(0, 1)
        return frames._replace(weights=mouth.with_lip_gap(weights, mouth.lip_gap(frames.weights)))

    return stateless(update) if trembles.any() else chain()


def _living(emotions: EmotionSet, frames: Frames, context: Context) -> Float[Array, "frames 3"]:
    """Returns a factor near 1 for each part of the face. The parts move mostly together."""
    apart = 0.4 * emotions.habits.wander * jnp.tanh(moves.wandering(context)[:, 1:])
    return (1 + context.style.acting * (frames.swell[:, None] + apart)).clip(0.3, 2)


def _rescaled(weights: _Weights, pose: _Weights, acted: _Weights, prosody: Prosody) -> _Weights:
    """Replaces the `pose` in `weights` with its `acted` form, and keeps the words' lip gap."""
    # The share of the pose that shows is less where it gave way to a word. As an emotion ends, the
    # acted pose outlasts the network's, and a floor that grows with it keeps the share smooth.
    floor = 0.02 + jnp.maximum(acted - 1.5 * pose, 0)
    shown = (jnp.minimum(weights, pose) + floor) / (pose + floor)
    quiet = 1 - prosody.speaking
    change = jnp.where(_FREE, acted - pose, jnp.minimum(acted - pose, 0) * quiet[:, None])
    result = (weights + shown * change).clip(0, 1)
    before, after = mouth.lip_gap(weights), mouth.lip_gap(result)
    return mouth.with_lip_gap(result, before + quiet * jnp.minimum(after - before, 0))
