"""The jitted model, run over sounds of any length in pieces of a few fixed shapes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, Int

from emoanim.audio import features
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.inference.runs import Run, Steps, StrengthsAt, Windows
from emoanim.model.forward import Network
from emoanim.model.store import StoredModel
from emoanim.model.transformer import empty_memory

# Streams that step together are padded to one of these counts, and each is compiled once.
BATCH_SIZES = (1, 4, 8, 16)


class Predictor:
    def __init__(self, model: StoredModel) -> None:
        self._config = config = model.info.config
        self._emotion_count = len(model.info.emotions)
        self._width = len(model.parameters["head/bias"])
        network = Network(config, self._emotion_count)
        network.check(model.parameters)
        frontend = {**model.constants, **features.pretrained_weights(config.features)}
        arrays = jax.device_put((dict(model.parameters), frontend))
        compiled = jax.jit(_batched_step(network) if config.is_causal else network.__call__)
        self._function = functools.partial(compiled, *arrays)
        self.compile = functools.cache(self._compile)

    def start(self, strengths_at: StrengthsAt, step_frames: int) -> Run:
        """A causal model is compiled once for each `step_frames`, which changes no result."""
        if not self._config.is_causal:
            return Windows(self._function, self._config, self._width, strengths_at)
        size = sum(leaf.size for leaf in jax.tree.leaves(empty_memory(self._config, 1)))
        memory = np.zeros(size, np.float32)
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


def _batched_step(network: Network) -> Callable[..., Any]:
    """Each row has its own count of frames. Its memory is one vector, which is cheap to move."""

    def step(
        parameters: Any,
        frontend: Any,
        samples: Float[Array, " samples"],
        strengths: Float[Array, "frames emotions"],
        memory: Float[Array, " memory"],
        count: Int[Array, ""],
    ) -> tuple[Float[Array, "frames outputs"], Float[Array, " memory"]]:
        unravel = ravel_pytree(empty_memory(network.config, 1))[1]
        outputs, remembered = network.step(
            parameters, frontend, samples[None], strengths[None], unravel(memory), count
        )
        return outputs[0], ravel_pytree(remembered)[0]

    return jax.vmap(step, in_axes=(None, None, 0, 0, 0, 0))
