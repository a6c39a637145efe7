"""Mel bands measured against their own recent past, so that gain and microphone hardly matter."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from emoanim.audio.spectrum import DEEPEST_FLOOR, MEL_BANDS

_DOUBLINGS = 6
PAST_FRAMES = 2**_DOUBLINGS - 1
_DECAY = 0.96  # A frame's weight halves in a third of a second.
_FAINTEST = 1e-5  # Of the recent level. Under it, recordings differ only in their noise.


def levelled(
    power: Float[Array, "batch hops 80"], past: Float[Array, "batch 63 80"]
) -> tuple[Float[Array, "batch frames 320"], Float[Array, "batch longer 80"]]:
    """Each band against the level of all bands, and against its own. Also extends `past`."""
    rows = power.reshape(len(power), -1, 2, MEL_BANDS)
    joined = jnp.concatenate([past, rows.mean(axis=2)], axis=1)
    bands = _recent_mean(joined)[:, :, None] + DEEPEST_FLOOR
    level = bands.mean(axis=-1, keepdims=True)
    shape = jnp.log(rows / level + _FAINTEST)
    contrast = jnp.sqrt(jnp.sqrt(rows / (bands + _FAINTEST * level)))
    return jnp.concatenate([shape, contrast], axis=2).reshape(*rows.shape[:2], -1), joined


def _recent_mean(rows: Float[Array, "batch longer 80"]) -> Float[Array, "batch frames 80"]:
    """Each pass doubles the reach. Unlike a running sum, it rounds the same in any chunks."""
    for reach in (2**doubling for doubling in range(_DOUBLINGS)):
        rows = rows[:, reach:] + _DECAY**reach * rows[:, :-reach]
    return rows * (1 - _DECAY)
