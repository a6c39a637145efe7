import dataclasses
import io

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmarks.generated import face_points, make_record, write_dataset
from emoanim.corpus import models
from emoanim.errors import InputError
from emoanim.face import mouth, shapes
from emoanim.face.poses import load_poses
from emoanim.labellers.moments import Moments
from emoanim.labellers.recogniser import ScoreRecogniser
from emoanim.labellers.sync_model import SyncModel
from emoanim.labels import calibration, emotion_spans, speaker_choice, sync
from emoanim.timeline.vocabulary import Vocabulary
from emoanim.tracking.track import Face, Track
from tests.helpers.corpora import RECORD, subject

SMILE = shapes.group("mouthSmile")


def calibrated(one, calm):
    return calibration.rig_weights(
        one, calibration.observe_rest(one, np.full(len(one.times), calm), 0.0)
    )


def test_a_resting_face_is_removed_but_a_lone_smile_is_not():
    squinting = subject(scores=RECORD.scores + 0.6 * shapes.group("eyeSquint", "mouthSmile"))
    assert calibrated(squinting, 1.0)[:, shapes.EXPRESSIVE].max() < 0.25
    assert calibrated(squinting, 0.0)[:, SMILE].min() > 0.55


def test_the_mouth_follows_the_landmarks_and_not_the_scores():
    points = RECORD.landmarks.copy()
    points[40:50, [61, 291], 0] *= 0.85
    weights = calibrated(subject(scores=0 * RECORD.scores, landmarks=points), 1.0)
    np.testing.assert_allclose(mouth.lip_gap(weights), RECORD.lip_gap, atol=0.6)
    pucker = weights[:, shapes.INDEX["mouthPucker"]]
    assert pucker[40:50].min() > 0.4 > 0.2 > np.delete(pucker, slice(40, 50)).max()


@given(st.floats(-0.4, 0.4), st.integers(0, 99))
def test_a_shift_is_found_in_unevenly_timed_frames(delay, seed):
    keep = np.random.default_rng(seed).random(len(RECORD.times)) < 0.7
    heard = (RECORD.times + delay, np.sqrt(RECORD.lip_gap + 1))
    agreement = sync.agreement(heard, RECORD.times[keep], RECORD.lip_gap[keep], 4.0)
    assert agreement.delay == pytest.approx(delay, abs=0.015)
    assert agreement.is_own_voice


@pytest.mark.parametrize(
    ("yaw", "pixels", "reason"), [(70, 90, "head turned"), (0, 15, "face too small")]
)
def test_an_unusable_face_has_its_reason(yaw, pixels, reason):
    count = len(RECORD.times)
    head, spans = np.tile([yaw, 0.0, 0.0], (count, 1)), np.full(count, float(pixels))
    face = Face(
        RECORD.times,
        RECORD.scores,
        head,
        np.tile(face_points(), (count, 1, 1)),
        spans,
        RECORD.crops,
        np.zeros(0),
        [],
    )
    with pytest.raises(InputError, match=reason):
        speaker_choice.choose_speaker(Track(RECORD.audio, RECORD.times, [face]), None)


@given(st.integers(0, 2**31), st.integers(1, 19))
def test_moments_add_up(seed, cut):
    values = np.random.default_rng(seed).normal(3, 2, (20, 4))
    total = Moments.of(values[:cut], 0.5) + Moments.of(values[cut:], 0.5)
    np.testing.assert_allclose(
        [total.mean(), total.deviation()], [values.mean(0), values.std(0)], rtol=1e-6
    )


def test_a_flicker_is_smoothed_away_and_a_change_is_kept():
    happy = np.array([0.1, 0.1, 0.7, 0.1, 0.1, 0.9, 0.9, 0.9])
    labels = emotion_spans.recognised_labels(
        np.column_stack([1 - happy, happy]), ("neutral", "happy")
    )
    assert labels == ["neutral"] * 5 + ["happy"] * 3
    spans = emotion_spans.measured_spans(labels, subject(), np.tile(SMILE / 2**0.5, (100, 1)), 0.1)
    assert [str(span) for span in spans] == ["0-2.6 neutral", "2.6-4 happy:0.5"]


