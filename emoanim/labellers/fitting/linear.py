"""The linear fits that several labellers share."""

import itertools

import jax
import numpy as np
import optax
from jaxtyping import Float

from emoanim.labellers.fitting.loop import fit

_STEPS = 500
_OPTIMISER = optax.adam(optax.cosine_decay_schedule(0.03, _STEPS))
_BIAS_INPUT = 3.0  # A constant feature, large enough that the penalty hardly touches it.


def logistic_regression(
    features: Float[np.ndarray, "rows features"],
    targets: Float[np.ndarray, "rows classes"],
    weights: Float[np.ndarray, "rows"],
    penalty: float,
) -> tuple[Float[np.ndarray, "features classes"], Float[np.ndarray, "classes"]]:
    """Returns the kernel and bias that minimise the weighted cross-entropy, with an L2 penalty."""
    features = np.pad(features, [(0, 0), (0, 1)], constant_values=_BIAS_INPUT)
    batch = jax.device_put((features, targets, weights, penalty))
    kernel = np.zeros((features.shape[1], targets.shape[1]), np.float32)
    kernel, _ = fit(_loss, kernel, _OPTIMISER, itertools.repeat(batch, _STEPS), _STEPS)
    return kernel[:-1], _BIAS_INPUT * kernel[-1]


def pca_whitening(
    rows: Float[np.ndarray, "rows width"], count: int, floor: float
) -> Float[np.ndarray, "width count"]:
    """Returns an uncentred PCA projection, whitened where the variance is over `floor`."""
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    return (axes[:, -count:] / np.sqrt(np.abs(variances[-count:]) + floor)).astype(np.float32)


def _loss(kernel: jax.Array, batch: tuple) -> jax.Array:
    features, targets, weights, penalty = batch
    cross_entropy = optax.softmax_cross_entropy(features @ kernel, targets) @ weights
    return cross_entropy + penalty / 2 * (kernel**2).sum()
