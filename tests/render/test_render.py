import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial import Delaunay

from emoanim import assets
from emoanim.avatar import neck, reference_head
from emoanim.avatar.gltf import Gltf
from emoanim.errors import InputError
from emoanim.face import mouth, shapes
from emoanim.render import raster
from emoanim.render.canvas import Canvas, Surface, packed_texture
from emoanim.render.posing import Poser
from emoanim.render.renderer import Renderer
from emoanim.render.view import View

SIZE = 192


@pytest.fixture(scope="module")
def renderer():
    return Renderer(View.of(SIZE))


@pytest.fixture(scope="module")
def avatar():
    return reference_head.load()


def draw(renderer, **weights):
    return renderer.draw(shapes.vector({k: float(v) for k, v in weights.items()})).astype(int)


def changed(renderer, **weights):
    """The rows and columns of the pixels that plainly differ from the resting face's."""
    return np.nonzero(np.abs(draw(renderer, **weights) - draw(renderer)).max(axis=-1) > 12)


def test_the_whole_head_is_in_frame_on_a_dark_backdrop(renderer):
    picture = renderer.draw(shapes.vector({}))
    assert picture.shape == (SIZE, SIZE, 3)
    warm = picture[..., 0] > picture[..., 2]
    assert 0.3 < warm.mean() < 0.6
    for edge in (np.s_[0], np.s_[:, 0], np.s_[:, -1]):
        assert not warm[edge].any()
        assert picture[edge].max() < 70


def test_the_jaw_moves_only_the_lower_face(renderer):
    rows, _ = changed(renderer, jawOpen=0.6)
    assert len(rows) > 300
    assert rows.min() > SIZE / 2


def test_the_left_eye_is_on_the_right_of_the_picture(renderer):
    _, columns = changed(renderer, eyeBlinkLeft=1)
    assert len(columns) > 50
    assert columns.min() > SIZE / 2


def test_an_open_mouth_is_dark_inside(renderer):
    throat = draw(renderer, jawOpen=0.9)[int(0.77 * SIZE), SIZE // 2]
    assert throat.max() < 70


def test_mixtures_that_break_the_rig_are_limited(renderer):
    too_closed = draw(renderer, jawOpen=0.2, mouthClose=1)
    assert np.array_equal(too_closed, draw(renderer, jawOpen=0.2, mouthClose=0.2))
    too_shut = draw(renderer, eyeBlinkLeft=1, eyeSquintLeft=1, eyeLookDownLeft=1)
    assert np.array_equal(too_shut, draw(renderer, eyeBlinkLeft=1))
    wild = draw(renderer, jawOpen=9, cheekPuff=-1, tongueOut=np.nan)
    assert np.array_equal(wild, draw(renderer, jawOpen=1))


def test_threads_draw_the_same_pictures(renderer):
    frames = np.random.default_rng(0).uniform(0, 0.4, (8, 52))
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(renderer.draw, frames))
    assert np.array_equal(together, [renderer.draw(frame) for frame in frames])


def flat(corners, triangles, rgba=(1, 1, 1, 1), *, blended=False):
    varyings = np.ones((len(corners), raster.VARYINGS), np.float32)
    varyings[:, raster.SPECULAR] = 0
    points, texture = (
        np.array(corners, np.float32),
        packed_texture(np.array([[rgba]], float)),
    )
    return Surface(points, varyings, np.array(triangles, np.int32), texture, blended=blended)


def paint(*surfaces):
    return Canvas(16, 16, np.zeros((16, 16, 3))).picture(surfaces)


def test_edges_are_anti_aliased_and_seams_are_invisible():
    corners = [(-2, 4, 1), (-2, 20, 1), (18, 20, 1), (18, 5, 1)]
    picture = paint(flat(corners, [(0, 1, 2), (0, 2, 3)]))
    assert (picture[:4] == 0).all()
    assert len(np.unique(picture[4])) >= 4
    assert (picture[5:] == 255).all()


@pytest.mark.parametrize("seed", range(5))
def test_no_sample_slips_between_the_triangles_of_any_tiling(seed):
    rng = np.random.default_rng(seed)
    # Some corners lie on samples, and some make slivers.
    inner = np.vstack(
        [rng.integers(0, 128, (40, 2)) / 8, rng.random((40, 2)) * [16, 1e-3] + [0, 7.125]]
    )
    corners = np.vstack([inner, [(-900, -900), (900, -900), (900, 900), (-900, 900)]])
    triangles = Delaunay(corners).simplices[:, ::-1]
    points = np.c_[corners, np.ones(len(corners))]
    assert (paint(flat(points, triangles)) == 255).all()


@pytest.mark.parametrize("blended", [False, True])
def test_bands_give_the_same_picture_as_one_pass(monkeypatch, blended):
    rng = np.random.default_rng(0)
    corners = np.c_[rng.integers(-20, 90, (90, 2)), rng.uniform(1, 2, 90)]
    colours = [(0.5, 0.1, 0, 0.5), (0, 0.2, 0.6, 0.7)]
    surfaces = [flat(corners, rng.integers(0, 90, (9, 3)), c, blended=blended) for c in colours]
    whole = Canvas(50, 70).picture(surfaces)
    monkeypatch.setattr("emoanim.render.canvas._BAND_PIXELS", 1)
    assert 0.1 < (whole[..., 3] > 0).mean() < 0.9
    assert np.array_equal(Canvas(50, 70).picture(surfaces), whole)