def test_a_laugh_is_told_from_happy_speech_and_from_a_silent_grin():
    weights, agape = np.tile(0.8 * SMILE, (100, 1)), np.full(100, 15.0)
    clock = np.arange(64_000) / 16_000
    ha_ha = np.sin(1500 * clock) * (np.sin(2 * np.pi * 4.5 * clock) > 0)
    cases = [
        subject(audio=ha_ha, lip_gap=agape),
        subject(audio=ha_ha),
        subject(audio=0 * ha_ha, lip_gap=agape),
    ]
    assert [emotion_spans.with_laughs(["happy"] * 8, case, weights)[4] for case in cases] == [
        "laughing",
        "happy",
        "happy",
    ]


def test_a_team_trains_the_recogniser_on_its_own_classes(tmp_path, cli, monkeypatch):
    def acted(speaker, emotion, seed):
        record = make_record("a.mp4", speaker, "neutral", 3.0, seed)
        scores = record.scores + 0.4 * shapes.group("browDown") * (emotion == "stern")
        return dataclasses.replace(record, known_emotion=emotion, scores=scores)

    monkeypatch.setattr("emoanim.labellers.fitting.recogniser._STEPS", 300)
    clips = [acted(str(n // 2), ("neutral", "stern")[n % 2], n) for n in range(6)]
    data = write_dataset(tmp_path / "data", {"train": clips})
    assert cli("train-recogniser", "--data", data, "-o", tmp_path / "own.safetensors")[0] == 0
    model = ScoreRecogniser.from_bytes((tmp_path / "own.safetensors").read_bytes(), "own")
    assert model.classes == ("neutral", "stern")
    chances = [
        model.probabilities(subject(acted("new", name, 9)), None).mean(axis=0)
        for name in model.classes
    ]
    assert np.diag(chances).min() > 0.8


@pytest.mark.long
def test_a_trained_sync_model_finds_a_delay(dataset, tmp_path, cli):
    assert (
        cli(
            "train-sync",
            "--data",
            dataset,
            "--zero-on",
            "train-0",
            "--steps",
            "60",
            "-o",
            tmp_path / "s",
        )[0]
        == 0
    )
    heard = SyncModel.from_bytes((tmp_path / "s").read_bytes(), "s").openness(RECORD.samples)
    assert sync.agreement(heard, RECORD.times - 0.2, RECORD.lip_gap, 4.0).delay == pytest.approx(
        0.2, abs=0.02
    )


def test_an_onnx_image_model_plugs_in(tmp_path):
    """Its three scores are the picture's mean red, green and blue."""
    graph = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 13]>
        colours (float[N, 3, 32, 32] image) => (float[N, 3] scores) {
            scores = ReduceMean <axes = [2, 3], keepdims = 0> (image)
        }""")
    onnx.save(graph, tmp_path / "model.onnx")
    vocabulary = Vocabulary(load_poses().synonyms)
    (tmp_path / "model.yaml").write_text("classes: [Anger, neutral]")
    with pytest.raises(InputError, match="gives 3 scores for 2 classes"):
        models.read_recogniser(tmp_path / "model.onnx", vocabulary)
    (tmp_path / "model.yaml").write_text("classes: [Anger, neutral, blue]\nstd: 0.1")
    staged = models.stage(
        *models.read_recogniser(tmp_path / "model.onnx", vocabulary), str(tmp_path)
    )

    def portrait(colour):
        file = io.BytesIO()
        Image.new("RGB", (160, 160), colour).save(file, "JPEG")
        return file.getvalue()

    recogniser = models.recogniser_at(staged)
    portraits = [(n / 2 + 0.2, portrait("red" if n < 4 else "blue")) for n in range(8)]
    chances = recogniser.probabilities(subject(portraits=portraits), None)
    assert (
        emotion_spans.recognised_labels(chances, recogniser.classes) == ["angry"] * 4 + ["blue"] * 4
    )
