"""Runs into a data set that exists. The graph's steps run here, one after another."""

import json
import shutil

import pytest

from emoanim import storage
from emoanim.corpus import cutting, doubts, report, segments
from emoanim.dataset import manifest
from emoanim.errors import InputWarning
from emoanim.labels.speaker_choice import Choice
from emoanim.pipelines import preprocess
from tests.conftest import ROOT
from tests.helpers.corpora import OURS, RECORD, edit, rows, run_here
from tests.helpers.sounds import write_wav

pytestmark = pytest.mark.filterwarnings(
    "error::emoanim.InputWarning", "ignore:the labels of .* changed"
)


def add_take(path):
    """Writes a file of curves that no other equals, with its sound."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(OURS | {"remark": str(path)}))
    write_wav(path.with_suffix(".wav"), RECORD.samples, 16_000)


def recorded(output="data"):
    return sorted(entry.path for _, entry in manifest.read(output).entries())


@pytest.fixture
def run(folder, tmp_path, monkeypatch, cli):
    """Runs `preprocess` among the folders a, with 1.json and 2.json, and b, with 1.json."""
    monkeypatch.setattr(preprocess, "_run", run_here)
    monkeypatch.setattr(doubts, "films", lambda *_: [])
    monkeypatch.setattr(report, "_samples", lambda *_: [])
    monkeypatch.setattr(cutting, "choose_speaker", lambda *_: Choice(0))
    monkeypatch.chdir(tmp_path)
    for name in "a/1.json", "a/2.json", "b/1.json":
        add_take(tmp_path / name)

    def command(*arguments, output="data", status=0):
        result, printed = cli("preprocess", *arguments, "-o", output, "--runner=FnApiRunner")
        assert result == status, printed
        return printed

    return command


def test_other_clips_stay_with_their_flags_until_they_are_replaced(run, tmp_path):
    assert "2 train" in run("a", "--no-calibration")
    assert "2 other clips stay" in run("b")
    assert recorded() == [str(tmp_path / "b/1.json"), "1.json", "2.json"]
    assert json.loads(storage.read("data/inputs.json"))["flags"] == {"no_calibration": True}
    run("a", "b")
    assert recorded() == [str(tmp_path / "b/1.json"), "1.json", "2.json"]
    run("b", "--replace")
    assert recorded() == ["1.json"]


def test_edits_last_until_an_input_changes_its_mind(run, tmp_path):
    corpus = tmp_path / "a/corpus.csv"
    corpus.write_text("path,speaker,emotion\n1.json,ann,joy\n2.json,ann,\n")
    run(corpus)
    edit("1.json", emotion="sad", speaker="bo", audio_delay_ms="80", notes="my remark")
    edit("2.json", status="drop")
    run()
    assert "my remark" in (tmp_path / "data/clips.edited.csv").read_text()
    for given in corpus, "a":
        run(given)
        row = rows()["1.json"]
        assert (row["emotion"], row["speaker"], row["audio_delay_ms"]) == ("sad", "bo", "80")
        assert recorded() == ["1.json"]
    corpus.write_text("path,speaker,emotion\n1.json,ann,angry\n")
    edit("2.json", status="keep")
    run(corpus)
    assert (rows()["1.json"]["emotion"], rows()["1.json"]["speaker"]) == ("angry", "bo")
    assert recorded() == ["1.json", "2.json"]


def test_an_edit_during_a_run_and_a_broken_table_lose_nothing(run, tmp_path, monkeypatch):
    run("a")
    with monkeypatch.context() as patch:
        patch.setattr(preprocess, "_run", lambda *a: (edit("1.json", emotion="sad"), run_here(*a)))
        with pytest.warns(InputWarning, match="edited during the run"):
            run("b")
    run()
    assert rows()["1.json"]["timeline"].startswith("0-4 sad") and len(recorded()) == 3
    edit("1.json", split="trian")
    assert "unknown split 'trian'" in run("b", status=2)
    assert rows()["1.json"]["split"] == "trian"


def test_a_moved_file_is_the_same_clip_and_a_lost_one_is_never_dropped_unasked(run, tmp_path):
    run("a")
    edit("1.json", emotion="sad")
    (tmp_path / "a").rename(tmp_path / "moved")
    for suffix in ".json", ".wav":
        (tmp_path / f"moved/2{suffix}").rename(tmp_path / f"moved/3{suffix}")
    run("moved")
    assert recorded() == ["1.json", "3.json"] and rows()["1.json"]["emotion"] == "sad"
    (tmp_path / "moved/3.json").unlink()
    run("moved", "--relabel")  # From the cache.
    shutil.rmtree(tmp_path / "data/cache")
    run("moved")  # Its records need neither.
    assert "was left as it was" in run("moved", "--relabel", status=2)
    assert recorded() == ["1.json", "3.json"]
    edit("3.json", status="drop")
    run("moved")
    assert recorded() == ["1.json"]


def test_an_unedited_table_gives_the_same_data_set(run, tmp_path, monkeypatch):
    """Each clip has three segments: two with delays of their own, and a dubbed one."""

    def choose(*_):
        number = next(counter) % 3
        return Choice(0, 0.1 * number, 0.1, seconds=9.0, is_own_voice=number < 2)

    counter = iter(range(99))
    monkeypatch.setattr(cutting, "choose_speaker", choose)
    monkeypatch.setattr(segments, "STRETCH_SECONDS", 1.5)
    (tmp_path / "a/2.wav").rename(tmp_path / "a/voice.wav")
    add_take(tmp_path / "a/3.json")
    (tmp_path / "a/corpus.csv").write_text(
        "path,speaker,sound,status\n1.json,ann,,\n2.json,bo,voice.wav,\n3.json,cy,,keep"
    )
    run("a/corpus.csv")
    assert len(recorded()) == 7 and len(manifest.read("data").splits) == 2
    shutil.copy("data/clips.csv", "a/fed.csv")
    run("a/fed.csv", output="again")
    for path in *tmp_path.glob("data/*.tfrecord*"), tmp_path / "data/clips.csv":
        assert (tmp_path / "again" / path.name).read_bytes() == path.read_bytes()
    run("data/clips.csv")
    assert rows() == rows("again/clips.csv")


def test_speakers_can_be_named_in_a_dry_runs_table_and_the_report_is_no_input(run, tmp_path):
    add_take(tmp_path / "a/3.json")
    run("a", output="a/data")
    (tmp_path / "a/data/report-1.mp4").touch()
    printed = run("a", "--dry-run", output="a/data").splitlines()
    table = [
        line for line in printed if line.startswith("path,") or ".json," in line or ".mp4" in line
    ]
    assert len(table) == 4
    named = [line.replace(".json,,", f".json,{n},") for n, line in enumerate(table)]
    (tmp_path / "a/corpus.csv").write_text("\n".join(named))
    run("a/corpus.csv", output="a/data")
    assert len(manifest.read("a/data").splits) == 2


def test_a_data_set_with_no_inventory_keeps_its_clips_and_edits(run, tmp_path):
    shutil.copytree(ROOT / "tests/stored/v1/dataset", "stored")
    assert "--replace" in run("a", output="stored", status=2)
    assert recorded("stored") == recorded(str(ROOT / "tests/stored/v1/dataset"))
    run("a")
    (tmp_path / "data/inputs.json").unlink()
    edit("2.json", emotion="sad")
    run("a", "b")
    assert len(recorded()) == 3 and rows()["a/2.json"]["emotion"] == "sad"
