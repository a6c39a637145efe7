"""A loss term of one's own. In this folder:

emoanim train tiny --data DATASET --workdir DIR 'loss.extra={"smoothness:acceleration": 20}'
"""

import jax
import jax.numpy as jnp

from emoanim.model.transformer import Prediction


def acceleration(prediction: Prediction, batch: dict[str, jax.Array]) -> jax.Array:
    """Penalises sudden changes of speed, in the frames whose labels are known."""
    change = jnp.diff(prediction.outputs, n=2, axis=1)
    return ((change**2).sum(axis=-1) * batch["is_known"][:, 1:-1]).mean()
