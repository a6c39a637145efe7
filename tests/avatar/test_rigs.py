"""Other people's rigs: their fit, bones, visemes, VRM's rules and compression."""

import json
import warnings

import DracoPy
import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emoanim
from emoanim import assets
from emoanim.audio.phones import class_shares
from emoanim.avatar import fitting, names
from emoanim.avatar.gltf import Gltf
from emoanim.errors import InputError, InputWarning
from emoanim.export.staging import Staging
from emoanim.face import mouth, oculus, presets, shapes, visemes
from emoanim.face.poses import load_poses
from emoanim.render.renderer import Renderer
from emoanim.render.view import View
from emoanim.serving import studio
from tests.helpers import avatars
from tests.helpers.avatars import (
    BRIEF,
    ODD,
    changed,
    load,
    places,
    stored,
    with_buffer,
    with_meshopt,
)
from tests.helpers.browsers import in_node

RPM = "heads/rpm_brunette-t.glb"


def said(phone, emotion=None):
    """The middle frame of a held sound."""
    shares = class_shares([(phone, 0, 1)], np.arange(40) / 50)
    face = visemes.spoken(np.zeros(40), np.zeros(40), shares)[20:21]
    if emotion:
        face = mouth.with_lip_gap(face + load_poses().weights[emotion], mouth.lip_gap(face))
    return face


def vrm(**expressions):
    """Its three targets are a mouth, lids and a toggle. Each expression binds some by weight."""
    preset = {
        name: rules
        | {"morphTargetBinds": [{"node": 0, "index": i, "weight": w} for i, w in binds.items()]}
        for name, (binds, rules) in expressions.items()
    }
    plain = avatars.document(["open", "lids", "toggle"])
    return plain | {"extensions": {"VRMC_vrm": {"expressions": {"preset": preset}}}}


def targets(rig, **weights):
    return (rig.controls(shapes.vector(weights)[None]) @ rig.matrices[0])[0]


def test_the_fit_finds_the_reference_heads_own_figures():
    head = Staging("head").avatar
    lips = fitting.lips(head.meshes)
    found = shapes.vector(lips.gap_mm)
    np.testing.assert_allclose(found, mouth.LIP_GAP_MM, atol=1.8)
    assert abs(lips.rest_mm) < 0.5
    gains = head.rig.adaptation.gains
    for prefix, usual in fitting.USUAL_REACH_MM.items():
        gain = gains.get(prefix, gains.get(prefix + "Left", 1))
        assert gain * fitting.reach(head.meshes, prefix) == pytest.approx(usual, abs=0.1)


def test_a_happy_m_shows_no_teeth_once_fitted(shared):
    def bright_pixels(fit, weights, rows):
        picture = Renderer(View.of(256), Staging(shared / RPM, {"fit": fit}).avatar).draw(weights)
        part = picture[rows, 100:156].astype(int)
        return ((np.ptp(part, axis=-1) < 40) & (part.min(axis=-1) > 110)).sum()

    happy_m, mouth_rows = said("m", "happy")[0], slice(165, 195)
    assert 8 * bright_pixels(True, happy_m, mouth_rows) < bright_pixels(False, happy_m, mouth_rows)
    gains = Staging(shared / RPM).avatar.rig.adaptation.gains
    assert gains["browInnerUp"] < 0.85 and gains["eyeBlinkLeft"] > 1


def test_a_written_fit_gives_the_same_face_and_fits_plain_curves_too(shared, cli, tmp_path):
    weights = np.vstack([said(phone, "happy") for phone in "mfau"])
    fitted = Staging(shared / RPM).avatar.rig.controls(weights)
    for mapping in tmp_path / "fit.yaml", tmp_path / "fit.json":
        status, printed = cli("inspect", shared / RPM, "--write-mapping", mapping)
        assert status == 0 and "fitted. They rest" in printed
        np.testing.assert_array_equal(
            Staging(shared / RPM, mapping).avatar.rig.controls(weights), fitted
        )
    animation = emoanim.Animation(weights, BRIEF.fps, BRIEF.sound)
    animation.save(tmp_path / "a.npy", mapping=mapping, map_curves=True)
    np.testing.assert_allclose(np.load(tmp_path / "a.npy"), fitted[:, :52].clip(0, 1))
    avatar = avatars.write(tmp_path, avatars.document())
    assert cli("inspect", avatar, "--write-mapping", avatar)[0] == 2


