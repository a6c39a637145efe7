import csv
import errno
import io
import itertools
from unittest import mock

import av
import numpy as np
import pytest
import s3fs
from hypothesis import given
from hypothesis import strategies as st

from emoanim import assets, storage, tables
from emoanim.audio.channels import USUAL
from emoanim.corpus import labelling, segments, shards
from emoanim.corpus.corpus_csv import Entry
from emoanim.corpus.job import PreprocessJob
from emoanim.corpus.layouts import speaker_and_emotion
from emoanim.corpus.splits import assign_splits
from emoanim.errors import InputError, InputWarning, RunError, StoreError
from emoanim.face import shapes
from emoanim.tracking import messages, process, supervisor
from emoanim.tracking.livelink import read_take
from emoanim.tracking.video import MediaInfo, read_pictures
from tests.helpers.corpora import clips_of, list_clips
from tests.helpers.faces import VOCABULARY


@pytest.mark.parametrize(
    "text",
    [
        "path,speaker,emotion,split\nday 1/a.mp4,ann,happy,train\nb.mp4,bo,,validation\n",
        "\ufeffPath;Speaker;Emotion;Split\r\nday 1\\a.mp4;Ann;Joy;Train\r\n;;;\r\n"
        "b.mp4;BO;n/a;val\r\n",
        "sep=;\nOur corpus, May;;\n\nsplit;File name;remarks;emotion;speaker\ntrain;./day "
        "1/a.mp4;x, y;开心;ann\ndev;b.mp4;;;bo",
        'path\tspeaker\temotion\tsplit\r"day 1/a.mp4"\t ann \thappy\ttrain\r'
        "b.mp4\tbo\t\tvalidation\t\t\r",
    ],
)
def test_a_corpus_reads_the_same_however_it_was_saved(tmp_path, text):
    assert [
        (c.source.location, c.speaker, c.emotion, c.split) for c in clips_of(tmp_path, text)
    ] == [
        (str(tmp_path / "day 1/a.mp4"), "ann", "happy", "train"),
        (str(tmp_path / "b.mp4"), "bo", "", "validation"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.mp4,ann\n", "no header row"),
        ("path,split\na.mp4,trian\n", "line 2: unknown split 'trian'. Did you mean 'train'"),
        ("path,speaker\n,ann\n", "line 2: the path is empty"),
        ("path,speaker\na, b.mp4,ann\n", "line 2: there are more cells"),
        ("path,file\na.mp4,b.mp4\n", "more than one column"),
        ("path,emotion\na.mp4,happy/sad\n", "a.mp4: the emotion .* must be letters"),
        ("path\n", "found no video"),
        ("path\né.mp4".encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_ambiguous_corpus_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        clips_of(tmp_path, text)


def test_folders_globs_and_takes_are_found(tmp_path):
    for name in "a.MP4", "sub [1]/b.mov", "notes.txt", "._a.mp4", ".trash/c.mp4", "take.mov":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    for name in "take.csv", "mute.csv":
        (tmp_path / name).write_text("Timecode,BlendShapeCount,JawOpen\n")
    clips = list_clips([str(tmp_path)], VOCABULARY)
    assert [clip.path for clip in clips] == ["a.MP4", "mute.csv", "sub [1]/b.mov", "take.csv"]
    assert clips[1].reason.startswith("no sound")
    assert clips[3].source.sound == str(tmp_path / "take.mov")
    assert len(list_clips([f"{tmp_path}/**/*.mov"], VOCABULARY)) == 2
    twice = list_clips([str(tmp_path / "sub [1]"), str(tmp_path / "sub [1]/b.mov")], VOCABULARY)
    assert [clip.reason for clip in twice] == ["", "listed twice"]


@pytest.mark.parametrize(
    ("layout", "path", "expected"),
    [
        ("crema-d", "/VideoFlash/1091_IEO_SAD_HI.flv", ("crema-d-1091", "sad")),
        ("crema-d", "/x/1001_DFA_FEA_XX.mp4", ("crema-d-1001", "fearful")),
        ("ravdess", "/Actor_12/01-01-08-01-02-01-12.mp4", ("ravdess-12", "surprised")),
        ("mead", "/MEAD/W009/video/left_30/contempt/level_3/001.mp4", ("mead-w009", "contempt")),
        ("grid", "/grid/s21/video/mpg_6000/bbaf2n.mpg", ("grid-s21", "neutral")),
        ("grid", "/grid/holiday.mpg", None),
    ],
)
def test_layouts(layout, path, expected):
    assert speaker_and_emotion(layout, path) == expected


@given(st.lists(st.sampled_from([*"abcdefghij", ""]), min_size=1), st.integers(0, 30))
def test_splits_keep_speakers_whole_and_added_files_move_nobody(speakers, kept):
    entries = [Entry(f"{n}.mp4", f"/{n}.mp4", speaker) for n, speaker in enumerate(speakers)]
    first = assign_splits(entries[:kept], 0.5)
    splits = assign_splits(entries, 0.5, dict(zip(speakers, first, strict=False)))
    assert splits[:kept] == first and "train" in splits
    assert len(set(zip(speakers, splits, strict=True))) == len(set(speakers))


@given(st.sets(st.text("abc", min_size=1), min_size=3, max_size=6), st.floats(0.01, 0.99))
def test_of_a_few_speakers_some_are_trained_on_and_some_held_out(speakers, share):
    splits = assign_splits([Entry("", "", speaker) for speaker in speakers], share)
    assert 0 < splits.count("train") < len(speakers)


def test_stated_splits_stand_and_the_share_held_out_is_as_asked():
    entries = [Entry("a", "a", "ann", split="test"), Entry("b", "b", "ann"), Entry("c", "c", "bo")]
    assert assign_splits(entries, 0.0) == ["test", "test", "train"]
    splits = assign_splits([Entry("", "", str(n)) for n in range(2000)], 0.2)
    assert [round(splits.count(name) / 2000, 1) for name in ("train", "validation", "test")] == [
        0.8,
        0.1,
        0.1,
    ]


def test_copies_and_links_count_once_and_a_loop_adds_nothing(tmp_path):
    (tmp_path / "day").mkdir()
    for name, ending in ("a.mp4", b"1"), ("day/copy.mp4", b"1"), ("day/other.mp4", b"2"):
        (tmp_path / name).write_bytes(bytes(100_000) + ending)
    (tmp_path / "link.mp4").symlink_to("a.mp4")
    (tmp_path / "day/loop").symlink_to("..")
    for source in tmp_path, tmp_path / "**/*.mp4":
        reasons = [clip.reason.partition(":")[0] for clip in list_clips([str(source)], VOCABULARY)]
        assert reasons == ["", "duplicate", "", "duplicate"]


def test_unnamed_clips_share_a_split_and_a_folder_may_name_a_speaker(tmp_path):
    for number in range(20):
        (tmp_path / f"p{number}").mkdir()
        (tmp_path / f"p{number}/video.mp4").touch()
    clips = list_clips([str(tmp_path)], VOCABULARY, held_out=0.5)
    assert {clip.split for clip in clips} == {"train"}
    first = list_clips([str(tmp_path)], VOCABULARY, "folders")[0]
    assert (first.speaker, first.emotion) == ("folders-p0", "")


def test_a_row_that_is_left_out_states_no_split_and_a_torn_speaker_is_warned_of(tmp_path):
    header = "path,speaker,emotion,split\na.mp4,ann,happy,test\n"
    assert clips_of(tmp_path, header + "a.mp4,ann,,train\nb.mp4,ann,,")[2].split == "test"
    with pytest.warns(InputWarning, match="more than one split is stated for 'ann'"):
        clips_of(tmp_path, header + "b.mp4,ann,,train")


def test_an_accent_matches_however_it_is_composed(tmp_path):
    (tmp_path / "Zoe\u0308.mp4").touch()
    assert storage.exists(clips_of(tmp_path, "path\nZo\u00eb.mp4")[0].source.location)


def test_names_stay_text_in_a_spreadsheet():
    data = tables.table_bytes(["path", "delay"], [["=SUM(A1).mp4", -40], ['a,"b"\n.mp4', 0]])
    assert list(csv.reader(io.StringIO(data.decode())))[1:] == [
        ["'=SUM(A1).mp4", "-40"],
        ['a,"b"\n.mp4', "0"],
    ]


def test_a_misspelt_column_is_warned_of_and_a_name_like_a_blank_is_kept(tmp_path):
    with pytest.warns(InputWarning, match="'emotoin' isn't used. Did you mean 'emotion'"):
        clips = clips_of(tmp_path, "path,speaker,emotoin\na.mp4,Nan,sad\nb.mp4,NaN,\n")
    assert [clip.speaker for clip in clips] == ["nan", ""]


def test_several_inputs_keep_their_clips_apart_and_the_fuller_row_stands(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "1.mp4").touch()
        (tmp_path / name / "corpus.csv").write_text("path,emotion\n1.mp4,sad\n")
    inputs = [f"{tmp_path}/{name}" for name in ("b/../a", "a/corpus.csv", "b/corpus.csv")]
    clips = list_clips(inputs, VOCABULARY)
    assert [clip.reason for clip in clips] == ["listed twice", "", ""]
    assert clips[1].name != clips[2].name


def test_linked_folders_are_followed_once(tmp_path):
    for name in "videos", "drive":
        (tmp_path / name).mkdir()
    (tmp_path / "drive/a.mp4").touch()
    (tmp_path / "videos/day").symlink_to(tmp_path / "drive")
    (tmp_path / "drive/loop").symlink_to(tmp_path / "videos")
    assert [clip.path for clip in list_clips([f"{tmp_path}/videos"], VOCABULARY)] == ["day/a.mp4"]


@pytest.mark.parametrize(("separator", "point"), [(",", "."), (";", ",")])
def test_a_take_is_read_by_its_timecodes_a_stretch_at_a_time(separator, point):
    lines = [["Take 4"], ["Timecode", "BlendShapeCount", *shapes.NAMES]] + [
        [f"23:59:{58 + n // 60}:{n % 60:02}.500", "61", *[f"{n / 200}"] * 52] for n in range(120)
    ]
    text = "\r\n".join(separator.join(line).replace(".", point) for line in lines)
    face = read_take(text.encode(), 0.995, 1.495)
    np.testing.assert_allclose(face.times, 0.005 + np.arange(30) / 60, atol=1e-5)
    np.testing.assert_allclose(face.scores[:, 0], np.arange(60, 90) / 200, atol=1e-3)
    with pytest.raises(InputError, match="line 123 of the take has no timecode"):
        read_take(f"{text}\nend".encode(), 0.0, 1.0)


@pytest.mark.parametrize(
    ("pair", "hour", "expected"),
    [("JawRight,JawLeft", 13, 1), ("JawRight,JawLeft", 0, 0), ("JawLeft,JawRight", 13, 1)],
    ids=["the app", "our export", "Epic's order"],
)
def test_a_take_keeps_its_sides_and_needs_no_tongue(pair, hour, expected):
    others = [name for name in shapes.NAMES if name not in ("jawLeft", "jawRight", "tongueOut")]
    text = f"Timecode,{pair},{','.join(others)}\n{hour:02}:00:00:00.000,1{',0' * 50}"
    assert read_take(text.encode(), 0.0, 1.0).scores[0, shapes.INDEX["jawLeft"]] == expected
    with pytest.raises(InputError, match="no number for jawopen"):
        read_take(text.replace("jawOpen", "jaw").encode(), 0.0, 1.0)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_pictures_are_turned_and_mirrored_as_their_tag_says(degrees, is_mirrored):
    picture, file = np.arange(72, dtype=np.uint8).reshape(4, 6, 3), io.BytesIO()
    with av.open(file, "w", "mov") as container:
        stream = container.add_stream("png", 25, width=6, height=4, pix_fmt="rgb24")
        stream.set_display_rotation(degrees, hflip=is_mirrored)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(picture)), *stream.encode()])
    ((_, shown),) = read_pictures(file, 0.0, 0.0, 1.0)
    turned = np.rot90(picture, degrees // 90)
    np.testing.assert_array_equal(shown, turned[:, ::-1] if is_mirrored else turned)


def test_a_damaged_frame_of_an_avi_does_not_shift_the_later_ones():
    file = io.BytesIO()
    with av.open(file, "w", "avi") as container:
        stream = container.add_stream("png", 25, width=4, height=4, pix_fmt="rgb24")
        for number in range(4):
            picture = np.full((4, 4, 3), number, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(stream.encode())
    damaged = file.getvalue().replace(b"\x89PNG", b"junk", 2).replace(b"junk", b"\x89PNG", 1)
    pictures = read_pictures(io.BytesIO(damaged), 0.0, 0.0, 1.0)
    times = {picture[0, 0, 0]: time for time, picture in pictures}
    assert 1 not in times and times[3] == pytest.approx(3 / 25)


@pytest.mark.parametrize("reads", [0, 1, 3])
def test_a_stores_failure_stops_the_work_and_a_missing_clip_is_skipped(
    bucket, tmp_path, monkeypatch, reads
):
    monkeypatch.setattr(
        supervisor, "ask", lambda request, _: process._answer(request, lambda: None)
    )
    monkeypatch.setattr(segments, "RETRY_PAUSES_SECONDS", (0, 0))
    bucket.upload_file(str(assets.EXAMPLE_SPEECH), "flaky/a.mp4")
    present, gone = clips_of(tmp_path, "path\ns3://bucket/flaky/a.mp4\ns3://bucket/flaky/b.mp4")
    job = PreprocessJob(str(tmp_path), "", "", "", None)
    assert segments.plan(present, job)[0].reason.startswith("no video")
    assert segments.plan(gone, job)[0].reason == "can't be read: no such object"

    usual, count = s3fs.S3File.read, itertools.count()

    def read(file, size):
        if next(count) >= reads:
            raise OSError(errno.EBUSY, "Service Unavailable")
        return usual(file, min(size, 2048))

    monkeypatch.setattr(s3fs.S3File, "read", read)
    with pytest.raises(RunError, match="can't read s3://bucket/flaky/a.mp4.*Unavailable"):
        segments.plan(present, job)


@pytest.mark.parametrize("failure", [StoreError(None, "503", "a.mp4"), OSError(errno.ESTALE, "")])
def test_a_passing_outage_is_tried_again(tmp_path, monkeypatch, failure):
    monkeypatch.setattr(
        supervisor, "ask", lambda request, _: process._answer(request, lambda: None)
    )
    monkeypatch.setattr(segments, "RETRY_PAUSES_SECONDS", (0, 0))
    found = messages.Inspected("key", MediaInfo(0.0, 3.0, USUAL))
    monkeypatch.setattr(process, "inspect", mock.Mock(side_effect=[failure, failure, found]))
    (clip,) = clips_of(tmp_path, "path\na.mp4")
    (segment,) = segments.plan(clip, PreprocessJob(str(tmp_path), "", "", "", None))
    assert (segment.reason, segment.end) == ("", 3.0)


def test_s3_takes_a_shard_whose_clips_were_all_skipped(bucket, tmp_path):
    (clip,) = clips_of(tmp_path, "path\na.mp4\n")
    job = PreprocessJob("", "s3://bucket/skipped", "", str(assets.RECOGNISER), None)
    shards.write_shard("test-00000", [labelling.Measured(segments.Segment(clip, "no face"))], job)
    assert [outcome.segment.reason for outcome in shards.read_outcomes(job)] == ["no face"]


def test_a_large_corpus_reaches_workers_whole_and_outside_the_job_graph(tmp_path, monkeypatch):
    from emoanim.pipelines import graph

    monkeypatch.setattr(graph, "_MAX_INPUTS", 3)
    monkeypatch.setattr(segments, "plan", lambda clip, _: [segments.Segment(clip)])
    clips = clips_of(tmp_path, "path\n" + "".join(f"{number}.mp4\n" for number in range(10)))
    job = PreprocessJob("", str(tmp_path), "", "", None)
    places = graph._stage_clips(clips, job, 0)
    planned = [segment.clip for place in places for _, segment in graph._plan(place, job)]
    assert len(places) == 3 and sorted(planned, key=lambda clip: clip.number) == clips


def test_dataflows_workers_do_not_impersonate_an_account():
    from emoanim.pipelines.options import BeamFlags

    account = "--impersonate_service_account=me@example.com"
    local, cloud = (BeamFlags([account, f"--runner={r}Runner"]) for r in ("FnApi", "Dataflow"))
    assert (local.for_workers_storage, cloud.for_workers_storage) == ((account,), ())
