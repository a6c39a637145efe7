"""The stages of the eyes: glances, blinks, and writing both into the weights.

Time is cut into slots, with one glance or one blink in each. A frame then depends only on its own
slot and the one before, and not on every blink since the start.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from emoanim.audio.clock import FRAME_RATE
from emoanim.curves import smoothstep
from emoanim.face import eyes, mouth, shapes
from emoanim.motion import noise
from emoanim.motion.emotion_set import EmotionSet
from emoanim.motion.stage import Context, Frames, Stage, history, stateless

_GLANCE_SLOT_FRAMES, _SACCADE_FRAMES = 65, 2.5
_GLANCE_DEGREES = np.array([4.2, -2.1])  # The most yaw and pitch.
_WIDE_GLANCE_DEGREES = 1.75  # From one frame to the next.

_BLINK_SLOT_FRAMES = 160  # About 19 a minute, as in conversation.
_LEAST_APART, _WAITING = 0.15, 0.65  # As shares of a slot.
_LONGEST_WAIT_SECONDS = 2.1
# The lids, by the time since a blink began. They close in 80 ms, rest for 40 and open in 160.
_AGES = np.arange(13, -1, -1) / FRAME_RATE
_BLINK = smoothstep(_AGES / 0.08) - smoothstep((_AGES - 0.12) / 0.16)


def glances(emotions: EmotionSet) -> Stage:
    widening = np.array([t.glances - 1 for t in emotions.traits])

    def update(frames: Frames, context: Context) -> Frames:
        glance = noise.shifting(context, "glances", _GLANCE_SLOT_FRAMES, _SACCADE_FRAMES, 2)
        scale = context.style.gaze * (1 + context.emotions @ widening).clip(0, 4)
        return frames._replace(gaze=frames.gaze + scale[:, None] * glance * _GLANCE_DEGREES)

    return stateless(update)


class _BlinkState(NamedTuple):
    yaw: Any = history(0.04)
    reasons: Any = history(_LONGEST_WAIT_SECONDS)
    starts: Any = history(len(_BLINK) / FRAME_RATE)


def blinks() -> Stage:
    """From a random time in its slot, a blink waits a while for a pause or a wide glance."""

    def update(state: _BlinkState, frames: Frames, context: Context) -> tuple[_BlinkState, Frames]:
        rate, recent = context.style.blinks, context.clock.recent
        length = (_BLINK_SLOT_FRAMES / jnp.maximum(rate, 1e-4)).astype(jnp.int32)
        slot, place = divmod(context.clock.frames, length)
        drawn = noise.uniform(context, "blinks", 2 * slot[:, None] + np.arange(2))
        longest = jnp.minimum(_WAITING * length, len(state.reasons))
        patience = jnp.floor(longest * (0.5 + 0.5 * drawn[:, 0]))
        free = (1 - _LEAST_APART) * length - patience
        waited = place - jnp.floor(_LEAST_APART * length + free * drawn[:, 1])

        past_yaw, yaw = recent(state.yaw, frames.gaze[:, 0])
        # A glance is a weaker reason than a pause, so it counts only when a blink is nearly due.
        is_wide = (jnp.abs(yaw[1] - yaw[0]) > _WIDE_GLANCE_DEGREES) & (2 * waited >= patience)
        reason = jnp.maximum(frames.prosody.pausing, is_wide | (waited == patience))
        reason *= (waited >= 0) & (waited <= patience) & (rate > 0)
        past_reasons, reasons = recent(state.reasons, reason)
        is_in_wait = np.arange(len(state.reasons), 0, -1)[:, None] <= waited
        has_blinked = (reasons[:-1] * is_in_wait).max(axis=0)
        past_starts, starts = recent(state.starts, reason * (1 - has_blinked))

        # Where the lids blink less, they also droop less.
        is_open = (1 - jnp.minimum(rate, 1) * frames.lids) * (1 - jnp.minimum(_BLINK @ starts, 1))
        return _BlinkState(past_yaw, past_reasons, past_starts), frames._replace(lids=1 - is_open)

    return Stage(_BlinkState(), update)


def finish() -> Stage:
    def update(frames: Frames, context: Context) -> Frames:
        head, is_open = context.style.head * frames.head, 1 - frames.lids[:, None]
        # The eyes stay on their target while the head turns.
        look = frames.gaze - jnp.minimum(context.style.gaze, 1) * head[:, :2]
        weights = jnp.where(
            eyes.LOOKS, eyes.look_weights(look), mouth.without_folding(frames.weights)
        )
        # The shapes of the lids add up, so the others yield to a blink.
        weights *= jnp.where(shapes.group("eye"), is_open, 1)
        weights = jnp.where(shapes.group("eyeBlink"), 1 - is_open, weights)
        return frames._replace(weights=weights, head=head)

    return stateless(update)
