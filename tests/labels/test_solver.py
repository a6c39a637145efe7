"""The expression solver, and the recogniser's use of landmarks and renders."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from benchmarks.generated import face_points
from emoanim import assets, tensors
from emoanim.avatar import head_points
from emoanim.corpus import clip_table, labelling, shards
from emoanim.corpus.baselines import Baseline
from emoanim.corpus.job import PreprocessJob
from emoanim.corpus.ledger import Made
from emoanim.corpus.segments import Segment
from emoanim.dataset.reader import Dataset
from emoanim.errors import InputError
from emoanim.face import shapes
from emoanim.face.poses import load_poses
from emoanim.labellers import solver
from emoanim.labellers.fitting import recogniser, renders
from emoanim.labellers.fitting.solver import train_solver
from emoanim.labellers.recogniser import ScoreRecogniser
from emoanim.labels import calibration
from emoanim.labels.speaker_choice import Choice
from emoanim.tracking import track
from tests.helpers.corpora import RECORD, clips_of, subject

POSES = load_poses().weights
SHIPPED = ScoreRecogniser.from_bytes(assets.RECOGNISER.read_bytes(), "shipped")


def showing(emotion):
    """Speech whose expression is in its landmarks, and not in its scores."""
    moved = np.einsum("s,spd->pd", POSES[emotion] * shapes.EXPRESSIVE, head_points.landmark_basis())
    return subject(landmarks=RECORD.landmarks + moved)


def rest_of(one, calm=1.0):
    return calibration.observe_rest(one, np.full(len(one.times), calm), 0.0)


@pytest.mark.parametrize("emotion", ["sad", "angry"])
def test_an_expression_that_the_scores_miss_is_solved_from_the_landmarks(emotion):
    found = calibration.rig_weights(showing(emotion), rest_of(subject()))
    found, true = found.mean(axis=0)[solver.SOLVED], POSES[emotion][solver.SOLVED]
    assert found @ true > 0.7 * np.linalg.norm(found) * np.linalg.norm(true)
    assert found @ true > 0.3 * true @ true


def test_with_no_resting_face_the_scores_stand():
    one = showing("sad")
    assert not calibration.rig_weights(one, rest_of(one, calm=0.0))[:, solver.SOLVED].any()


@settings(max_examples=20)
@given(st.tuples(*[st.floats(-20, 20)] * 3), st.floats(0.8, 1.2))
def test_a_head_that_only_turns_or_nears_has_not_moved_its_face(angles, scale):
    turned = scale * Rotation.from_euler("xyz", angles, degrees=True).apply(face_points()) + 9
    steadiness = solver.shipped().arrays["steadiness"]
    assert np.abs(solver.displacements(turned[None], face_points(), steadiness)).max() < 0.01


def test_lost_frames_leave_no_trace_in_their_neighbours():
    one, valid = showing("sad"), np.arange(len(RECORD.times)) % 10 > 1
    lost = dataclasses.replace(one, valid=valid, landmarks=one.landmarks * valid[:, None, None])
    resting = rest_of(subject())
    whole, part = (calibration.rig_weights(each, resting) for each in (one, lost))
    assert not part[~valid].any()
    assert np.abs(part - whole)[valid][:, solver.SOLVED].mean() < 0.02


def varied_speaker(model):
    speaker = model.observe(subject(scores=RECORD.scores + 0.9 * shapes.EXPRESSIVE))
    for _ in range(6):
        speaker += model.observe(subject())
    return speaker


def test_the_recogniser_reads_landmarks():
    speaker = varied_speaker(SHIPPED)
    calm, sad = (SHIPPED.probabilities(one, speaker) for one in (subject(), showing("sad")))
    assert np.abs(np.log(sad / calm)).max() > 1


def test_a_recogniser_of_format_1_gives_the_probabilities_of_its_release():
    names = SHIPPED.arrays.keys() - {"axes", "sharpness", "relative_bias"}
    arrays = {name: SHIPPED.arrays[name] for name in names}
    arrays["relative"] = np.random.default_rng(0).normal(0, 0.1, (208, 7)).astype(np.float32)
    data = tensors.pack(arrays, {"version": 1, "classes": SHIPPED.classes})
    model = ScoreRecogniser.from_bytes(data, "format 1")
    chances = model.probabilities(showing("sad"), varied_speaker(model))[0]
    released = [0.3631, 0.0002667, 0.2545, 0.07787, 0.006423, 0.000387, 0.2974]
    np.testing.assert_allclose(chances, released, rtol=5e-3)


@pytest.mark.long
def test_a_solver_learns_poses_from_renders(dataset):
    rng, basis = np.random.default_rng(0), head_points.landmark_basis()
    variants = []
    for _ in range(3):
        weights = rng.uniform(0, 1, (40, 52)) * solver.SOLVED
        points = face_points() + np.einsum("fs,spd->fpd", weights, basis)
        variants.append(renders.Variant(points, weights, weights, face_points(), np.zeros(52)))
    trained = train_solver(variants, Dataset(dataset), steps=300)
    happy = dataclasses.replace(showing("happy"), scores=RECORD.scores + POSES["happy"])
    rest = RECORD.landmarks.mean(axis=0), RECORD.scores.mean(axis=0)
    found = trained.expression(happy, *rest).mean(axis=0)
    assert np.corrcoef(found, POSES["happy"][solver.SOLVED])[0, 1] > 0.7


def test_renders_are_read_with_their_rest_and_the_class_that_each_frame_shows(tmp_path):
    with pytest.raises(InputError, match="holds no renders"):
        renders.read_variants(tmp_path)
    drawn = [0 * POSES["sad"]] * (renders.RESTING_FRAMES + 1) + [POSES["sad"], POSES["happy"]]
    weights, times = np.array(drawn), np.arange(len(drawn)) / 2
    points = face_points() + np.einsum("fs,spd->fpd", weights, head_points.landmark_basis())
    face = dataclasses.replace(
        track.face_of_curves(times, weights), landmarks=points, eye_span_pixels=90 + times
    )
    tracked = track.Track(RECORD.audio, face.times, [face])
    (tmp_path / "0.safetensors").write_bytes(renders.encode(tracked, weights))
    (variant,) = renders.read_variants(tmp_path)
    np.testing.assert_allclose(variant.rest_landmarks, face_points(), atol=1e-3)
    assert recogniser._classes_shown(variant, ("neutral", "sad")).tolist() == [0, 1, -1]


def test_a_speakers_rest_is_taken_from_their_calmest_segments(tmp_path):
    """Both kinds of segment pass for calm by themselves."""
    clips = clips_of(tmp_path, "path,speaker\n" + "".join(f"{n},ann\n" for n in range(8)))
    smiling = dataclasses.replace(showing("happy"), scores=RECORD.scores + 0.8 * POSES["happy"])
    parts = [
        labelling.Measured(Segment(clip), Baseline(rest_of(one), SHIPPED.observe(one)))
        for clip, one in zip(clips, [subject(), smiling] * 4, strict=True)
    ]
    job = PreprocessJob("", str(tmp_path), "", str(assets.RECOGNISER), None)
    plain = sum((part.baseline.rest for part in parts[1:]), parts[0].baseline.rest).scores
    weighted = next(labelling.pool(parts, job)).baseline.rest.scores
    cheek = shapes.INDEX["cheekSquintLeft"]
    assert weighted.mean()[cheek] < plain.mean()[cheek] / 4
    assert weighted.seconds[cheek] == pytest.approx(plain.seconds[cheek])


@pytest.mark.parametrize("calm", [0.0, 1.0])
def test_the_table_notes_a_speaker_whose_rest_is_unknown(tmp_path, monkeypatch, calm):
    face = dataclasses.replace(
        track.face_of_curves(RECORD.times, RECORD.scores),
        landmarks=RECORD.landmarks,
        eye_span_pixels=90 + RECORD.times,
    )
    tracked = track.Track(RECORD.audio, face.times, [face])
    monkeypatch.setattr(labelling, "load_track", lambda _: tracked)
    (clip,), one = clips_of(tmp_path, "path\na.mp4"), subject()
    baseline = Baseline(rest_of(one, calm), SHIPPED.observe(one))
    part = labelling.Measured(Segment(clip, choice=Choice(0)), baseline)
    job = PreprocessJob("", str(tmp_path), "", str(assets.RECOGNISER), None)
    shards.write_shard("train-00000", [part], job)
    (row,) = clip_table.clip_rows([Made(clip, shards.read_outcomes(job))])
    assert row.notes == ("" if calm else clip_table.UNSOLVED)
