"""`stored/whisper` is a run of format 2 on the first Whisper encoder, with the weights it gave."""

import json
import shutil

import numpy as np
import pytest

import emoanim
from emoanim import assets
from emoanim.inference import lookup
from emoanim.inference.style import BARE
from emoanim.model import store
from tests.conftest import ROOT

STORED = ROOT / "tests/stored/whisper"


def test_an_old_whisper_model_keeps_its_face_when_it_is_written_again(tmp_path):
    store.write_model(str(tmp_path), lookup.read_model(STORED / "run"))
    assert store.read_info(str(tmp_path)).version == store.FORMAT_VERSION
    made = emoanim.animate(assets.EXAMPLE_SPEECH, "happy, sad", fps=2, model=tmp_path, style=BARE)
    expected = json.loads((STORED / "weights.json").read_text())
    np.testing.assert_allclose(made.weights, expected, atol=1e-4)


@pytest.mark.long
def test_an_old_whisper_run_resumes_with_its_encoder_and_its_frozen_layer(cli, tmp_path):
    run, data = shutil.copytree(STORED / "run", tmp_path / "run"), STORED.parent / "v1/dataset"
    status, printed = cli(
        "train", STORED / "config.yaml", "--data", data, "--workdir", run, "steps=3"
    )
    assert status == 0 and "from step 2" in printed
    old, new = (lookup.read_model(f"{run}@{step}") for step in (2, 3))
    assert old.info.config == new.info.config
    same = {path for path, array in new.parameters.items() if (array == old.parameters[path]).all()}
    assert same == {"blocks/0/mlp_out/kernel", "blocks/0/mlp_out/bias"}


@pytest.mark.parametrize("text", ["[]", "{}", '{"version": 1, "config": 3}', '{"version": "1"}'])
def test_a_description_that_cannot_be_migrated_is_named(tmp_path, text):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(emoanim.InputError, match="model.json"):
        store.read_info(str(tmp_path))
