"""The body's motion, its bones, and which way an avatar faces."""

import json
import subprocess
from fractions import Fraction

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import emoanim
from emoanim.avatar import body, neck
from emoanim.export import glb
from emoanim.export.rendering import render
from emoanim.export.staging import Staging
from emoanim.face import shapes
from emoanim.face.poses import load_poses
from emoanim.render.view import View
from emoanim.serving import studio
from tests.conftest import ROOT
from tests.helpers import avatars
from tests.helpers.avatars import BRIEF, changed, humanoid, load
from tests.helpers.browsers import MODULES, needs

BREATH, SHAKE = 6, 7
pytestmark = pytest.mark.filterwarnings("ignore::emoanim.InputWarning")


def performance(fps, seconds=20.0):
    """Two phrases with a pause at 3 s and a nod at 1 s, silence from 6 s, and a laugh from 17 s."""
    times = np.arange(int(seconds * fps))[:, None] / fps
    is_speaking, is_laughing = (times < 3) | ((times > 3.6) & (times < 6)), times > 17
    weights = is_speaking * 0.3 * np.sin(np.pi * 5 * times) ** 2 * shapes.group("jawOpen")
    weights += ((times < 3) | is_laughing) * shapes.group("mouthSmile", "cheekSquint")
    pitch = 4 * np.exp(-(((times - 1) / 0.2) ** 2))
    pitch += 1.5 * is_laughing * np.sin(2 * np.pi * 4.6 * (times - 17))
    return weights, np.hstack([20 * (times - 8).clip(0, 0.5), pitch, 3 * np.sin(times)])


def test_the_chest_empties_in_a_phrase_fills_at_a_pause_and_breathes_calmly_in_silence():
    breath = body.postures(*performance(50), 50)[:, BREATH]
    assert breath[185] - breath[150] > 0.5  # In, within 0.7 s.
    out = np.diff(breath[205:300])
    assert out.max() < 0 and out.min() > -0.015 and out.sum() < -0.4
    calm = breath[400:850]
    assert np.ptp(calm) > 0.5 and np.abs(np.diff(calm)).max() < 0.015
    assert np.abs(calm[210:] - calm[:-210]).max() < 0.02  # About 14 breaths a minute.


def test_the_shoulders_shake_in_a_laugh_and_not_with_a_nod():
    weights, head = performance(50)
    shake = np.abs(body.postures(weights, head, 50)[:, SHAKE])
    assert shake[:850].max() < 0.15 and shake[900:].max() > 0.7
    assert not body.postures(0 * weights, head, 50)[:, SHAKE].any()


def test_the_torso_follows_the_head_late_and_only_in_part():
    yaws = {role: a[:, 0] for role, a in body.angles(body.postures(*performance(50), 50)).items()}
    assert 0 < yaws["spine"][-1] < yaws["chest"][-1] < yaws["neck"][-1] < yaws["head"][-1] == 10
    assert yaws["chest"][425] < 0.6 * yaws["chest"][-1]


