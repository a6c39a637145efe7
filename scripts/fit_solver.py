"""Trains the expression solver on tracked renders, and on real neutral speech to keep it still.

It prints its error on variants that it didn't learn from, beside a ridge regression's.
"""

import argparse
import collections
import functools
import operator
from collections.abc import Sequence
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Float

from emoanim import files
from emoanim.dataset.reader import Dataset
from emoanim.labels import calibration, mlp, solver
from emoanim.timeline.vocabulary import NEUTRAL
from emoanim.training import renders
from emoanim.training.fitting import fit_in_memory
from emoanim.training.recogniser import initial_parameters, subject_in

WIDTHS, STEPS, BATCH, NEUTRAL_BATCH = (160, 256, 128), 12_000, 128, 32
HELD_OUT_EVERY, AXES = 8, 48
NEUTRAL_WEIGHT = 0.3
DEAD_ZONE = 0.03  # Taken off every weight, so that noise, once clipped, is no expression.
# The deviations of what is done to a render's features: the logarithm of a gain, since faces differ
# in reach, a real neutral frame's features added, and plain noise.
GAIN, REAL_NOISE, NOISE = 0.35, 0.5, 0.3


def examples(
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


def neutral_speech(dataset: Dataset) -> list[renders.Variant]:
    """The neutral training clips, each against its speaker's rest as preprocessing measures it."""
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


@jax.jit
def train_mlp(
    parameters: dict, features: jax.Array, weights: jax.Array, neutral: jax.Array
) -> dict:
    optimiser = optax.adamw(optax.cosine_decay_schedule(3e-3, STEPS), weight_decay=0.2)

    def loss(parameters: dict, key: jax.Array) -> jax.Array:
        keys = jax.random.split(key, 5)
        rows = jax.random.choice(keys[0], len(features), (BATCH,))
        real = jax.random.choice(keys[1], neutral, (BATCH,))
        gain, mix = (jax.random.normal(key, (BATCH, 1)) for key in keys[2:4])
        drawn = features[rows] * jnp.exp(GAIN * gain) + REAL_NOISE * mix * real
        # New people stray further from their rest than those in training.
        inputs = jnp.concatenate([drawn, 1.3 * real[:NEUTRAL_BATCH]])
        wanted = jnp.pad(weights[rows], [(0, NEUTRAL_BATCH), (0, 0)])
        inputs += NOISE * jax.random.normal(keys[4], inputs.shape)
        found = mlp.apply_mlp(parameters, inputs)
        # Below zero is as good as zero, since the output is clipped.
        errors = jnp.sqrt(jnp.where((wanted == 0) & (found < 0), 0, found - wanted) ** 2 + 0.01)
        return errors[:BATCH].mean() + NEUTRAL_WEIGHT * errors[BATCH:].mean()

    keys = jax.random.split(jax.random.key(0), STEPS)
    return fit_in_memory(loss, parameters, optimiser, keys)


def landmark_axes(
    variants: Sequence[renders.Variant], opposites: np.ndarray
) -> Float[np.ndarray, "1434 axes"]:
    """For the recogniser: from landmarks to the main ways in which a face moves, on both sides.

    Taking out the head's motion and joining the sides are linear, so they are folded in.
    """
    face = renders.mean_face(variants)
    units = np.eye(face.size, dtype=np.float32).reshape(-1, *face.shape)
    moved = solver.displacements(face + units, face, renders.steadiness())
    joined = ((moved + renders.flipped(moved, opposites)) / 2).reshape(face.size, -1)
    motion = np.concatenate([one.landmarks - one.landmarks.mean(axis=0) for one in variants])
    return joined @ renders.pca_whitening(motion.reshape(-1, face.size) @ joined, AXES, floor=0.0)


def gains_for(found: np.ndarray, true: np.ndarray) -> Float[np.ndarray, "solved"]:
    """A regression shrinks what it sees poorly. Labels need the right size on average instead."""
    return (true**2).sum(axis=0) / (true * found).sum(axis=0)


def explained(found: np.ndarray, true: np.ndarray) -> float:
    return float(np.mean(1 - ((found.clip(0, 1) - true) ** 2).mean(axis=0) / true.var(axis=0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("renders", type=Path, help="from scripts/render_faces.py")
    parser.add_argument("dataset", help="its neutral training clips are read")
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    variants = renders.read_variants(args.renders)
    opposites, held_out = renders.opposites(renders.mean_face(variants)), variants[::HELD_OUT_EVERY]
    features, weights = examples([one for one in variants if one not in held_out], opposites)
    checks, true = examples(held_out, opposites)
    neutral, _ = examples(neutral_speech(Dataset(args.dataset)), opposites)

    axes = renders.pca_whitening(np.concatenate([features, neutral]), WIDTHS[0], floor=1.0)
    parameters = initial_parameters((*WIDTHS, weights.shape[1]), np.random.default_rng(0))
    parameters["kernel2"] *= 0.2
    arrays = jax.device_get(train_mlp(parameters, features @ axes, weights, neutral @ axes))
    arrays["kernel0"] = axes @ arrays["kernel0"]
    found = mlp.apply_mlp(arrays, checks).clip(0, 1)
    gains = gains_for(found, true)
    arrays |= {name: arrays[name] * gains for name in ("kernel2", "bias2")}
    arrays["bias2"] -= DEAD_ZONE
    arrays["steadiness"] = renders.steadiness()
    arrays["axes"] = landmark_axes(variants, opposites)
    files.write_bytes(args.output, solver.Solver(arrays).to_bytes())

    gram = features.T @ features + 0.03 * len(features) * np.eye(features.shape[1])
    ridge = (checks @ np.linalg.solve(gram, features.T @ weights)).clip(0, 1)
    print(f"R² on {len(held_out)} of {len(variants)} variants, as fitted and then at full size:")
    for name, guess in ("ridge", ridge), ("network", found):
        scaled = guess * gains_for(guess, true)
        print(f"{name} {explained(guess, true):.2f}, {explained(scaled, true):.2f}")


if __name__ == "__main__":
    main()
