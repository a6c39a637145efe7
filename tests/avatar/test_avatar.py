import base64
import contextlib
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emoanim.avatar import names
from emoanim.avatar.gltf import Gltf
from emoanim.errors import InputError
from emoanim.export.staging import Staging
from emoanim.face import presets, shapes
from emoanim.face.poses import load_poses
from emoanim.render.renderer import Renderer
from emoanim.render.view import View
from tests.helpers import avatars
from tests.helpers.avatars import BRIEF, ODD, changed, load, places

REST = shapes.vector({})
CLEAR = View.of(64, "transparent")


@pytest.mark.parametrize(
    ("spellings", "controls"),
    [
        ("jawOpen JawOpen jaw_open blendShape1.jawOpen A25_Jaw_Open ns:JAWOPEN", "jawOpen"),
        ("eyeBlink_L eyeBlink.l EyeBlinkL L_eyeBlink LeftEyeBlink Eye_Blink_Left", "eyeBlinkLeft"),
        ("mouth_L mouthLeft", "mouthLeft"),
        ("browInnerUp_L browInnerUp_R", "browInnerUp"),
        ("mouthSmile", "mouthSmileLeft mouthSmileRight"),
        ("A aa viseme_aa Fcl_MTH_A vrc.v_aa blendShape1.vrc_v_aa", "aa"),
        ("Joy Fcl_ALL_Joy happy", "happy"),
        ("Blink_L blinkLeft", "blinkLeft"),
        ("EyeOpen_L h_expressions.LeyeOpen_h", "eyeWideLeft"),
        ("h_expressions.MouthOpen_h t_MouthOpen_h h_teeth.t_MouthOpen_h", "jawOpen"),
        ("あ", "aa"),
        ("ウィンク ｳｨﾝｸ", "blinkLeft"),
        ("Fcl_EYE_Joy Face.M_F00_000_00_Fcl_EYE_Joy 笑い", "beaming"),
        ("Fcl_MTH_Joy HideBlush viseme_sil #3", ""),
    ],
)
def test_names_are_read_in_any_common_spelling(spellings, controls):
    assert {names.meaning(name)[0] for name in spellings.split()} == {tuple(controls.split())}


def test_every_control_names_itself():
    assert [names.meaning(name)[0] for name in names.CONTROLS] == [(n,) for n in names.CONTROLS]


@pytest.mark.parametrize(
    ("offered", "driven"),
    [
        ("jawOpen viseme_aa mouthOpen", "jawOpen"),
        ("A mouthSmile mouthSmile_L mouthSmile_R Joy", "A mouthSmile_L mouthSmile_R"),
        ("A Blink Blink_L Blink_R", "A Blink"),
        ("A Blink_L Blink_R", "A Blink_L Blink_R"),
        ("jawOpen cheekPuff_L cheekPuff_R", "jawOpen cheekPuff_L cheekPuff_R"),
        ("A brow_down_L Fcl_ALL_Joy", "A brow_down_L Fcl_ALL_Joy"),
        ("A Fcl_ALL_Joy Fcl_ALL_Fun Fcl_BRW_Joy Fcl_MTH_Joy", "A Fcl_BRW_Joy"),
        ("viseme_aa viseme_U mouthPucker", "viseme_aa mouthPucker"),
    ],
)
def test_no_movement_is_driven_twice(tmp_path, offered, driven):
    rig = load(tmp_path, avatars.document(offered.split())).rig
    assert {shape.name for shape in rig.driven} == set(driven.split())


@given(st.integers(0, 2**31))
def test_vowels_share_one_mouth_and_shut_with_the_lips(seed):
    weights = np.random.default_rng(seed).uniform(0, 1, (2, 52))
    weights[1] *= shapes.group("mouthPucker", "mouthSmile")
    parted, shut = presets.from_weights(weights)[:, : len(presets.VOWELS)].sum(axis=1)
    assert parted <= 1 + 1e-6
    assert shut == 0


@pytest.mark.parametrize("mood", presets.MOODS)
def test_each_pose_gives_its_own_preset(mood):
    values = dict(
        zip(presets.NAMES, presets.from_weights(load_poses().weights[mood][None])[0], strict=True)
    )
    assert [name for name in presets.MOODS if values[name] > 0.3] == [mood]


def test_a_mapping_sets_names_gains_rest_and_mirroring(tmp_path):
    (tmp_path / "map.yaml").write_text(
        "Names: {jawOpen: gape, eyeBlink_R: [Wink]}\ngains: {jaw_open: 0.5}\n"
        "rest: {jawOpen: 0.2}\nmirror: yes\n"
    )
    plain = changed(avatars.document(["Gape", "Wink", "Hat"]), "meshes", 0, "weights", [0, 0, 0.7])
    rig = load(tmp_path, plain, tmp_path / "map.yaml").rig
    controls = rig.controls(shapes.vector({"jawOpen": 0.5, "eyeBlinkLeft": 1})[None])
    np.testing.assert_allclose(rig.rests[0] + controls @ rig.matrices[0], [[0.4, 1, 0.7]], 1e-6)
    np.testing.assert_array_equal(rig.head(np.array([1.0, 2, 3])), [-1, 2, -3])


