"""Training the solver on tracked renders, and on real neutral speech to keep it still."""

import collections
import functools
import logging
import operator
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Float

from emoanim.dataset.reader import Dataset
from emoanim.labellers import mlp, solver
from emoanim.labellers.fitting import renders
from emoanim.labellers.fitting.linear import pca_whitening
from emoanim.labellers.fitting.loop import fit
from emoanim.labellers.fitting.recogniser import subject_in
from emoanim.labels import calibration
from emoanim.timeline.vocabulary import NEUTRAL

_WIDTHS, _STEPS, _BATCH, _NEUTRAL_BATCH = (160, 256, 128), 12_000, 128, 32
_HELD_OUT_EVERY, _AXES = 8, 48
_NEUTRAL_WEIGHT = 0.3
_DEAD_ZONE = 0.03  # Taken off every weight, so that noise, once clipped, is no expression.
# Standard deviations of three augmentations: the logarithm of a gain, the share of a real neutral
# frame that is added, and plain noise.
_GAIN, _REAL_NOISE, _NOISE = 0.35, 0.5, 0.3
_log = logging.getLogger(__name__)


def train_solver(
    variants: Sequence[renders.Variant], dataset: Dataset, steps: int = _STEPS
) -> solver.Solver:
    """Trains a solver, and logs its error on held-out variants beside a ridge regression's."""
    opposites = renders.opposites(renders.mean_face(variants))
    held_out = variants[::_HELD_OUT_EVERY]
    features, weights = _examples([one for one in variants if one not in held_out], opposites)
    checks, true = _examples(held_out, opposites)
    neutral, _ = _examples(_neutral_speech(dataset), opposites)

    axes = pca_whitening(np.concatenate([features, neutral]), _WIDTHS[0], floor=1.0)
    parameters = mlp.initial_parameters((*_WIDTHS, weights.shape[1]), np.random.default_rng(0))
    parameters["kernel2"] *= 0.2
    data = jax.device_put((features @ axes, weights, neutral @ axes))
    optimiser = optax.adamw(optax.cosine_decay_schedule(3e-3, steps), weight_decay=0.2)
    arrays, _ = fit(_loss, parameters, optimiser, ((*data, step) for step in range(steps)), steps)
    arrays["kernel0"] = axes @ arrays["kernel0"]
    found = mlp.apply_mlp(arrays, checks).clip(0, 1)
    gains = _gains_for(found, true)
    arrays |= {name: arrays[name] * gains for name in ("kernel2", "bias2")}
    arrays["bias2"] -= _DEAD_ZONE
    arrays["steadiness"] = renders.steadiness()
    arrays["axes"] = _landmark_axes(variants, opposites)

    gram = features.T @ features + 0.03 * len(features) * np.eye(features.shape[1])
    ridge = (checks @ np.linalg.solve(gram, features.T @ weights)).clip(0, 1)
    _log.info("R² on %d held-out variants, as fitted and then at full size:", len(held_out))
    for name, guess in ("ridge", ridge), ("network", found):
        scaled = guess * _gains_for(guess, true)
        _log.info("%s %.2f, %.2f", name, _explained(guess, true), _explained(scaled, true))
    return solver.Solver(arrays)


def _examples(
    variants: Sequence[renders.Variant], opposites: np.ndarray
) -> tuple[Float[np.ndarray, "frames 1538"], Float[np.ndarray, "frames solved"]]:
    both = [*variants, *(variant.mirrored(opposites) for variant in variants)]
    steadiness = renders.steadiness()
    features = [
        solver.features(
            solver.displacements(one.landmarks, one.rest_landmarks, steadiness),
            one.scores,
            one.rest_scores,
        )
        for one in both
    ]
    return np.concatenate(features), np.concatenate([one.weights[:, solver.SOLVED] for one in both])


def _neutral_speech(dataset: Dataset) -> list[renders.Variant]:
    """Returns the neutral training clips, each with its speaker's resting face."""
    by_speaker = collections.defaultdict(list)
    for record in dataset.split("train"):
        if record.known_emotion == NEUTRAL and len(record.landmarks):
            by_speaker[record.speaker].append(subject_in(record))
    clips = []
    for subjects in by_speaker.values():
        seen = (calibration.observe_rest(one, np.ones(len(one.times)), 0.0) for one in subjects)
        resting = functools.reduce(operator.add, seen)
        rest = resting.landmarks.mean().reshape(-1, 3), resting.scores.mean()
        for one in subjects:
            scores = one.scores[one.valid]
            clips.append(renders.Variant(one.landmarks[one.valid], scores, 0 * scores, *rest))
    return clips


def _loss(parameters: dict, batch: tuple) -> jax.Array:
    features, weights, neutral, step = batch
    keys = jax.random.split(jax.random.key(step), 5)
    rows = jax.random.choice(keys[0], len(features), (_BATCH,))
    real = jax.random.choice(keys[1], neutral, (_BATCH,))
    gain, mix = (jax.random.normal(key, (_BATCH, 1)) for key in keys[2:4])
    drawn = features[rows] * jnp.exp(_GAIN * gain) + _REAL_NOISE * mix * real
    # New people stray further from their rest than those in training.
    inputs = jnp.concatenate([drawn, 1.3 * real[:_NEUTRAL_BATCH]])
    wanted = jnp.pad(weights[rows], [(0, _NEUTRAL_BATCH), (0, 0)])
    inputs += _NOISE * jax.random.normal(keys[4], inputs.shape)
    found = mlp.apply_mlp(parameters, inputs)
    # Below zero is as good as zero, since the output is clipped.
    errors = jnp.sqrt(jnp.where((wanted == 0) & (found < 0), 0, found - wanted) ** 2 + 0.01)
    return errors[:_BATCH].mean() + _NEUTRAL_WEIGHT * errors[_BATCH:].mean()


def _landmark_axes(
    variants: Sequence[renders.Variant], opposites: np.ndarray
) -> Float[np.ndarray, "1434 axes"]:
    """Returns the recogniser's projection of landmarks on their symmetric principal components.

    Taking out the head's motion and joining the sides are linear, so they are folded in.
    """
    face = renders.mean_face(variants)
    units = np.eye(face.size, dtype=np.float32).reshape(-1, *face.shape)
    moved = solver.displacements(face + units, face, renders.steadiness())
    joined = ((moved + renders.flipped(moved, opposites)) / 2).reshape(face.size, -1)
    motion = np.concatenate([one.landmarks - one.landmarks.mean(axis=0) for one in variants])
    return joined @ pca_whitening(motion.reshape(-1, face.size) @ joined, _AXES, floor=0.0)


def _gains_for(found: np.ndarray, true: np.ndarray) -> Float[np.ndarray, "solved"]:
    """Returns gains that undo a regression's shrinkage, since labels need their true size."""
    return (true**2).sum(axis=0) / (true * found).sum(axis=0)


def _explained(found: np.ndarray, true: np.ndarray) -> float:
    return float(np.mean(1 - ((found.clip(0, 1) - true) ** 2).mean(axis=0) / true.var(axis=0)))
