"""The first layers of a frozen Whisper encoder, in JAX."""

import contextlib
import dataclasses
import functools
import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
import safetensors
from jaxtyping import Array, Float

from emoanim import hub
from emoanim.audio import spectrum
from emoanim.audio.encoder_config import DEFAULT_ENCODER, EncoderConfig
from emoanim.errors import InputError

_HEAD_WIDTH = 64
_PREFIX = "model.encoder."
_DYNAMIC_RANGE = 1e-8
_EXACT_GELU = functools.partial(jax.nn.gelu, approximate=False)


@runtime_checkable
class Encoder(Protocol):
    """A pretrained network that gives one vector every 20 ms. A model only names it."""

    @property
    def width(self) -> int: ...

    def load(self) -> dict[str, np.ndarray]: ...

    def __call__(
        self, weights: Mapping[str, Array], samples: Float[Array, "batch samples"]
    ) -> Float[Array, "batch frames width"]:
        """Encodes sound at 16 kHz. `weights` are what `load` gave, with the spectral bases."""


def encoder(config: EncoderConfig) -> Encoder:
    return _Whisper(config)


@dataclasses.dataclass(frozen=True)
class _Whisper:
    config: EncoderConfig

    @property
    def width(self) -> int:
        return self.config.width

    def load(self) -> dict[str, np.ndarray]:
        return load_weights(self.config)

    def __call__(self, weights: Mapping[str, Array], samples: Array) -> Array:
        return encode(weights, log_mel(samples, weights["mel_filters"]))


def load_weights(config: EncoderConfig = DEFAULT_ENCODER) -> dict[str, np.ndarray]:
    """Reads the encoder up to its chosen layer, with each kernel as [..., inputs, outputs]."""
    named = filter(None, os.environ.get("EMOANIM_WHISPER", "").split(os.pathsep))
    path = next((path for path in named if _width(path) == config.width), None) or _download(config)
    wanted = ("conv", "embed_positions", *(f"layers.{i}." for i in range(config.layer)))
    with _opened(path) as file:
        stored = {
            name.removeprefix(_PREFIX): file.get_tensor(name).astype(np.float32)
            for name in file.keys()  # noqa: SIM118 (not a dict)
            if name.startswith(tuple(_PREFIX + start for start in wanted))
        }
    positions = stored.pop("embed_positions.weight")
    turned = {name: np.ascontiguousarray(value.T) for name, value in stored.items()}
    return {**turned, "positions": positions}


def log_mel(
    samples: Float[Array, "batch samples"], filters: Float[Array, "201 80"]
) -> Float[Array, "batch hops 80"]:
    """Computes Whisper's own input, which is floored 80 dB under each window's loudest bin."""
    power = spectrum.centred_mel_power(samples, filters, "reflect")
    floor = _DYNAMIC_RANGE * power.max(axis=(1, 2), keepdims=True)
    return spectrum.compressed(jnp.maximum(power, floor), spectrum.DEEPEST_FLOOR)


def encode(
    weights: Mapping[str, Array],
    mel: Float[Array, "batch hops 80"],
    gelu: Callable[[Array], Array] = _EXACT_GELU,
) -> Float[Array, "batch frames width"]:
    """Runs every layer that `weights` holds, on up to 30 s. Each frame sees the whole window."""

    def dense(name: str, x: Array) -> Array:
        kernel = weights[f"{name}.weight"]
        product = jnp.dot(x.astype(kernel.dtype), kernel, preferred_element_type=x.dtype)
        return product + weights.get(f"{name}.bias", 0)

    def norm(name: str, x: Array) -> Array:
        normal = jax.nn.standardize(x.astype("float32"), epsilon=1e-5).astype(x.dtype)
        return normal * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def convolve(name: str, x: Array, stride: int) -> Array:
        x = jax.lax.conv_general_dilated(
            x, weights[f"{name}.weight"], [stride], [(1, 1)], None, None, ("NWC", "WIO", "NWC")
        )
        return gelu(x + weights[f"{name}.bias"])

    x = convolve("conv2", convolve("conv1", mel.astype(weights["positions"].dtype), 1), 2)
    x += weights["positions"][: x.shape[1]]
    layers = (f"layers.{i}" for i in itertools.count())
    for layer in itertools.takewhile(lambda name: f"{name}.fc1.weight" in weights, layers):
        normal = norm(f"{layer}.self_attn_layer_norm", x)
        query, key, value = (
            dense(f"{layer}.self_attn.{part}_proj", normal).reshape(*x.shape[:2], -1, _HEAD_WIDTH)
            for part in "qkv"
        )
        attended = jax.nn.dot_product_attention(query, key, value).reshape(x.shape)
        x += dense(f"{layer}.self_attn.out_proj", attended)
        hidden = gelu(dense(f"{layer}.fc1", norm(f"{layer}.final_layer_norm", x)))
        x += dense(f"{layer}.fc2", hidden)
    return x


def _width(path: str) -> int:
    with _opened(path) as file:
        return int(file.get_slice(f"{_PREFIX}embed_positions.weight").get_shape()[1])


@contextlib.contextmanager
def _opened(path: str | Path) -> Iterator[Any]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            yield file
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"can't read Whisper's weights from {path}: {error}") from None


def _download(config: EncoderConfig) -> Path:
    remedy = "Fetch it elsewhere, and name that file in EMOANIM_WHISPER."
    return hub.download(config.repository, "model.safetensors", remedy, config.revision)
