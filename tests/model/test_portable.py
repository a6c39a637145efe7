import subprocess
import sys

import jax
import numpy as np
import onnx
import pytest

import emoanim
from emoanim.face import shapes
from emoanim.inference import lookup
from emoanim.inference.style import BARE
from tests.conftest import ROOT
from tests.helpers.sounds import SPEECH, write_wav

# Animating limits mouthClose to jawOpen, and generates the eyes.
LEARNED = ~shapes.GENERATED & ~shapes.group("mouthClose")
WITHOUT_JAX = """
import runpy, sys
sys.modules.update(jax=None, jaxlib=None, emoanim=None)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


@pytest.mark.parametrize("frames", [1, 7])
def test_onnx_matches_the_model_with_no_jax(cli, tmp_path, frames):
    model, sound = tmp_path / "a.onnx", write_wav(tmp_path / "a.wav", SPEECH[:40_000], 16_000)
    assert cli("export", "default", "-o", model, "--frames", frames)[0] == 0
    onnx.checker.check_model(model, full_check=True)
    arguments = [ROOT / "examples/run_onnx.py", model, sound, "sad", tmp_path / "a.npy"]
    subprocess.run([sys.executable, "-c", WITHOUT_JAX, *arguments], check=True)
    expected = emoanim.animate(sound, "sad", fps=50, style=BARE, model="causal").weights
    assert expected[:, shapes.INDEX["jawOpen"]].std() > 0.02
    np.testing.assert_allclose(
        np.load(tmp_path / "a.npy")[:, LEARNED], expected[:, LEARNED], atol=1e-3
    )


def test_a_jax_export_matches_the_model(cli, workdir, small_model, tmp_path):
    assert cli("export", workdir, "-o", tmp_path / "a.jaxexport", "--frames", 50)[0] == 0
    step = jax.export.deserialize(bytearray((tmp_path / "a.jaxexport").read_bytes()))
    _, emotions, state = (np.zeros(part.shape, np.float32) for part in step.in_avals)
    frames = []
    for samples in np.pad(SPEECH[:32_000], (16_000, 0)).reshape(3, -1):
        weights, state = step.call(samples, emotions, state)
        frames.append(weights)
    expected = small_model.animate(SPEECH[:32_000], sample_rate=16_000, fps=50, style=BARE).weights
    delay = lookup.read_model(workdir).info.config.lookahead_frames
    np.testing.assert_allclose(
        np.concatenate(frames)[50 + delay :, LEARNED], expected[:-delay, LEARNED], atol=1e-3
    )


def test_a_model_that_is_not_causal_is_refused(cli, tmp_path):
    status, printed = cli("export", "whisper", "-o", tmp_path / "a.onnx")
    assert status == 2
    assert "spectral features" in printed
    assert not list(tmp_path.iterdir())
