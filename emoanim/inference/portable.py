"""The face's step as a file, for ONNX Runtime or `jax.export`.

A device has no `Runner` to hold the sound and ease the timeline, so the exported step does both.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME
from emoanim.curves import smoothstep
from emoanim.errors import InputError, needs_extra
from emoanim.face import shapes
from emoanim.inference.blocks import Block, blocking
from emoanim.inference.onnx_face import FORMAT_VERSION, INPUTS, OUTPUTS, Metadata
from emoanim.inference.predictor import Predictor
from emoanim.inference.runner import Direction
from emoanim.model.store import StoredModel
from emoanim.motion.emotion_set import EmotionSet
from emoanim.motion.stage import Clock
from emoanim.timeline.spans import EASE_LEAD_SECONDS, EASE_SECONDS

_EASE_FRAMES, _LEAD_FRAMES = round(EASE_SECONDS * FRAME_RATE), round(EASE_LEAD_SECONDS * FRAME_RATE)
# The filter that turns a sudden change into a timeline's ease.
_EASING = np.diff(smoothstep(np.linspace(0, 1, _EASE_FRAMES + 1)))
_CARRY = 2**16
_TRACEBACK_FRAMES = "jax_traceback_in_locations_limit"


class _State(NamedTuple):
    """What an exported state holds, in order. A caller may set the seed before the first call."""

    seed: Any
    calls: Any  # Two digits in base `_CARRY`, since one float32 would stop counting in days.
    samples: Any
    emotions: Any
    face: Any


class Portable:
    """A step that takes `frames` of sound and of emotions, and gives as many finished frames."""

    @jax.enable_x64(False)
    def __init__(
        self, model: StoredModel, emotions: EmotionSet, direction: Direction, frames: int
    ) -> None:
        config = model.info.config
        config.require_weights("an export to a file")
        if not config.is_causal:
            raise InputError("only a model on spectral features can be exported to a file")
        self._predictor, self._blocking = Predictor(model, emotions), blocking(config, frames)
        self._style, _, self._rest = self._predictor.fixed_inputs(
            direction.style, 0, direction.rest
        )
        self._delay, self._warm_up = self._blocking.delay_frames, config.frames_before
        zeros, self._unravel = ravel_pytree(
            _State(
                np.zeros(()),
                np.zeros(2),
                np.zeros(self._blocking.samples_before + self._delay * SAMPLES_PER_FRAME),
                np.zeros((self._delay + _EASE_FRAMES - _LEAD_FRAMES, len(emotions.names))),
                self._predictor.first_state(),
            )
        )
        sizes = (frames * SAMPLES_PER_FRAME,), (frames, len(emotions.names)), zeros.shape
        self._inputs = [jax.ShapeDtypeStruct(size, np.float32) for size in sizes]
        looks, laid_over = (
            model.info.looks,
            dict(zip(emotions.names, emotions.is_laid_over, strict=True)),
        )
        self._metadata = Metadata(
            version=FORMAT_VERSION,
            sample_rate=SAMPLE_RATE,
            fps=FRAME_RATE,
            frames=frames,
            state_size=zeros.size,
            delay_frames=self._delay,
            warm_up_frames=self._warm_up,
            emotions=emotions.names,
            synonyms=emotions.synonyms,
            names=shapes.NAMES,
            step=model.info.step,
            provenance=model.info.provenance,
            look_strengths={name: looks[name].strength for name in looks if not laid_over[name]},
            trained_on=model.trained_on.astype("<u8").tobytes(),
        )

    @jax.enable_x64(False)
    def to_jax_export(self) -> bytes:
        export = jax.export.export(jax.jit(self._step), platforms=("cpu", "cuda", "tpu"))
        # JAX would store the path of each source file that it traced, and this file is shipped.
        earlier = getattr(jax.config, _TRACEBACK_FRAMES)
        jax.config.update(_TRACEBACK_FRAMES, 0)
        try:
            return bytes(export(*self._inputs).serialize())
        finally:
            jax.config.update(_TRACEBACK_FRAMES, earlier)

    @jax.enable_x64(False)
    def to_onnx(self) -> bytes:
        with needs_extra("onnx"):
            import onnx

            from emoanim.inference import onnx_graph

        inputs = dict(zip(INPUTS, self._inputs, strict=True))
        graph = onnx_graph.translate(self._step, inputs, OUTPUTS)
        facts = msgspec.structs.asdict(self._metadata).items()
        onnx.helper.set_model_props(graph, {k: msgspec.json.encode(v).decode() for k, v in facts})
        return graph.SerializeToString()

    def _step(
        self,
        samples: Float[Array, " samples"],
        emotions: Float[Array, "frames emotions"],
        state: Float[Array, " state"],
    ) -> tuple[Float[Array, "frames 52"], Float[Array, " state"], Float[Array, "frames 3"]]:
        old, frames = self._unravel(state), len(emotions)
        high, low = old.calls.astype(jnp.int32)
        calls = high * _CARRY + low
        heard = jnp.concatenate([old.samples, samples])
        past, windows = Clock(calls * frames, frames, frames).recent(old.emotions, emotions)
        block = Block(
            samples=heard[: self._blocking.samples],
            emotions=jnp.tensordot(_EASING, windows[:_EASE_FRAMES], axes=1),
            phones=None,
            first=calls * frames - self._warm_up - self._delay,
            count=frames,
            style=jnp.asarray(self._style),
            seed=old.seed.astype(jnp.int32),
            rest=self._rest,
        )
        face, weights, head = self._predictor.face.step(self._predictor.arrays, old.face, block)
        counted = jnp.array(divmod(calls + 1, _CARRY), jnp.float32)
        new = _State(old.seed, counted, heard[len(samples) :], past, face)
        return weights, ravel_pytree(new)[0], head
