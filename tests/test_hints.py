import jax
import numpy as np
import pytest

from emoanim import assets
from emoanim.model import store
from emoanim.training import losses
from emoanim.training.config import load_config
from emoanim.training.plan import make_plan
from emoanim.training.step import Learner

HINTED = ["data.teacher=default", "data.weights=[1,3]", "data.augment=false"]


@pytest.fixture(scope="module")
def plan(dataset):
    return make_plan(load_config("causal", HINTED), [str(dataset)], [assets.PRACTICE_SPEECH])


def test_speech_has_whitened_hints_on_its_own_clock_and_video_has_none(plan):
    records = [plan.mixture[n] for n in range(len(plan.mixture.entries))]
    spoken = [record for record in records if record.path.endswith(".ogg")]
    hints = np.concatenate([record.hints for record in spoken]).astype(float)
    np.testing.assert_allclose(np.cov(hints, rowvar=False), np.eye(64), atol=0.35)

    # Whisper hears loudness too, so the hints must explain it best with no shift.
    level = np.concatenate([np.resize(r.samples, (len(r.hints), 320)).std(1) for r in spoken])
    errors = [np.linalg.lstsq(hints, np.roll(level - level.mean(), n))[1] for n in range(-4, 5)]
    assert np.argmin(errors) in (4, 5)
    shares = next(plan.training.batches(range(1)))["has_hints"].mean(axis=1)
    assert 0 < (shares == 0).sum() < (shares > 0.8).sum()


def test_hints_train_the_speech_layers_alone(plan):
    learner = Learner(plan.info.config, 8)
    batch = {name: rows[:4] for name, rows in next(plan.training.batches(range(1))).items()}
    model = store.read_model("default")

    def loss(parameters, constants, batch):
        return losses.hint_loss(learner.predict(parameters, constants, batch).speech, batch)

    gradients = jax.jit(jax.grad(loss))(dict(model.parameters), dict(model.constants), batch)
    moved = {path.rsplit("/", 2)[0] for path, array in gradients.items() if array.any()}
    assert moved >= {"project", "blocks/3"}
    assert not moved & {"blocks/4", "emotion_in", "head"}
