"""The three-layer perceptron that the recogniser and the solver both apply to each frame."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

LAYERS = 3


def initial_parameters(sizes: Sequence[int], rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Draws the parameters of an MLP whose layers have these widths, starting with its input."""
    parameters = {}
    for layer in range(LAYERS):
        kernel = rng.normal(0, sizes[layer] ** -0.5, sizes[layer : layer + 2])
        parameters[f"kernel{layer}"] = kernel.astype(np.float32)
        parameters[f"bias{layer}"] = np.zeros(sizes[layer + 1], np.float32)
    return parameters


def apply_mlp(
    arrays: Mapping[str, Any], features: Float[Any, "frames inputs"]
) -> Float[Any, "frames outputs"]:
    """Runs the MLP on each frame, for NumPy and JAX arrays alike."""
    xp = features.__array_namespace__()
    x = features
    for layer in range(LAYERS):
        if layer:
            x = x * (1 + xp.tanh(0.85 * x)) / 2  # Close to GELU.
        x = x @ arrays[f"kernel{layer}"] + arrays[f"bias{layer}"]
    return x


def softmax(logits: Float[np.ndarray, "rows classes"]) -> Float[np.ndarray, "rows classes"]:
    return np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
