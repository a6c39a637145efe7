"""The whole path from samples to weights, as a pure function of flat dictionaries of arrays."""

from collections.abc import Mapping
from typing import Any

import jax
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from emoanim.audio import features
from emoanim.errors import InputError
from emoanim.model.cache import StreamCache
from emoanim.model.config import ModelConfig
from emoanim.model.transformer import PLAIN, FaceTransformer, Layout, Prediction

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
        layout: Layout = PLAIN,
        is_live: Bool[Array, " batch"] | None = None,
        heard: Float[Array, "batch frames features"] | None = None,
        style: Float[Array, "batch width"] | None = None,
    ) -> Prediction:
        """Runs the forward pass in the type of `parameters`, and returns float32.

        Args:
            frontend: The arrays that aren't trained: spectral bases, any encoder, and feature
                statistics.
            is_live: Marks the rows that skip the long layers, as streams do.
            heard: The features of `samples`, if they are known already.
            style: Each row's speaker embedding.
        """
        dtype = parameters["emotion_in/kernel"].dtype
        if heard is None:
            heard = features.extract(
                self.config.features, frontend, samples, self.config.encoder_config
            )
        inputs = _standardised(heard, frontend).astype(dtype), strengths.astype(dtype)
        result = self.module(parameters)(*inputs, dropout_key, layout, is_live, style)
        return Prediction(*(part.astype("float32") for part in result))

    def step(
        self,
        parameters: Arrays,
        frontend: Arrays,
        cache: StreamCache,
        samples: Float[Array, " samples"],
        strengths: Float[Array, "frames emotions"],
        count: Int[Array, ""] | int,
    ) -> tuple[StreamCache, Float[Array, "frames outputs"]]:
        """Runs one step of a stream over `count` frames. The rest of the inputs are padding.

        It needs spectral features. `features.spectral` and `FaceTransformer.step` say how the
        inputs line up.
        """
        kind, model = self.config.features, self.module(parameters)
        audio, power = features.spectral(kind, frontend, samples[None], cache.power)
        outputs, extended = model.step(_standardised(audio, frontend), strengths[None], cache)

        def latest(old: Array, rows: Array) -> Array:
            return jax.lax.dynamic_slice_in_dim(rows, count, old.shape[1], axis=1)

        return jax.tree.map(latest, cache, extended._replace(power=power)), outputs[0]

    def module(self, parameters: Arrays) -> FaceTransformer:
        """Returns the Flax module with these parameters in it."""
        state = jax.tree.unflatten(self._structure, [parameters[path] for path in self.shapes])
        return nnx.merge(self._graph, state)


def _standardised(audio: Array, frontend: Arrays) -> Array:
    return (audio - frontend["feature_mean"]) / frontend["feature_scale"]


def _by_path(state: Any) -> dict:
    leaves = jax.tree.leaves_with_path(nnx.to_pure_dict(state))
    return {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}
