"""Training the small model that preprocessing finds audio delays with."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax

from emoanim.audio import spectrum
from emoanim.dataset.reader import Split
from emoanim.dataset.record import Record
from emoanim.face import mouth, shapes
from emoanim.labellers import sync_model
from emoanim.labellers.fitting.loop import fit
from emoanim.labellers.sync_model import SyncHeader, SyncModel
from emoanim.labels import sync
from emoanim.training.config import DataConfig, TrainConfig
from emoanim.training.examples import ExampleMaker
from emoanim.training.sampling import BatchLoader, Mixture

_WIDTH = 96
_BATCH_SIZE = 16
_TREND_FRAMES = 31  # Slower movement says little about timing, so its error counts less.


def train_sync_model(sources: Sequence[Split], steps: int) -> SyncModel:
    """Trains the sync model on examples that are drawn from each source equally."""
    config = TrainConfig(data=DataConfig(prior=0.0))
    make = ExampleMaker(config, ("any",), shapes.vector({})[None])
    mixture = Mixture(sources, [1.0] * len(sources), config.data.speaker_balance)
    examples = BatchLoader(mixture, functools.partial(make, is_training=True), _BATCH_SIZE, seed=0)
    filters = spectrum.mel_filters()
    optimiser = optax.adamw(
        optax.warmup_cosine_decay_schedule(0, 3e-3, steps // 20, steps), weight_decay=0.05
    )

    def loss(parameters: dict, batch: tuple) -> jax.Array:
        samples, openness, is_known = batch
        level = 0.5 / jnp.maximum(jnp.abs(samples).max(axis=1, keepdims=True), 1e-4)
        error = (
            sync_model.forward(parameters, spectrum.log_mel(samples * level, filters)) - openness
        )
        error *= is_known
        trend = jax.vmap(
            lambda row: jnp.convolve(row, jnp.ones(_TREND_FRAMES) / _TREND_FRAMES, "same")
        )(error)
        return ((error - 0.8 * trend) ** 2).mean()

    batches = (
        (b["samples"], sync_model.openness_of(mouth.lip_gap(b["targets"])), b["is_known"])
        for b in examples.batches(range(steps), threads=2)
    )
    parameters, _ = fit(loss, _initial_parameters(), optimiser, batches, steps)
    arrays = {**parameters, "mel_filters": filters}
    return SyncModel(arrays, SyncHeader(sync_model.FORMAT_VERSION, 0.0))


def zeroed(model: SyncModel, in_sync: Sequence[Record]) -> SyncModel:
    """Makes the median delay of records that are known to be in sync come out as 0."""
    delays = [
        sync.agreement(
            model.openness(record.samples),
            record.times[record.valid] - record.audio_delay,
            record.lip_gap[record.valid].astype(np.float32),
            record.seconds,
        ).delay
        for record in in_sync
    ]
    return SyncModel(model.arrays, SyncHeader(sync_model.FORMAT_VERSION, -float(np.median(delays))))


def _initial_parameters() -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    parameters = {
        "in": rng.normal(0, 0.2, (2 * spectrum.MEL_BANDS, _WIDTH)),
        "out": np.full(_WIDTH, 0.02),
    }
    for layer in range(len(sync_model.DILATIONS)):
        parameters[f"kernel{layer}"] = rng.normal(
            0, 0.5 * (3 * _WIDTH) ** -0.5, (3 * _WIDTH, _WIDTH)
        )
        parameters[f"bias{layer}"] = np.zeros(_WIDTH)
    return {name: array.astype(np.float32) for name, array in parameters.items()}
