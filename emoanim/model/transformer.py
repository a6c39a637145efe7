"""Audio features and emotion strengths to the face's parameters, frame by frame."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from emoanim.audio import features
from emoanim.face import landmarks, shapes
from emoanim.model.config import ModelConfig


class FaceTransformer(nnx.Module):
    def __init__(self, config: ModelConfig, emotion_count: int, rngs: nnx.Rngs) -> None:
        width = config.width
        self.config = config
        self.project = nnx.Linear(features.WIDTHS[config.features], width, rngs=rngs)
        # A convolution, written as a product because that is much faster to train on a CPU.
        self.convolve = nnx.Linear((2 * config.lookahead_frames + 1) * width, width, rngs=rngs)
        self.emotion_in = nnx.Linear(emotion_count, width, rngs=rngs)
        self.emotion_out = nnx.Linear(width, width, rngs=rngs)
        if config.fusion == "concatenate":
            self.join = nnx.Linear(2 * width, width, rngs=rngs)
        self.blocks = nnx.List([Block(config, rngs) for _ in range(config.layers)])
        self.norm = nnx.LayerNorm(width, rngs=rngs)
        outputs = 3 * landmarks.COUNT if config.output == "landmarks" else len(shapes.NAMES)
        self.head = nnx.Linear(width, outputs, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(
        self,
        audio: Float[Array, "batch frames features"],
        strengths: Float[Array, "batch frames emotions"],
        dropout_key: PRNGKeyArray | None = None,
        rematerialise: bool = False,
    ) -> Float[Array, "batch frames outputs"]:
        """`audio` is standardised. Weights are not yet clipped, and landmarks are displacements."""
        if dropout_key is not None and self.config.dropout:
            # Whole channels drop, since neighbouring frames would stand in for single values.
            keep = 1 - self.config.dropout
            audio = audio * jax.random.bernoulli(dropout_key, keep, audio[:, :1].shape) / keep
        speech = self.convolve(neighbours(self.project(audio), self.config.lookahead_frames))
        emotion = self.emotion_out(nnx.gelu(self.emotion_in(strengths)))
        x = self.fuse(speech, emotion)
        for block in self.blocks:
            x = nnx.remat(Block.__call__)(block, x) if rematerialise else block(x)
        return self.head(self.norm(x))

    def fuse(
        self,
        speech: Float[Array, "batch frames width"],
        emotion: Float[Array, "batch frames width"],
    ) -> Float[Array, "batch frames width"]:
        if self.config.fusion == "add":
            return speech + emotion
        if self.config.fusion == "multiply":
            return (1 + speech) * (1 + emotion)  # Neither silence nor neutral erases the other.
        return self.join(jnp.concatenate([speech, emotion], axis=-1))


class Block(nnx.Module):
    """Self-attention over the recent past, then a feed-forward layer."""

    def __init__(self, config: ModelConfig, rngs: nnx.Rngs) -> None:
        width = config.width
        self.config = config
        self.attention_norm = nnx.LayerNorm(width, rngs=rngs)
        self.attention_in = nnx.Linear(width, 3 * width, use_bias=False, rngs=rngs)
        self.attention_out = nnx.Linear(width, width, rngs=rngs)
        self.feed_norm = nnx.LayerNorm(width, rngs=rngs)
        self.feed_in = nnx.Linear(width, 4 * width, rngs=rngs)
        self.feed_out = nnx.Linear(4 * width, width, rngs=rngs)

    def __call__(self, x: Float[Array, "batch frames width"]) -> Float[Array, "batch frames width"]:
        projected = self.attention_in(self.attention_norm(x))
        query, key, value = jnp.split(
            projected.reshape(*x.shape[:2], 3 * self.config.heads, -1), 3, axis=2
        )
        attended = jax.nn.dot_product_attention(
            rotate(query), rotate(key), value, local_window_size=(self.config.context_frames, 0)
        )
        x += self.attention_out(attended.reshape(x.shape))
        return x + self.feed_out(nnx.gelu(self.feed_in(self.feed_norm(x))))


def neighbours(
    x: Float[Array, "batch frames width"], reach: int
) -> Float[Array, "batch frames stacked"]:
    """Sets each frame beside those within `reach` of it."""
    padded = jnp.pad(x, [(0, 0), (reach, reach), (0, 0)])
    return jnp.concatenate([padded[:, i : i + x.shape[1]] for i in range(2 * reach + 1)], axis=-1)


def rotate(x: Float[Array, "batch frames heads depth"]) -> Float[Array, "batch frames heads depth"]:
    """Rotary position encoding: attention sees only distances, so it holds at any length."""
    frames, half = x.shape[1], x.shape[3] // 2
    angles = np.arange(frames)[:, None, None] * 100.0 ** (-np.arange(half) / half)
    cos, sin = np.cos(angles).astype(x.dtype), np.sin(angles).astype(x.dtype)
    first, second = jnp.split(x, 2, axis=-1)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)
