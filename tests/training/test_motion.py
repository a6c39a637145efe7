"""Learning looks and motion from curves whose manner is known, with no rendering or tracking."""

import dataclasses

import msgspec
import numpy as np
import onnxruntime
import pytest

import emoanim
from benchmarks.generated import make_record, write_dataset
from benchmarks.presenters import LOOKS, PRESENTERS, perform
from emoanim.audio.decode import open_sound
from emoanim.dataset import motion_labels
from emoanim.evaluation import candidates, evaluate, scoring
from emoanim.face import eyes, shapes
from emoanim.face.habits import summary
from emoanim.face.poses import load_poses, read_pose
from emoanim.inference import excerpts, lookup
from emoanim.inference.animator import Animator
from emoanim.timeline.spans import Span
from emoanim.training import sharding
from emoanim.training.config import load_config
from emoanim.training.motion.learn import learn
from emoanim.training.plan import make_plan
from tests.conftest import ROOT, SMALL, finish, start
from tests.helpers.sounds import SPEECH
from tests.helpers.streams import assert_same, streamed

EMOTIONS = ("neutral", "neutral", "sad", "neutral", "happy")


def filmed(name, emotion, seed, seconds=20.0):
    record = make_record(f"{name}-{seed}.mp4", name, "neutral", seconds, seed)
    lips = motion_labels.at_frames(record, record.weights)
    weights, head = (a[::2] for a in perform(PRESENTERS[name], emotion, lips, record.samples, seed))
    spans = [Span(0.0, seconds, {} if emotion == "neutral" else {emotion: 0.6})]
    return dataclasses.replace(record, weights=weights, scores=weights, head=head, spans=spans)


def plan_of(dataset, *settings):
    config = load_config("tiny", ["log.validation_batches=0", *settings])
    return make_plan(config, [str(dataset)], [])


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    takes = [(name, emotion) for name in PRESENTERS for emotion in EMOTIONS]
    records = [filmed(*take, seed) for seed, take in enumerate(takes)]
    return write_dataset(tmp_path_factory.mktemp("films"), {"train": records})


@pytest.fixture(scope="module")
def learned(films):
    plan = plan_of(films, "data.speaker_styles=true", "motion.steps=1000")
    return learn(plan.videos, plan.model, plan.info.config, sharding.make_mesh(1))


def test_labels_lose_the_jitter_the_offset_and_a_cut_and_keep_the_blinks_and_the_gaze():
    record = filmed("bo", "neutral", 3)
    clean = motion_labels.of_record(record)
    jitter = np.random.default_rng(0).normal(0, 0.2, record.head.shape)
    head = record.head + jitter + np.where(record.times[:, None] < 10, 15, 7)
    valid = np.abs(record.times - 15) > 0.5
    found = motion_labels.of_record(dataclasses.replace(record, head=head, valid=valid))
    assert len(set(found.stretches) - {-1}) == 3 and (found.stretches[730:770] == -1).all()
    assert np.abs(np.nanmean(found.moves[:, :3], axis=0)).max() < 0.01
    speeds = [np.abs(each.changes(each.moves[:, :3], 1)) for each in (clean, found)]
    assert np.nanmax(speeds[1]) < np.nanmax(speeds[0]) + 0.3
    np.testing.assert_allclose(clean.blinks[clean.blinks > 0], [0.28] * 4, atol=0.02)

    staring = eyes.look_weights(-1.3 * record.head[:, :2])
    gaze = motion_labels.of_record(dataclasses.replace(record, scores=staring)).moves[:, 3]
    assert np.nanstd(gaze) < 0.2 * record.head[:, 0].std()


def test_a_clear_look_replaces_the_pose_and_a_faint_one_or_a_users_pose_does_not(films, tmp_path):
    plan, library = plan_of(films), load_poses()
    happy, true = shapes.vector(plan.model.poses["happy"]), read_pose(LOOKS["happy"], "")
    np.testing.assert_allclose(happy, true, atol=0.1)
    assert plan.model.poses["angry"] == library.named()["angry"]
    assert set(plan_of(films, "data.prior=0").model.poses) == {"happy", "sad"}
    # The prior's examples and the video's own both show the whole look at a strength of 1.
    examples, number = plan.training.examples(), list(plan.model.emotions).index("happy")
    shown = [e["targets"][e["strengths"][:, number] == 1] for e in map(next, [examples] * 40)]
    smiles = np.concatenate(shown)[:, shapes.group("mouthSmile")]
    assert len(smiles) > 100 and (smiles[:, 0] > 2 * smiles[:, 1]).all()

    (own := tmp_path / "own.yaml").write_text("emotions: {happy: {pose: {mouthSmile: 0.4}}}")
    assert set(plan_of(films, f"data.poses=[default,{own}]").model.looks) == {"sad"}
    record = filmed("ann", "happy", 0, 12.0)
    for size, shares in (0.25, []), (0.5, [pytest.approx(0.5, abs=0.25)]):
        faint = dataclasses.replace(record, weights=size * record.weights)
        model = plan_of(write_dataset(tmp_path / str(size), {"train": [faint]})).model
        assert [look.share for look in model.looks.values()] == shares


def test_curves_with_no_head_teach_no_motion(tmp_path):
    records = [make_record(f"{n}.mp4", "a", "neutral", 25.0, n) for n in range(4)]
    plan = plan_of(write_dataset(tmp_path, {"train": records}))
    assert learn(plan.videos, plan.model, plan.info.config, sharding.make_mesh(1)) is None


