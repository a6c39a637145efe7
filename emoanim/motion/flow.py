"""The generative model of motion: a flow that carries the rules' random moves to a speaker's own.

It is trained by flow matching on the path `cos(angle) * rules + sin(angle) * real`. That path keeps
the variance, so where the rules are right already the velocity is near 0, and a few Euler steps are
enough. The velocity is a small MLP on the last third of a second. The rules' noise is smooth and
keyed by time, so slow motion needs no longer memory than that.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from emoanim.audio.clock import FRAME_RATE
from emoanim.face.habits import CHANNELS, Habits
from emoanim.motion.stage import Context, Prosody, history, smoothed

PREFIX = "flow/"  # Of its parameters, among a model's constants.
LAGS, SPEECH_LAGS = (0, 2, 5, 10, 18), (0, 4, 8, 14, 22)  # The frames that it looks back by.
_STEPS, _WIDTH, _SPEECH_CURVES, _STYLE_WIDTH = 4, 64, 2, 13
# Its result is smoothed, since the MLP adds a little jitter. That delays it by this many frames.
DELAY = 3
_FASTEST = 3.0  # Bounds the velocity, so that no speech or blend of speakers throws the head about.
_LEAST_SIZES = np.array([0.5, 0.5, 0.5, 1.0, 1.0, 0.02, 0.05], np.float32)
_Parameters = Mapping[str, Any]


class _State(NamedTuple):
    speech: Any = history((SPEECH_LAGS[-1] + 1) / FRAME_RATE, _SPEECH_CURVES)
    steps: Any = (history((LAGS[-1] + 1) / FRAME_RATE, CHANNELS),) * _STEPS
    result: Any = history((2 * DELAY + 1) / FRAME_RATE, CHANNELS)


FIRST_STATE = _State()


def first_parameters(emotion_count: int, seed: int) -> dict[str, np.ndarray]:
    """Returns a flow that leaves the rules as they are. So does an emotion that it never sees."""
    random = {
        "moves": len(LAGS) * CHANNELS,
        "speech": len(SPEECH_LAGS) * _SPEECH_CURVES,
        "style": _STYLE_WIDTH,
        "angle": 2,
        "hidden": _WIDTH,
    }
    zeros = {"emotions": (emotion_count, _WIDTH), "bias": (2, _WIDTH), "out": (_WIDTH, CHANNELS)}
    rng = np.random.default_rng(seed)
    arrays = {name: rng.normal(0, 0.5 / rows**0.5, (rows, _WIDTH)) for name, rows in random.items()}
    arrays |= {name: np.zeros(shape) for name, shape in zeros.items()}
    return {PREFIX + name: array.astype(np.float32) for name, array in arrays.items()}


def run(
    state: Any,
    moves: Float[Array, "frames 7"],
    prosody: Prosody,
    styles: Float[Array, "*rows 13"],
    context: Context,
) -> tuple[Any, Float[Array, "frames 7"]]:
    """Integrates the flow over a block. `moves` are the rules', in units of `sizes`."""
    past_speech, windows = context.clock.recent(state.speech, speech(prosody))
    given = condition(context.constants, _taps(windows, SPEECH_LAGS), styles, context.emotions)
    pasts, step = [], np.pi / 2 / _STEPS
    for number, before in enumerate(state.steps):
        past, windows = context.clock.recent(before, moves)
        angle = jnp.full(len(moves), (number + 0.5) * step)
        moves += step * velocity(context.constants, _taps(windows, LAGS), angle, given)
        pasts.append(past)
    past_result, windows = context.clock.recent(state.result, moves)
    return _State(past_speech, tuple(pasts), past_result), smoothed(windows)


def condition(
    parameters: _Parameters,
    heard: Float[Array, "lags frames 2"],
    styles: Float[Array, "*rows 13"],
    strengths: Float[Array, "frames emotions"],
) -> Float[Array, "frames width"]:
    """Embeds what is the same at every step: the speech, the speaker and the emotions."""
    table = parameters["flow/emotions"]
    embedded = jnp.concatenate(list(heard), axis=1) @ parameters["flow/speech"]
    return embedded + styles @ parameters["flow/style"] + strengths[:, : len(table)] @ table


def velocity(
    parameters: _Parameters,
    moves: Float[Array, "lags frames 7"],
    angle: Float[Array, "frames"],
    given: Float[Array, "frames width"],
) -> Float[Array, "frames 7"]:
    """Returns how the latest of `moves` changes with the angle."""
    # Short changes are small, and are scaled up so that the network can tell speed from position.
    changes = [(moves[0] - moves[n]) * (25 / lag) ** 0.7 for n, lag in enumerate(LAGS) if lag]
    hidden = jnp.concatenate([moves[0], *changes], axis=1) @ parameters["flow/moves"]
    hidden += jnp.stack([2 * jnp.cos(2 * angle), jnp.sin(2 * angle)], 1) @ parameters["flow/angle"]
    hidden = jax.nn.silu(hidden + given + parameters["flow/bias"][0])
    hidden += jax.nn.silu(hidden @ parameters["flow/hidden"] + parameters["flow/bias"][1])
    return _FASTEST * jnp.tanh(hidden @ parameters["flow/out"] / _FASTEST)


def speech(prosody: Prosody) -> Float[Array, "frames 2"]:
    """Returns the curves that the flow hears. One that follows each syllable would add jitter."""
    return jnp.stack([3 * prosody.stress, 2 * prosody.busy - 1], 1)


def sizes(habits: Habits, scales: Float[Array, "frames 3"]) -> Float[Array, "frames 7"]:
    """Returns about the deviation of the rules' moves, which is the flow's unit."""
    drift, shift, sway = map(jnp.asarray, (habits.drift, habits.shift, habits.sway))
    slow, quick = scales[:, 1:2] ** 2 * (drift**2 + shift**2 / 4), (scales[:, :1] * sway) ** 2
    gaze = 0.6 * scales[:, 2:] * jnp.asarray(habits.glance)
    face = jnp.zeros_like(gaze) + jnp.stack([habits.brow_drift, habits.wander])
    return jnp.maximum(jnp.concatenate([jnp.sqrt(slow + quick), gaze, face], 1), _LEAST_SIZES)


def style(habits: Habits) -> Float[Array, "13"]:
    """Describes a speaker by the proportions of their habits, so that speakers can be blended."""
    head = jnp.asarray([habits.drift, habits.shift, habits.sway, habits.nod])
    shares = head / jnp.sqrt((head**2).mean() + 0.1)
    return jnp.concatenate([shares.ravel(), jnp.log(habits.glance_seconds)[None]])


def _taps(
    windows: Float[Array, "window *rows"], lags: tuple[int, ...]
) -> Float[Array, "lags *rows"]:
    return jnp.stack([windows[len(windows) - 1 - lag] for lag in lags])