@pytest.mark.parametrize(
    ("mapping", "cause"),
    [
        ({"names": {"jawOpen": "jawOpn"}}, "Did you mean 'jawOpen'"),
        ({"gains": {"jawOpn": 1}}, "unknown shape 'jawOpn'"),
        ({"gains": {"eyeBlink": 1, "jawOpen": -1}}, "`gains.jawOpen`"),
        ({"names": {"jawOpen": 3}}, "`names.jawOpen`"),
        ({"gain": {}}, "Did you mean 'gains'"),
        ({"head": "rig:Hed"}, "Did you mean 'rig:Head'"),
        ({"version": 2}, "Upgrade emoanim"),
    ],
)
def test_a_faulty_mapping_is_refused(tmp_path, mapping, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, avatars.document(), mapping)


def test_a_texture_transform_may_name_other_coordinates(tmp_path):
    transform = {"KHR_texture_transform": {"texCoord": 0, "offset": [0.5, 0]}}
    use = {"index": 0, "texCoord": 1, "extensions": transform}
    plain = avatars.document()
    plain["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"] = use
    np.testing.assert_allclose(load(tmp_path, plain).meshes[0].uvs[0], [0.6, 1.4, 1.4, 0.6], 1e-6)


def test_the_camera_finds_a_face_wherever_it_stands_and_masks_cut_holes(tmp_path):
    def picture(plain):
        return Renderer(CLEAR, load(tmp_path, plain)).draw(REST).astype(int)

    near = picture(avatars.document())
    assert near[32, 32, 0] > 150 > near[32, 32, 1]
    far = avatars.document()
    far["nodes"][1] |= {"translation": [50, -3, 9], "scale": [100, 100, 100]}
    assert np.abs(picture(far) - near).mean() < 0.5
    masked = picture(changed(avatars.document(), "materials", 0, "alphaMode", "MASK"))
    assert (masked[32, 27, 3], masked[32, 37, 3], near[32, 37, 3]) == (255, 0, 255)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("ict.glb", 52),
        ("rpm_brunette-t.glb", 52),
        ("vroid_arkit.glb", 48),
        ("valid_autodesk_names.glb", 38),
        ("vrm0_godette.vrm", 14),
        ("vrm1_godette_derived.vrm", 14),
        ("vrm0_cool_loops.vrm", 15),
    ],
)
def test_real_avatars_talk_and_blink_in_the_middle_of_the_picture(shared, name, count):
    avatar = Staging(shared / "heads" / name).avatar
    assert len(avatar.rig.used) == count
    renderer = Renderer(View.of(128), avatar)

    def middle_of_change(**weights):
        change = renderer.draw(shapes.vector(weights)).astype(int) - renderer.draw(REST)
        moved = np.argwhere(np.abs(change).max(axis=-1) > 40)
        assert len(moved) > 12
        return moved.mean(axis=0) / 128

    jaw, lids = middle_of_change(jawOpen=0.6), middle_of_change(eyeBlinkLeft=1, eyeBlinkRight=1)
    assert 0.35 < lids[0] < jaw[0] - 0.08 < 0.8
    np.testing.assert_allclose([jaw[1], lids[1]], 0.5, atol=0.06)


@pytest.mark.parametrize(("name", "count"), [("mmd", 10), ("faceshift", 22), ("accessor", 8)])
def test_other_tools_names_talk_and_blink_with_no_mapping(name, count):
    avatar = Staging(Path(__file__).with_name(f"{name}_names.gltf")).avatar
    assert len(avatar.rig.driven) == count and not avatar.notes


def test_a_real_avatar_that_cannot_be_used_says_why(shared, cli):
    status, printed = cli("inspect", shared / "heads/vrm0_no_morphs_cryptovoxels.vrm")
    assert status == 2
    assert "no morph" in printed


def test_inspect_tells_what_an_avatar_a_model_and_a_data_set_hold(cli, tmp_path, dataset):
    plain = avatars.document(["jawOpen", "eyeBlink_L", "\x1b[2JHat"])
    printed = " ".join(cli("inspect", avatars.write(tmp_path, plain))[1].split())
    assert "2 of 52 Missing: eyeLookDownLeft," in printed
    assert "Read as: eyeBlink_L=eyeBlinkLeft Not driven: ?[2JHat" in printed
    assert "neutral, happy, laughing" in cli("inspect", "whisper")[1]
    assert "24 records, 1.2 minutes" in cli("inspect", dataset)[1]


