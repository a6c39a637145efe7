"""The stages of the eyes: blinks, and writing the lids and the gaze into the weights.

Time is cut into slots, with at most one blink in each. A frame then depends only on its own slot
and the one before, and not on every blink since the start.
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

_WIDE_GLANCE_DEGREES = 1.75  # From one frame to the next.
_LEAST_APART, _WAITING = 0.15, 0.65  # As shares of a slot.
_LONGEST_WAIT_SECONDS = 2.1


class _BlinkState(NamedTuple):
    yaw: Any
    reasons: Any
    starts: Any


def blinks(emotions: EmotionSet) -> Stage:
    """From a random time in its slot, a blink waits a while for a pause or a wide glance."""
    habits, changes = emotions.habits, np.array([t.blinks - 1 for t in emotions.traits])
    # The slots suit the emotion that blinks most, and the others leave some of them empty.
    most = 1 + changes.max(initial=0)
    slot_frames = float(60 * FRAME_RATE / habits.blinks_a_minute / most)
    # The lids, by the time since a blink began. They open half as fast as they close.
    blink_frames = habits.blink_seconds * FRAME_RATE
    ages = np.arange(round(1.75 * blink_frames))[::-1] / blink_frames
    blink = smoothstep(ages / 0.5) - smoothstep(ages - 0.75)

    def update(state: _BlinkState, frames: Frames, context: Context) -> tuple[_BlinkState, Frames]:
        rate, recent = context.style.blinks, context.clock.recent
        length = (slot_frames / jnp.maximum(rate, 1e-4)).astype(jnp.int32)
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
        start = reason * (1 - has_blinked)
        if changes.any():
            start *= most * noise.uniform(context, "kept", slot) < 1 + context.emotions @ changes
        past_starts, starts = recent(state.starts, start)

        # Where the lids blink less, they also droop less.
        is_open = (1 - jnp.minimum(rate, 1) * frames.lids) * (1 - jnp.minimum(blink @ starts, 1))
        return _BlinkState(past_yaw, past_reasons, past_starts), frames._replace(lids=1 - is_open)

    seconds = 0.04, _LONGEST_WAIT_SECONDS, len(blink) / FRAME_RATE
    return Stage(_BlinkState(*map(history, seconds)), update)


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
