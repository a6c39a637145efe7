"""Text, a video's emotions, and lists of jobs."""

import csv
import json
import re

import av
import numpy as np
import pytest
from PIL import Image

import emoanim
from emoanim.audio import activity
from emoanim.face import shapes
from emoanim.inference.batch import read_jobs
from emoanim.timeline.reading import read_timeline
from tests.helpers import avatars
from tests.helpers.faces import VOCABULARY
from tests.helpers.pictures import first_picture
from tests.helpers.sounds import SPEECH, write_wav


def smile(path):
    return np.mean(json.loads(path.read_text())["frames"], axis=0)[shapes.INDEX["mouthSmileLeft"]]


def test_text_is_spoken_and_each_emotion_starts_with_its_words():
    animation = emoanim.load().say("[happy] We won! [sad:0.5] But it took us [angry] seven years.")
    assert [span.strengths for span in animation.spans] == [
        {"happy": 1},
        {"sad": 0.5},
        {"angry": 1},
    ]
    samples = np.concatenate(list(animation.sound.chunks(16_000)))
    is_loud = activity.speaking(samples, 0.02)
    sad, angry = (round(50 * span.start) for span in animation.spans[1:])
    assert is_loud[: sad - 8].any() and not is_loud[sad - 8 : sad + 2].any()
    assert is_loud[sad : sad + 15].any()
    assert sad + 20 < angry < np.flatnonzero(is_loud)[-1] - 20
    again = emoanim.load().say("[happy] We won! [sad:0.5] But it took us [angry] seven years.")
    np.testing.assert_array_equal(again.weights, animation.weights)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--text", "[happy:2] Hello"], "from 0 to 1"),
        (["--text", "[happy] ..."], "no words"),
        (["--text", "a " * 10_001], "limit of 20000"),
        (["--text", "[happy] Hello", "-e", "sad"], "no timeline besides"),
        (["--text", "Hello", "--voice", "nobody"], "nor a name like"),
        (["--text", "Hello", "--voice", __file__], "not a Piper voice"),
        (["--text", "Hello", "there"], "Put quotes"),
        (["--emotions-from", "gone.mp4"], "No such file"),
        ([], "give an audio file"),
    ],
)
def test_faulty_text_is_refused(cli, tmp_path, arguments, cause):
    status, printed = cli("animate", *arguments, "-o", tmp_path / "a.json")
    assert status == 2
    assert cause in printed


def test_a_videos_emotions_are_copied_and_saved_for_editing(shared, cli, tmp_path):
    video, saved = shared / "data/javased/01-01-03_01.mp4", tmp_path / "a.timeline.txt"
    assert cli("animate", "--emotions-from", video, "-o", saved, "-o", tmp_path / "a.json")[0] == 0
    longest = max(read_timeline(saved, VOCABULARY, 99.0), key=lambda span: span.end - span.start)
    assert list(longest.strengths) == ["happy"]
    assert cli("animate", video, "-e", saved, "-o", tmp_path / "b.json")[0] == 0
    assert smile(tmp_path / "a.json") == smile(tmp_path / "b.json") > 0.3
    speech = write_wav(tmp_path / "a.wav", SPEECH[:16_000], 16_000)
    assert "a.wav: no video" in cli("animate", "--emotions-from", speech, "-o", saved)[1]


def test_a_folder_of_jobs_goes_on_past_a_bad_one(cli, tmp_path):
    for name in "b.wav", "c.mp4.WAV":
        write_wav(tmp_path / name, SPEECH[:8000], 16_000)
    (tmp_path / "a.wav").touch()
    (tmp_path / "b.txt").write_text("happy")
    out = tmp_path / "out"
    status, printed = cli("batch", tmp_path, "-o", out, "--format", "json", "--format", ".NPY")
    assert status == 2
    assert "1 of 3 jobs failed:\n  a.wav: " in printed
    assert sorted(path.name for path in out.iterdir()) == [
        "b.json",
        "b.npy",
        "batch-results.csv",
        "c.mp4.json",
        "c.mp4.npy",
    ]
    assert smile(out / "b.json") > 0.5 > 0.2 > smile(out / "c.mp4.json")


