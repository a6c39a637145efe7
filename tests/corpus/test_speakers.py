"""Nameless films through review, growth, merging and forgetting.

A film here is a list of who is in each shot. Its tracks and signatures are generated from that.
"""

import dataclasses
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from emoanim import storage
from emoanim.audio.channels import USUAL
from emoanim.corpus import doubts, inventory, report
from emoanim.dataset import manifest
from emoanim.dataset.reader import Dataset
from emoanim.errors import InputWarning
from emoanim.labellers import signature
from emoanim.pipelines import preprocess
from emoanim.tracking import follow, process, track, video
from tests.conftest import ROOT
from tests.helpers.corpora import RECORD, edit, rows, run_here, table_rows

pytestmark = pytest.mark.filterwarnings(
    "error::emoanim.InputWarning", "ignore:the labels of .* changed", "ignore:in .* too little"
)
SHOT = 2  # Seconds.
SEGMENTS, SPEAKERS = "data/segments.csv", "data/speakers.csv"
# Where each person's face lies. 5 is a lookalike of 1, and 6 is 1 on another day.
PLACES = {n: 3.0 * np.eye(signature.FACE_SIZE + signature.VOICE_SIZE)[n] for n in range(1, 5)}
PLACES |= {5: PLACES[1] + PLACES[2] * 0.53, 6: PLACES[1] + PLACES[3] * 0.3}


def shots_in(file):
    file.seek(0)
    return json.load(file)["shots"]


def faces_in(pictures, *_):
    times, people = np.array(list(pictures), np.float32).T
    jpeg, faces = io.BytesIO(), []
    Image.new("RGB", (160, 160), (200, 150, 130)).save(jpeg, "JPEG")
    for frames in np.split(np.arange(len(times)), np.flatnonzero(np.diff(people)) + 1):
        shown = frames % len(RECORD.times)
        face = dataclasses.replace(
            track.face_of_curves(times[frames], RECORD.scores[shown]),
            head=np.outer(people[frames], [1, 0, 0]).astype(np.float16),  # The yaw says who it is.
            landmarks=RECORD.landmarks[shown],
            eye_span_pixels=np.full(len(frames), 90, np.float32),
            portrait_times=times[frames[:1]],
            portraits=[jpeg.getvalue()],
        )
        faces.append(face)
    return times, faces


def film(path, *shots):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps({"shots": shots, "title": path}))


def cast(output="data"):
    """Returns each record's person, speaker and split, in the order of paths and times."""
    dataset = Dataset(output)
    records = [(r, split) for split in dataset.manifest.splits for r in dataset.split(split)]
    records.sort(key=lambda pair: (pair[0].path, pair[0].start))
    return [(int(record.head[:, 0].max()), record.speaker, split) for record, split in records]


def id_of(person, output="data"):
    (speaker,) = {speaker for who, speaker, _ in cast(output) if who == person}
    return speaker


def shards(output="data"):
    return {path.name: path.stat().st_mtime_ns for path in Path(output).glob("*.tfrecord*")}


