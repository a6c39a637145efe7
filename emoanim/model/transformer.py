"""Audio features and emotion strengths to the face's parameters, frame by frame."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from emoanim.audio import features
from emoanim.face import landmarks, shapes
from emoanim.model.cache import KVCache, StreamCache, empty_cache
from emoanim.model.config import ModelConfig, Reach


class Prediction(NamedTuple):
    """What the network gives for a batch.

    Attributes:
        outputs: Blendshape weights that aren't yet clipped, offsets, or landmark displacements.
        speech: The speech layers' output, before the emotion is fused with it.
    """

    outputs: Float[Array, "batch frames outputs"]
    speech: Float[Array, "batch frames width"]


class Layout(NamedTuple):
    """How the layers are run in training. It changes their cost, and not their result."""

    scan: bool = False
    remat_policy: Callable[..., bool] | None = None  # From `jax.checkpoint_policies`.
    constrain: Callable[[Array], Array] = lambda x: x  # Pins the sharding of activations.


PLAIN = Layout()


class FaceTransformer(nnx.Module):
    """The network, as docs/method.md describes it."""

    def __init__(self, config: ModelConfig, emotion_count: int, rngs: nnx.Rngs) -> None:
        width, narrow = config.width, config.bottleneck or config.width
        self.config = config
        inputs = features.width(config.features, config.encoder_config)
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
        # By default a TPU multiplies in bfloat16, which would move the jaw in visible steps.
        zeros = nnx.initializers.zeros
        self.head = nnx.Linear(width, outputs, kernel_init=zeros, precision="float32", rngs=rngs)

    def __call__(
        self,
        audio: Float[Array, "batch frames features"],
        strengths: Float[Array, "batch frames emotions"],
        dropout_key: PRNGKeyArray | None = None,
        layout: Layout = PLAIN,
        is_live: Bool[Array, " batch"] | None = None,
        style: Float[Array, "batch width"] | None = None,
    ) -> Prediction:
        """Predicts a whole window from standardised features. Live rows skip the long layers."""
        if dropout_key is not None and self.config.dropout:
            # Whole channels drop, since neighbouring frames would stand in for single values.
            keep = 1 - self.config.dropout
            audio = audio * jax.random.bernoulli(dropout_key, keep, audio[:, :1].shape) / keep
        ahead = self.config.lookahead_frames
        projected = jnp.pad(self.project(audio), [(0, 0), (ahead, ahead), (0, 0)])
        caches = empty_cache(self.config, len(audio), audio.dtype).blocks

        def apply(layer: int, x: Array, state: nnx.State) -> tuple[Array, None]:
            block, x = nnx.merge(nnx.graphdef(self.blocks[layer]), state), layout.constrain(x)
            if isinstance(block, Block):
                return block(x, caches[layer])[0], None
            mixed = block(jnp.pad(x, [(0, 0), block.reach[:2], (0, 0)]))
            if is_live is None or not block.reach.ahead:
                return mixed, None
            return jnp.where(is_live[:, None, None], x, mixed), None

        def through(layers: Sequence[int], x: Array) -> Array:
            # Neighbours with the same reach differ only in their parameters.
            key = self.config.reaches.__getitem__ if layout.scan else None
            for _, alike in itertools.groupby(layers, key):
                first, *others = alike
                body: Callable = functools.partial(apply, first)
                if layout.remat_policy:
                    body = jax.checkpoint(body, policy=layout.remat_policy, prevent_cse=not others)
                states = [nnx.state(self.blocks[layer]) for layer in (first, *others)]
                if others:
                    x = jax.lax.scan(body, x, jax.tree.map(lambda *a: jnp.stack(a), *states))[0]
                else:
                    x = body(x, states[0])[0]
            return layout.constrain(x)

        return self._decode(projected, strengths, through, style)

    def step(
        self,
        audio: Float[Array, "batch frames features"],
        strengths: Float[Array, "batch frames emotions"],
        cache: StreamCache,
    ) -> tuple[Float[Array, "batch frames outputs"], StreamCache]:
        """Predicts the next frames of a stream, and returns `cache` with their rows appended.

        `strengths` and the outputs run `delay_frames` behind `audio`.
        """
        projected = jnp.concatenate([cache.projected, self.project(audio)], axis=1)
        rows = list(cache.blocks)

        def through(layers: Sequence[int], x: Array) -> Array:
            for layer in layers:
                if isinstance(block := self.blocks[layer], Block):
                    x, rows[layer] = block(x, rows[layer])
                else:
                    rows[layer] = jnp.concatenate([rows[layer], x], axis=1)
                    x = block(rows[layer])
            return x

        outputs = self._decode(projected, strengths, through).outputs
        return outputs, StreamCache(cache.power, projected, rows)

    def _decode(
        self,
        projected: Array,
        strengths: Array,
        through: Callable[[Sequence[int], Array], Array],
        style: Array | None = None,
    ) -> Prediction:
        speech = self.convolve(jnp.concatenate(_shifts(projected, strengths.shape[1]), axis=-1))
        speech = through(self.config.speech_blocks, speech)
        emotion = self.emotion_out(nnx.gelu(self.emotion_in(strengths)))
        x = self.fuse(speech, emotion if style is None else emotion + style[:, None])
        x = through(range(self.config.speech_layers, self.config.layers), x)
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
    """A residual block of a depthwise convolution and an MLP."""

    def __init__(self, width: int, reach: Reach, rngs: nnx.Rngs) -> None:
        self.reach = reach
        self.norm = nnx.RMSNorm(width, use_scale=False, rngs=rngs)
        taps = (reach.behind + reach.ahead) // reach.dilation + 1
        self.mix = nnx.Param(jax.random.normal(rngs.params(), (taps, width)) / taps)
        self.mlp_in = nnx.Linear(width, 2 * width, rngs=rngs)
        self.mlp_out = nnx.Linear(2 * width, width, rngs=rngs)

    def __call__(
        self, rows: Float[Array, "batch longer width"]
    ) -> Float[Array, "batch frames width"]:
        """Returns the frames of `rows`, which also hold its receptive field on both sides."""
        behind, ahead, dilation = self.reach
        frames = rows.shape[1] - behind - ahead
        shifted = _shifts(self.norm(rows), frames)
        mixed = shifted[behind] + sum(x * self.mix[i] for i, x in enumerate(shifted[::dilation]))
        return rows[:, behind : behind + frames] + self.mlp_out(nnx.gelu(self.mlp_in(mixed)))


class Block(nnx.Module):
    """A pre-norm transformer block: sliding-window self-attention with RoPE, then an MLP."""

    def __init__(self, config: ModelConfig, rngs: nnx.Rngs) -> None:
        width = config.width
        self.config = config
        self.attention_norm = nnx.LayerNorm(width, rngs=rngs)
        self.attention_in = nnx.Linear(width, 3 * width, use_bias=False, rngs=rngs)
        self.attention_out = nnx.Linear(width, width, rngs=rngs)
        self.mlp_norm = nnx.LayerNorm(width, rngs=rngs)
        self.mlp_in = nnx.Linear(width, 4 * width, rngs=rngs)
        self.mlp_out = nnx.Linear(4 * width, width, rngs=rngs)
        if config.mixing_frames:
            self.mix = nnx.Param(jnp.zeros((config.mixing_frames + 1, width)))

    def __call__(
        self, x: Float[Array, "batch frames width"], cache: KVCache
    ) -> tuple[Float[Array, "batch frames width"], KVCache]:
        """Returns the block's output, and the KV cache with these frames appended."""
        projected = self.attention_in(self.attention_norm(x))
        query, remembered = jnp.split(projected, [self.config.width], axis=-1)
        remembered = jnp.concatenate([cache.keys_and_values, remembered], axis=1)
        x += self.attention_out(local_attention(query, remembered, self.config.heads))
        normal = self.mlp_norm(x)
        recent = jnp.concatenate([cache.mixed, normal], axis=1)
        if self.config.mixing_frames:
            shifted = _shifts(recent, x.shape[1])
            normal += sum(rows * self.mix[i] for i, rows in enumerate(shifted))
        return x + self.mlp_out(nnx.gelu(self.mlp_in(normal))), KVCache(remembered, recent)


def local_attention(
    query: Float[Array, "batch frames width"],
    remembered: Float[Array, "batch longer keys_and_values"],
    heads: int,
) -> Float[Array, "batch frames width"]:
    """Causal sliding-window attention, over as many earlier frames as `remembered` has extra.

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
        apply_rope(query, context), apply_rope(key, 0), value, mask=mask
    )
    return attended.reshape(batch, -1, width)[:, :frames]


def apply_rope(
    x: Float[Array, "batch frames heads depth"], start: int
) -> Float[Array, "batch frames heads depth"]:
    """Rotary position embedding (RoPE): attention sees only distances, at any length."""
    frames, half = x.shape[1], x.shape[3] // 2
    angles = (start + np.arange(frames))[:, None, None] * 100.0 ** (-np.arange(half) / half)
    cos, sin = np.cos(angles).astype(x.dtype), np.sin(angles).astype(x.dtype)
    first, second = jnp.split(x, 2, axis=-1)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


def _shifts(rows: Array, frames: int) -> list[Array]:
    """Returns every run of `frames` consecutive rows."""
    return [rows[:, start : start + frames] for start in range(rows.shape[1] - frames + 1)]
