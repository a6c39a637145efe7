"""The stage that laughs. It follows bursts in the sound, or else comes in bouts and breaths."""

from typing import Any, NamedTuple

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
_BREATH_SHARE = 0.3  # Of each bout, at its end.
# The start of a laugh, and the smile after it, hold for the first time and fade over the second.
_HOLD_SECONDS, _FADE_SECONDS = 0.6, 1.2
_SLACKENED = 0.5 * shapes.group("eyeSquint") + 0.2 * shapes.group("cheekSquint")
_RAISED = shapes.group("browInnerUp", "browOuterUp")
_SMILE = 0.85 * shapes.group("mouthSmile") + 0.55 * shapes.group("cheekSquint")
_ROUNDING = shapes.group("mouthPucker", "mouthFunnel").astype(np.float32)
_WIDEST_MM = 22.0
_JAW, _PITCH = shapes.INDEX["jawOpen"], np.array([0.0, 1.0, 0.0])


class _State(NamedTuple):
    laugh: Any = history(_HOLD_SECONDS + _FADE_SECONDS)
    burst: Any = history(0.5)


def laughter(emotions: EmotionSet) -> Stage:
    laughs = np.array([t.laugh for t in emotions.traits])

    def update(state: _State, frames: Frames, context: Context) -> tuple[_State, Frames]:
        clock, heard = context.clock, frames.prosody.bursting
        laugh = (context.emotions @ laughs).clip(0, 1)
        past_laugh, felt = clock.recent(state.laugh, laugh)
        before = smoothed(felt, _FADE_SECONDS, delay=_HOLD_SECONDS)
        begun = smoothstep((clock.seconds - _HOLD_SECONDS) / _FADE_SECONDS)
        # A laugh opens with a bout, wherever the clock of bouts has got to.
        fresh = jnp.minimum(2 * jnp.maximum(laugh - begun * before, 0), laugh)
        burst = smoothstep((frames.prosody.level - 0.1) / 0.7)
        past_burst, bursts = clock.recent(state.burst, burst)
        sounding = heard * smoothstep(smoothed(bursts) / 0.5)
        bout, pulse, breath = _bouts(context)
        bout = jnp.maximum(laugh * jnp.maximum(bout, 0.4 * sounding), fresh)
        bout *= smoothstep(clock.seconds / 0.3)  # A line doesn't open in the middle of one.
        pulse += heard * (burst - pulse)
        breath *= laugh - fresh

        weights, quiet = frames.weights, 1 - frames.prosody.speaking
        # Among words, only an open, unrounded vowel can take a wider jaw.
        is_open = smoothstep((weights[:, _JAW] - 0.1) / 0.12)
        is_open *= 1 - smoothstep(weights @ _ROUNDING / 0.3)
        gap = mouth.lip_gap(weights) * (1 - 0.45 * quiet * laugh)
        widening = bout * (4 * quiet + (5 + 3 * quiet) * pulse)
        gap += is_open * jnp.minimum(widening, jnp.maximum(_WIDEST_MM - gap, 0))
        # The head is thrown back for a bout, jerks with each pulse, and comes forward for breath.
        pitch = bout * (3 * pulse - 7) + 3 * breath
        # The smile outlasts the laugh, unless another emotion takes over.
        calm = 1 - context.emotions.sum(axis=1).clip(0, 1)
        smile = jnp.minimum(context.style.acting, 1) * before * calm * (1 - laugh)
        slack, narrowed = laugh - bout, bout * (0.12 + 0.1 * pulse + 0.1 * quiet)
        gap, slack, breath, smile, pitch, narrowed = computed_once(
            gap, slack, breath, smile, pitch, narrowed
        )
        weights *= 1 - slack[:, None] * _SLACKENED
        weights += (0.2 * breath[:, None] * _RAISED + smile[:, None] * _SMILE) * (1 - weights)
        return _State(past_laugh, past_burst), frames._replace(
            weights=mouth.with_lip_gap(weights, gap),
            head=frames.head + pitch[:, None] * _PITCH,
            lids=frames.lids + (1 - frames.lids) * narrowed,
        )

    return Stage(_State(), update)


def _bouts(context: Context) -> tuple[Curve, Curve, Curve]:
    """Returns bouts of uneven length, the pulses within them, and the breaths between them."""
    time = context.clock.frames % _CYCLE_FRAMES / FRAME_RATE
    unevenness = noise.smooth(context, "laughter", 0.1, 0.4)
    progress = (time + 0.2 * unevenness[:, 1]) / _BOUT_SECONDS % 1
    breath = jnp.sin(np.pi * jnp.maximum(1 - (1 - progress) / _BREATH_SHARE, 0)) ** 2
    ending = smoothstep((1.08 - _BREATH_SHARE - progress) / 0.2)
    bout = smoothstep(progress / 0.12) * (1 - 0.3 * progress) * ending
    pulse = 0.5 - 0.5 * jnp.cos(2 * np.pi * _PULSE_HERTZ * (time + 0.06 * unevenness[:, 0]))
    return bout, pulse, breath
