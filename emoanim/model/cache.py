"""The cache that a causal network carries from step to step of a stream. It needs no Flax."""

from typing import Any, NamedTuple

import numpy as np
from jax.typing import DTypeLike

from emoanim.audio import features
from emoanim.model.config import ModelConfig


class KVCache(NamedTuple):
    """One attention block's keys and values, and what its convolution needs of earlier frames."""

    keys_and_values: Any
    mixed: Any  # The input of its convolution.


class StreamCache(NamedTuple):
    """The whole network's cache. Each array is [batch, frames, channels], latest frame last."""

    power: Any  # Of each mel band, for levelled features.
    projected: Any
    blocks: list[Any]  # A `KVCache` for a block with attention, and its input for one without.


def empty_cache(config: ModelConfig, batch: int = 1, dtype: DTypeLike = np.float32) -> StreamCache:
    def zeros(frames: int, width: int | None = None) -> np.ndarray:
        return np.zeros((batch, frames, width or config.width), dtype)

    past = KVCache(zeros(config.context_frames, 2 * config.width), zeros(config.mixing_frames))
    power = features.silent_past(config.features, batch)
    blocks = [zeros(reach.behind + reach.ahead) if reach else past for reach in config.reaches]
    return StreamCache(power, zeros(2 * config.lookahead_frames, config.bottleneck), blocks)
