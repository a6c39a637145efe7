"""The face as one pure function: from a state and a block of sound to the next state and frames.

Files, streams, batches of streams and exports all run `Face.step`. It runs the network, and then
the stages that `motion/stages.py` lists.
"""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from emoanim.audio import features, spectrum
from emoanim.audio.clock import SAMPLES_PER_FRAME
from emoanim.face import landmarks
from emoanim.inference import blocks
from emoanim.model.cache import empty_cache
from emoanim.model.config import CROSSFADE_FRAMES
from emoanim.model.store import StoredModel
from emoanim.motion import stages
from emoanim.motion.emotion_set import EmotionSet
from emoanim.motion.stage import Clock, Context, Frames, Scales, chain

_Outputs = Float[Array, "frames outputs"]
_FADE_OUT = np.linspace(1, 0, CROSSFADE_FRAMES + 2, dtype=np.float32)[1:-1, None]


class Arrays(NamedTuple):
    """A model's arrays, which are arguments of the step so that it compiles without them."""

    parameters: Mapping[str, Any]
    frontend: Mapping[str, Any]  # The model's constants, and any pretrained encoder.
    silent: Any  # From `Face.in_silence`. Only a scale of the lips other than 1 reads it.


class Face:
    """The step of one model, for one set of emotions. Nothing in it changes."""

    def __init__(self, model: StoredModel, emotions: EmotionSet) -> None:
        self._model, self._config, self._emotions = model, model.info.config, emotions
        self._motion = stages.whole_face(emotions) if self._config.gives_weights else chain()
        self.outputs = len(model.parameters["head/bias"])
        tail = np.zeros((CROSSFADE_FRAMES, self.outputs), np.float32)
        self._state = (
            empty_cache(self._config) if self._config.is_causal else tail,
            self._motion.state,
        )
        self.state_size = sum(leaf.size for leaf in jax.tree.leaves(self._state))

    def step(
        self, arrays: Arrays, state: Float[Array, " state"], block: blocks.Block
    ) -> tuple[Float[Array, " state"], _Outputs, Float[Array, "frames 3"]]:
        """Returns the next state, the block's weights or landmarks, and the head's angles.

        The state starts as zeros. It is one vector, since that is cheap to batch and to export.
        """
        cache, motion = ravel_pytree(self._state)[1](state)
        style = Scales(*block.style)
        emotions = jnp.minimum(style.expression * block.emotions, 1)
        shape = blocks.blocking(self._config, len(emotions))
        # The network isn't told of an emotion whose pose a user has replaced.
        told = (emotions * ~self._emotions.is_laid_over)[:, : len(self._model.info.emotions)]
        run = self._causal if self._config.is_causal else self._windowed
        cache, outputs = run(arrays, cache, block, told, shape)
        own = slice(shape.emotions_before, shape.emotions_before + shape.frames)

        with jax.default_matmul_precision("highest"):  # These are tiny, and decide closures.
            # The lips' scale acts on the difference from a silent face with the same emotions.
            silent = arrays.silent[0] + told[own] @ (arrays.silent[1:] - arrays.silent[0])
            outputs += (style.lips - 1) * (outputs - silent)
            clock = Clock(block.first, block.count, shape.frames)
            heard = amplitude(block.samples[shape.samples_before :], shape.frames)
            context = Context(
                clock, emotions[own], heard, block.phones, style, block.seed, arrays.frontend
            )
            if self._config.gives_weights:
                face = (outputs + block.rest).clip(0, 1)
            else:
                rest = arrays.frontend["rest_landmarks"].ravel()
                face = rest + outputs * landmarks.DISPLACEMENT_UNIT_MM
            motion, frames = self._motion.update(motion, Frames.still(face), context)
        return ravel_pytree((cache, motion))[0], frames.weights, frames.head

    def in_silence(self, arrays: Arrays) -> Float[Array, "faces outputs"]:
        """Returns the network's output in silence: when neutral, and then under each emotion."""
        config, count = self._config, len(self._model.info.emotions)
        frames = max(config.window_frames, config.frames_before + 1 + config.frames_after)
        silence = jnp.zeros((1, frames * SAMPLES_PER_FRAME))
        heard = features.extract(config.features, arrays.frontend, silence, config.encoder_config)
        strengths = jnp.eye(count + 1, count, -1)[:, None].repeat(frames, axis=1)
        prediction = self._network(
            arrays.parameters,
            arrays.frontend,
            silence.repeat(count + 1, axis=0),
            strengths,
            heard=heard.repeat(count + 1, axis=0),
        )
        return prediction.outputs[:, config.frames_before]

    def _causal(
        self, arrays: Arrays, cache: Any, block: blocks.Block, told: Array, shape: blocks.Blocking
    ) -> tuple[Any, _Outputs]:
        start = shape.samples_before + blocks.spectra_start(self._config)
        samples = block.samples[start : start + len(told) * SAMPLES_PER_FRAME + spectrum.OVERLAP]
        return self._network.step(
            arrays.parameters, arrays.frontend, cache, samples, told, block.count
        )

    def _windowed(
        self, arrays: Arrays, tail: Any, block: blocks.Block, told: Array, shape: blocks.Blocking
    ) -> tuple[Any, _Outputs]:
        """An encoder's features depend on their whole window, so each fades into the next."""
        window = self._network(arrays.parameters, arrays.frontend, block.samples[None], told[None])
        kept = window.outputs[0, shape.emotions_before :][: shape.frames + CROSSFADE_FRAMES]
        fading = (block.first > 0) * _FADE_OUT * (tail - kept[:CROSSFADE_FRAMES])
        return kept[shape.frames :], kept[: shape.frames].at[:CROSSFADE_FRAMES].add(fading)

    @functools.cached_property
    def _network(self) -> Any:
        from emoanim.model.forward import Network  # Late, since a kept trace needs no Flax.

        network = Network(self._config, len(self._model.info.emotions))
        network.check(self._model.parameters)
        return network


def amplitude(samples: Float[Any, " samples"], frames: int) -> Float[Any, " frames"]:
    """Returns the amplitude that the stages follow, for the first `frames` of `samples`."""
    early = samples[blocks.STRESS_LEAD_FRAMES * SAMPLES_PER_FRAME :][: frames * SAMPLES_PER_FRAME]
    return early.reshape(frames, SAMPLES_PER_FRAME).std(axis=1)
