import csv
import json
import math
import shutil
import subprocess
import sys
from fractions import Fraction

import av
import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emoanim
from benchmarks.footage import write_clip
from emoanim import assets, migrations
from emoanim.audio.decode import open_sound
from emoanim.face import mouth, shapes
from emoanim.face.poses import load_poses
from emoanim.inference.frame_rate import parse_frame_rate
from tests.helpers.sounds import SPEECH, write_wav

POSES = load_poses([migrations.FIRST_POSES]).weights


def test_the_command_writes_all_three_formats(cli, tmp_path):
    speech = write_wav(tmp_path / "speech.wav", SPEECH[:19_000], 16_000)
    outputs = [tmp_path / name for name in ("a.json", "a.CSV", "a.mp4")]
    status, _ = cli(
        "animate",
        speech,
        "-e",
        "happy, sad",
        "--fps",
        "29.97",
        *(x for o in outputs for x in ("-o", o)),
    )
    assert status == 0
    document = json.loads(outputs[0].read_text())
    assert (document["version"], document["fps"], document["names"]) == (
        1,
        30_000 / 1001,
        list(shapes.NAMES),
    )
    assert len(document["frames"]) == 36
    header, *rows = csv.reader(outputs[1].read_text().splitlines())
    table = np.array(rows, float)
    assert header == ["time", *shapes.NAMES, "headYaw", "headPitch", "headRoll"]
    np.testing.assert_allclose(table[:, 0], np.arange(36) * 1001 / 30_000, atol=1e-6)
    np.testing.assert_array_equal(table[:, 1:], np.hstack([document["frames"], document["head"]]))

    with av.open(str(outputs[2])) as container:
        video, audio = container.streams.video[0], container.streams.audio[0]
        assert (video.codec.name, video.format.name, audio.codec.name) == ("h264", "yuv420p", "aac")
        assert video.average_rate == Fraction(30_000, 1001)
        pictures = [
            frame.to_ndarray(format="rgb24").astype(int) for frame in container.decode(video)
        ]
    assert len(pictures) == 36
    assert np.abs(pictures[5] - pictures[30]).mean() > 0.5
    data = outputs[2].read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    heard = np.concatenate(list(open_sound(outputs[2]).chunks(16_000)))[:19_000]
    assert np.corrcoef(heard, SPEECH[:19_000])[0, 1] > 0.95


@pytest.mark.parametrize("emotion", POSES)
def test_the_shipped_model_shows_each_emotion_and_keeps_talking(emotion):
    neutral, half, full = (
        emoanim.animate(
            SPEECH[:40_000], text, sample_rate=16_000, style=emoanim.Style(acting=0)
        ).weights
        for text in (None, f"{emotion}:0.5", emotion)
    )
    assert min(POSES, key=lambda name: np.linalg.norm(full.mean(axis=0) - POSES[name])) == emotion
    pose = POSES[emotion] * shapes.EXPRESSIVE
    sizes = [weights.mean(axis=0) @ pose / (pose @ pose) for weights in (neutral, half, full)]
    np.testing.assert_allclose(sizes, [0, 0.5, 1], atol=0.2)
    assert np.corrcoef(mouth.lip_gap(full)[6:60], mouth.lip_gap(neutral)[6:60])[0, 1] > 0.8


@pytest.mark.parametrize(
    "name", ["default", "causal", pytest.param("whisper", marks=pytest.mark.slow)]
)
def test_a_shipped_model_opens_for_speech_and_rests_in_silence(name):
    model = emoanim.load(name)
    gap = mouth.lip_gap(model.animate(assets.EXAMPLE_SPEECH).weights)
    assert gap.max() > 8
    for noise in 0, 0.003:
        hiss = np.random.default_rng(0).normal(0, noise, 32_000)
        assert mouth.lip_gap(model.animate(hiss, sample_rate=16_000).weights).max() < 1


