"""The add-on and the FBX, in Blender itself. `make test-blender` installs it and runs these."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import emoanim
from emoanim import assets
from emoanim.avatar import names
from emoanim.export.staging import Staging
from tests.conftest import ROOT

pytestmark = pytest.mark.blender


def in_blender(folder, *arguments):
    done = subprocess.run(
        [os.environ["BLENDER_PYTHON"], ROOT / "tests/export/in_blender.py", *arguments],
        env=os.environ | {"BLENDER_USER_RESOURCES": str(folder)},
        capture_output=True,
        text=True,
    )
    assert "\nSAW " in "\n" + done.stdout, done.stderr[-3000:]
    return json.loads(done.stdout.partition("SAW ")[2].splitlines()[0])


def check(rows, animation, avatar):
    rows = np.array(rows)
    controls = Staging(avatar).avatar.rig.controls(animation.weights[: len(rows)])
    np.testing.assert_allclose(rows[:, 0], controls[:, names.INDEX["jawOpen"]], atol=0.01)
    np.testing.assert_allclose(np.degrees(rows[:, 1:]), animation.head[: len(rows)], atol=0.05)
    assert np.ptp(rows[:, 0]) > 0.2 and np.ptp(animation.head[: len(rows)], axis=0).min() > 0.5


def test_blender_plays_the_fbx_on_the_avatars_own_skeleton(shared, tmp_path):
    avatar = shared / "heads/rpm_brunette-t.glb"
    animation = emoanim.animate(assets.EXAMPLE_SPEECH, "happy", fps=25)
    animation.save(tmp_path / "a.fbx", avatar=avatar)
    saw = in_blender(tmp_path, "fbx", tmp_path / "a.fbx")
    assert (saw["fps"], saw["bones"]) == (25, 67) and saw["down"] > 0.95
    check(saw["rows"], animation, avatar)


def test_the_add_on_keys_a_rig_from_its_markers_and_a_failure_changes_nothing(shared, tmp_path):
    avatar, command = shared / "heads/rpm_brunette-t.glb", Path(sys.executable).with_name("emoanim")
    saw = in_blender(tmp_path, "addon", avatar, assets.EXAMPLE_SPEECH, command)
    check(
        saw["rows"],
        emoanim.animate(assets.EXAMPLE_SPEECH, "0-2 happy, 2-8.9 angry", fps=25),
        avatar,
    )
    assert "Did you mean 'happy'" in saw["refusal"]
    assert (saw["last_key"], saw["strips"]) == (900, [["SOUND", 11]])
