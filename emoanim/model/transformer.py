"""Audio features and emotion strengths to the face's parameters, frame by frame."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from emoanim.audio import features
from emoanim.face import landmarks, shapes
from emoanim.model.config import ModelConfig, Reach
from emoanim.model.memory import Memory, Past, empty_memory


class Prediction(NamedTuple):
    # Weights are not yet clipped, and landmarks are displacements.
    outputs: Float[Array, "batch frames outputs"]
    speech: Float[Array, "batch frames width"]  # What the emotion is fused with.


class FaceTransformer(nnx.Module):
    def __init__(self, config: ModelConfig, emotion_count: int, rngs: nnx.Rngs) -> None:
        width, narrow = config.width, config.bottleneck or config.width
        self.config = config
        inputs = features.width(config.features, config.encoder)
        self.project = nnx.Linear(inputs, narrow, rngs=rngs)
        # A convolution, written as a product because that is much faster to train on a CPU.
        self.convolve = nnx.Linear((2 * config.lookahead_frames + 1) * narrow, width, rngs=rngs)
        # An embedding: one emotion is on at a time, so its size mustn't shrink with their number.
        embedding = nnx.initializers.normal(1.0)
        self.emotion_in = nnx.Linear(emotion_count, width, kernel_init=embedding, rngs=rngs)
        self.emotion_out = nnx.Linear(width, width, rngs=rngs)
        if config.fusion == "concatenate":
            self.join = nnx.Linear(2 * width, width, rngs=rngs)
        self.blocks = nnx.List(
            [
                Mixer(width, reach, rngs) if reach else Block(config, rngs)
                for reach in config.reaches
            ]
        )
        self.norm = nnx.LayerNorm(width, rngs=rngs)
        outputs = 3 * landmarks.COUNT if config.output == "landmarks" else len(shapes.NAMES)
        self.head = nnx.Linear(width, outputs, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(
        self,
        audio: Float[Array, "batch frames features"],
        strengths: Float[Array, "batch frames emotions"],
        dropout_key: PRNGKeyArray | None = None,
        rematerialise: bool = False,
        is_live: Bool[Array, " batch"] | None = None,
    ) -> Prediction:
        """`audio` is standardised. Rows that are live skip the long layers, as streams do."""
        if dropout_key is not None and self.config.dropout:
            # Whole channels drop, since neighbouring frames would stand in for single values.
            keep = 1 - self.config.dropout
            audio = audio * jax.random.bernoulli(dropout_key, keep, audio[:, :1].shape) / keep
        ahead = self.config.lookahead_frames
        projected = jnp.pad(self.project(audio), [(0, 0), (ahead, ahead), (0, 0)])
        pasts = empty_memory(self.config, len(audio), audio.dtype).pasts

        def through(layer: int, x: Array) -> Array:
            block = self.blocks[layer]
            apply: Callable = type(block).__call__
            apply = nnx.remat(apply) if rematerialise else apply
            if isinstance(block, Block):
                return apply(block, x, pasts[layer])[0]
            mixed = apply(block, jnp.pad(x, [(0, 0), block.reach[:2], (0, 0)]))
            if is_live is None or not block.reach.ahead:
                return mixed
            return jnp.where(is_live[:, None, None], x, mixed)

        return self._decode(projected, strengths, through)

    def step(
        self,
        audio: Float[Array, "batch frames features"],
        strengths: Float[Array, "batch frames emotions"],
        memory: Memory,
    ) -> tuple[Float[Array, "batch frames outputs"], Memory]:
        """Goes on from `memory`, and returns it with these frames' rows after its own.

        `strengths` and the outputs run `delay_frames` behind `audio`.
        """
        projected = jnp.concatenate([memory.projected, self.project(audio)], axis=1)
        rows = list(memory.pasts)

        def through(layer: int, x: Array) -> Array:
            block = self.blocks[layer]
            if isinstance(block, Block):
                x, rows[layer] = block(x, rows[layer])
                return x
            rows[layer] = jnp.concatenate([rows[layer], x], axis=1)
            return block(rows[layer])

        outputs = self._decode(projected, strengths, through).outputs
        return outputs, Memory(memory.power, projected, rows)

    def _decode(
        self, projected: Array, strengths: Array, through: Callable[[int, Array], Array]
    ) -> Prediction:
        speech = self.convolve(jnp.concatenate(_shifts(projected, strengths.shape[1]), axis=-1))
        for layer in self.config.speech_blocks:
            speech = through(layer, speech)
        x = self.fuse(speech, self.emotion_out(nnx.gelu(self.emotion_in(strengths))))
        for layer in range(self.config.speech_layers, self.config.layers):
            x = through(layer, x)
        return Prediction(self.head(self.norm(x)), speech)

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


class Mixer(nnx.Module):
    """A convolution over each channel alone, then a feed-forward layer."""

    def __init__(self, width: int, reach: Reach, rngs: nnx.Rngs) -> None:
        self.reach = reach
        self.norm = nnx.RMSNorm(width, use_scale=False, rngs=rngs)
        taps = (reach.behind + reach.ahead) // reach.dilation + 1
        self.mix = nnx.Param(jax.random.normal(rngs.params(), (taps, width)) / taps)
        self.feed_in = nnx.Linear(width, 2 * width, rngs=rngs)
        self.feed_out = nnx.Linear(2 * width, width, rngs=rngs)

    def __call__(
        self, rows: Float[Array, "batch longer width"]
    ) -> Float[Array, "batch frames width"]:
        """`rows` hold the frames, and as many before and after them as it reaches."""
        behind, ahead, dilation = self.reach
        frames = rows.shape[1] - behind - ahead
        shifted = _shifts(self.norm(rows), frames)
        mixed = shifted[behind] + sum(x * self.mix[i] for i, x in enumerate(shifted[::dilation]))
        return rows[:, behind : behind + frames] + self.feed_out(nnx.gelu(self.feed_in(mixed)))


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
        if config.mixing_frames:
            self.mix = nnx.Param(jnp.zeros((config.mixing_frames + 1, width)))

    def __call__(
        self, x: Float[Array, "batch frames width"], past: Past
    ) -> tuple[Float[Array, "batch frames width"], Past]:
        """Also returns `past` with these frames' rows after it."""
        projected = self.attention_in(self.attention_norm(x))
        query, remembered = jnp.split(projected, [self.config.width], axis=-1)
        remembered = jnp.concatenate([past.keys_and_values, remembered], axis=1)
        x += self.attention_out(attend(query, remembered, self.config.heads))
        normal = self.feed_norm(x)
        recent = jnp.concatenate([past.mixed, normal], axis=1)
        if self.config.mixing_frames:
            shifted = _shifts(recent, x.shape[1])
            normal += sum(rows * self.mix[i] for i, rows in enumerate(shifted))
        return x + self.feed_out(nnx.gelu(self.feed_in(normal))), Past(remembered, recent)


