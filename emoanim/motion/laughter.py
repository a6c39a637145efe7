"""The stage that laughs. It follows bursts in the sound, or else comes in bouts and breaths."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from emoanim.audio.clock import FRAME_RATE
from emoanim.curves import smoothstep
from emoanim.face import mouth, shapes
from emoanim.motion import noise
from emoanim.motion.emotion_set import EmotionSet
from emoanim.motion.stage import Context, Curve, Frames, Stage, computed_once, history, smoothed

_PULSE_HERTZ, _BOUT_SECONDS = 4.6, 2.6
_CYCLE_FRAMES = 65 * FRAME_RATE  # It holds a whole number of pulses and of bouts.
_BREATH_SHARE = 0.27  # Of each bout, at its end.
_SWELL_SECONDS = 0.5
_SLACKENED = shapes.group("cheekSquint", "eyeSquint", "browInnerUp", "mouthSmile", "mouthDimple")
_RAISED = shapes.group("browInnerUp", "browOuterUp")
_ROUNDING = shapes.group("mouthPucker", "mouthFunnel").astype(np.float32)
_WIDEST_MM = 24.0
_JAW, _PITCH = shapes.INDEX["jawOpen"], np.array([0.0, 1.0, 0.0])


def laughter(emotions: EmotionSet) -> Stage:
    laughs = np.array([t.laugh for t in emotions.traits])

    def update(past: Any, frames: Frames, context: Context) -> tuple[Any, Frames]:
        laugh, heard = (context.emotions @ laughs).clip(0, 1), frames.prosody.bursting
        burst = smoothstep((frames.prosody.level - 0.1) / 0.7)
        past, bursts = context.clock.recent(past, burst)
        swell, (bout, pulse, breath) = smoothed(bursts), _bouts(context)
        bout = laugh * (bout + heard * (smoothstep(swell / 0.65) - bout))
        pulse = pulse + heard * (burst - pulse)
        breath = laugh * (breath + heard * (1 - smoothstep(swell / 0.15) - breath))

        weights, quiet = frames.weights, 1 - frames.prosody.speaking
        # Among words, only an open, unrounded vowel can take a wider jaw.
        is_open = smoothstep((weights[:, _JAW] - 0.15) / 0.15)
        is_open *= 1 - smoothstep(weights @ _ROUNDING / 0.4)
        shake = pulse * (0.3 + 0.3 * heard)  # The jaw stays down between pulses, or teeth chatter.
        gap = mouth.lip_gap(weights) * (1 - 0.45 * quiet * laugh)
        widening = bout * (8 * quiet + (8 + 4 * quiet) * shake) + 2 * quiet * breath
        gap += is_open * jnp.minimum(widening, jnp.maximum(_WIDEST_MM - gap, 0))
        slack = 0.2 * breath + 0.1 * bout * (1 - pulse)
        pitch = bout * (2 * pulse - 3) - 2 * breath + 2 * laugh
        shut = bout * (0.3 + 0.55 * quiet)
        gap, slack, breath, pitch, shut = computed_once(gap, slack, breath, pitch, shut)
        weights *= 1 - slack[:, None] * _SLACKENED
        weights += 0.25 * breath[:, None] * _RAISED * (1 - weights)
        return past, frames._replace(
            weights=mouth.with_lip_gap(weights, gap),
            head=frames.head + pitch[:, None] * _PITCH,
            lids=frames.lids + (1 - frames.lids) * shut,
        )

    return Stage(history(_SWELL_SECONDS), update)


def _bouts(context: Context) -> tuple[Curve, Curve, Curve]:
    """Returns bouts of uneven length, the pulses within them, and the breaths between them."""
    time = context.clock.frames % _CYCLE_FRAMES / FRAME_RATE
    unevenness = noise.smooth(context, "laughter", 0.1, 0.4)
    progress = (time + 0.2 * unevenness[:, 1]) / _BOUT_SECONDS % 1
    breath = jnp.sin(np.pi * jnp.maximum(1 - (1 - progress) / _BREATH_SHARE, 0)) ** 2
    ending = smoothstep((1.08 - _BREATH_SHARE - progress) / 0.2)
    bout = smoothstep(progress / 0.08) * (1 - 0.3 * progress) * ending
    bout *= smoothstep(context.clock.seconds / 0.3)  # A line doesn't open with its eyes shut.
    pulse = 0.5 - 0.5 * jnp.cos(2 * np.pi * _PULSE_HERTZ * (time + 0.06 * unevenness[:, 0]))
    return bout, pulse, breath
