"""Training from Python: a whole run, its batches alone, and a checkpoint's network."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from emoanim import files, storage
from emoanim.audio import features
from emoanim.errors import needs_extra
from emoanim.inference import lookup
from emoanim.model import store
from emoanim.model.forward import Network
from emoanim.model.transformer import FaceTransformer, Prediction
from emoanim.training.config import load_config

_Paths = files.PathLike | Sequence[files.PathLike]
_Settings = Mapping[str, Any] | None


def train(
    config: files.PathLike,
    data: _Paths = (),
    *,
    workdir: files.PathLike,
    speech: _Paths = (),
    settings: _Settings = None,
) -> None:
    """Trains a model, or resumes its run, as `emoanim train` does. It needs the `train` extra.

    On several hosts, call `jax.distributed.initialize` first, and then this on each.

    Args:
        config: A YAML file, or a shipped config's name.
        data: One or more data sets, from `emoanim preprocess` or `emoanim label`.
        workdir: The folder or URL for checkpoints and metrics. `emoanim.load` opens it afterwards.
        speech: Sound files or folders with no video, which the config's teacher labels.
        settings: Overrides of the config, such as {"steps": 500, "model.width": 64}.
    """
    with needs_extra("train"):
        from emoanim.training import train as loop
    location = storage.absolute(os.fspath(workdir))
    datasets, sounds = _sources(data, speech)
    loop.train(os.fspath(config), _overrides(settings), datasets, location, sounds)


def batches(
    config: files.PathLike,
    data: _Paths = (),
    *,
    speech: _Paths = (),
    settings: _Settings = None,
    validation: bool = False,
) -> Iterator[dict[str, np.ndarray]]:
    """Yields the batches that `train` would see with these arguments, in order, as NumPy arrays.

    With `validation`, they are its validation batches. docs/research.md lists their keys.
    """
    with needs_extra("train"):
        from emoanim.training.plan import make_plan
    resolved = load_config(os.fspath(config), _overrides(settings))
    plan, scale = make_plan(resolved, *_sources(data, speech)), resolved.scale
    if validation:
        return plan.validation.batches(range(resolved.log.validation_batches))
    steps = range(resolved.steps)
    return iter(plan.training.dataset(steps, plan.reader_threads, scale.reader_processes))


class Checkpoint(NamedTuple):
    """A model as JAX sees it. `apply` is pure, so it can be jitted and differentiated."""

    info: store.ModelInfo  # Its config, its step, and its emotions in the order of its input.
    parameters: dict[str, Array]  # By paths such as "head/kernel".
    frontend: dict[str, Array]  # What isn't trained: filters, statistics and any encoder.
    network: Network

    @property
    def module(self) -> FaceTransformer:
        """The Flax NNX module, which takes standardised features."""
        return self.network.module(self.parameters)

    def apply(
        self,
        parameters: Mapping[str, Array],
        samples: Float[Any, "batch samples"],
        strengths: Float[Any, "batch frames emotions"],
    ) -> Prediction:
        """Runs the network on sound at 16 kHz, of which a frame is 320 samples."""
        return self.network(parameters, self.frontend, *jax.device_put((samples, strengths)))


def load_checkpoint(model: files.PathLike) -> Checkpoint:
    """Opens a workdir's latest checkpoint, `WORKDIR/best`, `WORKDIR@STEP`, or any other model."""
    stored = lookup.read_model(model)
    config = stored.info.config
    network = Network(config, len(stored.info.emotions))
    network.check(stored.parameters)
    frontend = {
        **stored.constants,
        **features.pretrained_weights(config.features, config.encoder_config),
    }
    parameters, frontend = jax.device_put((dict(stored.parameters), frontend))
    return Checkpoint(stored.info, parameters, frontend, network)


def _overrides(settings: _Settings) -> list[str]:
    return [f"{key}={json.dumps(value, default=str)}" for key, value in (settings or {}).items()]


def _sources(data: _Paths, speech: _Paths) -> tuple[list[str], list[Path]]:
    datasets, sounds = (
        [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
        for paths in (data, speech)
    )
    return datasets, [Path(sound) for sound in sounds]
