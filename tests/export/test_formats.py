"""Each format, read back by a reader that isn't ours."""

import csv
import dataclasses
import json
import os
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image
from pxr import Usd, UsdGeom, UsdSkel
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import emoanim
from emoanim import assets
from emoanim.audio.decode import open_sound
from emoanim.avatar.gltf import Gltf
from emoanim.export import glb, livelink
from emoanim.export.formats import FORMATS
from emoanim.export.staging import Staging
from emoanim.face import shapes
from emoanim.render.posing import Poser
from emoanim.timeline.spans import Span
from tests.conftest import ROOT
from tests.helpers import avatars
from tests.helpers.sounds import SPEECH

RAMP = np.linspace(0, 1, 10, dtype=np.float32)[:, None]
POSE = shapes.vector({"jawOpen": 0.8, "mouthSmileLeft": 1, "eyeBlinkLeft": 1, "jawLeft": 0.4})
ANIMATION = emoanim.Animation(
    RAMP * POSE,
    Fraction(10),
    open_sound(SPEECH[:16_000], 16_000),
    head=RAMP * np.array([30, 15, -10], np.float32),
    spans=[Span(0, 0.5, {"happy": 0.25, "sad": 1}), Span(0.5, 1, {})],
)
FRAME = 6


@pytest.fixture(scope="module")
def three():
    folder = ROOT / "tests/readers"
    if not (folder / "node_modules").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Node, and `make readers`")

    def read(*paths):
        printed = subprocess.check_output(["node", folder / "read.js", str(FRAME / 10), *paths])
        result = json.loads(printed.splitlines()[-1])
        return result["errors"], np.array(result["points"])

    return read


def posed(path, only_head=False):
    """Where our own renderer puts the vertices that follow a single bone, in the scene."""
    avatar, points = Staging(path).avatar, []
    postures = avatar.postures(ANIMATION.weights, ANIMATION.head, 10)
    transforms, controls = avatar.transforms(postures)[FRAME], avatar.rig.controls(RAMP * POSE)
    for mesh in avatar.meshes:
        slots, weights = avatar.skin(mesh)
        poser = Poser(mesh, slots, weights)
        positions = poser.turned(poser.shaped(controls[FRAME]), transforms)[:, 0, :3]
        is_rigid = (mesh.share_of_turn if only_head else weights.max(axis=1)) > 0.9999
        points.append((positions * avatar.scale + avatar.origin.T)[is_rigid])
    return np.concatenate(points)


def assert_among(ours, theirs, metres=2e-4):
    assert len(ours) >= 4
    assert KDTree(theirs).query(ours)[0].max() < metres


def odd_avatar(folder, kind):
    plain = avatars.document()
    tilt = Rotation.from_euler("xyz", [20, 30, 10], degrees=True)
    plain["nodes"][1] |= {"rotation": tilt.as_quat().tolist(), "scale": [2, 2, 2]}
    matrix = np.eye(4)
    matrix[:3, :3], matrix[1, 3] = tilt.inv().as_matrix(), 1.4
    plain["nodes"][2] = {"name": "Head", "matrix": matrix.T.ravel().tolist()}
    if kind == "mirrored":
        plain["nodes"][1]["scale"] = [2, -2, 2]
    if kind == "no skeleton":
        del plain["skins"]
        plain["nodes"][0] = {"mesh": 0, "translation": [1, 2, 3]}
    if kind == "body":
        plain = avatars.humanoid()
        plain["nodes"][5]["rotation"] = [0, 0.5**0.5, 0, 0.5**0.5]  # In gimbal lock, for FBX.
        plain["nodes"][2]["rotation"] = [0, -(0.5**0.5), 0, 0.5**0.5]
    if kind in ("woman", "man"):
        return kind
    return assets.HEAD if kind == "plain head" else avatars.write(folder, plain)


@pytest.mark.parametrize(
    "kind", ["plain head", "woman", "man", "turned", "mirrored", "no skeleton", "body"]
)
def test_a_glb_is_valid_and_three_js_poses_it_as_we_do(three, tmp_path, kind):
    avatar = odd_avatar(tmp_path, kind)
    ANIMATION.save(tmp_path / "a.glb", avatar=avatar)
    errors, points = three(tmp_path / "a.glb")
    assert errors == []
    # The mirrored one is upside down, which a picture corrects and its own file keeps.
    assert_among(posed(avatar) @ Staging(avatar).avatar.scene.facing, points)