@pytest.mark.parametrize(
    ("name", "text", "is_transcript"),
    [
        ("a.txt", "Don't ask me to carry an oily rag like that.", True),
        ("a.txt", "I was so happy in 1999, and then sad.", True),
        ("a.txt", "Yes.", True),
        ("a.txt", "今天天气很好。", True),
        ("a.srt", "1\n00:00:00,000 --> 00:00:01,000\n[music] JOY: We won!\n", True),
        ("a.vtt", "WEBVTT\n\n00:00.000 --> 00:01.000\nWe won!\n", True),
        ("a.tsv", "start\tend\ttext\n0\t1000\tWe won!\n", True),
        ("a.json", '{"text": "Hi", "segments": [{"start": 0, "end": 1, "text": "Hi"}]}', True),
        ("a.json", '{"alignment": {"characters": ["H", "i"]}}', True),
        ("a.lrc", "[00:00.50] We won!", True),
        ("a.txt", "hapy", False),
        ("a.txt", "# as she walks in\n0-1 excited, 1-2 bored", False),
        ("a.txt", "emotion,start,notes\nhappy,0,as she walks in at the door", False),
        ("a.srt", "1\n00:00:00,000 --> 00:00:01,000\n[hapy] We won it all!\n", False),
        ("a.csv", "start,emotion,text\n0,hapy,We won!\n", False),
        ("a.timeline.txt", "We won!", False),
    ],
)
def test_a_transcript_beside_a_sound_is_no_timeline_and_a_faulty_timeline_is(
    tmp_path, name, text, is_transcript
):
    (tmp_path / "a.wav").touch()
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert read_jobs(tmp_path)[0].timeline == (None if is_transcript else tmp_path / name)
    if is_transcript:
        (tmp_path / "a.yaml").write_text("0-1: happy")
        (job,) = read_jobs(tmp_path)
        assert (job.timeline, job.fault) == (tmp_path / "a.yaml", "")


def test_tagged_text_takes_no_timeline_from_the_flags(cli, tmp_path):
    (tmp_path / "jobs.csv").write_text("text\n[sad] Oh.\nOh [1].\n")
    assert [job.has_emotions for job in read_jobs(tmp_path / "jobs.csv")] == [True, False]
    flags = "--text", "[sad] Oh.", "--emotions-from", "a.mp4", "-o", tmp_path / "a.json"
    assert "takes no --emotions-from" in cli("animate", *flags)[1]


def test_a_table_of_jobs_keeps_its_inputs_and_its_outputs_apart(cli, tmp_path):
    write_wav(tmp_path / "a.wav", SPEECH[:8000], 16_000)
    (tmp_path / "mood.json").write_text('["happy"]')
    (tmp_path / "jobs.csv").write_text(
        "Lines\n\nAudio;Timeline;Output\na.wav;sad;mood\na.wav;mood.json;take\\one\n"
        "a.wav;;../far\na.wav;sad;\na.wav;happy;\n;sad;b\na.wav;;c.csv\n"
    )
    printed = cli("batch", tmp_path / "jobs.csv", "-o", tmp_path)[1].partition("jobs failed:\n")[2]
    causes = ["4: .* replace an input", "6: .* inside", "8: .* output of line 7", "9: .* audio or"]
    assert all(re.search(*pair) for pair in zip(causes, printed.splitlines(), strict=True))
    assert smile(tmp_path / "take/one.json") > 0.6 > 0.2 > smile(tmp_path / "a.json")
    assert (tmp_path / "mood.json").read_text() == '["happy"]'
    assert (tmp_path / "c.csv").exists()


def test_tags_count_or_fail_the_job_when_their_transcript_cannot_be_aligned(cli, tmp_path):
    for name, text in ("a", "[angry] Уходи!"), ("b", "[angry] Уходи! [sad] Прошу."):
        write_wav(tmp_path / f"{name}.wav", SPEECH[:8000], 16_000)
        (tmp_path / f"{name.upper()}.txt").write_text(text, encoding="utf-8")
    status, printed = cli("batch", tmp_path, "-o", tmp_path / "out", "--format", "timeline.txt")
    assert (tmp_path / "out/a.timeline.txt").read_text() == "0-0.5 angry:1\n"
    assert status == 2 and re.search("1 of 2 jobs failed:\n  b.wav: .*English.*tags", printed)


