"""Randomness that depends only on the seed, a name and the time, so any frame can be made alone.

It needs only 32-bit integers that never overflow, so an export draws the same numbers on every
runtime. `jax.random` needs unsigned bit operations, which ONNX Runtime lacks in a browser.
"""

import zlib

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from emoanim.audio.clock import FRAME_RATE
from emoanim.curves import smoothstep
from emoanim.motion.stage import Context

_PRIME = 46_337  # The largest whose square fits in an int32.
SEEDS = _PRIME**2  # How many there are.
_ROUNDS, _WAVES = 6, 4


def uniform(context: Context, name: str, places: Int[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Returns a number from 0 to 1 for each of `places`, which must not be negative."""
    return _hashed(context.seed, name, places) / _PRIME


def smooth(
    context: Context, name: str, slowest: float, fastest: float, channels: int = 3
) -> Float[Array, "frames channels"]:
    """Returns sums of sine waves, with a deviation near 1, between two frequencies in hertz."""
    places = jnp.arange(2 * channels * _WAVES).reshape(2, channels, _WAVES)
    detuning, phases = _hashed(context.seed, name, places)
    # Phases are counted in integers, since float32 would lose them in a stream of many hours.
    usual = np.geomspace(slowest, fastest, _WAVES) / FRAME_RATE * _PRIME
    steps = (0.85 * usual).astype(np.int32) + detuning % np.ceil(0.3 * usual).astype(np.int32)
    turns = _reduced(_reduced(context.clock.frames)[:, None, None] * steps + phases)
    return jnp.sin(2 * np.pi / _PRIME * turns).sum(axis=-1) / 2**0.5


def shifting(
    context: Context,
    name: str,
    slot_frames: Int[Array, ""] | int,
    moving_frames: float,
    channels: int,
    cues: Float[Array, "window frames"] | None = None,
) -> Float[Array, "frames channels"]:
    """Returns values from -1 to 1 that hold still, and move to new ones once in each slot.

    Args:
        cues: Windows as long as a slot. The move waits for the first 1 in them, as long as it can.
    """
    slot, place = divmod(context.clock.frames[:, None], slot_frames)
    # The slot before this one, and then this one, each draw their values and a time.
    drawn = uniform(context, name, (channels + 1) * slot + np.arange(2 * channels + 2))
    before, after, time = drawn[:, :channels], drawn[:, channels + 1 : -1], drawn[:, -1:]
    if cues is None:
        moved = place - time * (slot_frames - moving_frames)
    else:
        ages = np.arange(len(cues), dtype=np.int32)[::-1, None]
        cued = (cues * (ages <= place.T) * np.minimum(ages, moving_frames)).max(axis=0)
        moved = jnp.maximum(
            place - (0.7 + 0.3 * time) * (slot_frames - moving_frames), cued[:, None]
        )
    return 2 * (before + smoothstep(moved / moving_frames) * (after - before)) - 1


def _hashed(seed: Int[Array, ""], name: str, places: Int[Array, "*shape"]) -> Int[Array, "*shape"]:
    """Mixes its arguments with a Feistel network, whose rounds square modulo the prime."""
    salt = zlib.crc32(name.encode())
    keys = _reduced(seed), salt % _PRIME, lax.div(seed, _PRIME), salt // _PRIME % _PRIME
    left, right = lax.div(places, _PRIME), _reduced(places)
    for number in range(_ROUNDS):
        # A different factor in each round keeps one seed from being another shifted in time.
        keyed = _reduced(right + (keys[number % len(keys)] + 1) * (1009 + number))
        left, right = right, _reduced(left + keyed * keyed)
    return right


def _reduced(values: Int[Array, "*shape"]) -> Int[Array, "*shape"]:
    return lax.rem(values, _PRIME)  # `%` would add operations for negative values.
