import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from emoanim import migrations
from emoanim.avatar import neck
from emoanim.errors import InputError
from emoanim.face import landmarks, mouth, shapes
from emoanim.face.blending import with_expression
from emoanim.face.poses import load_poses, read_pose
from emoanim.timeline.vocabulary import Vocabulary
from tests.helpers.faces import ROUNDING, SOUNDS

LIBRARY = load_poses()
SEEDS = st.integers(0, 2**31)


@given(SEEDS, st.floats(1, 18))
def test_the_lip_gap_can_be_set_without_touching_the_rest(seed, gap):
    weights = np.random.default_rng(seed).uniform(0, 0.25, (4, 52))
    weights[:, shapes.INDEX["mouthClose"]] = 0
    result = mouth.with_lip_gap(weights, np.full(4, gap))
    np.testing.assert_allclose(mouth.lip_gap(result), gap, atol=1e-3)
    np.testing.assert_array_equal(result[:, ~mouth.OPENERS], weights[:, ~mouth.OPENERS])


def check_words_survive(pose):
    speech = np.stack([read_pose(sound, "") for sound in SOUNDS.values()])
    result = with_expression(speech, np.ones(6), np.tile(pose, (6, 1)))
    m, f, s, ah, *_ = mouth.lip_gap(result)
    assert m < 0.5 and f < 3.5 and 3.5 < s < ah and ah > 15
    assert result[2, shapes.INDEX["jawOpen"]] < 0.06
    assert (result[4] - result[5]) @ ROUNDING > 0.5
    assert 0 <= result.min() <= result.max() <= 1


@pytest.mark.parametrize("emotion", LIBRARY.weights)
def test_every_pose_keeps_the_words_and_is_whole_in_silence(emotion):
    pose = LIBRARY.weights[emotion]
    check_words_survive(pose)
    silent = with_expression(np.zeros((1, 52)), np.zeros(1), pose[None])
    np.testing.assert_allclose(silent[0], pose, atol=1e-5)
    assert not pose[shapes.GENERATED].any() and mouth.lip_gap(pose) < 14
    # A stretch parts the lips a little, and no cue undoes that.
    assert mouth.lip_gap(mouth.with_lip_gap(pose[None], np.zeros(1))) < mouth.SHUT_MM / 2


@pytest.mark.parametrize("emotion", ["happy", "laughing", "excited", "delighted"])
def test_a_smile_holds_through_every_sound_and_purses_the_lips_no_more(emotion):
    speech, pose = np.stack([read_pose(s, "") for s in SOUNDS.values()]), LIBRARY.weights[emotion]
    result = with_expression(speech, np.ones(6), np.tile(pose, (6, 1)))
    held, pucker = shapes.group("mouthSmile", "cheekSquint"), shapes.INDEX["mouthPucker"]
    assert (result[:, held] >= 0.85 * pose[held]).all()
    assert (result[:, pucker] <= speech[:, pucker]).all()


@given(SEEDS)
def test_any_mix_of_poses_keeps_the_words(seed):
    rng = np.random.default_rng(seed)
    check_words_survive(rng.random(2) @ rng.permutation(list(LIBRARY.weights.values()))[:2])


def test_released_words_keep_their_meanings_in_the_library_and_in_a_users_file(tmp_path):
    vocabulary = Vocabulary(LIBRARY.synonyms)
    for name, synonyms in load_poses([migrations.FIRST_POSES]).synonyms.items():
        assert {vocabulary.resolve(word) for word in {name, *synonyms} - {"惊喜"}} == {name}
    assert vocabulary.resolve("惊喜") == "delighted"  # It is a glad surprise.
    (tmp_path / "own.yaml").write_text("emotions: {smug: {synonyms: [Scorn, contemptuous, coy]}}")
    own = Vocabulary(load_poses(["default", tmp_path / "own.yaml"]).synonyms)
    assert {own.resolve(word) for word in ("scorn", "contemptuous", "coy")} == {"smug"}
    assert own.resolve("bashful") == "shy"


def test_pose_files_add_up_and_name_their_faults(tmp_path):
    path = tmp_path / "poses.yaml"
    path.write_text("emotions:\n  Smug: {pose: {mouthsmileleft: 1, browDown: 0.2}}")
    library = load_poses(["default", str(path)])
    assert list(library.weights)[-2:] == ["bored", "smug"]
    expected = {"mouthSmileLeft": 1.0, "browDownLeft": 0.2, "browDownRight": 0.2}
    np.testing.assert_array_equal(library.weights["smug"], shapes.vector(expected))
    sided = read_pose({"mouthSmileLeft": 1, "mouthSmile": 0.5}, "")
    assert sided[shapes.group("mouthSmile")].tolist() == [1, 0.5]
    path.write_text("emotions:\n  smug: {pose: {jawOpn: 1}}")
    with pytest.raises(InputError, match="Did you mean 'jawOpen'"):
        load_poses([str(path)])
    path.write_text("emotions:\n  smug: {synonyms: [Joy]}\n  happy: {synonyms: [joy]}")
    with pytest.raises(InputError, match="'Joy' a synonym of happy and of smug"):
        load_poses(["default", str(path)])


@given(SEEDS)
def test_a_turn_of_the_head_is_measured_and_undone(seed):
    rng = np.random.default_rng(seed)
    angles, points = rng.uniform(-50, 50, 3), rng.normal(0, 40, (478, 3))
    turn = Rotation.from_euler("YXZ", angles, degrees=True)
    head = landmarks.head_angles(turn.as_matrix())
    np.testing.assert_allclose(head, angles, atol=1e-6)
    np.testing.assert_allclose(neck.rotation(angles), turn.as_matrix(), atol=1e-6)
    np.testing.assert_allclose(
        landmarks.facing_forward(turn.apply(points)[None], head[None])[0], points, atol=1e-3
    )
