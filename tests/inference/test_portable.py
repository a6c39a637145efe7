"""An exported step gives what a stream gives."""

import json
import subprocess
import sys

import jax
import numpy as np
import onnx
import onnxruntime
import pytest

import emoanim
from emoanim.audio.decode import open_sound
from emoanim.face import shapes
from emoanim.inference import onnx_graph
from tests.conftest import ROOT
from tests.helpers.sounds import SPEECH, write_wav
from tests.helpers.streams import streamed

WITHOUT_JAX = """
import runpy, sys
sys.modules.update(jax=None, jaxlib=None, emoanim=None)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""
SOUND, SPANS = (
    SPEECH[: 400 * 320],
    [(0, 90.5, "laughing"), (90.5, 200, "smug"), (260.2, 400, "sad")],
)


def rows_of(model, timeline, sound, **options):
    chunk = streamed(model.stream(timeline, fps=50, **options), [(sound,)])
    return np.hstack([chunk.weights, chunk.head])


def test_the_example_runs_the_whole_face_with_no_jax(cli, tmp_path):
    model, sound = tmp_path / "a.onnx", write_wav(tmp_path / "a.wav", SOUND, 16_000)
    assert cli("export", "default", "-o", model)[0] == 0
    onnx.checker.check_model(model, full_check=True)
    arguments = [ROOT / "examples/run_onnx.py", model, sound, "sad", tmp_path / "a.npy"]
    subprocess.run([sys.executable, "-c", WITHOUT_JAX, *arguments], check=True)
    expected = rows_of(emoanim.load(), "sad", np.concatenate([*open_sound(sound).chunks(16_000)]))
    assert np.ptp(expected[:, [shapes.INDEX["eyeBlinkLeft"], -3]], axis=0).min() > 0.5
    np.testing.assert_allclose(np.load(tmp_path / "a.npy"), expected, atol=0.01)


@pytest.mark.parametrize("suffix", ["onnx", "jaxexport"])
def test_an_export_eases_a_timeline_and_takes_a_seed_a_style_and_poses(
    cli, workdir, tmp_path, suffix
):
    path, poses, frames = tmp_path / f"a.{suffix}", tmp_path / "own.yaml", 7
    poses.write_text("emotions: {smug: {pose: {mouthSmileLeft: 0.9}, manner: {yaw: 9}}}")
    flags = ["--frames", frames, "--poses", poses, "--lips", 1.3, "--head", 0.5]
    assert cli("export", workdir, "-o", path, *flags)[0] == 0
    assert str(ROOT / "emoanim").encode() not in path.read_bytes()
    model = emoanim.load(workdir, poses=poses)
    lead, delay = model.model.info.config.frames_before, model.model.info.config.delay_frames
    if suffix == "onnx":
        session = onnxruntime.InferenceSession(path)
        facts = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
        assert (facts["warm_up_frames"], facts["delay_frames"]) == (lead, delay)
        state = np.zeros(facts["state_size"], np.float32)

        def step(*arrays):
            return session.run(
                None, dict(zip(("samples", "emotions", "state"), arrays, strict=True))
            )
    else:
        exported = jax.export.deserialize(bytearray(path.read_bytes()))
        step, state = jax.jit(exported.call), np.zeros(exported.in_avals[2].shape, np.float32)

    strengths = np.zeros((400, len(model.emotions) - 1), np.float32)
    for start, stop, name in SPANS:
        covered = np.minimum(np.arange(1, 401), stop) - np.maximum(np.arange(400), start)
        strengths[:, model.emotions.index(name) - 1] = covered.clip(0, 1)
    after = delay + -(lead + 400 + delay) % frames
    strengths = np.pad(strengths, [(lead, after), (0, 0)], "edge").reshape(-1, frames, 16)
    blocks = np.pad(SOUND, (320 * lead, 320 * after)).reshape(len(strengths), -1)
    state[0], rows = 123_456, []
    for samples, emotions in zip(blocks, strengths, strict=True):
        weights, state, head = step(samples, emotions, state)
        rows.append(np.hstack([weights, head]))
    timeline = ", ".join(f"{start / 50}-{stop / 50} {name}" for start, stop, name in SPANS)
    expected = rows_of(
        model, timeline, SOUND, seed=123_456, style=emoanim.Style(lips=1.3, head=0.5)
    )
    np.testing.assert_allclose(np.concatenate(rows)[lead + delay :][:400], expected, atol=0.01)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["whisper", "-o", "a.onnx"], "spectral features"),
        (["default", "-o", "a", "--head=0"], "folder"),
    ],
)
def test_what_cannot_be_exported_is_refused(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    status, printed = cli("export", *arguments)
    assert status == 2 and cause in printed
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "function",
    [
        lambda x: jax.lax.fori_loop(0, 3, lambda _, v: 2 * v, x),
        lambda x: jax.lax.pad(x, 0.0, [(0, 0, 1)]),
    ],
)
def test_an_operation_with_no_onnx_form_is_named_with_its_line(function):
    with pytest.raises(NotImplementedError, match=r"(scan|pad), as it is used at .*test_portable"):
        onnx_graph.translate(function, {"x": jax.ShapeDtypeStruct((3,), "float32")}, ["y"])