@pytest.mark.parametrize(
    ("phone", "viseme"),
    list(zip("mfθʃsɹau", ["PP", "FF", "TH", "CH", "SS", "RR", "aa", "U"], strict=True)),
)
def test_each_sound_gives_its_own_viseme(phone, viseme):
    strengths = oculus.from_weights(said(phone))[0]
    assert oculus.NAMES[1 + strengths[1:].argmax()] == viseme


def test_n_and_d_share_their_visemes():
    strengths = dict(zip(oculus.NAMES, oculus.from_weights(said("n"))[0], strict=True))
    assert min(strengths["nn"], strengths["DD"]) > 0.15


@given(st.integers(0, 2**31))
def test_visemes_add_up_to_one_and_a_resting_face_is_silent(seed):
    weights = np.random.default_rng(seed).uniform(0, 1, (3, 52)) ** 3 * [[1], [0.3], [0]]
    strengths = oculus.from_weights(weights)
    np.testing.assert_allclose(strengths.sum(axis=1), 1, atol=1e-6)
    assert strengths[2, 0] == 1


def test_visemes_drive_a_rig_that_has_no_more_or_whose_mapping_asks(tmp_path):
    offered = ["viseme_aa", "viseme_PP", "vrc.v_ff"]
    rig = load(tmp_path, avatars.document(offered)).rig
    shown = rig.controls(np.vstack([said(phone) for phone in "amf"])) @ rig.matrices[0]
    np.testing.assert_allclose(shown > 0.3, np.eye(3))
    both = avatars.document([*offered, "jawOpen", "mouthPucker", "mouthSmileLeft"])
    both["meshes"][0]["primitives"][0]["targets"][3] = {"POSITION": 2}
    assert load(tmp_path, both).rig.used == {"jawOpen", "mouthPucker", "mouthSmileLeft"}
    assert load(tmp_path, both, {"visemes": True}).rig.used == {"aa", "PP", "FF", "mouthSmileLeft"}
    with pytest.raises(InputError, match="has none"):
        load(tmp_path, avatars.document(), {"visemes": True})


def test_character_creators_names_cover_every_shape(tmp_path):
    sided = """Brow_Drop Brow_Raise_Inner Brow_Raise_Outer Cheek_Raise Cheek_Puff Eye_Blink
    Eye_Squint Eye_Wide Eye_L_Look Eye_R_Look Jaw Mouth Mouth_Smile Mouth_Frown Mouth_Dimple
    Mouth_Press Mouth_Pucker_Up Mouth_Pucker_Down Mouth_Funnel_Up Mouth_Funnel_Down Mouth_Down_Lower
    Mouth_Stretch Mouth_Up_Upper Mouth_Roll_In_Lower Mouth_Roll_In_Upper Nose_Sneer"""
    whole = """Jaw_Open Jaw_Forward Mouth_Close Mouth_Shrug_Upper Mouth_Shrug_Lower Tongue_Out
    Eye_L_Look_Up Eye_R_Look_Up Eye_L_Look_Down Eye_R_Look_Down"""
    offered = [f"{name}_{side}" for name in sided.split() for side in "LR"] + whole.split()
    rig = load(tmp_path, avatars.document([*offered, "V_Open", "Mouth_Up_Lower_L"])).rig
    assert rig.used == set(shapes.NAMES)
    assert {shape.name for shape in rig.driven} == set(offered)
    assert [names.meaning(f"Eye_{eye}_Look_L")[0] for eye in "LR"] == [
        ("eyeLookOutLeft",),
        ("eyeLookInRight",),
    ]


def with_bone(name, morphs):
    """The square face, wholly on a bone under the head."""
    plain = avatars.document(morphs)
    plain["nodes"][2] |= {"children": [3], "rotation": [0, 0, 1, 0]}
    plain["nodes"].append({"name": name, "rotation": [0, 0, 1, 0]})
    plain["skins"][0]["joints"] = [3]
    return plain


