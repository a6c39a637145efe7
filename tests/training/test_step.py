"""The parts of training that need no run."""

import jax
import numpy as np
import pytest

from benchmarks.generated import make_record
from emoanim.audio import features
from emoanim.dataset.reader import Dataset
from emoanim.dataset.view import RecordView
from emoanim.errors import InputError, InputWarning
from emoanim.face import mouth, shapes
from emoanim.face.poses import load_poses
from emoanim.model.transformer import Prediction
from emoanim.training import augment, losses, video_loss
from emoanim.training.config import load_config, shipped_configs
from emoanim.training.plan import make_plan
from emoanim.training.sampling import Mixture
from emoanim.training.step import StepFunctions
from tests.conftest import SMALL

RECORD = make_record("a.mp4", "a", "neutral", 3.0, seed=0, crops=True)


@pytest.mark.parametrize("name", shipped_configs())
def test_every_config_has_consistent_shapes(name):
    config = load_config(name)
    functions = StepFunctions(config, 8)
    assert jax.eval_shape(functions.initial_state, {}).parameters["head/bias"].shape == (52,)


def test_accumulation_scan_and_remat_give_the_same_step_and_bfloat16_a_near_one(dataset):
    frontend = features.spectral_bases() | {
        "feature_mean": np.zeros(160, "f"),
        "feature_scale": np.ones(160, "f"),
    }
    results = []
    looped = "scale.accumulate=4 scale.scan_layers=true scale.rematerialise=products"
    for settings in "seed=0", looped, "scale.precision=bfloat16":
        config = load_config("tiny", [*SMALL, "model.layers=2", *settings.split()])
        functions = StepFunctions(config, len(load_poses().weights))
        state, step = jax.jit(functions.initial_state)({}), jax.jit(functions.train_step)
        for batch in make_plan(config, [str(dataset)], []).training.batches(range(3)):
            state, metrics = step(state, frontend, batch)
        results.append([metrics["loss"], metrics["gradient_norm"]])
    np.testing.assert_allclose(results[1], results[0], rtol=1e-3)
    np.testing.assert_allclose(results[2], results[0], rtol=0.1)
    assert not np.allclose(results[2], results[0], rtol=1e-5)


@pytest.mark.parametrize(
    ("setting", "operation"),
    [
        ("scale.accumulate=4", "scan"),
        ("scale.scan_layers=true", "scan"),
        ("scale.rematerialise=true", "remat"),
        ("scale.rematerialise=products", "DotsSaveable"),
        ("scale.precision=bfloat16", "bf16"),
    ],
)
def test_each_scale_setting_changes_the_step(dataset, setting, operation):
    frontend = features.spectral_bases() | dict.fromkeys(
        ("feature_mean", "feature_scale"), np.ones(160, "f")
    )
    batch = next(
        make_plan(load_config("tiny", SMALL), [str(dataset)], []).training.batches(range(1))
    )

    def traced(*settings):
        config = load_config("tiny", [*SMALL, "model.layers=2", *settings])
        functions = StepFunctions(config, len(load_poses().weights))
        state = jax.eval_shape(functions.initial_state, {})
        return str(jax.make_jaxpr(functions.train_step)(state, frontend, batch))

    assert traced(setting).count(operation) > traced().count(operation)


def test_the_head_and_the_losses_multiply_in_float32_on_any_device(dataset):
    config = load_config("tiny", [*SMALL, "loss.video=1", "scale.precision=bfloat16"])
    batch = next(make_plan(config, [str(dataset)], []).training.batches(range(1)))
    network = StepFunctions(config, 8).network

    def loss(parameters, x, batch):
        outputs = network.module(parameters).head(x)
        return losses.total_loss(config, Prediction(outputs, x), batch)[0]

    gradient = jax.jit(jax.grad(loss)).lower(network.shapes, np.ones((8, 60, 32), "f"), batch)
    products = [line for line in gradient.as_text().splitlines() if "dot_general" in line]
    assert len(products) > 4 and all("[HIGHEST, HIGHEST]" in line for line in products)


