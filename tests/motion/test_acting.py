import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emoanim
from benchmarks import acting as figures
from emoanim.face import mouth, shapes
from emoanim.face.poses import load_poses
from emoanim.training.config import load_config
from emoanim.training.plan import stored_acting
from tests.helpers.sounds import SHORT, SPEECH
from tests.helpers.streams import assert_same, streamed

LIBRARY = load_poses()
pytestmark = pytest.mark.filterwarnings("ignore:the audio is silent")
SILENCE = np.zeros(8 * 16_000, np.float32)
OWN = """emotions:
  Smug: {synonyms: [cocky, glad], pose: {mouthSmileLeft: 0.9, jawOpen: 0.2}, manner: {yaw: 20}}
  angry: {pose: {cheekPuff: 1}}
  sad: {synonyms: [blue]}
  surprised: {manner: {fade: 0.45}}
  sleepy: {pose: {eyeBlink: 0.6, eyeLookDown: 0.5}}
"""


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    path = tmp_path_factory.mktemp("poses") / "own.yaml"
    path.write_text(OWN)
    return path


@pytest.fixture(scope="module")
def model(own):
    return emoanim.load("causal", poses=own)


def act(model, timeline, samples=SPEECH, seed=0, **scales):
    style = emoanim.Style(**scales)
    return model.animate(samples, timeline, fps=50, seed=seed, sample_rate=16_000, style=style)


def curve(animation, name):
    return animation.weights[:, shapes.INDEX[name]]


def test_a_held_expression_varies_slowly_with_stress_and_from_side_to_side(model):
    rows = [figures.holding(figures.animated(model, SPEECH, "fearful", s)) for s in range(6)]
    _, variation, jitter, swell, sides, left_share = np.nanmean(rows, axis=0)
    assert 0.15 < variation < 0.4 and jitter < variation / 4 and swell > 0.1
    assert sides > 0.05 and 0.2 < left_share < 0.8


def test_an_expression_peaks_and_fades_by_its_manner_unless_acting_is_off(model):
    acted, held = (curve(act(model, "surprised", acting=a), "browInnerUp") for a in (1, 0))
    assert acted[:50].max() > 0.7 and acted[150:].mean() < 0.75 * acted[:50].max()
    assert acted[0] < 0.85 * acted[:50].max()
    assert held[150:].mean() > 0.9 * held[:50].max()


def test_the_brows_arrive_before_the_mouth(model):
    animation = act(model, "1-8 sad", SILENCE)
    brows, lips = (curve(animation, name) for name in ("browInnerUp", "mouthFrownLeft"))
    assert 4 <= (lips > lips.max() / 2).argmax() - (brows > brows.max() / 2).argmax() <= 15


def test_a_laugh_throws_the_head_back_recovers_and_follows_bursts(model):
    animation = act(model, "laughing", SILENCE)
    gap, pitch = mouth.lip_gap(animation.weights)[25:], animation.head[25:, 1]
    is_back, is_forward = pitch < np.percentile(pitch, 40), pitch > np.percentile(pitch, 85)
    assert gap[is_back].mean() > 12 and 3 < gap[is_forward].mean() < 10
    assert curve(animation, "mouthSmileLeft")[25:].min() > 0.7
    assert figures.burst_match(model) > 0.65


def test_blinks_favour_pauses_and_keep_their_rate(model):
    phrases = np.tile(np.append(0.2 * np.sin(np.arange(24_000) / 9), SILENCE[:8000]), 20)
    starts, quick, none = (
        np.flatnonzero(np.diff(1 * (curve(a, "eyeBlinkLeft") > 0.5)) == 1)
        for a in (act(model, None, phrases, blinks=rate) for rate in (1, 2, 0))
    )
    assert 9 <= len(starts) <= 18 and len(quick) > 1.2 * len(starts) and len(none) == 0
    assert (starts % 100 >= 75).mean() > 0.5  # The pauses are a quarter of the time.


@settings(max_examples=6)
@given(st.lists(st.integers(0, len(SHORT)), max_size=20), st.integers(0, 99))
def test_a_stream_acts_as_a_file_does(model, cuts, seed):
    timeline = "0-0.7 smug, 0.7-1.2 sad, 1.5-3 laughing+surprised:0.3"
    options = {"seed": seed, "sample_rate": 16_000, "style": emoanim.Style(blinks=2)}
    assert_same(
        streamed(model.stream(timeline, **options), zip(np.split(SHORT, sorted(cuts)))),
        model.animate(SHORT, timeline, **options),
    )


def test_only_a_model_that_learns_the_poses_stores_acting():
    acting, poses = stored_acting(load_config("tiny", []), LIBRARY, None, {})
    assert acting == LIBRARY.acting is not None
    np.testing.assert_allclose(shapes.vector(poses["shy"]), LIBRARY.weights["shy"])
    assert stored_acting(load_config("tiny", ["data.prior=0"]), LIBRARY, None, {}) == (None, {})


def test_a_users_poses_add_and_replace_emotions_and_keep_the_words(model):
    neutral, smug, angry = (act(model, name, acting=0) for name in (None, "Glad", "furious"))
    assert model.emotions[-2] == "smug" and smug.head[:, 0].mean() > 15
    assert curve(smug, "mouthSmileLeft").mean() > 0.6 > 0.1 > curve(smug, "mouthSmileRight").mean()
    assert curve(angry, "cheekPuff").mean() > 0.4 > 0.1 > curve(angry, "browDownLeft").mean()
    assert curve(act(model, "blue", SHORT), "mouthFrownLeft").mean() > 0.5
    gap, posed = (mouth.lip_gap(animation.weights) for animation in (neutral, smug))
    # Closures between open sounds, and not the rests between sentences.
    near_open = np.convolve(gap > 5, np.ones(5))[: len(gap)] > 0
    closures = (gap < 1.5) & near_open
    assert closures.sum() > 5 and posed[closures].max() < 2
    assert mouth.lip_gap(act(model, "smug", SILENCE[:16_000], acting=0).weights).min() > 4


def test_a_pose_can_lower_the_lids_and_the_gaze(model):
    sleepy = act(model, "sleepy", SHORT)
    assert np.median(curve(sleepy, "eyeBlinkLeft")) == pytest.approx(0.6, abs=0.02)
    assert np.median(curve(sleepy, "eyeLookDownLeft")) > 0.1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("emotions: {smug: {}}", "needs a pose"),
        ("emotions: {smug: {pose: {smile: 1}}}", "unknown shape"),
        ("smug: {jawOpen: 1}", "unknown field"),
    ],
)
def test_the_command_names_a_pose_files_fault(cli, tmp_path, text, cause):
    (tmp_path / "own.yaml").write_text(text)
    options = {"--poses": tmp_path / "own.yaml", "-o": tmp_path / "a.json"}
    status, printed = cli("animate", "a.wav", *itertools.chain(*options.items()))
    assert status == 2 and cause in printed