@pytest.mark.parametrize(
    ("bone", "morphs", "shape", "angles"),
    [
        ("CC_Base_JawRoot", ["Hat"], "jawOpen", [0, 20, 0]),
        ("CC_Base_L_Eye", ["jawOpen"], "eyeLookOutLeft", [35, 0, 0]),
        ("eye.R", ["jawOpen"], "eyeLookUpRight", [0, -35, 0]),
    ],
)
def test_bones_turn_where_no_shape_does_their_work(tmp_path, bone, morphs, shape, angles):
    plain = with_bone(bone, morphs)
    animation = emoanim.Animation(shapes.vector({shape: 1})[None], BRIEF.fps, BRIEF.sound)
    avatar = load(tmp_path, plain)
    with warnings.catch_warnings(action="ignore"):
        for name in "a.morphs.json", "a.glb":
            animation.save(tmp_path / name, avatar=tmp_path / "avatar.gltf")
    curves = json.loads((tmp_path / "a.morphs.json").read_text())
    assert curves["bones"] == [{"node": bone, "angles": [angles]}]

    # The bone's key in the .glb, as a rest pose, is what our pictures show.
    written = Gltf(tmp_path / "a.glb")
    key = written.floats(written.plain["animations"][0]["samplers"][-1]["output"], 4, 1)[0]
    keyed = load(tmp_path, changed(plain, "nodes", 3, "rotation", key.tolist()))
    drawn = avatar.meshes[0].posed(avatar.rig.controls(animation.weights)[0])[0]
    np.testing.assert_allclose(
        drawn * avatar.scale + avatar.origin,
        keyed.meshes[0].rest[:3] * keyed.scale + keyed.origin,
        atol=1e-5,
    )


def test_a_bone_rests_if_a_shape_does_its_work_or_the_mapping_says_so(tmp_path):
    assert not load(tmp_path, with_bone("Jaw", ["jawOpen"])).bones
    assert not load(tmp_path, with_bone("Jaw", ["viseme_aa"])).bones
    assert not load(tmp_path, with_bone("LeftEye", ["jawOpen"]), {"bones": {"leftEye": None}}).bones
    assert load(tmp_path, with_bone("Auge", ["jawOpen"]), {"bones": {"leftEye": "Auge"}}).bones


def test_vrms_binary_and_overrides_hold(tmp_path):
    def rig(**rules):
        shown = vrm(aa=({0: 1}, {}), blink=({1: 1}, {}), happy=({2: 1}, rules))
        return load(tmp_path, shown).rig

    face = {"jawOpen": 0.8, "eyeBlinkLeft": 1, "eyeBlinkRight": 1}
    face |= {"mouthSmileLeft": 0.68, "mouthSmileRight": 0.68}
    np.testing.assert_allclose(targets(rig(), **face), [1, 1, 0.6], atol=1e-5)
    np.testing.assert_allclose(targets(rig(isBinary=True), **face), [1, 1, 1])
    np.testing.assert_allclose(targets(rig(overrideBlink="block"), **face), [1, 0, 0.6], atol=1e-5)
    for way in "blend", "block":  # The lips always move.
        np.testing.assert_allclose(targets(rig(overrideMouth=way), **face), [1, 1, 0.6], atol=1e-5)


@pytest.mark.parametrize(("way", "most"), [("none", 1), ("blend", 0.5), ("block", 0)])
def test_a_vrm_animation_keeps_a_mood_from_stopping_the_lips(tmp_path, way, most):
    shown = vrm(aa=({0: 1}, {}), blink=({1: 1}, {}), happy=({2: 1}, {"overrideMouth": way}))
    animation = emoanim.Animation(said("a", "happy"), BRIEF.fps, BRIEF.sound)
    with warnings.catch_warnings(record=True, action="always") as caught:
        animation.save(tmp_path / "a.vrma", avatar=avatars.write(tmp_path, shown))
    assert any("leaves out 'happy'" in str(one.message) for one in caught) == (way == "block")
    written = Gltf(tmp_path / "a.vrma")
    assert written.floats(written.plain["animations"][0]["samplers"][-1]["output"], 1, 1) == most


def test_a_vrm_animation_speaks_by_presets_where_morph_targets_speak_elsewhere(tmp_path):
    plain = vrm(aa=({0: 1}, {}), happy=({2: 1}, {}))
    plain["meshes"][0]["extras"]["targetNames"] = ["jawOpen", "eyeBlinkLeft", "toggle"]
    BRIEF.save(tmp_path / "a.vrma", avatar=avatars.write(tmp_path, plain))
    written = Gltf(tmp_path / "a.vrma").plain["extensions"]["VRMC_vrm_animation"]
    assert written["expressions"]["preset"].keys() == {*presets.VOWELS, "blink", "happy"}


def shown_targets(rig, weights):
    """The weight of each of the avatar's morph targets that moves, by name."""
    controls = rig.controls(weights[None])[0]
    places = {shape.name: shape.binds[0] for shape in rig.shapes if not shape.is_expression}
    found = {name: controls @ rig.matrices[node][:, i] for name, (node, i, _) in places.items()}
    return {name: weight for name, weight in found.items() if abs(weight) > 0.01}


