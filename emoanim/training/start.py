"""What a run starts from: its last checkpoint, a model to fine-tune, or nothing."""

import functools
import itertools
from collections.abc import Mapping

import jax
import numpy as np
from jax.sharding import Mesh

from emoanim.audio import features
from emoanim.errors import InputError
from emoanim.face import landmarks
from emoanim.model import store
from emoanim.training import checkpoints, sharding
from emoanim.training.plan import Plan
from emoanim.training.step import Learner, State

_STATISTICS_EXAMPLES = 64


def starting_point(
    plan: Plan, learner: Learner, pretrained: Mapping[str, np.ndarray], workdir: str, mesh: Mesh
) -> tuple[State, Mapping[str, np.ndarray]]:
    """Returns the state, laid out on `mesh`, and the model's constants."""
    abstract = jax.eval_shape(learner.initial_state, {})
    shardings = sharding.split_large_arrays(abstract, mesh)
    if steps := store.checkpoint_steps(workdir):
        model, optimiser = checkpoints.restore(workdir, steps[-1], abstract.optimiser)
        state = State(np.int32(steps[-1]), dict(model.parameters), optimiser)
        return sharding.place(state, shardings), model.constants
    given = _inherited(plan.init, learner) if plan.init else {}
    constants = plan.init.constants if plan.init else _constants(plan, pretrained)
    # Made in place, so that no device ever holds the whole state.
    return jax.jit(learner.initial_state, out_shardings=shardings)(given), constants


def _inherited(init: store.StoredModel, learner: Learner) -> dict[str, np.ndarray]:
    """A new emotion gets a random row, and changes nothing until it is asked for."""
    parameters = dict(init.parameters)
    kernel = parameters["emotion_in/kernel"]
    added = (learner.network.shapes["emotion_in/kernel"].shape[0] - len(kernel), kernel.shape[1])
    rows = np.random.default_rng(learner.config.seed).normal(0, kernel.std(), added)
    parameters["emotion_in/kernel"] = np.concatenate([kernel, rows], dtype=np.float32)
    learner.network.check(parameters)
    return parameters


def _constants(plan: Plan, pretrained: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Every host measures the same examples, and so gets the same statistics."""
    config = plan.info.config
    bases = features.spectral_bases() | dict(plan.probe.arrays if plan.probe else {})
    kind, encoder = config.model.features, config.model.encoder
    extract = jax.jit(functools.partial(features.extract, kind, encoder=encoder))
    weights = jax.device_put({**bases, **pretrained})
    examples = itertools.islice(plan.training.examples(), _STATISTICS_EXAMPLES)
    rows = np.concatenate(
        [e["heard"] if "heard" in e else extract(weights, e["samples"][None])[0] for e in examples]
    )
    constants = bases | {
        "feature_mean": np.nanmean(rows, axis=0),
        "feature_scale": np.nanstd(rows, axis=0) + 1e-3,
    }
    if config.model.output == "landmarks":
        constants["rest_landmarks"] = _average_face(plan)
    return constants


def _average_face(plan: Plan) -> np.ndarray:
    """The speakers' mean resting face, with its lips brought together."""
    firsts = {entry.speaker: number for number, entry in enumerate(plan.mixture.entries)}
    records = (
        plan.mixture[number] for number in itertools.islice(firsts.values(), _STATISTICS_EXAMPLES)
    )
    faces = [record.rest_landmarks for record in records if len(record.landmarks)]
    if not faces:
        raise InputError("model.output is landmarks, and the data has none: it holds only takes")
    face = np.array(faces, np.float32).mean(axis=0)
    face[landmarks.LIP_MIDDLES] = face[landmarks.LIP_MIDDLES].mean(axis=0)
    return face
