"""A run's train state on the device mesh: where it starts from, and its compiled steps."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence

import grain
import jax
import msgspec
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh

from emoanim.audio import features
from emoanim.errors import InputError
from emoanim.evaluation import scoring
from emoanim.evaluation.metrics import METRICS
from emoanim.face import landmarks
from emoanim.inference import lookup
from emoanim.inference.animator import Animator
from emoanim.model import store
from emoanim.training import checkpoints, sharding, throughput, video_loss
from emoanim.training.losses import Batch
from emoanim.training.plan import Plan
from emoanim.training.step import StepFunctions, TrainState

_PREFETCHED_BATCHES = 2
_STATISTICS_EXAMPLES = 64


def sharded_step(functions: StepFunctions, state: TrainState, mesh: Mesh) -> Callable:
    """Returns `train_step`, jitted with shardings. It donates the state, and takes a stop flag."""

    def step(state: TrainState, frontend: dict, batch: Batch, stop: jax.Array) -> tuple:
        # Hosts must stop on the same step, so a request to stop travels through the devices.
        state, metrics = functions.train_step(state, frontend, batch)
        return state, metrics | {"stop": stop.max()}

    split, whole = sharding.split_large_arrays(state, mesh), sharding.replicated(mesh)
    rows = sharding.by_rows(mesh)
    return jax.jit(
        step,
        in_shardings=(split, whole, rows, rows),
        out_shardings=(split, whole),
        donate_argnums=0,
    )


class ShardedRun:
    """The train state and the jitted steps. Every host must call each method, in the same order."""

    def __init__(self, plan: Plan, workdir: str, mesh: Mesh) -> None:
        self._plan, self._mesh = plan, mesh
        self._config = config = plan.info.config
        self._functions_for = functools.partial(
            StepFunctions,
            emotion_count=len(plan.info.emotions),
            rescheduled=plan.info.rescheduled,
            speaker_count=len(plan.speakers),
            mesh=mesh,
        )
        functions = self._functions_for(config)
        kind, encoder = config.model.features, config.model.encoder_config
        pretrained = {} if plan.hears_hints else features.pretrained_weights(kind, encoder)
        self.state, self.constants = _initial_state(plan, functions, pretrained, workdir, mesh)
        lowered = {name: array.astype(config.scale.precision) for name, array in pretrained.items()}
        frontend, whole = {**self.constants, **lowered}, sharding.replicated(mesh)
        self._frontend = sharding.place(frontend, dict.fromkeys(frontend, whole))
        self._rows = sharding.own_rows(mesh, config.batch_size)
        self._flags = [
            sharding.place_batch(np.full(len(mesh.local_devices), flag), mesh)
            for flag in (False, True)
        ]
        self._train_step = sharded_step(functions, self.state, mesh)
        self._eval_step = jax.jit(functions.eval_step, out_shardings=whole)

    def batches(self, steps: range) -> grain.DatasetIterator:
        """Returns the batches of these steps, which a thread prefetches to the devices."""
        scale, plan = self._config.scale, self._plan
        on_cpu = jax.default_backend() == "cpu"
        in_step = scale.augment_in == "step" or (scale.augment_in == "auto" and not on_cpu)
        source = plan.training_in_step if in_step else plan.training
        read = source.dataset(steps, scale.reader_threads, scale.reader_processes, self._rows)
        placed = read.map(functools.partial(sharding.place_batch, mesh=self._mesh))
        return iter(
            grain.experimental.ThreadPrefetchIterDataset(
                placed, prefetch_buffer_size=_PREFETCHED_BATCHES
            )
        )

    def train_step(self, batch: Batch, must_stop: bool) -> dict[str, jax.Array]:
        """Starts a step, and returns its metrics without waiting for them."""
        flag = self._flags[must_stop]
        self.state, metrics = self._train_step(self.state, self._frontend, batch, flag)
        for value in metrics.values():
            value.copy_to_host_async()
        return metrics

    def model_flops(self, batch: Batch) -> float:
        """Returns the FLOPs of one step. As MFU is defined, what remat repeats doesn't count."""
        step = self._train_step
        if self._config.scale.rematerialise:
            scale = msgspec.structs.replace(self._config.scale, rematerialise=False)
            plain = self._functions_for(msgspec.structs.replace(self._config, scale=scale))
            step = sharded_step(plain, self.state, self._mesh)
        traced = step.trace(self.state, self._frontend, batch, self._flags[0])  # type: ignore[attr-defined]
        return throughput.count_flops(traced.jaxpr.jaxpr)

    def validate(self) -> dict[str, float]:
        """Returns the means of `eval_step`. The examples are the same on any number of devices."""
        count, steps = self._config.scale.accumulate, range(self._config.log.validation_batches)
        parts = (
            sharding.place_batch({name: a[part::count] for name, a in rows.items()}, self._mesh)
            for rows in self._plan.validation.dataset(steps, rows=self._rows)
            for part in range(count)
        )
        scores = [self._eval_step(self.state.parameters, self._frontend, rows) for rows in parts]
        return {
            name: float(np.mean([s[name] for s in scores]))
            for name in (scores[0] if scores else ())
        }

    def evaluate(self, model: store.StoredModel) -> dict[str, float]:
        """Returns the metrics of `emoanim evaluate`, as the first host measures them."""
        found = {}
        if jax.process_index() == 0:
            found = scoring.mean_scores(Animator(model), self._plan.evaluation_records())
        row = np.array([found.get(name, np.nan) for name in METRICS], np.float32)
        row = multihost_utils.broadcast_one_to_all(row)
        return {name: float(v) for name, v in zip(METRICS, row, strict=True) if np.isfinite(v)}

    def info(self, scores: dict[str, float]) -> store.ModelInfo:
        plan, best = self._plan, self._config.log.best
        score = None if best == "loss" else scores.get(best)
        if score is not None and best in METRICS:
            score *= METRICS[best].better
        return store.ModelInfo(
            store.FORMAT_VERSION,
            self._config.model,
            plan.info.emotions,
            int(self.state.step),
            scores.get("loss") if plan.has_validation_split else None,
            plan.traits,
            plan.acting,
            plan.poses,
            score,
            plan.speakers,
        )

    def model(self) -> store.StoredModel:
        """Returns the model as it is now. This gathers its parameters on every host."""
        parameters = sharding.gather(self.state.parameters, self._mesh)
        return store.StoredModel.trained(self.info({}), parameters, self.constants)

    def comparison_sheet(self, model: store.StoredModel) -> bytes:
        examples = itertools.islice(self._plan.validation.examples(), 8)
        batch = jax.tree.map(lambda *rows: jax.numpy.stack(rows), *examples)
        frontend = {name: array.addressable_data(0) for name, array in self._frontend.items()}
        predict = jax.jit(self._functions_for(self._config, mesh=None).predict)
        return video_loss.comparison_sheet(predict(model.trainable, frontend, batch).outputs, batch)