@pytest.mark.parametrize("fps", [24, 30, 120])
def test_the_frame_rate_hardly_matters(fps):
    usual = body.postures(*performance(60), 60)[::10]
    np.testing.assert_allclose(body.postures(*performance(fps), fps)[:: fps // 6], usual, atol=0.2)


@settings(max_examples=20)
@given(st.integers(0, 2**31), st.floats(0.5, 240), st.integers(1, 59))
def test_any_curves_give_a_bounded_motion_that_looks_only_back(seed, fps, count):
    random = np.random.default_rng(seed)
    weights, head = random.random((60, 52)), random.normal(0, 30, (60, 3))
    whole = body.postures(weights, head, fps)
    assert whole[:, BREATH].min() >= 0 and np.abs(whole[:, BREATH:]).max() <= 1
    np.testing.assert_allclose(body.postures(weights[:count], head[:count], fps), whole[:count])


def wrists(avatar):
    """Where they are with the arms down, from the middle of the shoulders."""
    hands = (
        avatar.scene.children(avatar.skeleton.nodes[f"{s}LowerArm"]) for s in ("left", "right")
    )
    return np.array([avatar.skeleton.worlds[hand][:3, 3] for (hand,) in hands]) - [0, 1.25, 0]


@pytest.mark.parametrize(
    ("names", "sides"),
    [
        (avatars.MIXAMO, ("Left", "Right")),
        ("pelvis spine_01 spine_03 neck_01 head clavicle_{} upperarm_{} lowerarm_{} hand_{}", "lr"),
        ("Hip Waist Spine02 NeckTwist01 Head {}_Clavicle {}_Upperarm {}_Forearm {}_Hand", "LR"),
        ("hip abdomen chest neckLower head {}Collar {}ShldrBend {}ForearmBend {}Hand", "lr"),
        ("root back chest neck head {}_clavicle {}_shoulder {}_elbow {}_wrist", "LR"),
        ("センター 上半身 上半身2 首 頭 {}肩 {}腕 {}ひじ {}手首", "左右"),
    ],
)
def test_the_bones_of_common_rigs_are_found(tmp_path, names, sides):
    avatar = load(tmp_path, humanoid(names, sides))
    found = {role: avatar.scene.name(node) for role, node in avatar.skeleton.nodes.items()}
    roles = "spine", "chest", "neck", "head", "rightShoulder", "rightUpperArm", "rightLowerArm"
    assert [found[role] for role in roles] == names.replace("{}", sides[1]).split()[1:-1]
    assert len(found) == 10


@pytest.mark.parametrize("arm", [(0.25, 0, 0), (0.18, -0.18, 0.02)], ids=["T", "A"])
def test_arms_come_down_to_the_sides(tmp_path, arm):
    avatar = load(tmp_path, humanoid(arm=arm))
    np.testing.assert_allclose(wrists(avatar), [[0.23, -0.5, 0.04], [-0.23, -0.5, 0.04]], atol=0.02)
    held = avatar.meshes[-1].rest[:3] * avatar.scale + avatar.origin
    assert np.abs(held[0]).max() < 0.3


def test_arms_that_are_down_or_posed_stay_so_and_a_mapping_can_still_the_body(tmp_path):
    down = load(tmp_path, humanoid(arm=(0.05, -0.25, 0)))
    np.testing.assert_allclose(wrists(down)[0], [0.25, -0.5, 0])
    waving = changed(humanoid(), "nodes", 9, "translation", [0, 0.25, 0])
    np.testing.assert_allclose(wrists(load(tmp_path, waving))[0], [0.4, 0.25, 0], atol=1e-9)
    assert list(load(tmp_path, humanoid(), {"body": False}).skeleton.nodes) == ["head"]


def test_chosen_frames_are_drawn_as_they_are_among_all(tmp_path):
    weights, head = performance(5, seconds=9)
    animation = emoanim.Animation(weights, Fraction(5), BRIEF.sound, head=head)
    staging, view = Staging(avatars.write(tmp_path, humanoid())), View.of(32)
    pictures = list(render(animation, view, staging))
    np.testing.assert_array_equal(
        list(render(animation, view, staging, [44, 18])), pictures[44::-26]
    )


def turned(plain, rotation):
    plain["nodes"].append({"children": plain["scenes"][0]["nodes"], "rotation": rotation})
    return changed(plain, "scenes", 0, "nodes", [len(plain["nodes"]) - 1])


def test_an_avatar_faces_the_camera_after_any_quarter_turns(tmp_path):
    usual = load(tmp_path, humanoid())
    for rotation in Rotation.create_group("O"):
        avatar = load(tmp_path, turned(humanoid(), rotation.as_quat().tolist()))
        for mesh, expected in zip(avatar.meshes, usual.meshes, strict=True):
            np.testing.assert_allclose(mesh.rest, expected.rest, atol=1e-4)


def test_a_real_avatar_that_faces_away_with_z_up_gets_the_same_fit(shared, tmp_path):
    usual = Staging(shared / "heads/rpm_brunette-t.glb").avatar
    writer = glb.self_contained(usual.gltf)
    turned(writer.document, Rotation.from_euler("yx", [180, 90], degrees=True).as_quat().tolist())
    writer.write(tmp_path / "a.glb")
    avatar = Staging(tmp_path / "a.glb").avatar
    np.testing.assert_allclose(avatar.meshes[0].rest, usual.meshes[0].rest, atol=1e-3)
    gaps = (one.rig.adaptation.lips.gap_mm["jawOpen"] for one in (avatar, usual))
    assert next(gaps) == pytest.approx(next(gaps), abs=0.2)


def test_the_curves_of_a_backward_avatar_are_about_its_own_axes(tmp_path):
    path = avatars.write(tmp_path, turned(humanoid(), [0, 1, 0, 0]))
    BRIEF.save(tmp_path / "a.morphs.json", avatar=path)
    (head,) = json.loads((tmp_path / "a.morphs.json").read_text())["bones"]
    np.testing.assert_allclose(head["angles"], [[1, -1, -1]] * 2)


def check_in_browser(cases):
    """Each case is an avatar's path and a rig of web/rig.js, which must pose it as Python does."""
    needs(MODULES.exists(), "`make readers`")
    weights, head = performance(25, seconds=17.5)
    weights[-1] += 0.8 * load_poses().weights["sad"] + 0.3 * shapes.group("jawOpen")
    read = {path: Staging(path, {"fit": False}).avatar for path, _ in cases}
    described = [
        {"path": str(path), "rig": rig}
        | ({"argument": studio._described(read[path])} if rig == "measuredRig" else {})
        for path, rig in cases
    ]
    given = {"rows": weights.tolist(), "heads": head.tolist(), "fps": 25, "avatars": described}
    command = "node", ROOT / "tests/readers/drive.js"
    printed = subprocess.check_output(command, input=msgspec.json.encode(given))
    for (path, _), result in zip(cases, json.loads(printed.splitlines()[-1]), strict=True):
        avatar = read[path]
        skeleton, angles = avatar.skeleton, body.angles(avatar.postures(weights, head, 25))
        standing = {node: world[:3, 3] for node, world in skeleton.worlds.items()}
        moves = skeleton.transforms(
            {role: neck.rotation(turns[-1]) for role, turns in angles.items()},
            {role: standing[node] for role, node in skeleton.nodes.items()},
        )
        for role, node in skeleton.nodes.items():
            for child in avatar.scene.joints.intersection(avatar.scene.children(node)):
                expected = moves[role] @ [*standing[child], 1]
                np.testing.assert_allclose(result["places"][child], expected, atol=1e-4)
        controls = avatar.rig.controls(weights)[-1]
        # Only the server measures how far a mood opens the mouth.
        for node, matrix in avatar.rig.matrices.items():
            if matrix.any() and matrix.min() >= 0:
                np.testing.assert_allclose(result["targets"][node], controls @ matrix, atol=1e-4)


def test_the_browser_poses_a_body_as_python_does(tmp_path):
    cases = []
    for number, rotation in enumerate([[0, 0, 0, 1], [0, 1, 0, 0], [0.5, 0.5, 0.5, 0.5]]):
        path = tmp_path / f"{number}.glb"
        glb.self_contained(load(tmp_path, turned(humanoid(), rotation)).gltf).write(path)
        cases += [(path, "namedRig"), (path, "measuredRig")]
    check_in_browser(cases)


def test_the_browser_poses_real_avatars_as_python_does(shared):
    rigs = {
        "vroid_arkit.glb": ["namedRig"],
        "valid_autodesk_names.glb": ["fileRig"],
        "vrm0_godette.vrm": ["fileRig", "namedRig"],
    }
    check_in_browser([(shared / "heads" / name, rig) for name in rigs for rig in rigs[name]])
