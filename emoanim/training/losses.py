"""The losses. Each is a plain mean over examples, so that splitting a batch doesn't change it."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from emoanim import plugins
from emoanim.audio.hints import Hints
from emoanim.audio.phones import CLASSES
from emoanim.face import landmarks, mouth, shapes, visemes
from emoanim.model.transformer import Prediction
from emoanim.training.config import HINT_WIDTH, LossConfig, TrainConfig
from emoanim.training.video_loss import video_loss

Batch = dict[str, Array]
_Outputs = Float[Array, "batch frames outputs"]
_SMALL_ERROR = 0.05
_LOGIT_SCALE, _MOVEMENT_WEIGHT = 3.0, 1.5
_GAP_SOFTENING_MM = 2.0
_OPEN_MM, _CLOSURE_FRAMES = 5.0, 8


@jax.default_matmul_precision("float32")  # By default, a TPU multiplies in bfloat16.
def total_loss(
    config: TrainConfig, prediction: Prediction, batch: Batch, progress: Array | float = 1.0
) -> tuple[Array, dict[str, Array]]:
    """Returns the loss, and its parts by name. `progress` is the share of the steps taken."""
    parts: dict[str, Array] = {}
    if config.loss.parameters:
        # A new model that can't yet hear a closure would shut its lips on everything.
        ramp = 1.0 if config.init else progress
        terms = parameter_losses(config.model.output, prediction.outputs, batch, config.loss, ramp)
        parts |= {name: config.loss.parameters * term for name, term in terms.items()}
    if config.loss.video:
        parts["video"] = config.loss.video * video_loss(prediction.outputs, batch)
    if config.loss.hints:
        parts["hints"] = config.loss.hints * hint_loss(prediction.speech, batch)
    for path, weight in config.loss.extra.items():
        parts[path.partition(":")[2]] = weight * plugins.find(path)(prediction, batch)
    return jnp.stack(list(parts.values())).sum(), parts


def parameter_losses(
    kind: str, outputs: _Outputs, batch: Batch, loss: LossConfig, ramp: Array | float = 1.0
) -> dict[str, Array]:
    """Returns the losses against the labels: on each output, the lip gap, and its velocity."""
    targets, is_known = batch["targets"], batch["is_known"]
    error = outputs - targets
    if kind != "landmarks":
        # Hidden shapes still count toward the gap. Stopping that gradient would make training
        # diverge, with the jaw opening ever wider against mouthClose.
        error *= 1 - batch["hides_lip_shapes"][..., None] * visemes.SHAPES
    if kind == "weights":
        # Clipping will undo an overshoot, and allowing one lets a shape rest at exactly 0.
        is_clipped = ((targets <= 0) & (error < 0)) | ((targets >= 1) & (error > 0))
        error = jnp.where(is_clipped, 0.1 * error, error)
    sizes = _soft_abs(error, _SMALL_ERROR)
    if kind != "landmarks":
        sizes *= 1 + loss.lip_shapes * (error < 0) * visemes.SHAPES
    per_frame = 20 * sizes.mean(axis=-1) if kind == "landmarks" else 0.4 * sizes @ ~shapes.GENERATED

    # Under the root, a millimetre at closure counts for more than one in a wide vowel.
    true_gap = lip_gap(kind, targets)
    gap_error = _root(lip_gap(kind, outputs)) - _root(true_gap)
    gap_sizes = _soft_abs(gap_error, 0.3) * (1 + ramp * loss.closures * _is_closure(true_gap))
    velocity_error = (
        _soft_abs(jnp.diff(gap_error, axis=1), 0.2) * is_known[:, 1:] * is_known[:, :-1]
    )
    return {
        "parameters": (per_frame * is_known).mean(),
        "lip_gap": loss.lip_gap * (gap_sizes * is_known).mean(),
        "lip_velocity": loss.lip_velocity * velocity_error.mean(),
    }


def hint_loss(speech: Float[Array, "batch frames width"], batch: Batch) -> Array:
    """Returns the distillation loss, against the probe's phones, PCA components and lip movement.

    The speech layers' first channels are compared directly, so the model needs no head for it.
    """
    hints, channels = Hints.of(batch["hints"]), jax.nn.standardize(speech)
    logits, components = jnp.split(channels[..., :HINT_WIDTH], [len(CLASSES)], -1)
    surprise = -(hints.phones * jax.nn.log_softmax(_LOGIT_SCALE * logits)).sum(axis=-1)
    error = ((components - hints.components) ** 2).mean(axis=-1)
    voice = 1 - hints.phones[..., 0]  # Without one, the probe's movement is only noise.
    error += _MOVEMENT_WEIGHT * voice * (channels[..., HINT_WIDTH] - hints.movement) ** 2
    return (0.5 * (0.5 * surprise + error) * batch["has_hints"]).mean()


def lip_gap(kind: str, outputs: _Outputs) -> Float[Array, "batch frames"]:
    """Returns the lip gap in millimetres. Below zero, the lips are pressed together."""
    if kind == "landmarks":
        upper, lower = (outputs[..., 3 * index + 1] for index in landmarks.LIP_MIDDLES)
        return (upper - lower) * landmarks.DISPLACEMENT_UNIT_MM
    return jnp.matmul(jnp.clip(outputs, 0, 1), mouth.LIP_GAP_MM, precision="float32")


def _is_closure(gap_mm: Float[Array, "batch frames"]) -> Bool[Array, "batch frames"]:
    """Marks the frames that are shut between two openings, as on a b and not in a pause."""
    before, after = (
        jax.lax.reduce_window(
            gap_mm, -jnp.inf, jax.lax.max, (1, _CLOSURE_FRAMES + 1), (1, 1), [(0, 0), padding]
        )
        for padding in ((_CLOSURE_FRAMES, 0), (0, _CLOSURE_FRAMES))
    )
    return (gap_mm < mouth.SHUT_MM) & (jnp.minimum(before, after) > _OPEN_MM)


def _soft_abs(x: Array, softness: float) -> Array:
    return jnp.sqrt(x**2 + softness**2) - softness


def _root(gap_mm: Array) -> Array:
    return jnp.sqrt(jnp.maximum(gap_mm, 0) + _GAP_SOFTENING_MM) + 0.1 * jnp.minimum(gap_mm, 0)
