"""The stage that finds when there is speech and when it is stressed, from the last two seconds."""

from typing import Any, NamedTuple

import jax.numpy as jnp

from emoanim.curves import smoothstep
from emoanim.face import mouth
from emoanim.motion.stage import Context, Frames, Prosody, Stage, history, latest, smoothed


class _State(NamedTuple):
    gap: Any = history(0.42)
    amplitude: Any = history(1.4)
    speaking: Any = history(1.2)
    stress: Any = history(0.36)
    level: Any = history(0.1)  # It then comes one frame before the sound, as the lips do.
    bursting: Any = history(0.2)


def prosody() -> Stage:
    return Stage(_State(), _update)


def _update(state: _State, frames: Frames, context: Context) -> tuple[_State, Frames]:
    recent = context.clock.recent
    past_gap, gap = recent(state.gap, mouth.lip_gap(frames.weights))
    speaking = smoothstep((smoothed(jnp.abs(gap[1:] - gap[:-1])) - 0.08) / 0.3)
    past_speaking, busy = recent(state.speaking, speaking)

    # A syllable is stressed if it is louder than those before it.
    past_amplitude, amplitude = recent(state.amplitude, context.amplitude)
    prominence = smoothed(amplitude, 0.16) / (smoothed(amplitude) + 1e-6)
    past_stress, stress = recent(state.stress, smoothstep((prominence - 1.2) / 1.2) * speaking)

    peak, floor = latest(amplitude, 1.0).max(axis=0) + 1e-5, latest(amplitude, 1.0).min(axis=0)
    past_level, level = recent(state.level, context.amplitude / peak)
    is_pause = (latest(amplitude, 0.2).max(axis=0) < 0.2 * peak) & (peak > 1e-4)
    contrast = latest(amplitude, 0.6).max(axis=0) / (floor + 0.05 * peak)
    past_bursting, bursting = recent(state.bursting, smoothstep((contrast - 2.5) / 3))

    state = _State(past_gap, past_amplitude, past_speaking, past_stress, past_level, past_bursting)
    heard = Prosody(
        speaking=speaking,
        stress=smoothed(stress),
        busy=smoothed(busy),
        level=smoothed(level),
        pausing=is_pause.astype(jnp.float32),
        bursting=smoothed(bursting),
    )
    return state, frames._replace(prosody=heard)