@pytest.mark.parametrize(
    "uri", ["../far.bin", "%2E%2E/far.bin", "..\\far.bin", "link.bin", "{}", "file://{}"]
)
def test_nothing_outside_the_avatars_folder_is_read(tmp_path, uri):
    plain, folder = avatars.document(), tmp_path / "in"
    folder.mkdir()
    for path in tmp_path / "far.bin", folder / "near by.bin":
        path.write_bytes(base64.b64decode(plain["buffers"][0]["uri"].partition(",")[2]))
    (folder / "link.bin").symlink_to(tmp_path / "far.bin")
    assert load(folder, changed(plain, "buffers", 0, "uri", "near%20by.bin")).meshes
    with pytest.raises(InputError, match="own folder"):
        load(folder, changed(plain, "buffers", 0, "uri", uri.format(tmp_path / "far.bin")))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("accessors", 0, {"componentType": 5126, "type": "VEC3", "count": 2**30}), "more memory"),
        (("accessors", 1, "count", 7), "runs past"),
        (("accessors", 0, "count", 3), "whole numbers under 3"),
        (("nodes", 2, "children", [1]), "own ancestors"),
        (("images", 0, "uri", avatars.data_uri(avatars.png(*[0] * 36_000))), "8192 pixels"),
        (("images", 0, "uri", "data:,AAAA"), "no PNG"),
        (("meshes", 0, "extras", {}), "'#0', '#1'. Name them in a mapping"),
        (("asset", "version", "1.0"), "not a valid glTF 2"),
        (("asset", "extras", json.loads("[" * 100 + "]" * 100)), "nested deeper"),
    ],
)
def test_a_faulty_avatar_is_refused_before_it_takes_memory(tmp_path, change, cause):
    load(tmp_path, avatars.document())  # Whatever is imported late.
    tracemalloc.start()
    with pytest.raises(InputError, match=cause):
        load(tmp_path, changed(avatars.document(), *change))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


def test_a_million_empty_lists_are_refused_before_they_are_parsed(tmp_path):
    (tmp_path / "a.gltf").write_text('{"extras": [' + "[]," * 10**6)
    with pytest.raises(InputError, match="limit of 1,000,000 values"):
        Gltf(tmp_path / "a.gltf")


def uncommon_document():
    """With the fields that the plain one leaves out, so that they get mangled too."""
    plain = avatars.document()
    plain["nodes"][0] |= {"weights": [0, 0]}
    plain["nodes"][1] |= {"matrix": np.eye(4).ravel().tolist()}
    plain["nodes"][2] |= {"rotation": [0, 0, 0, 1], "scale": [1, 1, 1]}
    plain["bufferViews"][0] |= {"byteStride": 12, "byteOffset": 0}
    plain["meshes"][0]["primitives"][0]["mode"] = 4
    plain["materials"][0] |= {"alphaMode": "MASK", "alphaCutoff": 0.5}
    indices = {"bufferView": 1, "componentType": 5123}
    plain["accessors"][2]["sparse"] = {"count": 2, "indices": indices, "values": {"bufferView": 2}}
    happy = {"morphTargetBinds": [{"node": 0, "index": 1, "weight": 1}]}
    vrm = {
        "humanoid": {"humanBones": {"head": {"node": 2}}},
        "expressions": {"preset": {"happy": happy}},
    }
    return plain | {"extensions": {"VRMC_vrm": vrm}, "animations": [{"name": "idle"}]}


@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(st.sampled_from(places(uncommon_document())), st.sampled_from(ODD)),
        min_size=1,
        max_size=2,
    )
)
def test_a_mangled_avatar_is_drawn_and_saved_or_gives_a_clear_error(tmp_path_factory, edits):
    plain, folder = uncommon_document(), tmp_path_factory.getbasetemp()
    for place, value in sorted(edits, key=lambda edit: -len(edit[0])):
        changed(plain, *place, value)
    with contextlib.suppress(InputError):
        assert Renderer(CLEAR, load(folder, plain)).draw(REST + 0.5).shape == (64, 64, 4)
        BRIEF.save(folder / "mangled.glb", avatar=folder / "avatar.gltf")


@settings(max_examples=100)
@given(st.integers(0, 4000), st.binary(min_size=1, max_size=8), st.booleans())
def test_a_mangled_binary_file_is_drawn_or_gives_a_clear_error(tmp_path_factory, place, noise, cut):
    folder = tmp_path_factory.getbasetemp()
    BRIEF.save(folder / "whole.glb", avatar=avatars.write(folder, avatars.document()))
    data = (folder / "whole.glb").read_bytes()
    place = len(data) - 1 - place % (len(data) if place % 2 else 500)
    (folder / "cut.glb").write_bytes(data[:place] + noise + data[place + len(noise) :] * (not cut))
    with contextlib.suppress(InputError):
        assert Renderer(CLEAR, Staging(folder / "cut.glb").avatar).draw(REST).shape == (64, 64, 4)