def test_vroids_own_moods_show_beside_its_arkit_shapes_and_its_eyes_turn_once(shared):
    avatar, poses = Staging(shared / "heads/vroid_arkit.glb").avatar, load_poses().weights
    assert not avatar.bones and "eyeLookOutLeft" in avatar.used
    own = {"happy": "Joy", "sad": "Sorrow", "angry": "Angry", "surprised": "Surprised"}
    for emotion, word in own.items():
        shown = shown_targets(avatar.rig, said("m", emotion)[0])
        brows = {name for name, weight in shown.items() if "BRW" in name and weight > 0.5}
        assert brows == {f"Fcl_BRW_{word}"}
        assert shown.get("Fcl_MTH_A", 0) < 0.05 and f"Fcl_ALL_{word}" not in shown  # Shut lips.
    happy, laughing = (shown_targets(avatar.rig, poses[name]) for name in ("happy", "laughing"))
    assert happy["Fcl_EYE_Joy"] < 0.5 < laughing["Fcl_EYE_Joy"] and happy["mouthSmileLeft"] < 0.5
    blink = shown_targets(avatar.rig, poses["happy"] + shapes.group("eyeBlink"))
    assert blink["Fcl_EYE_Joy"] == pytest.approx(1) and "eyeBlinkLeft" not in blink


def test_a_mood_that_opens_the_mouth_still_lets_the_lips_meet(shared):
    avatar = Staging(shared / "heads/vrm0_godette.vrm").avatar  # Its joy is half an open "oh".
    draw = Renderer(View.of(256), avatar).draw

    def dark_pixels(phone):
        return (draw(said(phone, "laughing")[0])[175:235, 108:148].max(axis=-1) < 60).sum()

    assert 4 * dark_pixels("m") < dark_pixels("a")


def test_autodesks_teeth_and_tongue_move_with_its_face(tmp_path):
    offered = ["h_expressions.MouthOpen_h", "t_MouthOpen_h", "OutMiddle_tg_h", "t_Shout_h"]
    rig = load(tmp_path, avatars.document(offered)).rig
    face, teeth, tongue, other = targets(rig, jawOpen=0.5, tongueOut=0.3)
    assert face == teeth > 0.5 and tongue > 0.2 and other == 0


def test_a_drawn_iris_turns_less_than_an_eyeball(tmp_path):
    plain = with_bone("LeftEye", ["jawOpen"])
    bind = np.eye(4, dtype="<f4")
    bind[3, 1:3] = -1.4, 1  # The square is far in front of its bone.
    plain["buffers"][7]["uri"] = avatars.data_uri(bind.tobytes())
    assert load(tmp_path, plain).bones[0].turns.max() == 12


@settings(max_examples=20)
@given(st.integers(0, 2**31))
def test_no_target_is_driven_past_one(tmp_path_factory, seed):
    shown = vrm(aa=({0: 1}, {}), blink=({1: 1}, {}), happy=({0: 0.5, 1: 1}, {}), angry=({1: 1}, {}))
    rig = load(tmp_path_factory.getbasetemp(), shown).rig
    weights = np.random.default_rng(seed).uniform(0, 1, (50, 52))
    assert (rig.controls(weights) @ rig.matrices[0]).max() == pytest.approx(1, abs=1e-5)


def test_neutral_speech_raises_no_mood():
    found = presets.from_weights(emoanim.animate(assets.EXAMPLE_SPEECH).weights)
    assert not found[:, np.isin(presets.NAMES, presets.MOODS)].any()


def test_the_user_hears_what_an_avatar_cannot_show(tmp_path):
    shown = vrm(aa=({0: 1}, {}), happy=({2: 1}, {}))
    with pytest.warns(InputWarning, match="no shapes for blinks"):
        BRIEF.save(tmp_path / "a.glb", avatar=avatars.write(tmp_path, shown))
    assert "emotions" in load(tmp_path, avatars.document()).notes[0]
    assert not Staging().avatar.notes