def _initial_state(
    plan: Plan,
    functions: StepFunctions,
    pretrained: Mapping[str, np.ndarray],
    workdir: str,
    mesh: Mesh,
) -> tuple[TrainState, Mapping[str, np.ndarray]]:
    """Returns the train state on `mesh` and the model's constants: restored, fine-tuned or new."""
    abstract = jax.eval_shape(functions.initial_state, {})
    shardings = sharding.split_large_arrays(abstract, mesh)
    if steps := lookup.checkpoint_steps(workdir):
        like = jax.tree.map(lambda a, place: a.update(sharding=place), abstract, shardings)
        return checkpoints.restore(workdir, steps[-1], like)
    given = _finetuned_parameters(plan.init, functions, plan.speakers) if plan.init else {}
    constants = dict(plan.init.constants) if plan.init else _constants(plan, pretrained)
    # Made in place, so that no device ever holds the whole state.
    return jax.jit(functions.initial_state, out_shardings=shardings)(given), constants


def _finetuned_parameters(
    init: store.StoredModel, functions: StepFunctions, speakers: Sequence[str]
) -> dict[str, np.ndarray]:
    """Returns the parameters of `init`, with a random embedding for each new emotion."""
    parameters = dict(init.parameters)
    kernel = parameters["emotion_in/kernel"]
    added = (functions.network.shapes["emotion_in/kernel"].shape[0] - len(kernel), kernel.shape[1])
    rows = np.random.default_rng(functions.config.seed).normal(0, kernel.std(), added)
    parameters["emotion_in/kernel"] = np.concatenate([kernel, rows], dtype=np.float32)
    functions.network.check(parameters)
    if speakers:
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