def attend(
    query: Float[Array, "batch frames width"],
    remembered: Float[Array, "batch longer keys_and_values"],
    heads: int,
) -> Float[Array, "batch frames width"]:
    """Each frame attends to itself and to as many before it as `remembered` is longer.

    Frames go in groups of that size, and each group sees the one before, so the cost is linear.
    """
    batch, frames, width = query.shape
    context = remembered.shape[1] - frames
    query, remembered = (
        jnp.pad(rows, [(0, 0), (0, -frames % context), (0, 0)]).reshape(
            batch, -1, context, rows.shape[-1]
        )
        for rows in (query, remembered)
    )
    pairs = jnp.concatenate([remembered[:, :-1], remembered[:, 1:]], axis=2)
    key, value = jnp.split(pairs.reshape(-1, 2 * context, 2 * heads, width // heads), 2, axis=2)
    query = query.reshape(-1, context, heads, width // heads)
    behind = context + np.arange(context)[:, None] - np.arange(2 * context)
    mask = (behind >= 0) & (behind <= context)
    attended = jax.nn.dot_product_attention(
        rotate(query, context), rotate(key, 0), value, mask=mask
    )
    return attended.reshape(batch, -1, width)[:, :frames]


def rotate(
    x: Float[Array, "batch frames heads depth"], start: int
) -> Float[Array, "batch frames heads depth"]:
    """Rotary position encoding: attention sees only distances, so it holds at any length."""
    frames, half = x.shape[1], x.shape[3] // 2
    angles = (start + np.arange(frames))[:, None, None] * 100.0 ** (-np.arange(half) / half)
    cos, sin = np.cos(angles).astype(x.dtype), np.sin(angles).astype(x.dtype)
    first, second = jnp.split(x, 2, axis=-1)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


def _shifts(rows: Array, frames: int) -> list[Array]:
    """Every run of `frames` rows."""
    return [rows[:, start : start + frames] for start in range(rows.shape[1] - frames + 1)]