@pytest.mark.parametrize("name", ["rpm_brunette-t.glb", "vrm1_godette_derived.vrm"])
def test_a_real_avatar_gains_an_animation_and_keeps_all_else(three, shared, tmp_path, name):
    avatar = shared / "heads" / name
    ANIMATION.save(tmp_path / "a.glb", avatar=avatar)
    errors, points = three(tmp_path / "a.glb")
    assert errors == []
    assert_among(posed(avatar), points)
    before, after = Gltf(avatar), Gltf(tmp_path / "a.glb")
    assert after.buffers[0][: len(before.buffers[0])] == before.buffers[0]
    for key, value in before.plain.items():
        kept = after.plain[key][: len(value)] if isinstance(value, list) else after.plain[key]
        assert key == "buffers" or kept == value


def test_a_compressed_avatar_becomes_a_plain_one(three, shared, tmp_path):
    avatar = shared / "heads/vroid_arkit.glb"
    ANIMATION.save(tmp_path / "a.glb", avatar=avatar)
    errors, points = three(tmp_path / "a.glb")
    assert errors == []
    assert_among(posed(avatar), points)


@pytest.mark.parametrize("name", ["vrm0_godette.vrm", "vrm1_godette_derived.vrm"])
def test_three_vrm_plays_a_vrm_animation_as_we_draw_it(three, shared, tmp_path, name):
    avatar = shared / "heads" / name
    ANIMATION.save(tmp_path / "a.vrma")
    ANIMATION.save(tmp_path / "own.vrma", avatar=avatar)
    errors, points = three(tmp_path / "own.vrma", avatar)
    assert errors == []
    assert_among(posed(avatar), points, 1e-3)  # A player can't shut the mouth that a mood opens.
    if name.startswith("vrm0"):  # A file for no avatar in particular is close, arms included.
        errors, points = three(tmp_path / "a.vrma", avatar)
        assert errors == []
        assert_among(posed(avatar, only_head=True), points, 1e-3)
        assert_among(posed(avatar), points, 0.06)


@pytest.mark.parametrize("suffix", ["usd", "usda"])
def test_usd_poses_the_head_as_we_do(tmp_path, suffix):
    avatar = avatars.write(tmp_path, avatars.document())
    ANIMATION.save(tmp_path / f"a.{suffix}", avatar=avatar)
    stage = Usd.Stage.Open(str(tmp_path / f"a.{suffix}"))
    assert (stage.GetTimeCodesPerSecond(), stage.GetEndTimeCode()) == (10, 9)
    assert UsdSkel.BakeSkinning(stage.Traverse())
    (mesh,) = (UsdGeom.Mesh(prim) for prim in stage.Traverse() if prim.IsA(UsdGeom.Mesh))
    assert_among(posed(avatar), np.array(mesh.GetPointsAttr().Get(FRAME)))


def read_fbx(path):
    command = sys.executable, ROOT / "tests/readers/read_fbx.py", path, str(FRAME / 10)
    return json.loads(subprocess.check_output(command))


@pytest.mark.parametrize("kind", ["turned", "mirrored", "no skeleton", "body"])
def test_ufbx_poses_an_avatar_as_we_do(tmp_path, kind):
    avatar = odd_avatar(tmp_path, kind)
    ANIMATION.save(tmp_path / "a.fbx", avatar=avatar)
    read = read_fbx(tmp_path / "a.fbx")
    assert read["fps"] == 10
    assert_among(posed(avatar), np.array(read["points"]))


def test_an_fbx_keeps_a_real_avatars_skeleton_and_skin(three, shared, tmp_path):
    avatar = shared / "heads/rpm_brunette-t.glb"
    for name in "a.fbx", "a.glb":
        ANIMATION.save(tmp_path / name, avatar=avatar)
    read, plain = read_fbx(tmp_path / "a.fbx"), Gltf(avatar).plain
    nodes = plain["nodes"]
    parents = {nodes[child]["name"]: n["name"] for n in nodes for child in n.get("children", [])}
    bones = [nodes[joint]["name"] for joint in plain["skins"][0]["joints"]]
    assert read["bones"] == {name: parents[name] for name in bones}
    points = np.array(read["points"])
    assert_among(posed(avatar), points)
    # It is bound in the file's T pose and not in the skin's own, so a joint bends a little apart.
    assert_among(three(tmp_path / "a.glb")[1], points, 0.02)


