"""The train state, the optimiser, the pure `train_step` and `eval_step`, and their sharding."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import msgspec
import optax
from jaxtyping import Array, Key, PRNGKeyArray

from emoanim.model.forward import Arrays, Network
from emoanim.model.store import SPEAKER_STYLES, STYLE_GAIN
from emoanim.model.transformer import Layout, Prediction
from emoanim.training import augment, losses, sharding
from emoanim.training.config import OptimiserConfig, TrainConfig
from emoanim.training.losses import Batch
from emoanim.training.throughput import count_flops

_REMAT_POLICIES = {
    True: jax.checkpoint_policies.nothing_saveable,
    "products": jax.checkpoint_policies.dots_with_no_batch_dims_saveable,
}


class TrainState(NamedTuple):
    step: Any
    parameters: dict[str, Any]
    optimiser: Any


def learning_rate(config: TrainConfig, rescheduled: tuple[int, float] | None) -> optax.Schedule:
    """Returns the schedule: warm-up, any plateau, and decay.

    Args:
        rescheduled: If `steps` was changed, the step and the rate from which to ease onto the new
            curve.
    """
    settings = config.optimiser
    warmup = min(settings.warmup_steps, config.steps // 2)
    peak, falling = settings.learning_rate, round(settings.decay_share * (config.steps - warmup))
    if settings.decay == "cosine":
        decay = optax.cosine_decay_schedule(peak, max(falling, 1), settings.final_share)
    else:
        decay = optax.linear_schedule(peak, peak * settings.final_share, max(falling, 1))
    rise = optax.linear_schedule(peak / (warmup + 1), peak, warmup)
    planned = optax.join_schedules([rise, decay], [config.steps - falling])
    if rescheduled is None:
        return planned
    start, rate = rescheduled
    ramp = max((config.steps - start) // 4, 1)
    share = optax.linear_schedule(0.0, 1.0, ramp, transition_begin=start)
    return lambda step: rate + share(step) * (planned(step) - rate)


class StepFunctions:
    """The pure functions of training. It holds only what is fixed, so they can be jitted."""

    def __init__(
        self,
        config: TrainConfig,
        emotion_count: int,
        rescheduled: tuple[int, float] | None = None,
        speaker_count: int = 0,
        mesh: Any = None,
    ) -> None:
        self.config, self._speaker_count, self.mesh = config, speaker_count, mesh
        policy = _REMAT_POLICIES.get(config.scale.rematerialise)
        self._layout = Layout(config.scale.scan_layers, policy)
        if mesh is not None:
            pin = functools.partial(
                jax.lax.with_sharding_constraint, shardings=sharding.by_rows(mesh)
            )
            self._layout = self._layout._replace(constrain=pin)
        self._emotion_count = emotion_count
        self.network = Network(config.model, emotion_count)
        settings = config.optimiser
        self.schedule = learning_rate(config, rescheduled)
        self.optimiser = optax.chain(
            optax.clip_by_global_norm(settings.clip_norm or jnp.inf),
            _update_rule(settings, self.schedule),
        )

    def initial_state(self, given: Arrays) -> TrainState:
        """Returns a state with random parameters, except for those `given`."""
        parameters = self.network.initial_parameters(jax.random.key(self.config.seed))
        if self._speaker_count:
            parameters[SPEAKER_STYLES] = jnp.zeros((self._speaker_count, self.config.model.width))
        parameters |= given
        return TrainState(jnp.int32(0), parameters, self.optimiser.init(self._trained(parameters)))

    def train_step(
        self, state: TrainState, frontend: Arrays, batch: Batch
    ) -> tuple[TrainState, dict[str, Array]]:
        """Takes one optimiser step, and returns the new state with the losses and the norms.

        `frontend` holds the arrays that aren't trained. docs/research.md lists the keys of `batch`.
        """
        trained = self._trained(state.parameters)
        if "channel" in batch:
            batch = batch | {"samples": self._through_channels(batch["samples"], batch["channel"])}
        key = jax.random.fold_in(jax.random.key(self.config.seed), state.step)

        def loss(trained: Arrays, part: Batch, key: PRNGKeyArray) -> tuple[Array, dict[str, Array]]:
            prediction = self.predict({**state.parameters, **trained}, frontend, part, key)
            progress = state.step / self.config.steps
            total, terms = losses.total_loss(self.config, prediction, part, progress)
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
        return TrainState(state.step + 1, parameters, optimiser), metrics

    @functools.cached_property
    def abstract_state(self) -> TrainState:
        """The state's shapes, with the sharding of each array on the mesh."""
        shapes = jax.eval_shape(self.initial_state, {})
        places = sharding.split_large_arrays(shapes, self.mesh)
        return jax.tree.map(lambda shape, place: shape.update(sharding=place), shapes, places)

    @functools.cached_property
    def sharded_step(self) -> Any:
        """`train_step`, jitted for the mesh. It donates the state, and also takes a stop flag."""

        def step(state: TrainState, frontend: Arrays, batch: Batch, stop: Array) -> tuple:
            # Hosts must stop on the same step, so a request to stop travels through the devices.
            state, metrics = self.train_step(state, frontend, batch)
            return state, metrics | {"stop": stop.max()}

        split = sharding.of(self.abstract_state)
        whole, rows = sharding.replicated(self.mesh), sharding.by_rows(self.mesh)
        inputs = split, whole, rows, rows
        return jax.jit(step, in_shardings=inputs, out_shardings=(split, whole), donate_argnums=0)

    def flops(self, *arguments: Any) -> float:
        """Returns the FLOPs of `sharded_step`. As MFU is defined, remat adds none."""
        if not self.config.scale.rematerialise:
            return count_flops(self.sharded_step.trace(*arguments).jaxpr.jaxpr)
        scale = msgspec.structs.replace(self.config.scale, rematerialise=False)
        config = msgspec.structs.replace(self.config, scale=scale)
        plain = StepFunctions(config, self._emotion_count, None, self._speaker_count, self.mesh)
        return plain.flops(*arguments)

    def eval_step(self, parameters: Arrays, frontend: Arrays, batch: Batch) -> dict[str, Array]:
        """Returns the loss, and the lip gap's correlation and amplitude against the labels'."""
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
        """Runs the forward pass in mixed precision. Dropout needs a `key`."""
        scale = self.config.scale
        # The optimiser keeps float32, and only the arithmetic is lowered.
        # The head stays too, since bfloat16 would set the jaw in steps of a tenth of a millimetre.
        lowered = {
            path: array if path.startswith("head/") else array.astype(scale.precision)
            for path, array in parameters.items()
        }
        style = None
        if (styles := lowered.get(SPEAKER_STYLES)) is not None:
            chosen = jax.nn.one_hot(batch["speaker"], len(styles), dtype=styles.dtype)
            style = STYLE_GAIN * chosen @ styles
        inputs = batch["samples"], batch["strengths"], key, self._layout, batch.get("is_live")
        return self.network(lowered, frontend, *inputs, batch.get("heard"), style)

    def _through_channels(self, samples: Array, channels: Array) -> Array:
        apply = jax.vmap(augment.through_channel)
        if self.mesh is not None:  # Left to itself, XLA would gather every row for the FFT.
            rows = sharding.by_rows(self.mesh).spec
            apply = jax.shard_map(
                apply, mesh=self.mesh, in_specs=rows, out_specs=rows, check_vma=False
            )
        return apply(samples, channels)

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
        return optax.adamw(
            schedule, settings.b1, settings.b2, weight_decay=settings.weight_decay, mask=matrices
        )
    return optax.contrib.muon(
        schedule,
        weight_decay=settings.weight_decay,
        adam_b1=settings.b1,
        adam_b2=settings.b2,
        muon_weight_dimension_numbers=hidden_matrices,
        consistent_rms=0.2,  # As large as AdamW's updates, so that one learning rate serves both.
    )


def _mean_over_parts(function: Any, batch: Batch, keys: Key[Array, "parts"]) -> Any:
    """Accumulates gradients. Each microbatch takes every nth row, so rows stay on their devices."""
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
