"""Training from Python, and the examples of docs/research.md."""

import dataclasses
import itertools
import json
import sys

import jax
import numpy as np
import pytest
import safetensors.numpy

import emoanim
from benchmarks.generated import make_record, write_dataset
from emoanim import assets, plugins
from emoanim.audio.decode import open_sound
from emoanim.face import mouth
from emoanim.inference import lookup
from emoanim.inference.style import BARE
from emoanim.training.config import load_config
from emoanim.training.step import learning_rate
from tests.conftest import ROOT, SMALL
from tests.helpers.training import UNHEARD, metrics

SETTINGS = dict(setting.split("=") for setting in SMALL)
EXAMPLES = ROOT / "examples/research"


@pytest.fixture(autouse=True)
def in_the_examples_folder(monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(plugins, "_allowed", set())


@pytest.fixture(scope="module")
def styled(tmp_path_factory):
    """Two speakers with one voice, of whom Ann opens her mouth a third as wide as Bo."""
    folder = tmp_path_factory.mktemp("styled")
    bo = make_record("b.mp4", "bo", "neutral", 3.0, 1)
    ann = dataclasses.replace(bo, path="a.mp4", speaker="ann", weights=bo.weights / 3)
    held_out = dataclasses.replace(UNHEARD, speaker="bo")
    data = write_dataset(folder / "data", {"train": [ann, bo], "validation": [held_out]})
    settings = SETTINGS | {
        "steps": 80,
        "batch_size": 4,
        "data.speaker_styles": True,
        "data.augment": False,
        "data.prior": 0.1,
        "optimiser.learning_rate": 0.01,
        "optimiser.warmup_steps": 5,
        "loss.extra": {"examples.research.smoothness:acceleration": 2},
        "log.every": 20,
        "log.checkpoint_every": 40,
        "log.evaluation_records": 1,
        "log.best": "lip_error_mm",
    }
    emoanim.train("tiny", data, workdir=folder / "run", settings=settings)
    return folder / "run"


@pytest.mark.long
def test_a_loss_term_of_ones_own_is_added_and_logged(styled):
    names = "parameters", "lip_gap", "lip_velocity", "acceleration"
    terms = np.array([metrics(styled, f"loss/{name}") for name in names])
    assert terms.min() > 0
    np.testing.assert_allclose(terms.sum(axis=0), metrics(styled), rtol=1e-5)


@pytest.mark.long
def test_a_run_reports_what_evaluate_does_and_picks_its_best_by_that(styled, cli, tmp_path):
    data = styled.parent / "data"
    assert cli("evaluate", styled, "--data", data, "--no-video", "-o", tmp_path)[0] == 0
    scores = json.loads((tmp_path / "results.json").read_text())["overall"][str(styled)]
    for name in (
        "lip_sync",
        "lip_error_mm",
        "fdd_mm",
        "diversity_mm",
        "beat_alignment",
        "projection",
    ):
        assert metrics(styled, f"validation/{name}")[-1] == pytest.approx(
            scores[name]["value"], 1e-4
        )
    errors = metrics(styled, "validation/lip_error_mm")[1:]
    assert lookup.read_model(styled / "best").info.step == 40 * (1 + np.argmin(errors))


@pytest.mark.long
def test_speaker_styles_are_chosen_and_blended(styled, cli, tmp_path):
    def gap(model=styled, **options):
        made = emoanim.animate(
            UNHEARD.audio, sample_rate=16_000, model=model, style=BARE, **options
        )
        return mouth.lip_gap(made.weights).mean()

    ann, bo, both = gap(speaker="ann"), gap(speaker="bo"), gap(speaker={"ann": 2, "bo": 2})
    assert bo > 1.5 * ann and ann < both < bo
    blend = ["--speaker", "ann=0.5", "--speaker", "bo=.5"]
    assert cli("export", styled, *blend, "-o", tmp_path / "model")[0] == 0
    assert gap(tmp_path / "model") == pytest.approx(both)
    assert "ann, bo" in cli("inspect", styled)[1]
    animate = ["animate", assets.EXAMPLE_SPEECH, "-o", tmp_path / "a.csv", "--speaker", "anne"]
    assert "Did you mean 'ann'" in cli(*animate, "--model", styled)[1]
    assert "has no speaker styles" in cli(*animate)[1]


def test_a_checkpoint_runs_and_has_gradients_on_the_batches(workdir, dataset):
    checkpoint = emoanim.load_checkpoint(workdir)
    batch = next(emoanim.batches("tiny", dataset, settings=SETTINGS, validation=True))

    def error(parameters):
        outputs = checkpoint.apply(parameters, batch["samples"], batch["strengths"]).outputs
        return ((outputs - batch["targets"]) ** 2).mean()

    value, gradients = jax.jit(jax.value_and_grad(error))(checkpoint.parameters)
    assert value < 0.5 * (batch["targets"] ** 2).mean() and gradients["project/kernel"].any()
    assert (checkpoint.module.head.kernel[...] == checkpoint.parameters["head/kernel"]).all()
    assert len(list(emoanim.batches("tiny", dataset, settings=SETTINGS | {"steps": 3}))) == 3


def test_the_schedule_may_hold_and_then_fall_in_a_line():
    names = (
        "learning_rate=1",
        "warmup_steps=10",
        "decay=linear",
        "decay_share=0.4",
        "final_share=0.2",
    )
    config = load_config("tiny", ["steps=110", *(f"optimiser.{name}" for name in names)])
    rates = learning_rate(config, None)(np.array([0, 10, 70, 90, 110]))
    np.testing.assert_allclose(rates, [1 / 11, 1, 1, 0.6, 0.2], rtol=1e-5)


def random_wav2vec2(folder, width=64):
    layer = {f"attention.{part}_proj": (width, width) for part in ("q", "k", "v", "out")}
    layer |= {f"feed_forward.{part}_dense": (width, width) for part in ("intermediate", "output")}
    layer |= {"layer_norm": (width,), "final_layer_norm": (width,)}
    kernels = {f"encoder.layers.0.{name}": shape for name, shape in layer.items()}
    for number, taps in enumerate([10, 3, 3, 3, 3, 2, 2]):
        kernels[f"feature_extractor.conv_layers.{number}.conv"] = 4, 4 if number else 1, taps
    kernels |= {
        "feature_extractor.conv_layers.0.layer_norm": (4,),
        "feature_projection.layer_norm": (4,),
        "feature_projection.projection": (width, 4),
        "encoder.layer_norm": (width,),
        "encoder.pos_conv_embed.conv": (width,),
    }
    sizes = {f"{name}.weight": shape for name, shape in kernels.items()}
    sizes |= {f"{name}.bias": shape[:1] for name, shape in kernels.items()}
    position = "encoder.pos_conv_embed.conv.weight"
    sizes |= {f"{position}_g": (1, 1, 8), f"{position}_v": (width, 4, 8)}
    rng = np.random.default_rng(0)
    arrays = {f"wav2vec2.{n}": rng.normal(0, 0.3, s).astype("f") for n, s in sizes.items()}
    safetensors.numpy.save_file(arrays, folder / "model.safetensors")
    return {"model": folder, "layer": 1, "width": width}


@pytest.mark.long
def test_an_encoder_of_ones_own_is_imported_only_when_its_user_asks(dataset, tmp_path, monkeypatch):
    own = {"steps": 2, "batch_size": 2, "model.custom.options": random_wav2vec2(tmp_path)}
    run = tmp_path / "run"
    emoanim.train("wav2vec2.yaml", dataset, workdir=run, settings=SETTINGS | own)
    assert lookup.read_model(run).parameters["project/kernel"].shape == (64, 32)

    plugins._allowed.clear()
    monkeypatch.delitem(sys.modules, "wav2vec2")
    for use in (
        lambda: emoanim.animate(UNHEARD.audio, sample_rate=16_000, model=run),
        lambda: emoanim.load_checkpoint(run),
        lambda: emoanim.train("finetune", dataset, workdir=tmp_path / "b", settings={"init": run}),
    ):
        with pytest.raises(emoanim.InputError, match="name it in EMOANIM_ALLOW_IMPORTS"):
            use()
    assert "wav2vec2" not in sys.modules
    monkeypatch.setenv("EMOANIM_ALLOW_IMPORTS", "other:Thing, wav2vec2:Encoder")
    assert emoanim.animate(UNHEARD.audio, sample_rate=16_000, model=run).weights.shape == (120, 52)


@pytest.mark.slow
def test_the_example_encoder_is_wav2vec2_since_its_own_head_reads_words_from_it():
    emoanim.allow_imports("wav2vec2:Encoder")
    encoder = plugins.find("wav2vec2:Encoder")("facebook/wav2vec2-base-960h", layer=12)
    weights = encoder.load()
    samples = np.concatenate(list(open_sound(assets.EXAMPLE_SPEECH).chunks(16_000)))
    logits = jax.jit(encoder.__call__)(weights, samples[None])[0] @ weights["lm_head.weight"]
    best = np.argmax(logits + weights["lm_head.bias"], axis=-1).tolist()
    text = "".join("____ etaonihsrdlumwcfgypbvk'xjqz"[n] for n, _ in itertools.groupby(best))
    assert "you bought me a puppy" in text.replace("_", "")