def test_a_clip_without_the_mesh_plays_on_the_avatars_own_file(three, tmp_path):
    plain = avatars.humanoid()
    plain["meshes"][0]["primitives"] *= 2  # three.js then names each primitive after its mesh.
    plain["meshes"][0]["name"] = "Skin"
    avatar = avatars.write(tmp_path, plain)
    glb.self_contained(Gltf(avatar)).write(tmp_path / "own.glb")
    line = dataclasses.replace(ANIMATION, text="欢迎 back!")
    for name in "a.glb", "a.fbx", "a.usda":
        line.save(tmp_path / name, avatar=avatar, no_mesh=True)
    assert b"PNG" not in (tmp_path / "a.glb").read_bytes() + (tmp_path / "a.fbx").read_bytes()
    assert "def Mesh" not in (tmp_path / "a.usda").read_text()
    errors, points = three(tmp_path / "a.glb", tmp_path / "own.glb")
    assert errors == []
    assert_among(posed(avatar), points)
    read = read_fbx(tmp_path / "a.fbx")
    assert read["clips"] == ["欢迎 back!"] and read["bones"]["LeftHand"] == "LeftForeArm"
    assert read["shapes"]["jawOpen"] == pytest.approx(0.8 * FRAME / 9) and len(read["points"]) == 6


def test_a_clip_is_named_after_its_sound_its_text_or_its_curves(tmp_path):
    ANIMATION.save(tmp_path / "line 7.json")
    ANIMATION.save(tmp_path / "hello.wav")
    lines = {
        "hello": emoanim.Animation.load(tmp_path / "line 7.json", audio=tmp_path / "hello.wav"),
        "line 7": emoanim.Animation.load(tmp_path / "line 7.json"),
        "Hi there. " * 4 + "Hi there": dataclasses.replace(ANIMATION, text="Hi\nthere.\0 " * 9),
        "emoanim": ANIMATION,
    }
    avatar = avatars.write(tmp_path, avatars.document())
    for (name, line), ending in zip(lines.items(), ["glb", "vrma"] * 2, strict=True):
        line.save(tmp_path / f"a.{ending}", avatar=avatar)
        assert Gltf(tmp_path / f"a.{ending}").plain["animations"][0]["name"] == name


def test_visemes_have_a_named_column_each(tmp_path):
    ANIMATION.save(tmp_path / "a.visemes.csv")
    table = np.genfromtxt(tmp_path / "a.visemes.csv", delimiter=",", names=True)
    assert len(table.dtype.names) == 16 and table["time"][FRAME] == 0.6
    assert (table["viseme_sil"][0], table["viseme_aa"][-1]) == (1, 1)


def test_live_link_has_the_header_and_the_eyes_of_a_real_take(shared, tmp_path):
    header, *rows = csv.reader(
        (shared / "formats/livelink_2021_30fps.csv").read_text().splitlines()
    )
    real = np.array([row[2:] for row in rows], float)
    weights = shapes.by_name(header[2:], real)
    dataclasses.replace(ANIMATION, weights=weights, fps=Fraction(24), head=None).save(
        tmp_path / "a.livelink.csv"
    )
    names, *rows = csv.reader((tmp_path / "a.livelink.csv").read_text().splitlines())
    ours = np.array([row[2:] for row in rows], float)
    assert names == header
    assert rows[25][:2] == ["00:00:01:02.500", "61"]
    np.testing.assert_allclose(ours[:, :52], real[:, :52], atol=1e-9)
    eyes = [livelink.CHANNELS.index(f"{side}EyePitch") for side in ("Left", "Right")]
    np.testing.assert_allclose(ours[:, eyes], real[:, eyes], atol=0.01)
    # In this take, each eye's yaw goes with the other eye's shapes.
    np.testing.assert_allclose(
        ours[:, [55, 58]].sum(axis=1), real[:, [55, 58]].sum(axis=1), atol=0.02
    )


def test_arrays_audio2face_the_timeline_and_the_sound_hold_the_same_animation(tmp_path):
    for ending in "npz", "npy", "A2F.json", "timeline.txt", "wav":
        ANIMATION.save(tmp_path / f"a.{ending}")
    arrays, a2f = np.load(tmp_path / "a.npz"), json.loads((tmp_path / "a.A2F.json").read_text())
    assert list(arrays["names"]) == a2f["facsNames"] == list(shapes.NAMES)
    assert (arrays["fps"], a2f["exportFps"], a2f["numFrames"], a2f["numPoses"]) == (10, 10, 10, 52)
    for weights in arrays["weights"], np.load(tmp_path / "a.npy"), a2f["weightMat"]:
        np.testing.assert_allclose(weights, ANIMATION.weights, atol=1e-4)
    assert (tmp_path / "a.timeline.txt").read_text() == "0-0.5 happy:0.25+sad:1\n0.5-1 neutral\n"
    assert open_sound(tmp_path / "a.wav").seconds == 1


