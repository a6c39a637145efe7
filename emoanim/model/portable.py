"""One step of a causal model, with its state in one array, for ONNX and `jax.export`."""

import json
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from emoanim.audio import spectrum
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME
from emoanim.errors import InputError, needs_extra
from emoanim.face import shapes
from emoanim.model.cache import cache_size
from emoanim.model.forward import Network
from emoanim.model.store import StoredModel

FORMAT_VERSION = 1


def to_jax_export(model: StoredModel, frames: int) -> bytes:
    step, inputs = _step(model, frames)
    exported = jax.export.export(jax.jit(step), platforms=("cpu", "cuda", "tpu"))(*inputs)
    return bytes(exported.serialize())


def to_onnx(model: StoredModel, frames: int) -> bytes:
    step, inputs = _step(model, frames)
    with needs_extra("onnx"):
        import onnx

        from emoanim.model import onnx_graph

    named = dict(zip(("samples", "emotions", "state"), inputs, strict=True))
    graph = onnx_graph.translate(step, named, ("weights", "next_state"))
    facts = {name: json.dumps(value) for name, value in describe(model).items()}
    onnx.helper.set_model_props(graph, facts)
    return graph.SerializeToString()


def describe(model: StoredModel) -> dict[str, Any]:
    """What a caller must know. Frames come out `delay_frames` after their sound went in."""
    config = model.live.info.config
    return {
        "version": FORMAT_VERSION,
        "sample_rate": SAMPLE_RATE,
        "fps": FRAME_RATE,
        "delay_frames": config.lookahead_frames,
        "warm_up_frames": config.frames_before,
        "emotions": list(model.info.emotions),
        "names": shapes.NAMES,
    }


def _step(model: StoredModel, frames: int) -> tuple[Callable[..., Any], list[jax.ShapeDtypeStruct]]:
    model = model.live
    config, emotion_count = model.info.config, len(model.info.emotions)
    if not config.is_causal or config.output == "landmarks":
        raise InputError("only a model from spectral features to weights or offsets is portable")
    network = Network(config, emotion_count)
    network.check(model.parameters)
    length = frames * SAMPLES_PER_FRAME

    def step(
        samples: Float[Array, " samples"],
        emotions: Float[Array, "frames emotions"],
        state: Float[Array, " state"],
    ) -> tuple[Float[Array, "frames 52"], Float[Array, " state"]]:
        held, memory = jnp.split(state, [spectrum.LEAD_SAMPLES])
        heard = jnp.concatenate([held, samples])
        outputs, memory = network.step(
            jax.tree.map(jnp.asarray, dict(model.parameters)),
            jax.tree.map(jnp.asarray, dict(model.constants)),
            heard[: length + spectrum.OVERLAP],
            emotions,
            memory,
            jnp.asarray(frames),
        )
        weights = jnp.clip(outputs, 0, 1) if config.output == "weights" else outputs
        return weights, jnp.concatenate([heard[length:], memory])

    sizes = (length,), (frames, emotion_count), (spectrum.LEAD_SAMPLES + cache_size(config),)
    return step, [jax.ShapeDtypeStruct(size, np.float32) for size in sizes]