def test_the_same_input_and_seed_give_the_same_result():
    first, again, other = (
        emoanim.animate(SPEECH, "happy", sample_rate=16_000, seed=s).weights for s in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@settings(max_examples=25)
@given(st.integers(1, 60_000), st.sampled_from(["1", "24", "25", "29.97", "59.94", "120", "12.5"]))
def test_any_length_and_rate_gives_the_stated_frames(small_model, samples, fps):
    animation = small_model.animate(SPEECH[:samples], "happy", fps=fps, sample_rate=16_000)
    assert len(animation.weights) == math.ceil(Fraction(samples, 16_000) * parse_frame_rate(fps))
    assert 0 <= animation.weights.min() <= animation.weights.max() <= 1


def test_a_spectral_model_has_no_seams_and_looks_no_further_ahead_than_stated(small_model):
    def mouths(samples):
        return small_model.animate(samples, fps=50, sample_rate=16_000).weights[
            :, shapes.group("jaw", "mouth")
        ]

    whole = mouths(SPEECH)
    np.testing.assert_allclose(mouths(SPEECH[37 * 320 :])[20:], whole[57:], atol=1e-4)
    np.testing.assert_allclose(mouths(SPEECH[: 107 * 320])[:100], whole[:100], atol=1e-4)


def test_a_program_that_uses_64_bits_gets_the_same_frames():
    with jax.enable_x64():
        wide = emoanim.load("default").animate(SPEECH[:8000], sample_rate=16_000)
    usual = emoanim.animate(SPEECH[:8000], sample_rate=16_000)
    # The two are compiled apart, which may change the last bit.
    np.testing.assert_allclose(wide.weights, usual.weights, atol=1e-6)


def test_frame_rates_are_exact():
    assert (
        parse_frame_rate("29.97")
        == parse_frame_rate("30000/1001")
        == parse_frame_rate(30_000 / 1001)
    )
    assert parse_frame_rate(23.976) == Fraction(24_000, 1001)
    assert [parse_frame_rate(fps) for fps in (6, 24, "12,5")] == [6, 24, 12.5]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone.wav"], "No such file"),
        (["empty.wav"], "is empty"),
        (["cut.wav"], "truncated"),
        (["mute.mp4"], "no sound"),
        (["."], "Is a directory"),
        (["speech.wav", "-e", "0-1 suprised"], "Did you mean 'surprised'"),
        (["speech.wav", "-e", "0-1 happy, 0.5-1 sad"], "overlap"),
        (["speech.wav", "-o", "a.xyz"], "unknown output format"),
        (["speech.wav", "-o", "nowhere/a.json"], "no folder"),
        (["mute.mp4", "-o", "mute.mp4"], "would replace an input"),
        (["speech.wav", "--fps", "0"], "frame rate"),
        (["speech.wav", "--fps", "1/0"], "frame rate"),
        (["speech.wav", "--seed", "-1"], "seed"),
        (["speech.wav", "--lips", "nan"], "lips must be a number from 0 to 2"),
        (["speech.wav", "--model", "gone"], "does not exist"),
        (["speech.wav", "--model", "."], "not a model"),
        (["speech.wav", "--rest", "rest.yaml"], "only to offsets"),
        (["speech.wav", "--size", "9000"], "from 16 to 4096"),
        (["speech.wav", "--size", "99", "-o", "a.mp4"], "must be even"),
        (["speech.wav", "--background", "grene"], "a colour like"),
        (["speech.wav", "--background", "transparent", "-o", "a.mp4"], "Use .webm"),
        (["speech.wav", "--avatar", "speech.wav"], "not a valid glTF"),
        (["speech.wav", "--avatar", "gone.glb"], "no file gone.glb"),
        (["speech.wav", "-o", "speech.wav"], "would replace an input"),
        (["speech.wav", "--loud"], "unknown arguments"),
    ],
)
def test_bad_input_gets_one_message_and_harms_nothing(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    speech = write_wav(tmp_path / "speech.wav", SPEECH[:16_000], 16_000)
    (tmp_path / "cut.wav").write_bytes(speech.read_bytes()[:44])
    (tmp_path / "empty.wav").touch()
    (tmp_path / "old.json").write_text("precious")
    write_clip(tmp_path / "mute.mp4", np.zeros((3, 16, 16, 3), np.uint8), None)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, printed = cli("animate", *arguments, "-o", "old.json")
    assert (status, printed.count("\n")) == (2, 1)
    assert cause in printed
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_saving_spares_the_inputs_and_keeps_permissions(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    speech = write_wav(tmp_path / "speech.wav", SPEECH[:4000], 16_000).rename("speech.mp4")
    model = shutil.copytree(assets.MODEL, tmp_path / "model")
    assert (
        "replace an input" in cli("animate", speech, "--model", model, "-o", "model/model.json")[1]
    )
    animation = emoanim.animate(speech)
    monkeypatch.chdir(model)
    with pytest.raises(emoanim.InputError, match="would replace an input"):
        animation.save("../speech.mp4")
    (tmp_path / "a.csv").touch(0o600)
    animation.save(tmp_path / "a.csv")
    assert (tmp_path / "a.csv").stat().st_mode & 0o777 == 0o600


def test_a_model_from_a_later_release_says_so(tmp_path):
    folder = shutil.copytree(assets.MODEL, tmp_path / "model")
    (folder / "model.json").write_text('{"version": 99, "new": true}')
    with pytest.raises(emoanim.InputError, match="Upgrade emoanim"):
        emoanim.load(folder)


def test_an_animations_spans_replay_it_as_objects_and_as_saved_text(tmp_path):
    def animate(timeline):
        return emoanim.animate(SPEECH[:16_070], timeline, sample_rate=16_000, fps=100)

    first = animate("0-0.3 sad:0.5+angry:0.25, 0.5 happy")
    first.save(tmp_path / "a.timeline.txt")
    for timeline in first.spans, tmp_path / "a.timeline.txt":
        np.testing.assert_array_equal(animate(timeline).weights, first.weights)


@pytest.mark.parametrize(
    ("span", "cause"),
    [
        (emoanim.Span(1, float("nan"), {}), "not a Span"),
        (emoanim.Span(0, 1, {"hapy": 1}), "Did you mean 'happy'"),
        (emoanim.Span(0, 1, {"happy": 7}), "0 to 1"),
    ],
)
def test_a_bad_span_is_refused_before_the_sound_is_read(span, cause):
    with pytest.raises(emoanim.InputError, match=cause):
        emoanim.animate("missing.wav", [span])


def test_inference_imports_nothing_of_training_and_refuses_before_jax(tmp_path):
    script = f"""
import sys
from emoanim import assets, migrations
from emoanim.cli import main
arguments = ["animate", str(assets.EXAMPLE_SPEECH), "--fps", "1", "-o", {str(tmp_path / "a.mp4")!r}]
assert main([*arguments, "-e", "hapy"]) == 2 and not {{"jax", "PIL"}} & set(sys.modules)
assert main(arguments) == 0
print(*sys.modules)
"""
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "emoanim.inference.predictor" in modules
    banned = {
        "apache_beam",
        "orbax.checkpoint",
        "mediapipe",
        "grain",
        "librosa",
        "tensorflow_datasets",
        "wandb",
        "emoanim.training.train",
    }
    assert not modules & banned


def test_a_bad_corpus_or_a_run_with_no_data_is_refused_before_beam_or_jax(tmp_path):
    (tmp_path / "corpus.csv").write_text("path,split\na.mp4,trian\n")
    script = """
import sys
from emoanim.cli import main
main(["preprocess", "corpus.csv", "-o", "dataset"])
main(["train", "tiny", "--workdir", "run"])
sys.exit(str({"apache_beam", "jax"} & set(sys.modules)))
"""
    ended = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    corpus, training, imported = ended.stderr.decode().splitlines()
    assert "Did you mean 'train'" in corpus and "name a data set" in training
    assert imported == "set()"


def test_a_missing_extra_names_itself(cli, monkeypatch):
    monkeypatch.delitem(sys.modules, "emoanim.pipelines.preprocess", raising=False)
    monkeypatch.setitem(sys.modules, "emoanim.pipelines.options", None)
    status, printed = cli("preprocess", assets.EXAMPLE_SPEECH, "-o", "nowhere")
    assert status == 2
    assert 'pip install ".[preprocess]"' in printed