@pytest.mark.parametrize(("start", "shares"), [("tiny", [0, 0.5, 1]), ("finetune", [1, 1, 1])])
def test_a_missed_closure_costs_more_as_a_new_model_learns_and_at_once_for_a_trained_one(
    start, shares
):
    targets = np.zeros((1, 20, 52), "f")
    targets[0, :, shapes.INDEX["jawOpen"]] = np.arange(20) != 10
    batch = {"targets": targets, "is_known": np.ones((1, 20), "f")}
    batch = jax.device_put(batch | {"hides_lip_shapes": np.zeros((1, 20), "f")})
    always_open = Prediction(batch["targets"].at[0, 10].set(targets[0, 0]), batch["targets"])

    def cost(closures, progress):
        config = load_config(start, [f"loss.closures={closures}"])
        return losses.total_loss(config, always_open, batch, progress)[1]["lip_gap"]

    extra = [cost(4, progress) / cost(0, 1.0) - 1 for progress in (0.0, 0.5, 1.0)]
    np.testing.assert_allclose(extra, 4 * np.array(shares), atol=1e-4)


def test_labels_stay_on_their_sound_through_augmentation(dataset):
    config = load_config("tiny", ["data.prior=0", "model.window_frames=150"])
    batch = next(make_plan(config, [str(dataset)], []).training.batches(range(1)))
    level = batch["samples"].reshape(8, 150, 320).std(axis=-1)
    gap = mouth.lip_gap(batch["targets"]) * batch["is_known"]
    spoken = [row for row in range(8) if gap[row].any()]  # Some examples hold only noise.
    by_shift = [
        np.median([np.corrcoef(np.roll(level[row], shift), gap[row])[0, 1] for row in spoken])
        for shift in range(-4, 5)
    ]
    assert np.argmax(by_shift) in (4, 5)  # A block's level is half a frame after its time.
    assert max(by_shift) > 0.8


def test_degraded_sound_stays_finite_and_in_range():
    for seed in range(40):
        result = augment.degraded(RECORD.samples * (seed % 2), np.random.default_rng(seed))
        assert result.shape == RECORD.samples.shape
        assert np.abs(result).max() <= 1


def test_sources_are_mixed_by_weight(dataset):
    splits = [Dataset(dataset).split(name) for name in ("train", "validation")]
    mixture, rng = Mixture(splits, [1.0, 3.0], 0.0), np.random.default_rng(0)
    drawn = [mixture.entries[mixture.draw(rng)].path for _ in range(2000)]
    assert np.mean([path.startswith("validation") for path in drawn]) == pytest.approx(
        0.75, abs=0.03
    )


def test_records_can_be_left_out_by_their_paths(dataset):
    def paths(pattern):
        plan = make_plan(load_config("tiny", [f"data.leave_out=['{pattern}']"]), [str(dataset)], [])
        return {entry.path for entry in plan.training.mixture.entries}

    with pytest.warns(InputWarning, match="matches no path"):
        everything = paths("nothing")
    first = min(everything)
    assert paths(f"*{first[1:]}") == everything - {first}
    with pytest.raises(InputError, match="nothing"):
        paths("*")


@pytest.fixture(scope="module")
def video_batch():
    """A smooth picture of a speaker whose jaw is 0.3 open in every frame."""
    rows, columns = np.mgrid[:64, :64]
    rest = (140 + 60 * np.sin(rows / 3) * np.cos(columns / 5))[..., None].repeat(3, -1)
    batch = video_loss.video_targets(RecordView.of(RECORD), np.arange(4) / 50, is_used=True) | {
        "rest_picture": rest
    }
    truth = np.tile(shapes.vector({"jawOpen": 0.3}), (2, 1))
    batch["pictures"] = 255 * video_loss.draw(
        *jax.device_put((truth, rest / 255, batch["rest_points"]))
    )
    return jax.tree.map(lambda array: jax.numpy.asarray(array, float)[None], batch)


def test_the_video_loss_is_least_at_the_true_weights(video_batch):
    jaws = np.arange(0, 0.7, 0.1)
    loss = jax.jit(video_loss.video_loss)
    values = [
        loss(np.tile(shapes.vector({"jawOpen": jaw}), (1, 4, 1)), video_batch) for jaw in jaws
    ]
    assert jaws[np.argmin(values)] == pytest.approx(0.3)


def test_the_video_loss_has_the_gradient_that_differences_give(video_batch):
    rng = np.random.default_rng(0)
    with jax.enable_x64():
        weights = rng.uniform(0.02, 0.2, (1, 4, 52))
        loss = jax.jit(lambda weights: video_loss.video_loss(weights, video_batch))
        gradient = np.asarray(jax.grad(loss)(weights))
        assert abs(gradient[0, 0, shapes.INDEX["jawOpen"]]) > 0.1
        for direction in rng.normal(size=(5, 1, 4, 52)):
            difference = (
                loss(weights + 1e-6 * direction) - loss(weights - 1e-6 * direction)
            ) / 2e-6
            assert difference == pytest.approx((gradient * direction).sum(), rel=1e-3)
