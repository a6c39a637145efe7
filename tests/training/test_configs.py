"""Every shipped config learns, and the shipped weights keep their figures, on held-out clips."""

import csv
import dataclasses

import jax
import numpy as np
import pytest

import emoanim
from benchmarks.generated import make_record, write_dataset
from emoanim import assets
from emoanim.evaluation import evaluate, metrics, scoring
from emoanim.face import mouth
from emoanim.inference.style import BARE
from emoanim.training import video_loss
from emoanim.training.config import shipped_configs
from tests.conftest import finish, start
from tests.helpers import training

BRIEF = "steps=30 batch_size=4 scale.accumulate=1 log.validation_batches=4"
SHRUNK = "model.width=64 model.layers=2 model.window_frames=100"
LONG, SLOW = pytest.mark.long, pytest.mark.slow  # The probe's encoder is a large download.
# The tier, and what each needs besides. `tiny` is the fixture `workdir`.
RUNS = {
    "footage": (LONG, "--data {video}"),
    "video": (LONG, "--data {filmed} model.window_frames=60 batch_size=2"),
    "large": (LONG, f"--data {{video}} {SHRUNK} scale.fsdp=1 scale.reader_processes=0"),
    "finetune": (LONG, "--data {video}"),
    "default": (SLOW, "--data {labelled}"),
    "whisper": (SLOW, "--data {labelled}"),
    "emotions": (SLOW, "--data {labelled} data.poses=[default,{poses}]"),
}


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    splits = {"cori": "train", "john": "train", "ljspeech": "validation"}
    rows = [f"{assets.PRACTICE_SPEECH}/{voice}.ogg,{split}" for voice, split in splits.items()]
    (folder / "voices.csv").write_text("\n".join(["path,split", *rows]))
    flags = "--runner=FnApiRunner", "--direct_num_workers=1"
    finish(start("label", folder / "voices.csv", "-o", folder / "data", *flags))
    return folder / "data"


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    """Generated clips whose pictures move as their labels do."""
    rows, columns = np.mgrid[:64, :64]
    rest = (0.55 + 0.25 * np.sin(rows / 3) * np.cos(columns / 5))[..., None].repeat(3, -1)
    draw, records = jax.jit(video_loss.draw), []
    for seed in range(8):
        record = make_record(f"{seed}.mp4", str(seed), "neutral", 3.0, seed, crops=True)
        pictures = np.asarray(255 * draw(record.weights, rest, record.crop_landmarks[0]))
        records.append(dataclasses.replace(record, crops=pictures.astype(np.uint8)))
    splits = {"train": records[2:], "validation": records[:2]}
    return write_dataset(tmp_path_factory.mktemp("filmed"), splits)


def corpus(shared):
    with (shared / "data/corpus.csv").open() as file:
        return list(csv.DictReader(file))


def preprocessed(shared, folder, rows):
    lines = [f"{shared}/data/{r['path']},{r['speaker']},{r['emotion']},{r['split']}" for r in rows]
    (folder / "corpus.csv").write_text("\n".join(["path,speaker,emotion,split", *lines]))
    flags = "--runner=FnApiRunner", "--direct_num_workers=1"
    finish(start("preprocess", folder / "corpus.csv", "-o", folder / "data", *flags))
    return folder / "data"


@pytest.fixture(scope="module")
def new_voices(shared, tmp_path_factory):
    rows = [r for r in corpus(shared) if "unseen/" in r["path"] and r["split"] == "validation"]
    return preprocessed(shared, tmp_path_factory.mktemp("new_voices"), rows)


def closures(model, shared):
    """The share of b and p that shut, and of all speech that is shut, in GRID's held-out clips."""
    words, animator = scoring.read_words(shared / "data/grid_words.csv"), emoanim.load(model)
    paths = [r["path"] for r in corpus(shared) if r["path"] in words and r["split"] == "validation"]
    scores = []
    for path in paths[::8]:
        weights = animator.animate(shared / "data" / path, fps=50, style=BARE).weights
        scores.append(metrics.closure(mouth.lip_gap(weights), words[path]))
    return np.nanmean(scores, axis=0)


def test_tiny_ends_better_than_it_began_and_no_config_is_untested(workdir):
    first, *_, last = training.metrics(workdir, "validation/loss")
    assert last < 0.5 * first
    assert {"tiny", *RUNS} == set(shipped_configs())


@pytest.mark.parametrize("name", [pytest.param(n, marks=tier) for n, (tier, _) in RUNS.items()])
def test_a_config_ends_better_than_it_began(name, dataset, tmp_path, request):
    (poses := tmp_path / "smug.yaml").write_text("emotions: {smug: {pose: {mouthSmileLeft: 1}}}")
    words = RUNS[name][1]
    needed = [n for n in ("labelled", "filmed") if f"{{{n}}}" in words]
    made = {n: request.getfixturevalue(n) for n in needed}
    given = [word.format(video=dataset, poses=poses, **made) for word in words.split()]
    printed = finish(start("train", name, "--workdir", tmp_path / "run", *BRIEF.split(), *given))
    first, last = training.metrics(tmp_path / "run", "validation/loss")
    assert last < first, printed


@pytest.mark.parametrize(
    ("model", "lip_sync"),
    [
        pytest.param("default", 0.759, marks=pytest.mark.long),
        pytest.param("causal", 0.694, marks=pytest.mark.long),
        pytest.param("whisper", 0.803, marks=SLOW),
    ],
)
def test_the_shipped_weights_keep_the_model_cards_lips(model, lip_sync, new_voices, shared):
    scores = evaluate(model, new_voices, video=False).overall[model]
    assert scores["lip_sync"].value > lip_sync - 0.02
    shut_on_b_and_p, shut_in_speech = closures(model, shared)
    assert shut_on_b_and_p > 0.9 and shut_in_speech < 0.25


@pytest.mark.parametrize("model", ["default", "causal", pytest.param("whisper", marks=SLOW)])
def test_a_vowel_that_is_held_for_two_seconds_keeps_the_mouth_open(model, shared):
    face = emoanim.load(model).animate(shared / "faults/held_vowel.flac", fps=50, style=BARE)
    assert mouth.lip_gap(face.weights)[25:120].min() > 4


@pytest.mark.long
def test_fine_tuning_on_real_footage_keeps_lip_sync_on_new_voices(new_voices, shared, tmp_path):
    rows = [row for row in corpus(shared) if row["speaker"] in ("javased-01", "javased-02")]
    run, data = tmp_path / "run", preprocessed(shared, tmp_path, rows[::2])
    assert "ended worse" not in finish(start("train", "finetune", "--data", data, "--workdir", run))
    before, after, *_ = evaluate(["default", run], new_voices, video=False).overall.values()
    # This is the gate's margin. Two seeds differ by 0.008 on these four clips.
    assert after["lip_sync"].value > before["lip_sync"].value - 0.02
    assert closures(run, shared)[0] > 0.9
