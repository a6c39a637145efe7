"""The jitted model, run over sounds of any length in pieces of a few fixed shapes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from emoanim.audio import features
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.inference import traces
from emoanim.inference.runs import Run, Steps, StrengthsAt, Windows
from emoanim.model.memory import memory_size
from emoanim.model.store import StoredModel

# Streams that step together are padded to one of these counts, and each is compiled once.
BATCH_SIZES = (1, 4, 8, 16)


class Predictor:
    def __init__(self, model: StoredModel) -> None:
        traces.check_not_forked()
        self._config = config = model.info.config
        self._emotion_count = len(model.info.emotions)
        self._width = len(model.parameters["head/bias"])
        pretrained = features.pretrained_weights(config.features, config.encoder)
        frontend = {**model.constants, **pretrained}
        arrays = jax.device_put((dict(model.parameters), frontend))
        self._function = functools.partial(traces.kept(lambda: _batched(model), config), *arrays)
        self.compile = functools.cache(self._compile)

    def start(self, strengths_at: StrengthsAt, step_frames: int) -> Run:
        """A causal model is compiled once for each `step_frames`, which changes no result."""
        if not self._config.is_causal:
            return Windows(self._function, self._config, self._width, strengths_at)
        memory = np.zeros(memory_size(self._config), np.float32)
        return Steps(self.step, self._config, self._width, strengths_at, step_frames, memory)

    def step(self, runs: Sequence[Steps]) -> None:
        """Advances each by one step. They must have the same `step_frames`."""
        for first in range(0, len(runs), BATCH_SIZES[-1]):
            group = runs[first : first + BATCH_SIZES[-1]]
            rows = [run.inputs() for run in group]
            rows += rows[:1] * min(size - len(rows) for size in BATCH_SIZES if size >= len(rows))
            results = self._function(*map(np.stack, zip(*rows, strict=True)))
            for run, outputs, memory in zip(group, *map(np.asarray, results), strict=False):
                run.advance(outputs, memory)

    def _compile(self, step_frames: int, together: bool = False) -> None:
        def neutral(times: np.ndarray) -> np.ndarray:
            return np.zeros((len(times), self._emotion_count), np.float32)

        run = self.start(neutral, step_frames)
        if isinstance(run, Steps):
            for size in BATCH_SIZES if together else BATCH_SIZES[:1]:
                self.step([run] * size)
        else:
            while len(run.settled()) == 0:
                run.hear(np.zeros(SAMPLE_RATE, np.float32))


def _batched(model: StoredModel) -> Callable[..., Any]:
    """Steps in which each row has its own count of frames, or else whole windows."""
    from emoanim.model.forward import Network  # Late, since a kept trace needs no Flax.

    network = Network(model.info.config, len(model.info.emotions))
    network.check(model.parameters)
    if network.config.is_causal:
        return jax.vmap(network.step, in_axes=(None, None, 0, 0, 0, 0))
    return lambda *arrays: network(*arrays).outputs
