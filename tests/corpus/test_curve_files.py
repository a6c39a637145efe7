"""Files of curves beside their sound, as the input of preprocessing."""

import json

import numpy as np
import pytest

import emoanim
from emoanim import assets
from emoanim.corpus import labelling
from emoanim.corpus.job import PreprocessJob
from tests.helpers.corpora import BROW, JAW, OURS, RECORD, ROWS, list_clips, measured
from tests.helpers.faces import VOCABULARY

BEAT = {
    "names": OURS["names"],
    "frames": [{"weights": row, "time": n / 25, "rotation": []} for n, row in enumerate(ROWS)],
}


def job_for(folder, **settings):
    work = str(folder.with_name("work"))
    return PreprocessJob(work, work, "", str(assets.RECOGNISER), None, **settings)


@pytest.mark.parametrize("ending", ["beat", "json", "csv", "npz", "a2f.json", "livelink.csv"])
def test_every_format_gives_its_weights_on_its_sounds_clock(folder, ending):
    if ending == "beat":
        (folder / "talk.json").write_text(json.dumps(BEAT), "utf-8-sig")
    else:
        (source := folder.with_name("source.json")).write_text(json.dumps(OURS))
        emoanim.Animation.load(source).save(folder / f"talk.{ending}")
    job = job_for(folder, calibrate_curves=False)
    record = labelling.label(measured(folder, job)[0], job).record
    np.testing.assert_allclose(record.times, RECORD.times, atol=1e-3)
    np.testing.assert_allclose(record.weights[:, [BROW, JAW]], ROWS, atol=1e-3)
    assert not np.delete(record.weights, [BROW, JAW], axis=1).any()


def test_calibration_removes_the_resting_face_of_a_take_with_few_shapes(folder):
    lines = [f"0:00:{n // 25}:{n % 25},{brow},{jaw}" for n, (brow, jaw) in enumerate(ROWS)]
    (folder / "talk.csv").write_text("\n".join(["Timecode,BrowInnerUp,JawOpen", *lines]))
    (folder / "corpus.csv").write_text("path,emotion\ntalk.csv,neutral")
    job = job_for(folder)
    record = labelling.label(measured(folder / "corpus.csv", job)[0], job).record
    assert record.weights[:, BROW].max() < 0.08
    np.testing.assert_allclose(record.scores[:, [BROW, JAW]], ROWS, atol=1e-3)


def test_a_folders_curves_count_once_and_never_displace_a_video(folder):
    for name in "talk.json", "talk.a2f.json", "film.json", "mute.json":
        (folder / name).write_text(json.dumps(OURS))
    (folder / "film.mp4").touch()
    clips = list_clips([str(folder)], VOCABULARY)
    assert [clip.path for clip in clips] == ["film.mp4", "talk.a2f.json"]
    (folder / "corpus.csv").write_text("path,timeline\njaw_open.mp4,")
    assert list_clips([str(folder / "corpus.csv")], VOCABULARY)[0].path == "jaw_open.mp4"


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"fps": 0}, "no frame rate"),
        ({"names": ["a", "b"]}, "talk.json: it names none of ARKit's shapes"),
        ({"names": ["ear", "jawOpen"]}, "left out: ear"),
        ({"frames": (100 * np.array(ROWS)).tolist()}, "are cut to 0 to 1"),
        ({"fps": 50}, "the curves last 2.0 s, and their sound 4.0 s"),
    ],
)
def test_what_is_wrong_with_curves_is_said(folder, changes, said):
    (folder / "talk.json").write_text(json.dumps(OURS | changes))
    segment = measured(folder, job_for(folder))[0].segment
    assert said in segment.reason + segment.note
