"""The one optimisation loop of the small networks: probe, sync model, solver and recognisers."""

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
    """Takes a step on each batch as it is read. Returns the parameters, and each step's loss."""
    step = jax.jit(functools.partial(_train_step, loss, optimiser))
    state, losses = (parameters, optimiser.init(parameters)), []
    for batch in tqdm(batches, total=steps, unit="step", leave=False, disable=None):
        state, value = step(state, batch)
        losses.append(value)
    return jax.device_get(state[0]), [float(value) for value in losses]


def fit_in_memory(
    loss: _Loss, parameters: _Parameters, optimiser: optax.GradientTransformation, batches: Any
) -> _Parameters:
    """Takes a step on each row of `batches` in one `lax.scan`, which suits very short steps."""
    step = functools.partial(_train_step, loss, optimiser)
    return jax.lax.scan(step, (parameters, optimiser.init(parameters)), batches)[0][0]


def _train_step(
    loss: _Loss, optimiser: optax.GradientTransformation, state: tuple, batch: Any
) -> tuple[tuple, jax.Array]:
    parameters, optimiser_state = state
    value, gradients = jax.value_and_grad(loss)(parameters, batch)
    updates, optimiser_state = optimiser.update(gradients, optimiser_state, parameters)
    return (optax.apply_updates(parameters, updates), optimiser_state), value