@pytest.fixture
def run(folder, tmp_path, monkeypatch, cli):
    """Runs `preprocess` on the folder `a`, in which 1 interviews 2 and 3, and 2 is seen alone."""

    def pictures(file, origin, start, end):
        shots = shots_in(file)
        times = np.arange(round(25 * start), round(25 * end)) / 25
        return ((time - start, shots[int(time // SHOT)]) for time in times)

    def sound(file, origin, start, end, selection):
        rolled = np.roll(RECORD.audio, sum(map(ord, str(shots_in(file)))))
        return np.resize(rolled, round(16_000 * end))[round(16_000 * start) :]

    def probe(file, *_):
        return video.MediaInfo(0.0, float(SHOT * len(shots_in(file))), USUAL)

    def signed(subject):
        return PLACES[int(subject.head[:, 0].max())].astype(np.float16).tobytes()

    for module, name, stand_in in (
        (video, "probe", probe),
        (video, "read_sound", sound),
        (video, "read_pictures", pictures),
        (follow, "follow_faces", faces_in),
        (process, "_models", lambda _: ()),
        (signature, "signature_of", signed),
        (preprocess, "find_landmarker", lambda _: Path(__file__)),
        (preprocess, "_run", run_here),
        (doubts, "films", lambda *_: []),
        (report, "_samples", lambda *_: []),
    ):
        monkeypatch.setattr(module, name, stand_in)
    monkeypatch.chdir(tmp_path)
    film("a/talk.mp4", 1, 2, 1, 3)
    film("a/solo.mp4", 2)

    def command(*arguments, output="data", status=0):
        flags = "-o", output, "--no-sync", "--runner=FnApiRunner"
        result, printed = cli("preprocess", *arguments, *flags)
        assert result == status, printed
        return printed

    command("a")
    return command


def test_each_person_is_one_speaker_in_one_split_and_a_lookalike_shares_it(run):
    assert [who for who, *_ in cast()] == [2, 1, 2, 1, 3]
    assert len(set(cast())) == 3 and {split for *_, split in cast()} == {"train", "validation"}
    for number in range(4):  # A draw would part them in some of these.
        film(f"b{number}/both.mp4", 1, 5, 2, 3, 4)
        run(f"b{number}", "--held-out=0.5", output=f"data{number}")
        (_, first, split), (_, second, other), *_ = cast(f"data{number}")
        assert first != second and split == other
    resembles = {row["speaker"]: row["resembles"] for row in table_rows("data3/speakers.csv")}
    assert resembles[first] == second and first in Path("data3/report.html").read_text()


def test_a_batch_adds_shards_and_needs_neither_the_old_videos_nor_the_cache(run):
    before, old = cast(), shards()
    shutil.rmtree("a")
    shutil.rmtree("data/cache")
    film("b/z.mp4", 6, 3, 4)
    assert "2 clips haven't changed" in run("b")
    assert shards().items() > old.items() and manifest.read("data").revision == 2
    assert cast()[:5] == before and cast()[5][1:] == before[1][1:] and cast()[6] == before[4]
    assert len(table_rows(SEGMENTS)) == 8 and len(table_rows(SPEAKERS)) == 4
    for name, split in tfds.builder_from_directory("data").info.splits.items():
        assert [Path(part.filename).name for part in split.file_instructions] == [
            shard.name for shard in manifest.read("data").splits[name]
        ]


def test_unedited_tables_change_nothing_however_they_are_saved(run):
    old, tables = shards(), {path: path.read_text() for path in Path("data").glob("*.csv")}
    for path in tables:
        cells = [list(table_rows(path)[0]), *(row.values() for row in table_rows(path)[::-1])]
        lines = ['"' + '";"'.join(row) + '"' for row in cells]
        path.write_text("\n".join(lines).replace('.0"', ',00"'), "utf-8-sig")
    shutil.copy(SEGMENTS, "a/copy.csv")
    for inputs in (), ("a",), ("a/copy.csv",), ("data/clips.csv",), ("data",):
        run(*inputs)
        assert shards() == old and {path: path.read_text() for path in tables} == tables


def test_speakers_are_named_merged_moved_and_parted_and_that_lasts(run):
    host, guest, third = map(id_of, (1, 2, 3))
    edit(host, SPEAKERS, name="Ann", split="Test")
    edit(third, SPEAKERS, name=guest)
    run()
    assert set(cast()) == {(1, "ann", "test"), (2, guest, "train"), (3, guest, "train")}
    edit(("talk.mp4", "6.0"), SEGMENTS, speaker="cy")
    film("b/z.mp4", 1, 3)
    run("b")
    for flags in (), ("--relabel",):
        run(*flags)
        assert [speaker for _, speaker, _ in cast()] == [
            guest,
            "ann",
            guest,
            "ann",
            "cy",
            "ann",
            "cy",
        ]
    edit("ann", SPEAKERS, speaker="anne")
    assert "fill in the column 'name'" in run(status=2)


def test_a_segment_is_reviewed_alone_until_its_clip_is(run):
    edit(("talk.mp4", "0.0"), SEGMENTS, status="drop")
    edit(("talk.mp4", "2.0"), SEGMENTS, timeline="3-4 sad:0.5", audio_delay_ms="80")
    for _ in range(2):
        run("--relabel")
        dropped, sad, *others = [row for row in table_rows(SEGMENTS) if row["path"] == "talk.mp4"]
        assert (dropped["status"], len(cast())) == ("skipped", 4)
        assert (sad["timeline"], sad["audio_delay_ms"]) == ("2-3 neutral, 3-4 sad:0.5", "80")
        assert {row["audio_delay_ms"] for row in others} == {"0"}
    edit("talk.mp4", audio_delay_ms="40")
    run()
    assert {row["audio_delay_ms"] for row in table_rows(SEGMENTS)[1:]} == {"40"}
    edit(("talk.mp4", "2.0"), SEGMENTS, end="3")
    assert "can't be edited here" in run(status=2)


def test_ranges_of_a_file_are_clips_on_its_clock(run):
    Path("a/parts.csv").write_text("path;Start;End\ntalk.mp4;0:02;4,0\ntalk.mp4;6s;\ntalk.mp4;9;")
    run("a/parts.csv", output="parts")
    assert [who for who, *_ in cast("parts")] == [2, 3]
    assert [entry.start for _, entry in manifest.read("parts").entries()] == [2, 6]
    assert "the file ends at 8.0 s" in table_rows("parts/clips.csv")[2]["reason"]
    table = Path("parts/clips.csv")
    table.write_text(table.read_text().replace(",2.0,4.0\n", ",2.0,6.0\n"))
    run(output="parts")
    assert [who for who, *_ in cast("parts")] == [2, 1, 3]
    edit("talk.mp4", end="4")
    run()
    assert [who for who, *_ in cast()] == [2, 1, 2]
    Path("a/parts.csv").write_text("path,start,end\ntalk.mp4,4,2")
    assert "line 2: start and end" in run("a/parts.csv", status=2)


def test_two_data_sets_merge_with_their_edits_and_without_their_videos(run):
    film("b/talk.mp4", 3, 4, 6)
    run("b", "--held-out=1", output="other")
    edit(id_of(4, "other"), "other/speakers.csv", name="di")
    before, old = set(cast()), shards()
    shutil.rmtree("b")
    run("other")
    assert {row[1:] for row in cast()} == {row[1:] for row in before} | {
        ("di", cast("other")[1][2])
    }
    assert len(cast()) == 8 and shards().items() > old.items()
    run("other")
    assert len(cast()) == 8
    assert "can't be merged" in run(ROOT / "tests/stored/v1/dataset", status=2)


def test_a_forgotten_person_is_in_no_file_and_stays_out(run, cli):
    edit(id_of(2), SPEAKERS, name="bo-the-guest")
    assert "first run" in cli("forget", "data", id_of(2))[1]
    run()
    assert "Did you mean 'bo-the-guest'" in cli("forget", "data", "bo-the-gest")[1]
    others = [row for row in cast() if row[0] != 2]
    assert "removed 2 records, from 2 clips" in cli("forget", "data", "Bo-The-Guest")[1]
    traces = b"bo-the-guest", b"solo.mp4", PLACES[2].astype(np.float16).tobytes()
    for inputs in (), ("a",), ("a", "--relabel"), ("a", "--replace", "--track=1"):
        if inputs:
            run(*inputs)
        assert [row[0] for row in cast()] == [row[0] for row in others]
        assert not list(Path("data/cache").glob("tracks/*/*"))
        assert len(list(Path("data/speakers").iterdir())) == 2 and len(table_rows(SEGMENTS)) == 3
        for path in filter(Path.is_file, Path("data").rglob("*")):
            is_a_model = path.parent.name == "models"
            assert is_a_model or not any(trace in path.read_bytes() for trace in traces), path


@pytest.mark.parametrize("moves", [0, 2, 7])
def test_the_next_command_finishes_one_that_was_stopped_among_its_moves(
    run, cli, monkeypatch, moves
):
    def stopped(*arguments):
        with monkeypatch.context() as patch:
            left, move = iter(range(moves, -1, -1)), storage.move
            patch.setattr(storage, "move", lambda *a: move(*a) if next(left) else interrupt())
            assert cli(*arguments)[0] == 130

    def interrupt():
        raise KeyboardInterrupt

    shutil.rmtree("a")
    stopped("forget", "data", id_of(2))
    film("b/z.mp4", 4)
    stopped("preprocess", "b", "-o", "data", "--no-sync", "--runner=FnApiRunner")
    run("b")
    assert [who for who, *_ in cast()] == [1, 1, 3, 4]


def test_footage_that_is_out_of_use_is_forgotten_too_and_nobody_elses_is(run, cli):
    guest = id_of(2)
    edit("talk.mp4", end="2")
    edit("solo.mp4", status="drop")
    run()
    assert "removed 0 records" in cli("forget", "data", guest)[1]
    edit("talk.mp4", end="")
    run("a")
    assert [who for who, *_ in cast()] == [1, 1, 3]


def test_a_forgotten_name_does_not_come_back_on_somebody_else(run, cli):
    Path("a/named.csv").write_text("path,speaker\ntalk.mp4,annabel")
    run("a/named.csv", output="named")
    edit(("talk.mp4", "2.0"), "named/segments.csv", speaker="bo")
    run(output="named")
    assert cli("forget", "named", "annabel")[0] == 0
    run("a/named.csv", output="named")
    assert [row[:2] for row in cast("named")] == [(2, "bo")]


def test_names_that_are_swapped_missing_or_deleted_merge_nobody(run):
    Path("a/named.csv").write_text("path,speaker,split\nsolo.mp4,bo,test\ntalk.mp4,ann,train")
    run("a/named.csv")
    edit("ann", SPEAKERS, name="bo", split="validation")
    edit("bo", SPEAKERS, name="ann")
    run()
    expected = [("ann", "test"), *[("bo", "validation")] * 4]
    assert [row[1:] for row in cast()] == expected
    for speaker in "ann", "bo":
        edit(speaker, SPEAKERS, name="NA")
    lines = [line.split(",") for line in Path(SEGMENTS).read_text().splitlines()]
    Path(SEGMENTS).write_text("\n".join(",".join(cells[:5]) for cells in lines))
    film("a/z.mp4", 2)
    Path("a/named.csv").write_text(Path("a/named.csv").read_text() + "\nz.mp4,bo,")
    run("a/named.csv", "--held-out=0.1")
    assert [row[1:] for row in cast()] == [*expected, ("ann", "test")]


def test_somebody_who_was_dropped_for_a_while_is_still_one_speaker(run):
    edit("talk.mp4", status="drop")
    film("b/z.mp4", 3)
    run()
    run("b")
    edit("talk.mp4", status="")
    run()
    assert len(cast()) == 6 and len(set(cast())) == 3


def test_a_stated_split_that_parts_somebody_is_told_of(run):
    film("b/z.mp4", 2)
    Path("b/z.csv").write_text("path,split\nz.mp4,test")
    with pytest.warns(InputWarning, match=f"{id_of(2)}: in two splits"):
        run("b/z.csv")


def test_an_edit_to_one_guest_leaves_the_others_clips_alone(run):
    edit(id_of(3), SPEAKERS, name="cy")
    assert "1 clips haven't changed" in run()


def test_a_stored_data_set_keeps_its_speakers_and_edits(cli, tmp_path):
    data = shutil.copytree(ROOT / "tests/stored/v3/reviewed", tmp_path / "data")
    (record,) = Dataset(data).split("train")
    assert (record.speaker, record.seconds) == ("ann", 1) and "sad" in record.spans[0].strengths
    (known,) = inventory.read(str(data)).clips
    assert known.entry(known.edits[0]).emotion == "sad" and known.found[0].speaker == "ann"


def test_a_person_is_forgotten_in_a_releases_data_set(cli, tmp_path):
    data = shutil.copytree(ROOT / "tests/stored/v1/dataset", tmp_path / "data")
    (first, second) = Dataset(data).split("train")
    index = json.loads((data / "emoanim.json").read_text())
    index["splits"]["train"][0]["records"][0]["speaker"] = "ann"
    (data / "emoanim.json").write_text(json.dumps(index))
    (data / "clips.csv").write_text(f"path,speaker\n{first.path},ann\n{second.path},bo\n")
    with pytest.warns(InputWarning, match="take their files out"):
        assert cli("forget", data, "ann")[0] == 0
    (left,) = Dataset(data).split("train")
    np.testing.assert_array_equal(left.weights, second.weights)
    assert list(rows(data / "clips.csv")) == [second.path] and len(shards(data)) == 1
    assert "does not exist" in cli("forget", tmp_path / "gone", "ann")[1]
