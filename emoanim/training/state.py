"""The train state that a run starts with: restored, fine-tuned or new."""

import functools
import itertools
from collections.abc import Mapping

import jax
import numpy as np

from emoanim.audio import features
from emoanim.errors import InputError
from emoanim.face import landmarks
from emoanim.model import store
from emoanim.training import checkpoints, sharding
from emoanim.training.plan import Plan
from emoanim.training.step import StepFunctions, TrainState

_STATISTICS_EXAMPLES = 64
_Arrays = Mapping[str, np.ndarray]


def load_state(
    plan: Plan, functions: StepFunctions, workdir: str, step: int
) -> tuple[TrainState, _Arrays, dict[str, jax.Array]]:
    """Returns the train state at `step`, the constants that a model stores, and the frontend.

    The frontend is those constants and any pretrained encoder. It and the state are on the mesh.
    """
    config, like = plan.info.config, functions.abstract_state
    kind, encoder = config.model.features, config.model.encoder_config
    pretrained = {} if plan.hears_hints else features.pretrained_weights(kind, encoder)
    if step:
        state, constants = checkpoints.restore(workdir, step, like)
    else:
        given = _finetuned_parameters(plan, plan.init, functions) if plan.init else {}
        constants = plan.init.constants if plan.init else _constants(plan, pretrained)
        constants = {**constants, **(plan.probe.arrays if plan.probe else {})}
        # Made in place, so that no device ever holds the whole state.
        state = jax.jit(functions.initial_state, out_shardings=sharding.of(like))(given)
    lowered = {name: array.astype(config.scale.precision) for name, array in pretrained.items()}
    frontend, whole = {**constants, **lowered}, sharding.replicated(functions.mesh)
    return state, constants, sharding.place(frontend, dict.fromkeys(frontend, whole))


def _finetuned_parameters(
    plan: Plan, init: store.StoredModel, functions: StepFunctions
) -> dict[str, np.ndarray]:
    """Returns the parameters of `init`, with a random embedding for each new emotion."""
    parameters = dict(init.parameters)
    kernel = parameters["emotion_in/kernel"]
    added = (functions.network.shapes["emotion_in/kernel"].shape[0] - len(kernel), kernel.shape[1])
    rows = np.random.default_rng(functions.config.seed).normal(0, kernel.std(), added)
    parameters["emotion_in/kernel"] = np.concatenate([kernel, rows], dtype=np.float32)
    functions.network.check(parameters)
    if speakers := plan.model.speakers:
        known, plain = init.styles, np.zeros(kernel.shape[1], np.float32)
        parameters[store.SPEAKER_STYLES] = np.array([known.get(name, plain) for name in speakers])
    return parameters


def _constants(plan: Plan, pretrained: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Computes the feature statistics. Every host uses the same examples, and so agrees."""
    config = plan.info.config
    bases = features.spectral_bases() | dict(plan.probe.arrays if plan.probe else {})
    kind, encoder = config.model.features, config.model.encoder_config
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
    """Returns the speakers' mean resting face, with its lips brought together."""
    mixture = plan.training.mixture
    firsts = {entry.speaker: number for number, entry in enumerate(mixture.entries)}
    numbers = itertools.islice(firsts.values(), _STATISTICS_EXAMPLES)
    views = (mixture.records[number].view() for number in numbers)
    faces = [view.arrays["rest_landmarks"][:] for view in views if view.has("landmarks")]
    if not faces:
        raise InputError("model.output is landmarks, and the data has none: it holds only takes")
    face = np.array(faces, np.float32).mean(axis=0)
    face[landmarks.LIP_MIDDLES] = face[landmarks.LIP_MIDDLES].mean(axis=0)
    return face
