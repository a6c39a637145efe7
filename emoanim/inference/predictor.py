"""The jitted model, run over sounds of any length in pieces of a few fixed shapes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from emoanim.audio import features
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.inference import traces
from emoanim.inference.runners import CausalRunner, Runner, StrengthsAt, WindowedRunner
from emoanim.model.cache import cache_size
from emoanim.model.store import StoredModel

# Streams that step together are padded to one of these counts, and each is compiled once.
BATCH_SIZES = (1, 4, 8, 16)


class Predictor:
    def __init__(self, model: StoredModel) -> None:
        traces.check_not_forked()
        self._config = config = model.info.config
        self._emotion_count = len(model.info.emotions)
        self._width = len(model.parameters["head/bias"])
        pretrained = features.pretrained_weights(config.features, config.encoder_config)
        frontend = {**model.constants, **pretrained}
        arrays = jax.device_put((dict(model.parameters), frontend))
        build = functools.partial(_batched, model)
        # A user's own encoder may change at any time, so its trace can't be kept.
        function = jax.jit(build()) if config.custom else traces.kept(build, config)
        self._function = functools.partial(function, *arrays)
        self._run_once = functools.cache(self._run)

    def start(self, strengths_at: StrengthsAt, step_frames: int) -> Runner:
        """Returns a runner for one sound. `step_frames` changes its speed, and not its results."""
        if not self._config.is_causal:
            return WindowedRunner(self._function, self._config, self._width, strengths_at)
        cache = np.zeros(cache_size(self._config), np.float32)
        return CausalRunner(self.step, self._config, self._width, strengths_at, step_frames, cache)

    def step(self, runners: Sequence[CausalRunner]) -> None:
        """Advances each runner by one step, in batches. They must have the same `step_frames`."""
        for first in range(0, len(runners), BATCH_SIZES[-1]):
            group = runners[first : first + BATCH_SIZES[-1]]
            rows = [runner.inputs() for runner in group]
            rows += rows[:1] * min(size - len(rows) for size in BATCH_SIZES if size >= len(rows))
            results = self._function(*map(np.stack, zip(*rows, strict=True)))
            for runner, outputs, cache in zip(group, *map(np.asarray, results), strict=False):
                runner.advance(outputs, cache)

    def compile(self, step_frames: int, together: bool = False) -> None:
        """Compiles for steps of this length: of one runner, or of every size of batch."""
        if self._config.is_causal:
            for size in BATCH_SIZES if together else BATCH_SIZES[:1]:
                self._run_once(step_frames, size)
        else:  # Every window has the same shape.
            self._run_once(self._config.window_frames, 1)

    def _run(self, step_frames: int, batch_size: int) -> None:
        def neutral(times: np.ndarray) -> np.ndarray:
            return np.zeros((len(times), self._emotion_count), np.float32)

        runner = self.start(neutral, step_frames)
        if isinstance(runner, CausalRunner):
            self.step([runner] * batch_size)
        else:
            while len(runner.pull()) == 0:
                runner.feed(np.zeros(SAMPLE_RATE, np.float32))


def _batched(model: StoredModel) -> Callable[..., Any]:
    """Returns the function to compile: a batch of causal steps, or of whole windows."""
    from emoanim.model.forward import Network  # Late, since a kept trace needs no Flax.

    network = Network(model.info.config, len(model.info.emotions))
    network.check(model.parameters)
    if network.config.is_causal:
        return jax.vmap(network.step, in_axes=(None, None, 0, 0, 0, 0))
    return lambda *arrays: network(*arrays).outputs
