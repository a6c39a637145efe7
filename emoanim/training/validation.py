"""Scoring a run's model at its start and at each checkpoint, and warning of poor results."""

import functools
import itertools
import warnings

import jax
import numpy as np
from jax.experimental import multihost_utils

from emoanim.errors import InputWarning
from emoanim.evaluation import scoring
from emoanim.evaluation.metrics import METRICS
from emoanim.inference.animator import Animator
from emoanim.model.forward import Arrays
from emoanim.model.store import StoredModel
from emoanim.training import sharding, video_loss
from emoanim.training.config import TrainConfig
from emoanim.training.examples import Example
from emoanim.training.plan import Plan
from emoanim.training.step import StepFunctions

Scores = dict[str, float]
_READER_THREADS = 16
_STILL_AMPLITUDE = 0.2
_TOLERANCE = 0.02  # A score that falls by less than this share of itself hasn't got worse.


class Validator:
    """Scores parameters on the same examples each time. Every host must call each method."""

    def __init__(self, plan: Plan, functions: StepFunctions, frontend: Arrays) -> None:
        self._plan, self._config, self._frontend = plan, plan.info.config, frontend
        self._functions, self._mesh = functions, functions.mesh
        whole = sharding.replicated(self._mesh)
        self._eval_step = jax.jit(functions.eval_step, out_shardings=whole)

    @functools.cached_property
    def _microbatches(self) -> list[Example]:
        """This host's rows. They are read once, in parallel, since the devices wait meanwhile."""
        count, steps = self._config.scale.accumulate, range(self._config.log.validation_batches)
        rows = sharding.own_rows(self._mesh, self._config.batch_size)
        return [
            {name: array[part::count] for name, array in batch.items()}
            for batch in self._plan.validation.dataset(steps, _READER_THREADS, rows=rows)
            for part in range(count)
        ]

    def losses(self, parameters: Arrays) -> Scores:
        """Returns the means of `eval_step`. The examples are the same on any number of devices."""
        placed = (sharding.place_batch(part, self._mesh) for part in self._microbatches)
        scores = [self._eval_step(parameters, self._frontend, part) for part in placed]
        names = scores[0] if scores else ()
        return {name: float(np.mean([score[name] for score in scores])) for name in names}

    def metrics(self, model: StoredModel) -> Scores:
        """Returns the metrics of `emoanim evaluate`, as the first host measures them."""
        found, mixture = {}, self._plan.validation.mixture
        if jax.process_index() == 0:
            count, wanted = len(mixture.entries), self._config.log.evaluation_records
            numbers = np.linspace(0, count - 1, min(wanted, count))
            records = (mixture.records[int(number)].light() for number in numbers)
            found = scoring.mean_scores(Animator(model), records)
        row = np.array([found.get(name, np.nan) for name in METRICS], np.float32)
        row = multihost_utils.broadcast_one_to_all(row)
        return {name: float(v) for name, v in zip(METRICS, row, strict=True) if np.isfinite(v)}

    def comparison_sheet(self, model: StoredModel) -> bytes:
        """Returns a PNG of real frames above those that the video loss draws. It uses one host."""
        examples = itertools.islice(self._plan.validation.examples(), 8)
        batch = jax.tree.map(lambda *rows: jax.numpy.stack(rows), *examples)
        frontend = jax.tree.map(lambda array: array.addressable_data(0), self._frontend)
        predict = jax.jit(StepFunctions(self._config, len(model.info.emotions)).predict)
        return video_loss.comparison_sheet(predict(model.trainable, frontend, batch).outputs, batch)


def merit(name: str, scores: Scores) -> float:
    """Returns a score with its sign set so that higher is better."""
    return scores[name] * (METRICS[name].better if name in METRICS else -1 if name == "loss" else 1)


def warn_if_still(scores: Scores, step: int, config: TrainConfig) -> None:
    if (amplitude := scores.get("amplitude", 1.0)) < _STILL_AMPLITUDE and step >= config.steps / 4:
        warnings.warn(
            f"at step {step} the face is nearly still: its lips move {amplitude:.0%} as much as "
            "the labels'. Check the data's report.html, train longer, or change the learning rate.",
            InputWarning,
            stacklevel=2,
        )


def warn_if_worse(plan: Plan, end: Scores, workdir: str) -> None:
    config, start = plan.info.config, plan.info.start_scores
    if worse := [
        f"{name} went from {start[name]:.3f} to {end[name]:.3f}"
        for name in sorted({"loss", "lip_r", config.log.best} & start.keys() & end.keys())
        if merit(name, end) < merit(name, start) - _TOLERANCE * max(abs(start[name]), 0.5)
    ]:
        clips = "validation" if plan.is_held_out else "training"
        kept = f" The model that it began with is {workdir}@0." if config.init else ""
        warnings.warn(
            f"the run ended worse than it began: on the {clips} clips, {' and '.join(worse)}. "
            f"Try a lower optimiser.learning_rate.{kept}",
            InputWarning,
            stacklevel=2,
        )
