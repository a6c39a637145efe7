"""A run's arrays on the mesh, with the compiled functions that advance, score and save them."""

import itertools

import jax
import numpy as np
from jax.sharding import Mesh

from emoanim import storage
from emoanim.audio import features
from emoanim.model import store
from emoanim.training import checkpoints, sharding, video_loss
from emoanim.training.examples import Example
from emoanim.training.plan import Plan
from emoanim.training.start import starting_point
from emoanim.training.step import Learner, State

_SHEET_FILE = "frames.png"


class ShardedRun:
    """Every host must call each method, in the same order."""

    def __init__(self, plan: Plan, workdir: str, mesh: Mesh) -> None:
        self._plan, self._workdir, self._mesh = plan, workdir, mesh
        self._config = config = plan.info.config
        self._learner = learner = Learner(config, len(plan.info.emotions), plan.info.rescheduled)
        kind, encoder = config.model.features, config.model.encoder
        pretrained = {} if plan.hears_hints else features.pretrained_weights(kind, encoder)
        self.state, self._constants = starting_point(plan, learner, pretrained, workdir, mesh)
        lowered = {name: array.astype(config.scale.precision) for name, array in pretrained.items()}
        frontend, whole = {**self._constants, **lowered}, sharding.replicated(mesh)
        self._frontend = sharding.place(frontend, dict.fromkeys(frontend, whole))

        def step(state: State, frontend: dict, batch: dict) -> tuple[State, dict]:
            # Hosts must stop on the same step, so a request to stop travels with the batch.
            state, metrics = learner.train_step(state, frontend, batch)
            return state, metrics | {"stop": batch["stop"].max()}

        split = sharding.split_large_arrays(self.state, mesh)
        self._step = jax.jit(
            step,
            in_shardings=(split, whole, sharding.by_rows(mesh)),
            out_shardings=(split, whole),
            donate_argnums=0,
        )
        self._validation_step = jax.jit(learner.validation_step, out_shardings=whole)

    def place(self, rows: Example, must_stop: bool) -> dict[str, jax.Array]:
        return sharding.place_batch(
            rows | {"stop": np.full(len(rows["samples"]), must_stop)}, self._mesh
        )

    def advance(self, batch: dict[str, jax.Array]) -> dict[str, float]:
        self.state, metrics = self._step(self.state, self._frontend, batch)
        return {name: float(value) for name, value in jax.device_get(metrics).items()}

    def operations_per_step(self, batch: dict[str, jax.Array]) -> float:
        """By XLA's count, in which the body of the accumulation loop stands once."""
        lowered = self._step.lower(self.state, self._frontend, batch)
        if costs := lowered.cost_analysis():
            return costs["flops"] * self._config.scale.accumulate
        # Accelerators count only a compiled step, which is one device's share.
        costs = lowered.compile().cost_analysis() or {}
        return costs.get("flops", 0.0) * self._mesh.size * self._config.scale.accumulate

    def validate(self) -> dict[str, float]:
        """On the same examples at any scale, so that a resumed run's losses can be compared."""
        count = self._config.scale.accumulate
        parts = (
            {name: array[part::count] for name, array in rows.items()}
            for rows in self._plan.validation.batches(range(self._config.log.validation_batches))
            for part in range(count)
        )
        scores = [
            self._validation_step(self.state.parameters, self._frontend, self.place(rows, False))
            for rows in parts
        ]
        return {
            name: float(np.mean([s[name] for s in scores]))
            for name in (scores[0] if scores else ())
        }

    def save(self, scores: dict[str, float]) -> store.StoredModel:
        whole = sharding.gather(self.state, self._mesh)
        step, emotions = int(whole.step), self._plan.info.emotions
        loss = scores.get("loss") if self._plan.has_validation_split else None
        score = None if self._config.log.best == "loss" else scores.get(self._config.log.best)
        generated = self._plan.manners, self._plan.acting, self._plan.poses
        info = store.ModelInfo(
            store.FORMAT_VERSION, self._config.model, emotions, step, loss, *generated, score
        )
        model = store.StoredModel(info, whole.parameters, self._constants)
        if jax.process_index() == 0:
            checkpoints.save(self._workdir, model, whole.optimiser, self._config.log.keep)
            if self._config.loss.video:
                self._save_sheet(model)
        return model

    def _save_sheet(self, model: store.StoredModel) -> None:
        examples = itertools.islice(self._plan.validation.examples(), 8)
        batch = jax.tree.map(lambda *rows: jax.numpy.stack(rows), *examples)
        frontend = {name: array.addressable_data(0) for name, array in self._frontend.items()}
        outputs = jax.jit(self._learner.predict)(dict(model.parameters), frontend, batch).outputs
        storage.write(
            storage.join(self._workdir, _SHEET_FILE), video_loss.comparison_sheet(outputs, batch)
        )
