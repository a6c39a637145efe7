"""The probe: linear maps from a frozen encoder to what the mouth is doing in each frame.

An hour of video is enough to fit these, and too little for anything larger, which would learn its
speakers. What it reads is the teacher's label for speech that has no video.
"""

import functools
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from emoanim import files, schema, tensors
from emoanim.audio import spectrum, whisper
from emoanim.audio.clock import SAMPLES_PER_FRAME
from emoanim.audio.decode import Samples
from emoanim.audio.encoder_config import EncoderConfig
from emoanim.audio.hints import Hints

FORMAT_VERSION = 1
WINDOW_FRAMES = 250
_LEAST_OVERLAP_FRAMES = 16
_QUIETEST_PEAK = 1e-4
# The deviations of the bells that a voice's usual opening, and its effort, are averaged under.
_USUAL_FRAMES, _EFFORT_FRAMES = 100, 30


class ProbeHeader(schema.Struct, frozen=True):
    version: int
    encoder: EncoderConfig


class Probe:
    def __init__(self, arrays: Mapping[str, np.ndarray], encoder: EncoderConfig) -> None:
        self.arrays, self.encoder = arrays, encoder

    @classmethod
    def from_bytes(cls, data: bytes, source: object) -> "Probe":
        arrays, header = tensors.unpack_with_header(data, ProbeHeader, FORMAT_VERSION, source)
        return cls(arrays, header.encoder)

    @classmethod
    def load(cls, path: Path) -> "Probe":
        return cls.from_bytes(files.read_bytes(path), path)

    @classmethod
    def within(cls, constants: Mapping[str, np.ndarray], encoder: EncoderConfig) -> "Probe":
        """Returns the probe that a model keeps among its constants."""
        return cls({name: a for name, a in constants.items() if name.startswith("probe/")}, encoder)

    def to_bytes(self) -> bytes:
        return tensors.pack(self.arrays, ProbeHeader(FORMAT_VERSION, self.encoder))

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.to_bytes()).hexdigest()[:16]

    def __call__(
        self, samples: Samples, precision: str = "float32"
    ) -> Float[np.ndarray, "frames 66"]:
        heard, starts = listen(self.encoder, samples, precision)
        rows = np.concatenate([_read(self._on_device, window[None]) for window in heard])
        return joined(rows, starts)[: -(-len(samples) // SAMPLES_PER_FRAME)]

    @functools.cached_property
    def _on_device(self) -> Mapping[str, Array]:
        return jax.device_put(dict(self.arrays))


def encoded(
    encoder: whisper.Encoder, weights: Mapping[str, Array], samples: Float[Array, "batch 80000"]
) -> Float[Array, "batch 250 width"]:
    """Returns the encoder's output, normalised for the sound's gain and for each frame's scale."""
    peak = jnp.maximum(jnp.abs(samples).max(axis=1, keepdims=True), _QUIETEST_PEAK)
    return jax.nn.standardize(encoder(weights, 0.5 * samples / peak).astype("float32"))


def linear(
    heard: Float[Array, "batch 250 width"], kernel: Float[Array, "width lags outputs"]
) -> Float[Array, "batch 250 outputs"]:
    """Applies a convolution over neighbouring frames."""
    lags = kernel.shape[1]
    terms = (heard @ kernel.reshape(len(kernel), -1)).reshape(*heard.shape[:2], lags, -1)
    terms = jnp.pad(terms, [(0, 0), (lags // 2, lags // 2), (0, 0), (0, 0)])
    return jnp.stack([terms[:, lag : lag + heard.shape[1], lag] for lag in range(lags)]).sum(0)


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


def listen(
    encoder: EncoderConfig, samples: Samples, precision: str = "float32"
) -> tuple[Float[np.ndarray, "windows 250 width"], list[int]]:
    """Encodes overlapping windows that cover the sound, and returns the first frame of each."""
    spare = max(-(-len(samples) // SAMPLES_PER_FRAME) - WINDOW_FRAMES, 0)
    count = 1 + -(-spare // (WINDOW_FRAMES - _LEAST_OVERLAP_FRAMES))
    starts = np.linspace(0, spare, count).round().astype(int).tolist()
    length = WINDOW_FRAMES * SAMPLES_PER_FRAME
    padded = np.pad(samples, (0, length))
    windows = (padded[None, start * SAMPLES_PER_FRAME :][:, :length] for start in starts)
    return np.concatenate([_compiled(encoder, precision)(window) for window in windows]), starts


def joined(
    windows: Float[np.ndarray, "windows 250 columns"], starts: list[int]
) -> Float[np.ndarray, "frames columns"]:
    """Fades each window into the next."""
    inward = np.minimum(np.arange(WINDOW_FRAMES), np.arange(WINDOW_FRAMES)[::-1])
    fade = (inward[:, None] + 1.0) ** 2
    sums = np.zeros((starts[-1] + WINDOW_FRAMES, windows.shape[-1] + 1))
    for rows, start in zip(windows, starts, strict=True):
        sums[start : start + WINDOW_FRAMES] += np.hstack([rows * fade, fade])
    return (sums[:, :-1] / sums[:, -1:]).astype(np.float32)


def _mean_in_speech(
    values: Float[Array, "batch frames"], voice: Float[Array, "batch frames"], deviation: int
) -> Float[Array, "batch frames"]:
    frames = jnp.arange(values.shape[1])
    bell = jnp.exp(-0.5 * ((frames[:, None] - frames) / deviation) ** 2)
    return ((values * voice) @ bell) / (voice @ bell + 2)


_read = jax.jit(read)


@functools.cache
def _compiled(config: EncoderConfig, precision: str) -> Any:
    """Only the layers' matrix products are in `precision`."""
    encoder = whisper.encoder(config)
    lowered = {
        name: array.astype(precision if name.startswith("layers") and array.ndim == 2 else "f")
        for name, array in encoder.load().items()
    }
    weights = jax.device_put({**lowered, "mel_filters": spectrum.mel_filters()})
    return functools.partial(jax.jit(functools.partial(encoded, encoder)), weights)
