"""An audio encoder of one's own: the first layers of wav2vec 2.0 base. In this folder:

emoanim train wav2vec2.yaml --data DATASET --workdir DIR
EMOANIM_ALLOW_IMPORTS=wav2vec2:Encoder emoanim animate speech.wav --model DIR -o talk.mp4
"""

import functools
from collections.abc import Mapping
from pathlib import Path

import huggingface_hub
import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy

STRIDES = 5, 2, 2, 2, 2, 2, 2  # Together, one frame for each 320 samples.
HEAD_WIDTH = 64
gelu = functools.partial(jax.nn.gelu, approximate=False)


class Encoder:
    def __init__(self, model: str, layer: int, width: int = 768) -> None:
        """`model` is a name on huggingface.co, or a folder that holds model.safetensors."""
        self.model, self.layer, self.width = model, layer, width

    def load(self) -> dict[str, np.ndarray]:
        path = Path(self.model, "model.safetensors")
        if not path.exists():
            path = Path(huggingface_hub.hf_hub_download(self.model, path.name))
        return {
            name.removeprefix("wav2vec2."): array.T  # Kernels become [taps, inputs, outputs].
            for name, array in safetensors.numpy.load_file(path).items()
            if ".layers." not in name or int(name.split(".")[3]) < self.layer
        }

    def __call__(self, weights: Mapping[str, jax.Array], samples: jax.Array) -> jax.Array:
        def dense(name: str, x: jax.Array) -> jax.Array:
            return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

        def norm(name: str, x: jax.Array, axis: int = -1) -> jax.Array:
            normal = jax.nn.standardize(x.astype("float32"), axis, epsilon=1e-5).astype(x.dtype)
            return normal * weights[f"{name}.weight"] + weights[f"{name}.bias"]

        def convolve(x: jax.Array, kernel: jax.Array, stride: int, padding: str) -> jax.Array:
            groups, layout = x.shape[-1] // kernel.shape[1], ("NWC", "WIO", "NWC")
            return jax.lax.conv_general_dilated(
                x.astype(kernel.dtype), kernel, [stride], padding, None, None, layout, groups
            )

        # A frame is 400 samples long, and this padding centres each on its time.
        x = jnp.pad(jax.nn.standardize(samples, epsilon=1e-7), [(0, 0), (200, 0)])[..., None]
        for number, stride in enumerate(STRIDES):
            name = f"feature_extractor.conv_layers.{number}"
            x = convolve(x, weights[f"{name}.conv.weight"], stride, "VALID")
            x = gelu(x if number else norm(f"{name}.layer_norm", x, axis=1))
        x = dense("feature_projection.projection", norm("feature_projection.layer_norm", x))

        name = "encoder.pos_conv_embed.conv"
        kernel = weights[f"{name}.weight_v"]
        kernel *= weights[f"{name}.weight_g"] / jnp.linalg.norm(kernel, axis=(1, 2), keepdims=True)
        padded = jnp.pad(x, [(0, 0), (len(kernel) // 2, len(kernel) // 2 - 1), (0, 0)])
        x += gelu(convolve(padded, kernel, 1, "VALID") + weights[f"{name}.bias"])
        x = norm("encoder.layer_norm", x)
        for name in (f"encoder.layers.{number}" for number in range(self.layer)):
            query, key, value = (
                dense(f"{name}.attention.{part}_proj", x).reshape(*x.shape[:2], -1, HEAD_WIDTH)
                for part in "qkv"
            )
            attended = jax.nn.dot_product_attention(query, key, value).reshape(x.shape)
            x = norm(f"{name}.layer_norm", x + dense(f"{name}.attention.out_proj", attended))
            hidden = gelu(dense(f"{name}.feed_forward.intermediate_dense", x))
            x += dense(f"{name}.feed_forward.output_dense", hidden)
            x = norm(f"{name}.final_layer_norm", x)
        return x
