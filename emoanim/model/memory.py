"""What a causal network carries from one step to the next. It needs no Flax."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jax.typing import DTypeLike

from emoanim.audio import features
from emoanim.model.config import ModelConfig


class Past(NamedTuple):
    """What one block needs of earlier frames."""

    keys_and_values: Any
    mixed: Any  # The input of its convolution.


class Memory(NamedTuple):
    """Each array is shaped [batch, frames, channels], with the latest frame last."""

    power: Any  # Of each mel band, for levelled features.
    projected: Any
    pasts: list[Any]  # A `Past` for a block with attention, and its input for one without.


def empty_memory(config: ModelConfig, batch: int = 1, dtype: DTypeLike = np.float32) -> Memory:
    def zeros(frames: int, width: int | None = None) -> np.ndarray:
        return np.zeros((batch, frames, width or config.width), dtype)

    past = Past(zeros(config.context_frames, 2 * config.width), zeros(config.mixing_frames))
    power = features.silent_past(config.features, batch)
    pasts = [zeros(reach.behind + reach.ahead) if reach else past for reach in config.reaches]
    return Memory(power, zeros(2 * config.lookahead_frames, config.bottleneck), pasts)


def memory_size(config: ModelConfig) -> int:
    return sum(leaf.size for leaf in jax.tree.leaves(empty_memory(config)))
