"""Transcripts that come with times, names and asides, and those in Mandarin."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
from misaki.zh import ZHG2P
from pypinyin.contrib.tone_convert import to_normal
from pypinyin.pinyin_dict import pinyin_dict

import emoanim
from emoanim.audio import alignment, pinyin, pronouncing
from emoanim.audio.decode import open_sound
from emoanim.inference import transcript
from tests.helpers.sounds import SPEECH

VOCABULARY, FOLDER = emoanim.load().vocabulary, Path(__file__).with_name("transcripts")
GREETING = open_sound(SPEECH[:38_400], 16_000)  # "Good morning, and welcome back!"
FIVE_SECONDS = open_sound(SPEECH[:80_000], 16_000)
pytestmark = pytest.mark.filterwarnings("error::emoanim.InputWarning")


def aligned(source, sound):
    return transcript.align_transcript(transcript.read_transcript(source, VOCABULARY), sound)


@pytest.fixture
def given(tmp_path, monkeypatch):
    """Reads a file for its own times, with no aligner."""
    monkeypatch.setattr(transcript, "_is_known", lambda text: False)

    def read(name, text, encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding=encoding)
        return aligned(tmp_path / name, FIVE_SECONDS)

    return read


@pytest.mark.parametrize("path", sorted(FOLDER.iterdir()), ids=lambda path: path.name)
def test_every_kind_of_file_gives_the_same_words(shared, path):
    words = aligned(path, open_sound(shared / "faults/manager.wav")).words
    said = " ".join(word for word, *_ in words)
    assert said.lower() == "the manager took my advice but maria's still missing"
    # The ElevenLabs file's own times are evenly spaced.
    true = (0.44, 0.612, 2.418, 2.719) if "eleven" in path.name else (0.438, 0.518, 2.428, 2.788)
    times = words[0][1], words[1][1], *words[-1][1:]
    np.testing.assert_allclose(times, true, atol=0.06 if path.suffix == ".lrc" else 0)


ASS = "[Events]\nFormat: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n"
WORDS = [{"word": "Guten", "start": 1, "end": 1.5}, {"word": "Tag", "start": 1.5, "end": 2}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps({"text": "(seufzt) Guten [happy] Tag!", "words": WORDS})),
        ("a.json", json.dumps([{"text": "SPEAKER 1: Guten [happy] Tag!", "words": WORDS}])),
        ("a.csv", "Word;Start;End\nGuten;1;1,5\n[happy] Tag!;1,5;2\n"),
        ("a.tsv", "start\tend\ttext\n1000\t1500\tGuten\n1500\t2000\t[happy] Tag!\n"),
        ("a.lrc", "[ar:X]\n[offset:500]\n[00:01.50]Guten <00:02.00>[happy] Tag!<00:02.50>"),
        (
            "a.ass",
            ASS + r"Dialogue: 0,0:00:00.50,0:00:03.00,,Jo,0,0,0,,"
            r"{\k50}{\k20}Gu{\kf30}ten {\k50}(happy) Tag!",
        ),
    ],
)
def test_a_files_own_times_place_words_and_tags(given, name, text):
    found = given(name, text)
    assert found.text == "Guten Tag!" and found.words == [("Guten", 1, 1.5), ("Tag", 1.5, 2)]
    assert [(span.start, *span.strengths) for span in found.spans] == [(1.5, "happy")]


def test_chinese_words_share_their_time_among_their_characters(given):
    words = [{"word": "大家", "start": 1, "end": 2}, {"word": "好！", "start": 3, "end": 4}]
    found = given("a.json", json.dumps({"words": words}))
    assert found.text == "大家好！"
    np.testing.assert_allclose(
        [w[1:] for w in found.words], [(1, 1.5), (1.5, 2), (3, 4)], atol=0.01
    )


def test_underlined_words_survive_an_edit_to_one_copy_of_their_line(given):
    text = (FOLDER / "highlighted.srt").read_text().replace("Maria's", "Mary's", 1)
    assert [start for _, start, _ in given("a.srt", text).words[::4]] == [0.438, 1.168, 2.428]


def test_lines_times_serve_where_the_aligner_cannot(given):
    with pytest.warns(emoanim.InputWarning, match="share their lines' times"):
        found = given("a.lrc", "[00:03.00][00:01.00]Да нет\n[00:02.00]\n[00:04.00]")
    assert found.text == "Да нет\nДа нет"
    np.testing.assert_allclose([w[1] for w in found.words], [1, 1.5, 3, 3.5], atol=0.01)


def test_a_textgrid_in_praats_own_encoding_gives_its_phones(given):
    tiers = {"phones": ("M", "AY1"), "words": ("my", "买")}
    text = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n2\n<exists>\n2\n' + "".join(
        f'"IntervalTier"\n"{name}"\n0\n2\n2\n0\n1\n"{first}"\n1\n2\n"{second}"\n'
        for name, (first, second) in tiers.items()
    )
    found = given("a.TextGrid", text, "utf-16")
    assert found.words == [("my", 0, 1), ("买", 1, 2)]
    assert found.sure_phones == [("m", 0, 1), ("aɪ", 1, 2)]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", '{"frames": []}', "not a transcript as Whisper"),
        ("a.json", '{"words": [{"word": "a", "start": 2, "end": 1}]}', "from 2 to 1"),
        ("a.json", json.dumps({"words": [WORDS[0], {"word": "b", "start": 9, "end": 9}]}), "9.0 s"),
        ("a.tsv", "word\tstart\tend\nHi\t0\tsoon", "line 2: 'soon' is not a time"),
        ("a.lrc", "Hello", "no line with a time"),
        ("a.TextGrid", "Hello", "not a TextGrid"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(given, name, text, cause):
    with pytest.raises(emoanim.InputError, match=cause):
        given(name, text)


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("Dr. Robert: Good morning, (a door slams shut) and welcome back!", "Good morning, and"),
        ("Good Morning: and (welcome back, ) !", "Good Morning: and (welcome"),
        ("Good [morning|mawning], [pause 1s] and welcome back!", "Good morning, and"),
        ("Speaker 1  0:03\nGood morning, *sighs* and welcome back (laughs)!", "Good morning, and"),
    ],
)
def test_the_sound_tells_a_name_or_an_aside_from_words(written, said):
    found = aligned(written, GREETING)
    assert found.text.startswith(said) and len(found.words) == 5


def test_every_syllable_has_the_phones_that_the_voices_give_it():
    readings = {reading for some in pinyin_dict.values() for reading in some.split(",")}
    for syllable in {f"{to_normal(reading)}5" for reading in readings} - {"ê5", "wong5"}:
        sounds = pinyin.sounds(syllable)
        assert {phone for _, phones in sounds for phone in phones} <= set(alignment.IPA)
        theirs = re.sub("[ʰ\u032f]", "", ZHG2P.py2ipa(syllable))
        assert "".join(letters for letters, _ in sounds) == theirs


def test_mixed_text_is_read_in_both_languages():
    text = "银行的App收¥20，行吗"
    readings = pronouncing.readings(text, transcript._figures(text))
    assert {text[first:last]: " ".join(said) for first, last, said in readings[2:]} == {
        "的": "de5", "App": "app", "收": "shou1", "¥20": "er4 shi2 yuan2",
        "行": "xing2", "吗": "ma5",
    }  # fmt: skip
    assert readings[1].said == ["hang2"]
    (_, _, chinese), (_, _, english) = transcript._figures("只要$3。It is $3.")
    assert (chinese, english) == ("三美元", "three dollars")


def test_real_mandarin_is_timed_and_tagged(shared):
    with (shared / "data/aishell1/utterances.csv").open(encoding="utf-8") as file:
        first, second, *_ = csv.DictReader(file)
    with soundfile.SoundFile(shared / "data/aishell1" / first["path"]) as file:
        samples = file.read(round(float(second["end"]) * file.samplerate), "float32")
    text = f"主持人：{first['text']}。（叹气）[难过]{second['text']}。"
    found = aligned(text, open_sound(samples, file.samplerate))
    assert found.text == f"{first['text']}。{second['text']}。"
    # The second line's voice starts half a second after its row in the table does.
    assert found.spans[0].start == pytest.approx(float(second["start"]) + 0.5, abs=0.06)
    assert "pjau" in "".join(phone for phone, *_ in found.sure_phones)