def test_the_rules_are_fitted_by_speaker_and_emotion_and_the_flow_beats_them(learned):
    motion, _ = learned
    ann, bo = motion.speakers.values()
    for habits, true in zip((ann, bo), PRESENTERS.values(), strict=True):
        assert habits.blinks_a_minute == pytest.approx(true.blinks_a_minute, rel=0.25)
        assert habits.blink_seconds == pytest.approx(true.blink_seconds, rel=0.1)
        assert habits.emotions["sad"].energy < 0.7 and habits.emotions["happy"].energy > 1.15
    assert ann.nod[1] > 3 > 0.5 > abs(bo.nod[1]) and bo.drift[0] > 4 > 2 > ann.drift[0]
    assert "head" in motion.flow and "angry" not in motion.habits.emotions, motion.scores
    for part in motion.flow:
        assert motion.scores[part][1].energy < motion.scores[part][0].energy
    half = motion.styled({"ann": 0.5, "bo": 0.5}).habits
    assert half.nod[1] == pytest.approx((ann.nod[1] + bo.nod[1]) / 2, abs=1e-3)
    assert "blinks by fitted rules. Measured for happy, sad" in summary(motion)


@pytest.mark.long
def test_a_flow_streams_gives_excerpts_and_exports_as_it_animates_a_file(learned):
    motion, parameters = learned
    stored = lookup.read_model(ROOT / "tests/stored/v3/model").live
    motion = msgspec.structs.replace(motion.styled({"ann": 1}), flow=motion.fitted)
    model = Animator(
        dataclasses.replace(
            stored,
            info=msgspec.structs.replace(stored.info, motion=motion),
            constants={**stored.constants, **parameters},
        )
    )
    sound, options = np.tile(SPEECH[: 400 * 320], 2), {"fps": 50, "sample_rate": 16_000}
    whole = model.animate(sound, "sad", **options)
    assert np.abs(np.diff(whole.head, 2, axis=0)).mean() < 0.05  # It doesn't jitter.
    assert_same(streamed(model.stream("sad", **options), [(sound,)]), whole)
    part = model.excerpt(excerpts.Take(open_sound(sound, 16_000)), "sad", range(700, 800))
    np.testing.assert_allclose(part.head, whole.head[700:], atol=1e-3)
    np.testing.assert_allclose(part.weights, whole.weights[700:], atol=1e-4)

    session = onnxruntime.InferenceSession(model.portable(200).to_onnx())
    inputs = {port.name: np.zeros(port.shape, np.float32) for port in session.get_inputs()}
    inputs["emotions"][:, model.emotions.index("sad") - 1] = 1
    facts = session.get_modelmeta().custom_metadata_map
    lead = int(facts["warm_up_frames"])
    inputs["samples"][lead * 320 :], late = (
        sound[: (200 - lead) * 320],
        lead + int(facts["delay_frames"]),
    )
    head = session.run(["head"], inputs)[0]
    np.testing.assert_allclose(head[late:150], whole.head[: 150 - late], atol=0.01)


def test_evaluate_tells_a_presenters_motion_from_anothers_and_from_a_still_head():
    record, lips = filmed("ann", "neutral", 50), make_record("", "", "neutral", 20.0, 50)
    lips = motion_labels.at_frames(lips, lips.weights)

    def scores(name, size=1):
        takes = (perform(PRESENTERS[name], "neutral", lips, record.samples, s) for s in (0, 1))
        samples = [candidates.Sample(weights, size * head) for weights, head in takes]
        candidate = candidates.Candidate(name, lambda *_: lips, samples=lambda _: samples)
        return scoring.score_all([candidate], [record], {})[0][name]

    ann, bo, still = scores("ann"), scores("bo"), scores("ann", 0)
    for name in "head_speed_distance", "head_range_distance":
        assert 2 * ann[name] < min(bo[name], still[name])
    assert ann["nods_on_stress"] > 0.4 > abs(bo["nods_on_stress"]) and ann["brows_on_stress"] > 0.4
    assert ann["blinks_a_minute"] > 28 > 14 > bo["blinks_a_minute"]
    assert bo["head_variety"] > ann["head_variety"] > still["head_variety"] == 0


@pytest.mark.long
def test_a_run_on_two_devices_learns_motion_and_keeps_it_when_it_resumes(films, tmp_path, cli):
    run, settings = tmp_path / "run", [*SMALL, "data.speaker_styles=true", "motion.steps=500"]
    command = "train", "tiny", "--data", films, "--workdir", run, *settings
    assert "learning motion" in finish(start(*command, "steps=2", JAX_NUM_CPU_DEVICES="2"))
    assert "learning motion" not in finish(start(*command, "steps=3"))
    first, last = (lookup.read_model(f"{run}@{step}") for step in (2, 3))
    assert first.info.motion == last.info.motion and "head" in last.info.motion.flow
    np.testing.assert_array_equal(first.constants["flow/out"], last.constants["flow/out"])
    assert "by the flow" in cli("inspect", run)[1]
    assert emoanim.load(run, speaker="bo").model.info.motion.habits.blinks_a_minute < 13
    assert "blinks_a_minute" in str(evaluate(run, films, video=False))
