"""The state of a run, and the pure functions that advance and score it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Key, PRNGKeyArray

from emoanim.model.forward import Arrays, Network
from emoanim.model.transformer import Prediction
from emoanim.training import losses
from emoanim.training.config import OptimiserConfig, TrainConfig
from emoanim.training.losses import Batch


class State(NamedTuple):
    step: Any
    parameters: dict[str, Any]
    optimiser: Any


def learning_rate(config: TrainConfig, rescheduled: tuple[int, float] | None) -> optax.Schedule:
    """A warm-up and a cosine decay. If `steps` was changed, it eases onto the new curve."""
    settings = config.optimiser
    warmup = min(settings.warmup_steps, config.steps // 2)
    cosine = optax.warmup_cosine_decay_schedule(
        settings.learning_rate / (warmup + 1), settings.learning_rate, warmup, config.steps
    )
    if rescheduled is None:
        return cosine
    start, rate = rescheduled
    ramp = max((config.steps - start) // 4, 1)
    share = optax.linear_schedule(0.0, 1.0, ramp, transition_begin=start)
    return lambda step: rate + share(step) * (cosine(step) - rate)


class Learner:
    """Holds only what is fixed for the run, so that its methods can be jitted."""

    def __init__(
        self, config: TrainConfig, emotion_count: int, rescheduled: tuple[int, float] | None = None
    ) -> None:
        self.config = config
        self.network = Network(config.model, emotion_count)
        settings = config.optimiser
        self.schedule = learning_rate(config, rescheduled)
        self.optimiser = optax.chain(
            optax.clip_by_global_norm(settings.clip_norm or jnp.inf),
            _update_rule(settings, self.schedule),
        )

    def initial_state(self, given: Arrays) -> State:
        """Random parameters, except for those `given`."""
        parameters = self.network.initial_parameters(jax.random.key(self.config.seed)) | dict(given)
        return State(jnp.int32(0), parameters, self.optimiser.init(self._trained(parameters)))

    def train_step(
        self, state: State, frontend: Arrays, batch: Batch
    ) -> tuple[State, dict[str, Array]]:
        trained = self._trained(state.parameters)
        key = jax.random.fold_in(jax.random.key(self.config.seed), state.step)

        def loss(trained: Arrays, part: Batch, key: PRNGKeyArray) -> tuple[Array, dict[str, Array]]:
            prediction = self.predict({**state.parameters, **trained}, frontend, part, key)
            total, terms = losses.total_loss(self.config, prediction, part)
            return total, {"loss": total, **{f"loss/{name}": term for name, term in terms.items()}}

        gradients, metrics = _mean_over_parts(
            lambda part, key: jax.grad(loss, has_aux=True)(trained, part, key),
            batch,
            jax.random.split(key, self.config.scale.accumulate),
        )
        updates, optimiser = self.optimiser.update(gradients, state.optimiser, trained)
        parameters = state.parameters | optax.apply_updates(trained, updates)
        metrics |= {
            "gradient_norm": optax.tree.norm(gradients),
            "parameter_norm": optax.tree.norm(parameters),
            "learning_rate": jnp.asarray(self.schedule(state.step)),
        }
        return State(state.step + 1, parameters, optimiser), metrics

    def validation_step(
        self, parameters: Arrays, frontend: Arrays, batch: Batch
    ) -> dict[str, Array]:
        prediction = self.predict(parameters, frontend, batch)
        mask = batch["is_known"]
        predicted, tracked = (
            _centred(jnp.maximum(losses.lip_gap(self.config.model.output, values), 0), mask)
            for values in (prediction.outputs, batch["targets"])
        )
        spread, true_spread = (jnp.sqrt((gap**2).sum() + 1e-6) for gap in (predicted, tracked))
        return {
            "loss": losses.total_loss(self.config, prediction, batch)[0],
            "lip_r": (predicted * tracked).sum() / (spread * true_spread),
            "amplitude": spread / true_spread,
        }

    def predict(
        self, parameters: Arrays, frontend: Arrays, batch: Batch, key: PRNGKeyArray | None = None
    ) -> Prediction:
        scale = self.config.scale
        # The optimiser keeps float32, and only the arithmetic is lowered.
        # The head stays too, since bfloat16 would set the jaw in steps of a tenth of a millimetre.
        lowered = {
            path: array if path.startswith("head/") else array.astype(scale.precision)
            for path, array in parameters.items()
        }
        inputs = batch["samples"], batch["strengths"], key, scale.rematerialise
        return self.network(lowered, frontend, *inputs, batch.get("is_live"), batch.get("heard"))

    def _trained(self, parameters: Arrays) -> dict[str, Array]:
        is_frozen = self.config.freezes
        return {path: array for path, array in parameters.items() if not is_frozen(path)}


def _update_rule(
    settings: OptimiserConfig, schedule: optax.Schedule
) -> optax.GradientTransformation:
    def matrices(parameters: Arrays) -> dict[str, bool]:
        return {path: array.ndim > 1 for path, array in parameters.items()}

    def hidden_matrices(parameters: Arrays) -> dict[str, Any]:
        return {
            path: optax.contrib.MuonDimensionNumbers()
            if path.endswith("kernel") and not path.startswith(("emotion_in", "head"))
            else None
            for path in parameters
        }

    if settings.kind == "adamw":
        return optax.adamw(schedule, b2=0.98, weight_decay=settings.weight_decay, mask=matrices)
    return optax.contrib.muon(
        schedule,
        weight_decay=settings.weight_decay,
        adam_b2=0.98,
        muon_weight_dimension_numbers=hidden_matrices,
        consistent_rms=0.2,  # As large as AdamW's updates, so that one learning rate serves both.
    )


def _mean_over_parts(function: Any, batch: Batch, keys: Key[Array, "parts"]) -> Any:
    """Gradient accumulation. Each part takes every nth row, so that rows stay on their devices."""
    count = len(keys)
    if count == 1:
        return function(batch, keys[0])
    parts = jax.tree.map(lambda a: a.reshape(-1, count, *a.shape[1:]).swapaxes(0, 1), batch)

    def add(total: Any, item: tuple) -> tuple[Any, None]:
        return jax.tree.map(lambda old, new: old + new / count, total, function(*item)), None

    shapes = jax.eval_shape(function, jax.tree.map(lambda a: a[0], parts), keys[0])
    return jax.lax.scan(add, jax.tree.map(jnp.zeros_like, shapes), (parts, keys))[0]


def _centred(values: Array, mask: Array) -> Array:
    mean = (values * mask).sum(axis=1, keepdims=True) / jnp.maximum(
        mask.sum(axis=1, keepdims=True), 1
    )
    return (values - mean) * mask
