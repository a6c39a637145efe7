"""The three-layer perceptron that the recogniser and the solver both apply to each frame."""

from collections.abc import Mapping
from typing import Any

from jaxtyping import Float

LAYERS = 3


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
