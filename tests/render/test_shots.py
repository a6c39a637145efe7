"""Framing, on a bust, on a body that is cut aslant, and on a whole one."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emoanim.avatar import reference_head
from emoanim.export.staging import Staging
from emoanim.render.camera import Camera
from emoanim.render.renderer import Renderer
from emoanim.render.view import SHOTS, View

HEAD = reference_head.load()
SIDES = st.integers(16, 4096)


def with_body(depth, slant):
    """The bare head on an open tube, which ends `depth` below the eyes. Returns its rim too."""
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    top = np.stack([0.2 * np.sin(angles), np.full(16, -0.2), 0.1 * np.cos(angles) - 0.08])
    rim = top * [[1], [0], [1]] + np.outer([0, 1, 0], slant * np.abs(np.sin(angles)) - depth)
    here, after = np.arange(16), np.roll(np.arange(16), 1)
    tube = dataclasses.replace(
        HEAD.meshes[0],
        rest=np.vstack([np.hstack([top, rim])] * 2).astype(np.float32),
        triangles=np.int32([*np.c_[here, after, here + 16], *np.c_[after, after + 16, here + 16]]),
        colours=np.ones((3, 32), np.float32),
        uvs=np.ones((2, 32), np.float32),
        morphs={},
        share_of_turn=np.zeros(32, np.float32),
        joints=np.zeros((32, 4), np.int32),
        joint_weights=np.zeros((32, 4), np.float32),
    )
    return [HEAD.meshes[0], tube], rim.astype(np.float32)


@given(SIDES, SIDES, st.sampled_from(SHOTS), st.floats(0.35, 1.5), st.floats(0, 0.1))
def test_any_shot_shows_the_whole_head_and_no_cut(width, height, shot, depth, slant):
    meshes, rim = with_body(depth, slant)
    camera = Camera.framing(meshes, width, height, shot)
    skin = meshes[0].rest[:3]
    head = camera.project(np.ascontiguousarray(skin[:, skin[1] > -0.11]))[:, :2]
    assert camera.project(rim)[:, 1].min() > height
    assert (head > 0).all() and (head < (width, height)).all()


@pytest.mark.parametrize("size", ["36x64", "64x36"])
def test_the_busts_shoulders_reach_the_bottom_of_the_picture(size):
    alpha = Renderer(View.of(size, "transparent", "wide"), HEAD).draw(np.zeros(52))[..., 3]
    widths = (alpha > 0).sum(axis=1)
    assert widths[0] == 0 and widths[-1] == widths.max() > 30
    assert (np.diff(np.flatnonzero(alpha[-1] == 255)) == 1).all()


@pytest.mark.parametrize("size", [(1080, 1920), (512, 512), (1920, 1080)])
def test_each_shot_shows_more_of_a_whole_body_with_the_face_in_the_upper_part(size):
    cameras = [Camera.framing(with_body(1.5, 0)[0], *size, shot) for shot in SHOTS]
    close, medium, wide = (camera.span for camera in cameras)
    assert 1.4 * close < medium < wide / 1.4
    assert all(0.15 < camera.face_rows[0] / size[1] < 0.36 for camera in cameras)


def test_the_usual_shot_suits_the_size_and_leaves_room_for_subtitles():
    stagings = (
        Staging(),
        Staging(size="1080x1920"),
        Staging(size="1280x720"),
        Staging(subtitles=True),
    )
    assert [staging.view().shot for staging in stagings] == ["close", *["medium"] * 3]
