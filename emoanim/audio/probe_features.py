"""The probe as JAX functions, from sound to hints. `labellers/probe.py` holds its weights."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from emoanim.audio import whisper
from emoanim.audio.hints import Hints

_QUIETEST_PEAK = 1e-4
# The deviations of the Gaussians that average a voice's usual opening, and its effort.
_USUAL_FRAMES, _EFFORT_FRAMES = 100, 30


def encoded(
    encoder: whisper.Encoder, weights: Mapping[str, Array], samples: Float[Array, "batch 80000"]
) -> Float[Array, "batch 250 width"]:
    """Returns the encoder's output, normalised for the sound's gain and for each frame's scale."""
    peak = jnp.maximum(jnp.abs(samples).max(axis=1, keepdims=True), _QUIETEST_PEAK)
    return jax.nn.standardize(encoder(weights, 0.5 * samples / peak).astype("float32"))


def linear(
    heard: Float[Array, "batch 250 width"],
    kernel: Float[Array, "width lags outputs"],
    dilation: int = 1,
) -> Float[Array, "batch 250 outputs"]:
    """Applies a convolution over neighbouring frames."""
    lags = kernel.shape[1]
    terms = (heard @ kernel.reshape(len(kernel), -1)).reshape(*heard.shape[:2], lags, -1)
    terms = jnp.pad(terms, [(0, 0), (lags // 2 * dilation,) * 2, (0, 0), (0, 0)])
    shifted = [terms[:, lag * dilation :, lag][:, : heard.shape[1]] for lag in range(lags)]
    return jnp.stack(shifted).sum(0)


def read(
    weights: Mapping[str, Array], heard: Float[Array, "batch 250 width"]
) -> Float[Array, "batch 250 66"]:
    """Returns the probe's hints from the encoder's output."""
    # Whisper adds each frame's place in its window, so the bias differs by place too.
    parts = linear(heard, weights["probe/kernel"]), heard @ weights["probe/basis"]
    raw = Hints.of(jnp.concatenate(parts, axis=-1) + weights["probe/bias"])
    probabilities = jax.nn.softmax(raw.phones)
    voice = 1 - probabilities[..., 0]
    # The map was fitted to each clip's changes, so its level in a new voice means nothing.
    movement = raw.movement - _mean_in_speech(raw.movement, voice, _USUAL_FRAMES)
    effort = _mean_in_speech(raw.effort, voice, _EFFORT_FRAMES)
    columns = movement[..., None], effort[..., None], probabilities
    return jnp.concatenate([*columns, raw.components * voice[..., None]], axis=-1)


def _mean_in_speech(
    values: Float[Array, "batch frames"], voice: Float[Array, "batch frames"], deviation: int
) -> Float[Array, "batch frames"]:
    frames = jnp.arange(values.shape[1])
    bell = jnp.exp(-0.5 * ((frames[:, None] - frames) / deviation) ** 2)
    return ((values * voice) @ bell) / (voice @ bell + 2)