@pytest.mark.parametrize("seed", range(3))
def test_shading_only_what_shows_gives_the_picture_of_shading_every_layer(seed):
    rng = np.random.default_rng(seed)
    # Smooth textures, since a partly hidden pixel is shaded at the middle of what shows.
    ramp = np.linspace(0, 1, 8)[:, None, None] * np.ones((8, 8, 4))
    surfaces = [
        Surface(
            np.float32(np.c_[rng.uniform(-10, 60, (30, 2)), rng.uniform(1, 2, 30)]),
            np.float32(np.c_[rng.random((30, 6)) * [1, 1, 1, 0, 0.9, 0.9], np.ones((30, 2))]),
            rng.integers(0, 30, (8, 3), np.int32),
            packed_texture(np.maximum(texture, [0.1, 0.1, 0.1, 1])),
            double_sided=True,
        )
        for texture in (ramp, ramp.swapaxes(0, 1))
    ]
    layered = Canvas(50, 40).picture([dataclasses.replace(s, cutoff=0.5) for s in surfaces])
    errors = np.abs(Canvas(50, 40).picture(surfaces).astype(int) - layered)
    assert 0.2 < (layered[..., 3] > 0).mean() < 1
    assert not errors[..., 3].any() and np.quantile(errors, 0.99) <= 1


def test_the_quick_poser_agrees_with_the_plain_one(avatar):
    controls = avatar.rig.controls(np.random.default_rng(0).random((1, 52)))[0]
    angles = np.array([20.0, -10.0, 5.0])
    transforms = avatar.transforms(avatar.postures(np.zeros((1, 52)), angles[None], 30))[0]
    for mesh in avatar.meshes:
        poser, (positions, normals) = Poser(mesh, *avatar.skin(mesh)), mesh.posed(controls)
        turned = poser.turned(poser.shaped(controls), transforms)[..., :3]
        turn = neck.rotation(angles) - np.eye(3)
        positions += mesh.share_of_turn * (turn @ (positions - avatar.pivot))
        normals += mesh.share_of_turn * (turn @ normals)
        np.testing.assert_allclose(turned, np.stack([positions.T, normals.T], 1), atol=1e-4)


def test_blending_is_linear_and_respects_depth():
    near, middle, far = ([(0, 0, z), (0, 40, z), (40, 0, z)] for z in (3, 2, 1))
    red, green = flat(middle, [(0, 1, 2)], (1, 0, 0, 1)), (0, 0.5, 0, 0.5)
    assert (paint(red, flat(far, [(0, 1, 2)], green, blended=True)) == (255, 0, 0)).all()
    half_and_half = paint(red, flat(near, [(0, 1, 2)], green, blended=True))
    assert np.abs(half_and_half - np.array([187.5, 187.5, 0])).max() < 1


def test_the_drawn_head_has_the_lip_gap_that_training_assumes(avatar):
    skin = avatar.meshes[0]
    x, y, z = skin.rest[:3]
    lip_middles = np.flatnonzero((np.abs(x) < 1e-4) & (np.abs(y + 0.062) < 0.01) & (z > 0.02))
    singly = np.diag(avatar.rig.controls(np.eye(52)).diagonal().clip(1), 0)
    singly = np.pad(singly, [(0, 0), (0, 16)])
    rises = np.array([skin.posed(row)[0][1, lip_middles] - y[lip_middles] for row in singly])
    gaps_mm = 1000 * (rises[:, :, None] - rises[:, None, :])
    worst_error_by_pair = np.abs(gaps_mm - mouth.LIP_GAP_MM[:, None, None]).max(axis=0)
    assert worst_error_by_pair.min() < 0.15


def test_a_broken_file_is_refused(tmp_path):
    path = tmp_path / "cut.glb"
    path.write_bytes(assets.HEAD.read_bytes()[:1000])
    with pytest.raises(InputError, match="truncated"):
        Gltf(path)
    path.write_bytes(b"Kaydara FBX Binary  \0\x1a\0\xe8")
    with pytest.raises(InputError, match=r"an FBX file.*Export the character as \.glb"):
        Gltf(path)


def test_positive_angles_turn_the_face_to_its_left_and_down(renderer):
    def mouth_at(*head):
        shut, parted = (
            renderer.draw(shapes.vector({"jawOpen": jaw}), np.array(head)).astype(int)
            for jaw in (0, 0.15)
        )
        return np.argwhere((shut - parted).max(axis=-1) > 60).mean(axis=0)

    level = mouth_at(0.0, 0.0, 0.0)
    assert (mouth_at(15.0, 0.0, 0.0) - level)[1] > 10
    assert (mouth_at(0.0, 15.0, 0.0) - level)[0] > 10
