"""The two shipped hosts, and choosing an avatar by its name."""

import dataclasses

import numpy as np
import pytest

from emoanim import assets
from emoanim.avatar import fitting
from emoanim.errors import InputError
from emoanim.export.staging import Staging
from emoanim.face import mouth, shapes
from emoanim.render.renderer import Renderer
from emoanim.render.view import View
from emoanim.speech import choice
from emoanim.timeline.reading import Typed
from tests.helpers import avatars


@pytest.fixture(scope="module", params=["woman", "man"])
def host(request):
    return Staging(request.param).avatar


def pose(**weights):
    return sum(weight * shapes.group(prefix) for prefix, weight in weights.items())


def test_a_host_is_small_and_has_every_shape_and_a_body(host):
    assert host.gltf.paths[0].stat().st_size < 8e6
    assert {name for mesh in host.meshes for name in mesh.morphs} >= set(shapes.NAMES)
    assert {"head", "neck", "spine", "leftUpperArm", "rightUpperArm"} <= host.skeleton.nodes.keys()


def test_a_host_has_the_reference_heads_lip_gap(host):
    lips = fitting.lips(host.meshes)
    gaps = host.scale * np.array([lips.gap_mm.get(name, 0) for name in shapes.NAMES])
    assert lips.rest_mm < 0.3
    np.testing.assert_allclose(gaps, mouth.LIP_GAP_MM, atol=0.7)


def test_shut_lips_hide_the_teeth_and_a_blink_hides_the_eyes(host):
    # Each part is painted a colour that nothing else has, and only the face is drawn.
    paints = {"enamel": (0, 1, 0), "eyeballs": (0, 0, 1), "skin": (1, 0, 0)}
    meshes = tuple(
        dataclasses.replace(mesh, colours=0 * mesh.colours + np.float32(paint)[:, None])
        for mesh in host.meshes
        if (paint := paints.get(mesh.material.name))
    )
    renderer = Renderer(View.of(320, "black", "close"), dataclasses.replace(host, meshes=meshes))

    def shown(weights):
        red, green, blue = np.moveaxis(renderer.draw(weights), -1, 0)
        return (green > red).sum(), (blue > red).sum()

    assert min(shown(pose(mouthSmile=1, jawOpen=0.3))) > 50
    for held in (
        pose(jawOpen=0.4, mouthClose=0.4),
        pose(mouthSmile=1, cheekSquint=1, eyeSquint=0.5, mouthUpperUp=0.5, jawOpen=0.2),
        pose(mouthSmile=0.8, mouthPucker=0.8, mouthFunnel=0.3, jawOpen=0.1),
        pose(mouthFrown=1, mouthShrugLower=0.8, mouthLowerDown=0.6, browInnerUp=1),
        pose(mouthRoll=0.6, mouthPress=1, mouthStretch=0.5, browDown=1),
    ):
        shut = mouth.with_lip_gap(held[None], np.zeros(1))[0]
        assert shown(shut + pose(eyeBlink=1)) == (0, 0)


def test_a_word_names_a_shipped_avatar_and_a_path_names_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own = avatars.write(tmp_path, avatars.document()).rename(tmp_path / "man")
    names = [Staging(given).avatar_name for given in (None, " Man", Typed("head"), "./man", own)]
    assert names == ["woman", "man", "head", None, None]
    assert Staging("./man").avatar.gltf.paths[0].samefile(own)
    for given in "women", Typed("./man"), Typed(str(assets.HEAD)):
        with pytest.raises(InputError, match="must be woman, man, head or a file"):
            _ = Staging(given).avatar


@pytest.mark.parametrize(
    ("text", "flags", "voice"),
    [
        ("Hello", [], "en_US-ljspeech-medium"),
        ("Hello", ["--avatar=man"], "en_US-john-medium"),
        ("你好", ["--avatar=man"], "zm_yunxi"),
        ("你好", ["--avatar=man", "--voice=woman"], "zf_xiaoxiao"),
    ],
)
def test_the_voice_follows_the_host_unless_one_is_named(
    cli, tmp_path, monkeypatch, text, flags, voice
):
    def refuse(name):
        raise InputError(f"asked for {name}")

    monkeypatch.setattr(choice, "_load", refuse)
    assert (
        f"asked for {voice}" in cli("animate", "--text", text, "-o", tmp_path / "a.wav", *flags)[1]
    )
