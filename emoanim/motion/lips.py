"""Stages that change the mouth's shapes: known phones, and the poses of a user's own files."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from emoanim.curves import smoothstep
from emoanim.face import blending, shapes, visemes
from emoanim.motion.emotion_set import EmotionSet
from emoanim.motion.stage import Context, Frames, Stage, chain, history, smoothed, stateless

_MOUTH = shapes.group("jaw", "mouth").astype(np.float32)


def phones() -> Stage:
    def update(frames: Frames, context: Context) -> Frames:
        if context.phones is None:
            return frames
        return frames._replace(weights=visemes.constrained(frames.weights, context.phones))

    return stateless(update)


class _PoseState(NamedTuple):
    weights: Any = history(0.04, len(shapes.NAMES))
    moving: Any = history(0.4)
    held: Any = history(0.3)


def own_poses(emotions: EmotionSet) -> Stage:
    """Lays the poses that the network never learned over its speech, as training would have."""
    if not emotions.is_laid_over.any():
        return chain()
    poses = emotions.poses * emotions.is_laid_over[:, None]

    def update(state: _PoseState, frames: Frames, context: Context) -> tuple[_PoseState, Frames]:
        recent, speech = context.clock.recent, frames.weights
        past_weights, pairs = recent(state.weights, speech)
        change = jnp.abs(pairs[1] - pairs[0]) @ _MOUTH
        # The pose yields as soon as the lips move, and outlasts a short pause.
        past_moving, moving = recent(state.moving, smoothstep((change - 0.02) / 0.06))
        past_held, held = recent(state.held, moving.max(axis=0))
        speaking = jnp.maximum(smoothed(held, 0.06), smoothed(held))
        weights = blending.with_expression(speech, speaking, context.emotions @ poses)
        return _PoseState(past_weights, past_moving, past_held), frames._replace(weights=weights)

    return Stage(_PoseState(), update)