def test_rhubarb_cues_name_each_mouth(tmp_path):
    mouths = [{}] * 3 + [{"jawOpen": jaw} for jaw in (0.15, 0, 0.3, 0.6)]
    mouths += [{"jawOpen": 0.2, "mouthPucker": 0.9}, {"jawOpen": 0.15, "mouthRollLower": 0.8}, {}]
    animation = dataclasses.replace(ANIMATION, weights=np.stack([*map(shapes.vector, mouths)]))
    animation.save(tmp_path / "a.rhubarb.tsv")
    animation.save(tmp_path / "a.rhubarb.json")
    times, letters = zip(
        *map(str.split, (tmp_path / "a.rhubarb.tsv").read_text().splitlines()), strict=True
    )
    assert ("".join(letters), times[0], times[-1]) == ("XBACDFGXX", "0.00", "1.00")
    cues = json.loads((tmp_path / "a.rhubarb.json").read_text())["mouthCues"]
    assert cues[2] == {"start": float(times[2]), "end": float(times[3]), "value": "A"}


def test_pictures_have_their_size_their_background_and_their_timing(tmp_path):
    (tmp_path / "f_010.png").touch()
    with pytest.warns(UserWarning, match="f_010.png and any later frames are left from a longer"):
        ANIMATION.save(tmp_path / "f_###.png", size="97x64")
    assert sorted(path.name for path in tmp_path.iterdir()) == [f"f_{n:03}.png" for n in range(11)]
    first = np.asarray(Image.open(tmp_path / "f_000.png")).astype(int)
    assert (first.shape, first[0, 0, 3], first[32, 48, 3]) == ((64, 97, 4), 0, 255)

    ANIMATION.save(tmp_path / "a.webm", size=(97, 64))
    with av.open(str(tmp_path / "a.webm")) as container:
        assert container.streams.audio[0].codec.name == "opus"
        decoder = av.CodecContext.create("libvpx-vp9", "r")  # FFmpeg's own drops the alpha.
        frames = [frame for packet in container.demux(video=0) for frame in decoder.decode(packet)]
    assert len(frames) == 10
    assert np.abs(frames[0].to_ndarray(format="rgba") - first).mean() < 4

    ANIMATION.save(tmp_path / "a.gif", size=(97, 64), background="00B140")
    with Image.open(tmp_path / "a.gif") as gif:
        assert (gif.n_frames, gif.info["duration"], gif.info["loop"]) == (10, 100, 0)
        shown = np.asarray(gif.convert("RGB")).astype(int)
    np.testing.assert_allclose(shown[0, 0], (0, 177, 64), atol=4)
    assert np.abs(shown - first[..., :3])[first[..., 3] == 255].mean() < 5


def test_the_plot_names_the_timelines_emotions_and_the_curves(tmp_path):
    ANIMATION.save(tmp_path / "a.plot.svg")
    ANIMATION.save(tmp_path / "a.plot.png")
    assert all(word in (tmp_path / "a.plot.svg").read_text() for word in ("sad", "jawOpen", "yaw"))
    assert Image.open(tmp_path / "a.plot.png").size == (900, 900)


@pytest.mark.filterwarnings("ignore:an avatar or a mapping")
@pytest.mark.parametrize("ending", FORMATS)
def test_a_single_frame_is_saved_and_twice_to_the_same_bytes(tmp_path, ending):
    avatar = avatars.write(tmp_path, avatars.document())
    lone = emoanim.Animation(
        POSE[None],
        Fraction(30_000, 1001),
        open_sound(SPEECH[:90], 16_000),
        words=[("a", 0, 1)],
        phones=[("ə", 0, 1)],
    )
    saved = []
    for folder in tmp_path / "a", tmp_path / "b":
        folder.mkdir()
        lone.save(folder / f"a{ending}", avatar=avatar, size=32)
        saved += [path.read_bytes() for path in folder.iterdir()]
    assert saved == [saved[0]] * 2
    assert saved[0]


def test_live_links_head_turns_left_and_up_with_positive_angles():
    row = livelink.channels(np.zeros((1, 52)), np.degrees([[0.1, 0.2, 0.3]]))[0]
    np.testing.assert_allclose(row[52:55], [0.1, -0.2, 0.3])
