"""The settings of a resumed run, and the defaults that depend on others."""

import json
import shutil

import pytest

from emoanim import InputError, migrations, plugins, schema
from emoanim.inference import lookup
from emoanim.training import config, sources, workdir
from emoanim.training.throughput import peak_rate
from tests.conftest import ROOT


@pytest.fixture
def started(tmp_path):
    """Makes a workdir look as a command would have left it."""
    run = shutil.copytree(ROOT / "tests/stored/v2/run", tmp_path / "run")

    def start(name, *overrides):
        file = config.read_config_file(str(name))
        own = {"version": 3, "config": config.resolve(file, overrides), "config_file": file}
        info = json.loads((run / "run.json").read_text()) | own
        (run / "run.json").write_bytes(schema.to_json(info))
        return lambda name, *overrides: workdir.run_config(str(run), str(name), overrides)[0]

    return start


def test_a_resumed_run_keeps_every_setting_that_is_not_stated_again(started):
    first = "log.keep=20 log.checkpoint_every=7 steps=900 seed=5 model.width=32 scale.accumulate=2"
    resume = started("tiny", *first.split())
    assert resume("tiny") == config.load_config("tiny", first.split())
    assert resume("tiny", "steps=2000") == config.load_config(
        "tiny", [*first.split(), "steps=2000"]
    )
    with pytest.raises(InputError, match="model.features was mel and is now whisper"):
        resume("footage")


def test_only_the_edits_to_a_config_file_reach_a_resumed_run(started, tmp_path):
    (path := tmp_path / "own.yaml").write_text("steps: 10\nlog: {keep: 2, every: 5}")
    resume = started(path, "log.keep=20")
    path.write_text("steps: 30\nlog: {keep: 2, every: 6}")
    assert (resume(path).steps, resume(path).log.keep, resume(path).log.every) == (30, 20, 6)
    path.write_text("seed: 1")
    with pytest.raises(InputError, match="seed was 0 and is now 1"):
        resume(path)


def test_a_run_resumes_after_a_release_has_changed_its_config(started, tmp_path, monkeypatch):
    resume = started("tiny")
    (tmp_path / "tiny.yaml").write_text("optimiser: {learning_rate: 1}")
    monkeypatch.setattr(config, "shipped_configs", lambda: {"tiny": tmp_path / "tiny.yaml"})
    assert resume("tiny").optimiser.learning_rate == 0.004


@pytest.mark.parametrize("name", migrations.FORMER_CONFIGS)
def test_a_former_name_of_a_config_starts_and_resumes_a_run(name, started):
    assert name not in config.shipped_configs()
    assert started(name, "seed=3")(name) == config.load_config(name, ["seed=3"])


def test_a_shipped_model_has_the_architecture_of_the_config_of_its_name():
    for name in "default", "whisper":
        assert config.load_config(name).model == lookup.read_model(name).info.config
    assert config.load_config("plain").data.leave_out == ("*javased*",)


def test_a_workdir_cannot_allow_its_own_imports(started, monkeypatch):
    term = "loss.extra={'examples.research.smoothness:acceleration': 1}"
    resume = started("tiny", term)
    monkeypatch.setattr(plugins, "_allowed", set())
    with pytest.raises(InputError, match="EMOANIM_ALLOW_IMPORTS"):
        resume("tiny")
    assert resume("tiny", term).loss.extra


def test_defaults_suit_the_other_settings():
    plain = config.load_config("finetune")
    assert plain.data.teacher == config.PROBE
    assert config.DataConfig().evens_amplitude
    assert not config.DataConfig(speaker_styles=True).evens_amplitude
    assert [sources.reader_threads(plain, [at]) for at in ("data", "s3://b/data")] == [2, 16]


def test_each_name_of_a_tpu_gets_its_own_peak():
    kinds = "v4", "v5 lite", "v5e", "v5", "v5p", "v6 lite", "v6e"
    assert [peak_rate(f"TPU {kind}") / 1e12 for kind in kinds] == [
        275,
        197,
        197,
        459,
        459,
        918,
        918,
    ]
