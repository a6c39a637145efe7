"""The default model's frames for a few fixed lines, so that moving code can't change them unseen.

After a change that is meant to alter them, look at the face, and record them again with
`python -m tests.inference.test_recorded`.
"""

import tempfile
from pathlib import Path

import numpy as np

import emoanim
from emoanim.face import mouth, shapes
from tests.helpers.sounds import SPEECH, WORDS

RECORDED = Path(__file__).with_name("recorded.npz")
TIMELINE = "0-2.4 happy, 2.4-4.7 surprised, 4.7-6.8 angry:0.6+sad:0.4, 6.8-8.9 sad"
POSES = "emotions: {smug: {pose: {mouthSmileLeft: 0.9, jawOpen: 0.2}}}"


def measured():
    """Frames with nothing random in them, and statistics of the rest."""
    model, steady = emoanim.load(), emoanim.Style(blinks=0, gaze=0, head=0, acting=0)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "own.yaml").write_text(POSES)
        posed = emoanim.load(poses=Path(folder, "own.yaml"))
    options = {"sample_rate": 16_000, "fps": 10, "style": steady}
    found = {
        "timeline": model.animate(SPEECH, f"{TIMELINE}, 3 wink", **options).weights,
        "transcript": model.animate(SPEECH, transcript=WORDS, **options).weights,
        "own pose": posed.animate(SPEECH, "0-2 happy, 2-8 smug", **options).weights,
    }
    for emotion in "happy", "laughing":
        takes = [model.animate(SPEECH, emotion, sample_rate=16_000, seed=s) for s in range(12)]
        weights, head = np.array([t.weights for t in takes]), np.array([t.head for t in takes])
        smile, lids = (weights[..., shapes.INDEX[n]] for n in ("mouthSmileLeft", "eyeBlinkLeft"))
        speed, gap = np.abs(np.diff(head, axis=1)).mean(axis=(0, 1)), mouth.lip_gap(weights)
        sizes = smile.mean(), smile.std(), lids.mean(), gap.mean(), gap.std()
        found[f"statistics of {emotion}"] = np.array([*sizes, *head.std(axis=(0, 1)), *speed])
    return found


def test_fixed_lines_give_their_recorded_frames():
    found = measured()
    with np.load(RECORDED) as recorded:
        assert set(recorded) == set(found)
        for name, values in found.items():
            allowed = {"rtol": 0.2} if name.startswith("statistics") else {"atol": 0.005}
            np.testing.assert_allclose(values, recorded[name], err_msg=name, **allowed)


if __name__ == "__main__":
    np.savez_compressed(RECORDED, **{k: v.astype(np.float16) for k, v in measured().items()})