def test_the_studio_works_out_the_same_controls(tmp_path):
    shown = vrm(
        aa=({0: 1}, {}),
        oh=({2: 1}, {"isBinary": True}),
        blink=({1: 1}, {}),
        happy=({0: 0.5, 1: 1}, {"overrideBlink": "blend"}),
        relaxed=({2: 1}, {}),
        angry=({1: 1}, {"overrideBlink": "block"}),
    )
    gaps = {"jawOpen": 25, "mouthSmile": 3, "mouthShrugLower": -4}
    rig = load(tmp_path, shown, {"gains": {"aa": 1.2}, "lips": {"rest_mm": 1, "gap_mm": gaps}}).rig
    weights = mouth.without_folding(np.random.default_rng(0).uniform(0, 1, (99, 52)) ** 3)
    weights *= ~shapes.group("eyeLook")
    weights[:, shapes.group("eye")] /= 2  # The lids then leave each other room.
    rules = msgspec.to_builtins(studio._rules(rig))
    function = """async ([rows, rules]) => {
        const { frameOf } = await import("./frames.js");
        return rows.map((row) => m.controlsOf(frameOf(row), rules));
    }"""
    (found,) = in_node("controls.js", function, [[weights.tolist(), rules]])
    np.testing.assert_allclose(found, rig.controls(weights), atol=1e-4)


def with_draco(damage=bytes):
    plain, name = avatars.document(), "KHR_draco_mesh_compression"
    corners = np.frombuffer(stored(plain, 0), "<f4").reshape(4, 3)
    data = DracoPy.encode(corners, np.array([[0, 1, 2], [0, 2, 3]]), preserve_order=True)
    plain["bufferViews"].append(with_buffer(plain, damage(data)))
    stated = {"bufferView": len(plain["bufferViews"]) - 1, "attributes": {"POSITION": 0}}
    plain["meshes"][0]["primitives"][0]["extensions"] = {name: stated}
    for accessor in plain["accessors"][:2]:
        del accessor["bufferView"]
    return plain | {"extensionsUsed": [name], "extensionsRequired": [name]}


@pytest.mark.filterwarnings("ignore::emoanim.errors.InputWarning")
@pytest.mark.parametrize("compressed", [with_meshopt, with_draco])
def test_compressed_geometry_is_read_and_written_plain(tmp_path, compressed):
    usual = load(tmp_path, avatars.document()).meshes[0]
    BRIEF.save(tmp_path / "a.glb", avatar=avatars.write(tmp_path, compressed()))
    assert b"_compression" not in (tmp_path / "a.glb").read_bytes()
    for name in "avatar.gltf", "a.glb":
        mesh = Staging(tmp_path / name).avatar.meshes[0]
        np.testing.assert_allclose(mesh.rest, usual.rest, atol=1e-3)
        np.testing.assert_array_equal(mesh.triangles, usual.triangles)


def test_damaged_or_swelling_compression_is_refused(tmp_path):
    stated = "bufferViews", 0, "extensions", "EXT_meshopt_compression"
    for plain, cause in [
        (changed(with_meshopt(), *stated, "count", 2**30), "more memory"),
        (changed(with_meshopt(), *stated, "byteLength", 9), "meshopt data is damaged"),
        (changed(with_draco(), "accessors", 0, "count", 5), "doesn't match accessor 0"),
        (with_draco(lambda data: data[:20]), "Draco data is damaged"),
        # It has two faces, and claims two thousand million points.
        (with_draco(lambda data: data[:12] + b"\xff\xff\xff\xff\x07" + data[13:]), "Draco data"),
    ]:
        with pytest.raises(InputError, match=cause):
            load(tmp_path, plain)


@settings(max_examples=150)
@given(
    st.sampled_from([place for place in places(with_meshopt()) if "extensions" in place]),
    st.sampled_from([*ODD, 4, 8, 16, 260, "TRIANGLES", "INDICES", "OCTAHEDRAL", "QUATERNION"]),
)
def test_mangled_meshopt_is_read_or_gives_a_clear_error(tmp_path_factory, place, value):
    try:
        assert load(tmp_path_factory.getbasetemp(), changed(with_meshopt(), *place, value)).meshes
    except InputError as error:
        assert "avatar.gltf" in str(error)


@pytest.mark.filterwarnings("ignore::emoanim.errors.InputWarning")
def test_ktx2_textures_pass_into_a_glb_and_only_pictures_need_them(tmp_path):
    plain = avatars.document() | {"extensionsRequired": ["KHR_texture_basisu"]}
    plain["textures"][0] = {"extensions": {"KHR_texture_basisu": {"source": 0}}}
    plain["images"][0]["uri"] = avatars.data_uri(b"\xabKTX 20 and the rest")
    BRIEF.save(tmp_path / "a.glb", avatar=avatars.write(tmp_path, plain))
    assert b"\xabKTX 20 and the rest" in (tmp_path / "a.glb").read_bytes()
    with pytest.raises(InputError, match="ktxdecompress"):
        BRIEF.save(tmp_path / "a.gif", avatar=tmp_path / "avatar.gltf")
