"""The whole path from samples to weights, as a pure function of flat dictionaries of arrays."""

from collections.abc import Mapping
from typing import Any

import jax
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from emoanim.audio import features
from emoanim.errors import InputError
from emoanim.model.config import ModelConfig
from emoanim.model.transformer import FaceTransformer, Memory

Arrays = Mapping[str, Array]


class Network:
    """A `FaceTransformer` split from its parameters, which go by paths such as "head/bias"."""

    def __init__(self, config: ModelConfig, emotion_count: int) -> None:
        self.config = config
        self._emotion_count = emotion_count
        abstract = nnx.eval_shape(lambda: FaceTransformer(config, emotion_count, nnx.Rngs(0)))
        self._graph, state = nnx.split(abstract)
        self._structure = jax.tree.structure(state)
        self.shapes: dict[str, jax.ShapeDtypeStruct] = _by_path(state)

    def check(self, parameters: Mapping[str, Any]) -> None:
        stored_shapes = {path: array.shape for path, array in parameters.items()}
        if stored_shapes != {path: leaf.shape for path, leaf in self.shapes.items()}:
            raise InputError("the model's weights don't match the settings in its model.json")

    def initial_parameters(self, key: PRNGKeyArray) -> dict[str, Array]:
        return _by_path(nnx.state(FaceTransformer(self.config, self._emotion_count, nnx.Rngs(key))))

    def __call__(
        self,
        parameters: Arrays,
        frontend: Arrays,
        samples: Float[Array, "batch samples"],
        strengths: Float[Array, "batch frames emotions"],
        dropout_key: PRNGKeyArray | None = None,
        rematerialise: bool = False,
    ) -> Float[Array, "batch frames outputs"]:
        """`frontend` is what isn't trained: spectral bases, Whisper, and feature statistics.

        It computes in the type of `parameters`, and returns float32.
        """
        dtype = parameters["head/kernel"].dtype
        audio = _standardised(features.extract(self.config.features, frontend, samples), frontend)
        model = self._model(parameters)
        result = model(audio.astype(dtype), strengths.astype(dtype), dropout_key, rematerialise)
        return result.astype("float32")

    def step(
        self,
        parameters: Arrays,
        frontend: Arrays,
        samples: Float[Array, "batch samples"],
        strengths: Float[Array, "batch frames emotions"],
        memory: Memory,
        count: Int[Array, ""],
    ) -> tuple[Float[Array, "batch frames outputs"], Memory]:
        """For spectral features. See `features.spectral` and `FaceTransformer.step`."""
        audio = _standardised(features.spectral(self.config.features, frontend, samples), frontend)
        return self._model(parameters).step(audio, strengths, memory, count)

    def _model(self, parameters: Arrays) -> FaceTransformer:
        state = jax.tree.unflatten(self._structure, [parameters[path] for path in self.shapes])
        return nnx.merge(self._graph, state)


def _standardised(audio: Array, frontend: Arrays) -> Array:
    return (audio - frontend["feature_mean"]) / frontend["feature_scale"]


def _by_path(state: Any) -> dict:
    leaves = jax.tree.leaves_with_path(nnx.to_pure_dict(state))
    return {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}
