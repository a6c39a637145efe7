"""The files in `stored` stand for what users have kept. Never remake them: add a new folder."""

import json
import shutil

import numpy as np
import pytest

import emoanim
from emoanim import assets
from emoanim.dataset.reader import Dataset
from emoanim.face import mouth, shapes
from emoanim.inference import lookup
from emoanim.training import workdir
from tests.conftest import ROOT

STORED = ROOT / "tests/stored"
RECORDS = {"v1": [("neutral", 1), ("happy", 1)], "v2": [("neutral", 1.5)], "v3": [("neutral", 1.5)]}


@pytest.fixture(params=sorted(STORED.glob("v*")), ids=lambda folder: folder.name)
def stored(request):
    return request.param


def test_a_model_still_gives_its_animation(stored, tmp_path):
    animation = emoanim.animate(assets.EXAMPLE_SPEECH, "happy, sad", fps=2, model=stored / "model")
    animation.save(tmp_path / "animation.json")
    old, new = (json.loads((f / "animation.json").read_text()) for f in (stored, tmp_path))
    assert (new["fps"], new["names"]) == (old["fps"], old["names"])
    # Generated motion may change between releases, so the lips and the emotion are compared.
    before, after = np.array(old["frames"]), np.array(new["frames"])
    np.testing.assert_allclose(mouth.lip_gap(after), mouth.lip_gap(before), atol=0.3)
    for half in np.split(np.stack([before, after])[..., ~shapes.group("eye")], 2, axis=1):
        np.testing.assert_allclose(*half.mean(axis=1), atol=0.02)


def test_a_run_still_resumes_on_its_data_set(stored, cli, tmp_path):
    records = Dataset(str(stored / "dataset")).split("train")
    assert [(r.known_emotion, r.seconds) for r in records] == RECORDS[stored.name]
    run = shutil.copytree(stored / "run", tmp_path / "run")
    status, printed = cli(
        "train", stored / "config.yaml", "--data", stored / "dataset", "--workdir", run, "steps=3"
    )
    assert status == 0 and "from step 2" in printed
    # It has now recorded the poses that it began with, and goes on with those.
    assert list(workdir.resumable(str(run)).default_poses.emotions) == list(
        emoanim.load(run).emotions[1:]
    )
    assert lookup.read_model(run).info.acting == lookup.read_model(stored / "model").info.acting


def test_a_run_that_began_from_an_earlier_default_still_resumes(cli, tmp_path):
    stored, settings = STORED / "v1", ["init=default", "steps=3"]
    run = shutil.copytree(stored / "run", tmp_path / "run")
    info = json.loads((run / "run.json").read_text())
    info["config"]["init"] = "default"
    (run / "run.json").write_text(json.dumps(info))
    status, printed = cli(
        "train", stored / "config.yaml", "--data", stored / "dataset", "--workdir", run, *settings
    )
    assert status == 0 and "from step 2" in printed