@pytest.mark.parametrize(
    ("table", "is_split"),
    [
        ("audio,emotions,output\na.wav,0-1 sad, 1-3 angry", True),
        ("audio,emotions,output\na.wav,sad 1s,angry 2s", True),
        ("audio, emotions, notes\na.wav, sad, angry", True),
        ("text,output\nWell, we won!", True),
        ('audio,emotions,output\na.wav,"0-1 sad, 1-3 angry",angry', False),
        ("audio,emotions,output\na.wav,sad:0.5,sad", False),
        ("audio,emotions,output\na.wav, sad, take 2", False),
        ("text, output\nWe won!, one", False),
    ],
)
def test_a_comma_that_cuts_a_cell_in_two_is_named(tmp_path, table, is_split):
    (tmp_path / "jobs.csv").write_text(table)
    assert ("the comma in" in read_jobs(tmp_path / "jobs.csv")[0].fault) == is_split


def test_every_column_and_file_is_read_or_named(tmp_path):
    table = tmp_path / "jobs.csv"
    table.write_text("audio,mood,text,seed,actor,notes\na.wav,sad,Hello,3E+00,Ann,x\nTotal,,,3\n")
    with pytest.warns(emoanim.InputWarning, match="'actor' isn't used"):
        (job,) = read_jobs(table)
    assert (job.timeline, job.transcript, job.chosen_seed(None)) == ("sad", "Hello", 3)
    table.write_text("audio,emotons\na.wav,sad\n")
    with pytest.raises(emoanim.InputError, match="Did you mean 'emotions'"):
        read_jobs(table)
    (tmp_path / "a.wav").touch()
    with pytest.warns(emoanim.InputWarning, match="aren't used: jobs.csv"):
        read_jobs(tmp_path)


def test_each_line_has_its_own_seed_unless_one_is_given(cli, tmp_path):
    write_wav(tmp_path / "a.wav", SPEECH[:8000], 16_000)
    rows = "audio;name;Seed\na.wav;one;\na.wav;two;\na.wav;set;7,0\na.wav;bad;-1\n"
    (tmp_path / "jobs.csv").write_text(rows)

    def heads(*flags):
        status, printed = cli("batch", tmp_path / "jobs.csv", "-o", tmp_path, *flags)
        assert status == 2 and "line 5: the seed must be a whole number" in printed
        return [(tmp_path / f"{name}.json").read_bytes() for name in ("one", "two", "set")]

    first = heads()
    assert len(set(first)) == 3 and heads() == first
    with (tmp_path / "batch-results.csv").open(encoding="utf-8-sig") as file:
        results = list(csv.DictReader(file))
    assert [row["status"] for row in results] == ["done", "done", "done", "failed"]
    assert results[2]["seed"] == "7" and "whole number" in results[3]["error"]
    assert heads("--seed", results[1]["seed"])[1] == first[1]
    assert heads("--seed", 7) == [first[2]] * 3
    one, two, _ = heads("--seed", 0)
    assert one == two != first[0]


@pytest.mark.filterwarnings("ignore:the avatar has no shapes")
def test_a_rows_own_picture_and_sound_replace_those_of_the_flags(cli, tmp_path):
    write_wav(tmp_path / "a.wav", SPEECH[:4000], 16_000)
    (tmp_path / "art").mkdir()
    Image.new("RGB", (8, 8), "red").save(tmp_path / "art/tea.png")
    (tmp_path / "jobs.csv").write_text(
        "audio,output,Size,背景,Music,Music volume,subtitles\na.wav,tea,32x48,art\\tea.png,,-6,No\n"
        "a.wav,cup,,,None,,\na.wav,pot,,gone.jpg,,,\na.wav,lid,,,,,maybe\na.wav,jar,,,,,TRUE\n",
        encoding="utf-8",
    )
    flags = "--format=mp4", "--size=32", "--background=blue", "--music", tmp_path / "a.wav"
    avatar = avatars.write(tmp_path, avatars.document())
    printed = cli("batch", tmp_path / "jobs.csv", "-o", tmp_path, "--avatar", avatar, *flags)[1]
    assert re.search(r"4: .*gone.jpg.*\n.*5: .*yes or no.*\n.*6: subtitles need the words", printed)
    for name, shape, colour, channels in ("tea", (48, 32), 0, 2), ("cup", (32, 32), 2, 1):
        picture = first_picture(path := str(tmp_path / f"{name}.mp4"))
        assert (picture.shape[:2], picture[0, 0].argmax()) == (shape, colour)
        with av.open(path) as container:
            assert container.streams.audio[0].channels == channels
