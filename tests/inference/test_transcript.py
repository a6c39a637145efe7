import csv
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emoanim
from emoanim import assets
from emoanim.audio import alignment, pronouncing
from emoanim.face import mouth, shapes
from emoanim.inference.style import BARE
from tests.helpers.sounds import SAID, SPEECH

MODEL, SOUND = emoanim.load(), assets.EXAMPLE_SPEECH
TAGGED = "[happy] " + SAID.replace("Wait", "[surprised] Wait").replace("But", "[sad] [nod] But")


@pytest.fixture(scope="module")
def told():
    return MODEL.animate(SOUND, transcript=SAID, fps=50, style=BARE)


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter="\t"))


def test_words_are_timed_where_there_is_sound(told):
    assert [word for word, *_ in told.words] == [w.strip(",.!?") for w in SAID.split()]
    is_said = np.zeros(len(SPEECH), bool)
    for _, start, end in told.words:
        is_said[round(start * 16_000) : round(end * 16_000)] = True
    assert SPEECH[is_said].std() > 10 * SPEECH[~is_said].std()
    assert "pʌpi" in "".join(phone for phone, *_ in told.phones)


def test_tags_take_their_words_times(told):
    tagged, starts = MODEL.animate(SOUND, transcript=TAGGED), {w: s for w, s, _ in told.words}
    assert [(span.start, *span.strengths) for span in tagged.spans] == [
        (0, "happy"),
        (starts["Wait"], "surprised"),
        (starts["But"], "sad"),
    ]
    assert [(cue.start, *cue.strengths) for cue in tagged.cues] == [(starts["But"], "nod")]


def test_phones_sharpen_the_lips_and_nothing_else(told):
    plain = MODEL.animate(SOUND, fps=50, style=BARE)

    def on_closures(take, pick):
        gap = mouth.lip_gap(take.weights)
        shut = [(start, end) for phone, start, end in told.phones if phone in "pbm"]
        return np.array([pick(gap[int(start * 50) - 1 : int(end * 50) + 1]) for start, end in shut])

    assert on_closures(told, np.min).max() < 1
    assert on_closures(told, np.mean).sum() < 0.9 * on_closures(plain, np.mean).sum()
    others = ~shapes.group("jaw", "mouth", "tongue")
    np.testing.assert_array_equal(told.weights[:, others], plain.weights[:, others])
    still = MODEL.animate(SOUND, transcript=SAID, style=emoanim.Style(lips=0))
    assert mouth.lip_gap(still.weights).max() < 1


def test_an_unknown_word_keeps_its_place(told):
    words = MODEL.animate(SOUND, transcript=SAID.replace("puppy", "Puhppee")).words
    assert words[10][0] == "Puhppee"
    np.testing.assert_allclose([w[1] for w in words], [w[1] for w in told.words], atol=0.06)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.TXT", "\ufeff" + SAID.replace("! ", "!\r\n\r\n").replace("'", "\u2019") + " [cough]"),
        ("a.srt", f"1\n00:00:00,000 --> 00:00:09,000\n(music) <i>{SAID}</i>\n"),
    ],
)
def test_a_file_gives_what_its_words_give(told, cli, tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    outputs = "-o", tmp_path / "a.words.tsv", "-o", tmp_path / "a.phones.tsv"
    assert cli("animate", SOUND, "--transcript", tmp_path / name, *outputs)[0] == 0
    header, *words = rows(tmp_path / "a.words.tsv")
    assert header == ["word", "start", "end"]
    assert [(float(start), float(end)) for _, start, end in words] == [w[1:] for w in told.words]
    assert [row[0] for row in rows(tmp_path / "a.phones.tsv")[1:]] == [p[0] for p in told.phones]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--transcript", "Сегодня хорошая погода."], "only English and Mandarin"),
        (
            ["--transcript", "Heute möchte ich über unsere nächsten Pläne sprechen."],
            "only English",
        ),
        (["--transcript", SAID * 9], "doesn't fit the sound"),
        (["--transcript", "missing.txt"], "missing.txt"),
        (["--transcript", "[sad]"], "no words"),
        (["--transcript", TAGGED, "-e", "sad"], "takes no timeline"),
        ([], "there is none"),
    ],
)
def test_refusals_name_their_cause(cli, tmp_path, flags, cause):
    status, printed = cli("animate", SOUND, *flags, "-o", tmp_path / "a.words.tsv")
    assert status == 2 and cause in printed and not list(tmp_path.iterdir())


def test_a_batch_uses_the_transcripts_that_it_can(cli, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name, text in {"a": TAGGED, "b": SAID, "c": "Сегодня хорошая погода."}.items():
        shutil.copy(SOUND, folder / f"{name}.ogg")
        (folder / f"{name}.txt").write_text(text, encoding="utf-8")
    (folder / "jobs.csv").write_text("audio,transcript,output\nb.ogg,a.txt,d\n")
    flags = "-o", tmp_path, "--format", "timeline.txt", "-e", "angry"
    status, printed = cli("batch", folder, *flags)
    assert status == 0 and "c.ogg goes without its transcript" in printed
    assert cli("batch", folder / "jobs.csv", *flags)[0] == 0
    felt = {name: (tmp_path / f"{name}.timeline.txt").read_text() for name in "abcd"}
    assert "surprised" in felt["a"] and "angry" not in felt["a"] and felt["d"] == felt["a"]
    assert "angry" in felt["b"] and felt["c"] == felt["b"]


def test_a_long_sound_is_timed_in_parts(monkeypatch):
    audio = (np.tile(SPEECH, 2) * 32767).astype(np.int16)
    words = pronouncing.said(SAID) * 2

    def starts():
        timed = alignment.align_words(audio, words)
        return [part.phones[0][1] for part in timed if part.number is not None]

    whole = starts()
    monkeypatch.setattr(alignment, "_LONGEST_HOPS", 700)
    assert len(whole) == len(words)
    np.testing.assert_allclose(starts(), whole, atol=0.1)


def test_numbers_are_spelt_as_they_are_said():
    assert pronouncing.said("1984") == ["nineteen", "eighty", "four"]
    assert pronouncing.said("2,000") == ["two", "thousand"]
    assert pronouncing.said("21st") == ["twenty", "first"]


@given(st.text(max_size=12))
def test_any_word_has_a_guess_that_the_aligner_takes(text):
    for match in pronouncing.written_words(text):
        for word in pronouncing.said(match[0]):
            assert set(pronouncing.guessed(word).split()) <= set(alignment.IPA)
