"""The first layers of the `openai/whisper-tiny` encoder, frozen, in JAX."""

import os
from collections.abc import Mapping
from pathlib import Path

import jax
import numpy as np
import safetensors
from jaxtyping import Array, Float

from emoanim.errors import InputError

WIDTH = 384
_HEADS = 6
_LAYERS = 3  # Of four. The third layer's output follows the lips best.
_REPOSITORY = "openai/whisper-tiny"
_REVISION = "169d4a4341b33bc18d8881c4b69c2e104e1cc0af"
_PREFIX = "model.encoder."


def load_weights() -> dict[str, np.ndarray]:
    """Reads the encoder, with each kernel turned to [..., inputs, outputs]."""
    path = os.environ.get("EMOANIM_WHISPER") or _download()
    wanted = ("conv", "embed_positions", *(f"layers.{i}." for i in range(_LAYERS)))
    try:
        with safetensors.safe_open(path, "numpy") as file:
            stored = {
                name.removeprefix(_PREFIX): file.get_tensor(name).astype(np.float32)
                for name in file.keys()  # noqa: SIM118 (not a dict)
                if name.startswith(tuple(_PREFIX + start for start in wanted))
            }
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"can't read Whisper's weights from {path}: {error}") from None
    positions = stored.pop("embed_positions.weight", None)
    if positions is None or positions.shape[1] != WIDTH:
        raise InputError(f"{path} does not hold {_REPOSITORY}")
    turned = {name: np.ascontiguousarray(value.T) for name, value in stored.items()}
    return {**turned, "positions": positions}


def encode(
    weights: Mapping[str, Array], mel: Float[Array, "batch hops 80"]
) -> Float[Array, "batch frames 384"]:
    """Encodes up to 30 s. Every frame sees the whole window."""

    def dense(name: str, x: Array) -> Array:
        return x @ weights[f"{name}.weight"] + weights.get(f"{name}.bias", 0)

    def norm(name: str, x: Array) -> Array:
        normal = jax.nn.standardize(x, epsilon=1e-5)
        return normal * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def convolve(name: str, x: Array, stride: int) -> Array:
        x = jax.lax.conv_general_dilated(
            x, weights[f"{name}.weight"], [stride], [(1, 1)], None, None, ("NWC", "WIO", "NWC")
        )
        return jax.nn.gelu(x + weights[f"{name}.bias"])

    x = convolve("conv2", convolve("conv1", mel.astype(weights["positions"].dtype), 1), 2)
    x += weights["positions"][: x.shape[1]]
    for layer in (f"layers.{i}" for i in range(_LAYERS)):
        normal = norm(f"{layer}.self_attn_layer_norm", x)
        query, key, value = (
            dense(f"{layer}.self_attn.{part}_proj", normal).reshape(*x.shape[:2], _HEADS, -1)
            for part in "qkv"
        )
        attended = jax.nn.dot_product_attention(query, key, value).reshape(x.shape)
        x += dense(f"{layer}.self_attn.out_proj", attended)
        hidden = jax.nn.gelu(dense(f"{layer}.fc1", norm(f"{layer}.final_layer_norm", x)))
        x += dense(f"{layer}.fc2", hidden)
    return x


def _download() -> Path:
    import huggingface_hub

    # With a commit for its revision, a cached file is used without any request.
    try:
        return Path(
            huggingface_hub.hf_hub_download(_REPOSITORY, "model.safetensors", revision=_REVISION)
        )
    except Exception as error:  # The hub's client raises its transport's own errors too.
        raise InputError(
            f"can't download {_REPOSITORY} from huggingface.co ({type(error).__name__}). Fetch "
            "its model.safetensors elsewhere and set EMOANIM_WHISPER to that file."
        ) from None
