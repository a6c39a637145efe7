"""Training the flow by flow matching, and scoring it against the fitted rules."""

import functools
import itertools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Float, PRNGKeyArray
from scipy.stats import wasserstein_distance

from emoanim.dataset.motion_labels import MotionLabels
from emoanim.face.habits import PARTS, Score
from emoanim.motion import flow
from emoanim.motion.stage import Clock, Context, Prosody
from emoanim.training import sharding
from emoanim.training.motion.tape import in_blocks

_BATCH_SIZE, _LEARNING_RATE, _WEIGHT_DECAY = 256, 4e-3, 0.3
_SPEED_FRAMES = 5  # The loss also compares changes over this many frames.
_SCORED_LAGS = (_SPEED_FRAMES, 12, 25)
_LEAST_SCORED_FRAMES = 500
_Parameters = dict[str, Any]


class Examples(NamedTuple):
    """A tape in the flow's units, less what follows the stress by rule."""

    sources: Float[Any, "frames draws 7"]  # The rules' random moves, under several seeds.
    # The real moves. Each draw of the rules fills in what is unknown, such as each stretch's mean.
    targets: Float[Any, "frames draws 7"]
    speech: Float[Any, "frames 2"]
    styles: Float[Any, "frames 13"]
    emotions: Any  # As `Tape` numbers them.


def train(
    examples: Examples,
    labels: MotionLabels,
    is_used: Bool[np.ndarray, "frames"],
    parameters: _Parameters,
    steps: int,
    seed: int,
    mesh: Mesh,
) -> _Parameters:
    """Returns the trained parameters. Each device holds the examples, and takes rows of a batch."""
    targets = examples.targets[:, 0]
    is_whole = np.isfinite(labels.changes(targets, flow.LAGS[-1] + _SPEED_FRAMES)[:, 0])
    # Changes are far smaller than positions, and are scaled up to count as much.
    emphasis = 1 / (np.nanmean(labels.changes(targets, _SPEED_FRAMES) ** 2, axis=0) + 0.02)
    schedule = optax.cosine_decay_schedule(_LEARNING_RATE, steps)
    optimiser = optax.adamw(schedule, weight_decay=_WEIGHT_DECAY)
    rows = math.ceil(_BATCH_SIZE / mesh.size) * mesh.size

    def trained(parameters: _Parameters, examples: Examples, frames: Array) -> _Parameters:
        def step(carry: tuple, key: PRNGKeyArray) -> tuple[tuple, None]:
            parameters, state = carry
            draws = jax.random.uniform(key, (rows, 4))
            draws = jax.lax.with_sharding_constraint(draws, sharding.by_rows(mesh))
            gradients = jax.grad(_loss)(parameters, examples, frames, draws, emphasis)
            updates, state = optimiser.update(gradients, state, parameters)
            return (optax.apply_updates(parameters, updates), state), None

        keys = jax.random.split(jax.random.key(seed), steps)
        return jax.lax.scan(step, (parameters, optimiser.init(parameters)), keys)[0][0]

    inputs = parameters, examples, np.flatnonzero(is_used & is_whole).astype(np.int32)
    whole = sharding.replicated(mesh)
    placed = sharding.place(inputs, jax.tree.map(lambda _: whole, inputs))
    return sharding.gather(jax.jit(trained, out_shardings=whole)(*placed), mesh)


def _loss(
    parameters: _Parameters,
    examples: Examples,
    frames: Array,
    draws: Float[Array, "batch 4"],
    emphasis: Float[np.ndarray, "7"],
) -> Array:
    """Each row of uniform `draws` picks a frame, an angle, and two different draws of the rules."""
    count = examples.sources.shape[1]
    frame, source, offset = (draws[:, :3] * np.array([len(frames), count, count - 1])).astype(int).T
    target, angle = (source + 1 + offset) % count, draws[:, 3] * np.pi / 2
    cos, sin = jnp.cos(angle)[:, None], jnp.sin(angle)[:, None]

    def error(now: Array) -> Array:
        taps = now - np.array(flow.LAGS)[:, None]
        start, end = examples.sources[taps, source], examples.targets[taps, target]
        heard = examples.speech[now - flow.DELAY - np.array(flow.SPEECH_LAGS)[:, None]]
        strengths = _strengths(parameters, examples.emotions[now])
        given = flow.condition(parameters, heard, examples.styles[now], strengths)
        predicted = flow.velocity(parameters, cos * start + sin * end, angle, given)
        return predicted - (cos * end[0] - sin * start[0])

    late, early = jax.vmap(error)(frames[frame] - np.array([[0], [_SPEED_FRAMES]]))
    return (late**2 + emphasis * (late - early) ** 2).mean()


def scores(
    parameters: _Parameters, examples: Examples, labels: MotionLabels, prosody: Prosody
) -> dict[str, tuple[Score, Score]]:
    """Scores the rules, and then the flow, in each part of which the labels hold enough."""
    sources, run = list(examples.sources.swapaxes(0, 1)), functools.partial(_run, parameters)
    given = prosody, examples.styles, examples.emotions
    flowed = [in_blocks(run, (source, *given)) for source in sources]

    def changes(moves: np.ndarray) -> np.ndarray:
        return np.stack([labels.changes(moves, lag) for lag in _SCORED_LAGS], axis=1)

    real, made = changes(examples.targets[:, 0]), [[*map(changes, m)] for m in (sources, flowed)]
    found = {}
    for part, columns in PARTS.items():
        rows = np.isfinite(real[:, -1, 0] + labels.moves[:, columns.start])
        if rows.sum() >= _LEAST_SCORED_FRAMES:
            by_rules, by_flow = (
                _score([take[rows, :, columns] for take in takes], real[rows, :, columns])
                for takes in made
            )
            found[part] = by_rules, by_flow
    return found


def _score(takes: list[np.ndarray], real: Float[np.ndarray, "frames lags columns"]) -> Score:
    unit = np.sqrt((real**2).mean(axis=(0, 2), keepdims=True)) + 1e-6

    def distance(first: np.ndarray, second: np.ndarray) -> float:
        return float(np.sqrt((((first - second) / unit) ** 2).mean(axis=(1, 2))).mean())

    error = np.mean([distance(take, real) for take in takes])
    spread = np.mean([distance(*pair) for pair in itertools.pairwise(takes)])
    speeds, true = (np.linalg.norm(a[:, 0], axis=1) for a in (np.concatenate(takes), real))
    speed = wasserstein_distance(speeds, true) / (true.mean() + 1e-6)
    return Score(round(float(error - spread / 2), 4), round(float(speed), 4))


@jax.jit
def _run(
    parameters: _Parameters, first: Any, moves: Any, prosody: Prosody, styles: Any, emotions: Any
) -> Array:
    clock = Clock(first, len(moves), len(moves))
    context = Context(clock, _strengths(parameters, emotions), constants=parameters)
    return flow.run(flow.FIRST_STATE, moves, prosody, styles, context)[1]


def _strengths(parameters: _Parameters, emotions: Array) -> Array:
    return jax.nn.one_hot(emotions - 1, len(parameters["flow/emotions"]))
