"""The whole path from samples to weights, as a pure function of flat dictionaries of arrays."""

from collections.abc import Mapping
from typing import Any

import jax
from flax import nnx
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from emoanim.audio import features
from emoanim.errors import InputError
from emoanim.model.config import ModelConfig
from emoanim.model.memory import empty_memory
from emoanim.model.transformer import FaceTransformer, Prediction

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
        is_live: Bool[Array, " batch"] | None = None,
        heard: Float[Array, "batch frames features"] | None = None,
    ) -> Prediction:
        """`frontend` is what isn't trained: spectral bases, Whisper, and feature statistics.

        It computes in the type of `parameters`, and returns float32. `heard` are the features of
        `samples`, if they are known already.
        """
        dtype = parameters["emotion_in/kernel"].dtype
        if heard is None:
            heard = features.extract(self.config.features, frontend, samples, self.config.encoder)
        inputs = _standardised(heard, frontend).astype(dtype), strengths.astype(dtype)
        result = self._model(parameters)(*inputs, dropout_key, rematerialise, is_live)
        return Prediction(*(part.astype("float32") for part in result))

    def step(
        self,
        parameters: Arrays,
        frontend: Arrays,
        samples: Float[Array, " samples"],
        strengths: Float[Array, "frames emotions"],
        state: Float[Array, " state"],
        count: Int[Array, ""],
    ) -> tuple[Float[Array, "frames outputs"], Float[Array, " state"]]:
        """For spectral features: one sound goes on by `count` frames, and the rest are padding.

        `state` is its `Memory` as one vector, which is cheap to move. `features.spectral` and
        `FaceTransformer.step` say how the inputs line up.
        """
        memory = ravel_pytree(empty_memory(self.config))[1](state)
        kind, model = self.config.features, self._model(parameters)
        audio, power = features.spectral(kind, frontend, samples[None], memory.power)
        outputs, extended = model.step(_standardised(audio, frontend), strengths[None], memory)

        def latest(old: Array, rows: Array) -> Array:
            return jax.lax.dynamic_slice_in_dim(rows, count, old.shape[1], axis=1)

        remembered = jax.tree.map(latest, memory, extended._replace(power=power))
        return outputs[0], ravel_pytree(remembered)[0]

    def _model(self, parameters: Arrays) -> FaceTransformer:
        state = jax.tree.unflatten(self._structure, [parameters[path] for path in self.shapes])
        return nnx.merge(self._graph, state)


def _standardised(audio: Array, frontend: Arrays) -> Array:
    return (audio - frontend["feature_mean"]) / frontend["feature_scale"]


def _by_path(state: Any) -> dict:
    leaves = jax.tree.leaves_with_path(nnx.to_pure_dict(state))
    return {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}
