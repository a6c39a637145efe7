"""The one optimisation loop of the labellers."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import jax
import optax
from tqdm import tqdm

_Parameters = TypeVar("_Parameters")
_Loss = Callable[[Any, Any], jax.Array]  # Of the parameters and one batch.


def fit(
    loss: _Loss,
    parameters: _Parameters,
    optimiser: optax.GradientTransformation,
    batches: Iterable[Any],
    steps: int,
) -> tuple[_Parameters, list[float]]:
    """Takes a step on each batch. Returns the parameters, and each step's loss.

    A data set that fits in memory may be part of every batch: a device array isn't copied.
    """
    state, losses = (parameters, optimiser.init(parameters)), []
    for batch in tqdm(batches, total=steps, unit="step", leave=False, disable=None):
        state, value = _step(loss, optimiser, state, batch)
        losses.append(value)
    return jax.device_get(state[0]), [float(value) for value in losses]


@functools.partial(jax.jit, static_argnums=(0, 1))
def _step(
    loss: _Loss, optimiser: optax.GradientTransformation, state: tuple, batch: Any
) -> tuple[tuple, jax.Array]:
    parameters, optimiser_state = state
    value, gradients = jax.value_and_grad(loss)(parameters, batch)
    updates, optimiser_state = optimiser.update(gradients, optimiser_state, parameters)
    return (optax.apply_updates(parameters, updates), optimiser_state), value
