"""A run from its submission to its report and its correction, with the job's steps done here."""

import csv
import json

import av
import numpy as np
import pytest

from emoanim.corpus import detached
from emoanim.dataset.reader import Dataset
from emoanim.pipelines import preprocess
from emoanim.pipelines.options import BeamFlags
from tests.helpers.corpora import OURS, run_here


@pytest.fixture
def command(folder, monkeypatch, cli):
    """Runs `preprocess` on a stand-in for Dataflow, which starts nothing."""
    monkeypatch.setattr(BeamFlags, "is_dataflow", True)
    monkeypatch.setattr(preprocess, "submit", lambda _: None)
    monkeypatch.setattr(preprocess.graph, "build", lambda *_: None)
    monkeypatch.chdir(folder)
    (folder / "talk.json").write_text(json.dumps(OURS))
    (folder / "corpus.csv").write_text("path,emotion\ntalk.json,happy")
    flags = "-o", "../data", "--no-sync", "--held-out=0", "--runner=FnApiRunner"
    return lambda *arguments: cli("preprocess", *arguments, *flags)


def finish_job():
    submitted = detached.read("../data")
    run_here(submitted.plan.unsettled, submitted.job)


def test_a_job_is_published_once_it_has_finished_and_no_rerun_deletes_it(command):
    assert "no job is waiting" in command("--publish")[1]
    assert command("corpus.csv", "--detach")[0] == 0
    assert "hasn't finished" in command("--publish")[1]
    assert "may still be running" in command("corpus.csv")[1]
    assert command("talk.json", "--detach", "--restart")[0] == 0
    finish_job()
    assert command("--publish")[0] == 0
    assert [record.path for record in Dataset("../data").split("train")] == ["talk.json"]
    assert "no job is waiting" in command("--publish")[1]


def test_a_doubtful_label_is_filmed_and_its_correction_lasts(command, tmp_path):
    def run(corpus):
        command(corpus, "--detach")
        finish_job()
        assert command("--publish")[0] == 0
        with (tmp_path / "data/clips.csv").open() as file:
            return next(csv.DictReader(file))

    def fed_back(row):
        with (tmp_path / "takes/edited.csv").open("w") as file:
            csv.writer(file).writerows([row, row.values()])
        return run("edited.csv")

    row = run("corpus.csv")
    assert float(row["confidence"]) < 0.3  # The face never smiles.
    assert 'src="report-1.mp4"' in (tmp_path / "data/report.html").read_text()
    with av.open(tmp_path / "data/report-1.mp4") as film:
        assert len(list(film.decode(video=0))) == 60 and film.streams.audio

    row = fed_back(row | {"timeline": "1-2 shy:0.7, 3-9 bored"})
    assert row["timeline"].startswith("0-1 neutral, 1-2 shy:0.7, 2-3 neutral, 3-4 bored:0.0")
    assert "runs past the sound" in row["notes"] and row["found_timeline"].startswith("0-4 happy")
    assert fed_back(row)["timeline"] == row["timeline"]
    (record,) = Dataset(tmp_path / "data").split("train")
    np.testing.assert_allclose(record.spans[1].strengths["shy"], 0.7)

    assert fed_back(row | {"timeline": "", "emotion": "shy"})["confidence"] == ""
    assert not list(tmp_path.glob("data/*.mp4"))


def test_only_a_dataflow_job_can_be_left_to_run(folder, cli):
    (folder / "a.mp4").touch()
    status, printed = cli("preprocess", folder, "-o", folder / "d", "--detach", "--runner=direct")
    assert status == 2 and "--detach needs --runner=DataflowRunner" in printed
