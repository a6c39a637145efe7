"""Text that arrives in pieces, the idle face, and easing between them, with no server."""

import functools
import itertools
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emoanim
from emoanim.face import mouth, shapes
from emoanim.live import seam as seams
from emoanim.speech import choice
from emoanim.timeline.clauses import Clauses
from emoanim.timeline.cues import without_brackets
from tests.helpers.voices import Listener

MODEL = emoanim.load()
SMILE, FROWN, BLINK = (shapes.INDEX[f"{n}Left"] for n in ("mouthSmile", "mouthFrown", "eyeBlink"))
TEXT = "[happy] Well, we [nod] won! [sad:0.75] It cost $1,299.50. [wink]"
PARTS = [*'ab 1,.:!\n[]好，。"', "[sad:0.5]", "Mr. ", "and so on ", "x" * 90, "好" * 30]


Recorded = functools.partial(Listener, is_real=True)


def cut(text, places):
    edges = [0, *sorted(place % (len(text) + 1) for place in places), len(text)]
    return [text[start:end] for start, end in itertools.pairwise(edges)]


def clauses_of(pieces):
    clauses = Clauses()
    return [clause for piece in pieces for clause in clauses.push(piece)] + clauses.finish()


def whole(pieces, **options):
    """The sound, the frames and the words."""
    reply = emoanim.Reply(MODEL, **{"voice": Recorded(), "sample_rate": 16_000} | options)
    parts = [*itertools.chain.from_iterable(map(reply.push, pieces)), *reply.finish()]
    assert [part.start for part in parts[1:]] == pytest.approx([part.end for part in parts[:-1]])
    for part in parts:
        assert all(part.start - 1e-4 <= time < part.end for time in part.frames.times)
    return (
        np.concatenate([part.samples for part in parts]),
        emoanim.Chunk.join([part.frames for part in parts]),
        [word for part in parts for word in part.words],
    )


@pytest.mark.parametrize(
    "expected",
    [
        "Well,| yes, no, and then a much longer stretch of words,| then more.",
        "[sad:0.5, nod] Dr. J. Smith paid $1,299.50 at 3:30 on e.g. example.com.| So did I.| Bye",
        "[开心] 大家好，|来吧，只要1，299元，|真的！|好",
        "1. One\n|2. Two",
        "OK，好的！|Hello，there",
        "Hello，this is English with a wide comma，|so it goes on",
        "So,| well,| " + "and so on " * 14 + "|and so on",
        "今天我们要给大家介绍的|是一款非常好用而且价格便宜到不行的|新产品和配件大礼包",
        "Hi [there,| it is never closed.| Bye",
    ],
)
def test_clauses_end_where_a_speaker_would_pause(expected):
    assert clauses_of([expected.replace("|", "")]) == expected.split("|")


@given(st.lists(st.sampled_from(PARTS), max_size=40), st.lists(st.integers(0, 999)))
def test_clauses_are_the_same_however_the_text_is_cut_and_lose_nothing(parts, places):
    clauses = clauses_of([text := "".join(parts)])
    assert clauses_of(cut(text, places)) == clauses_of(text) == clauses
    assert "".join(clauses) == text and max(map(len, clauses), default=0) <= 600
    for clause in clauses:  # No voice is kept long by one.
        said = without_brackets(clause)
        assert len(re.findall("[a-z]", said)) + 4 * said.count("好") <= 100


def test_a_reply_is_the_same_whole_or_a_character_at_a_time():
    (sound, frames, words), expected = whole(list(TEXT)), whole([TEXT])
    np.testing.assert_array_equal(sound, expected[0])
    np.testing.assert_array_equal(frames.weights, expected[1].weights)
    assert words == expected[2]


def test_tags_act_on_their_words_and_a_last_cue_gets_time():
    sound, frames, words = whole([TEXT], fps=50)
    assert [word for word, *_ in words] == ["Well,", "we", "won!", "It", "cost", "$1,299.50."]
    assert len(frames) == np.ceil(50 * len(sound) / 16_000)
    won, it, end = (round(50 * time) for time in (words[2][1], words[3][1], words[5][2]))
    assert (
        frames.weights[:it, SMILE].mean() > 0.4 > 0.2 > frames.weights[it + 20 : end, SMILE].mean()
    )
    assert frames.weights[it + 20 : end, FROWN].mean() > 0.3
    still = whole([TEXT.replace("[nod]", "")], fps=50)[1]
    nod = frames.head[:, 1] - still.head[:, 1]
    assert not nod[:won].any() and nod[won + 15] > 5
    wink = frames.weights[end:, BLINK] - frames.weights[end:, shapes.INDEX["eyeBlinkRight"]]
    assert wink.max() > 0.9 and wink[-1] == 0


def test_a_clause_comes_whole_with_the_lips_of_the_long_look_ahead():
    reply = emoanim.Reply(MODEL, voice=Recorded(), sample_rate=16_000, fps=50)
    assert not list(reply.push("This is the first claus"))
    (first,) = reply.push("e,")
    assert first.frames.times[-1] >= first.words[-1][2] - 0.05

    sound, frames, _ = whole(["This is the first clause, and this is the second."], fps=50)
    long, short = (
        np.abs(model.animate(sound, sample_rate=16_000, fps=50).weights - frames.weights)
        for model in (MODEL, emoanim.load("causal"))
    )
    assert long[: len(first.frames) - 40].max() < 1e-3  # Until the guess at what follows.
    assert long.max() < 0.15 and long.mean() < short.mean() / 5


def test_each_clauses_phones_shut_the_lips():
    text = ["This is the first clause. And this is the second."]
    _, frames, words = whole(text, voice=Recorded([("m", 0.6, 1.6)]), fps=50)
    gap, plain = (mouth.lip_gap(f.weights) for f in (frames, whole(text, fps=50)[1]))
    for _, start, _ in words[0], words[5]:
        during = slice(round(50 * start) + 10, round(50 * start) + 50)
        assert gap[during].max() < 2 < 8 < plain[during].max()


def test_pipers_sound_is_loud_in_its_words_and_quiet_between_clauses():
    sound, _, words = whole(["Good morning, everyone. Bye."], voice=None, sample_rate=22_050)

    def peak(start, end):
        return np.abs(sound[round(22_050 * start) : round(22_050 * end)]).max()

    assert words[0][1] < 0.15 and min(peak(start, end) for _, start, end in words) > 0.2
    assert max(peak(words[i][2] + 0.05, words[i + 1][1] - 0.03) for i in (1, 2)) < 0.03


def test_a_reply_keeps_its_chinese_voice_for_english_clauses(monkeypatch):
    names = Recorded().standing_in(monkeypatch).names
    words = whole(["OK，好的！Thank you."], voice=None)[2]
    assert set(names) == {choice.CHINESE}
    assert [word for word, *_ in words] == ["OK，", "好", "的！", "Thank", "you."]
    whole(["Hello，there。"], voice=None)
    assert names[-1] == choice.ENGLISH


@pytest.mark.slow
def test_a_chinese_reply_shuts_its_lips_at_its_words():
    _, frames, words = whole("[开心] 大家好，[难过] 妈妈没买面包。", voice=None, fps=50)
    assert "".join(word for word, *_ in words) == "大家好，妈妈没买面包。"
    gap = mouth.lip_gap(frames.weights)
    for _, start, end in words[3:]:  # Each starts with m or b.
        assert gap[round(50 * start) - 4 : round(25 * (start + end))].min() < mouth.SHUT_MM
    assert gap[round(50 * words[3][1]) :].max() > 8


def test_bad_tags_and_clauses_cost_no_other_words():
    with pytest.warns(emoanim.InputWarning, match="must be from 0 to 1"):
        assert whole(["[happy:7] Hello"])[2][0][0] == "Hello"
    with pytest.warns(emoanim.InputWarning, match="no head"):
        assert whole(["[nod] Hello"], style=emoanim.Style(head=0))[1].head is None
    reply = emoanim.Reply(MODEL)
    with pytest.raises(emoanim.InputError, match="can't say 'П'"):
        list(reply.push("Привет! Hi"))
    assert [word for part in reply.finish() for word, *_ in part.words] == ["Hi"]
    with pytest.raises(emoanim.InputError, match="has finished"):
        reply.push("More")
    assert not list(emoanim.Reply(MODEL).finish())


def test_an_idle_face_listens_or_thinks_and_does_not_depend_on_the_pace():
    listening, thinking = (emoanim.Idle(MODEL, name).push(12) for name in ("listening", "thinking"))
    for frames in listening, thinking:
        assert 2 <= (np.diff((frames.weights[:, BLINK] > 0.8).astype(int)) == 1).sum() <= 6
        assert mouth.lip_gap(frames.weights).max() < 3 and np.ptp(frames.head, axis=0).min() > 1
    looks = shapes.group("eyeLook")
    assert thinking.weights[:, looks].mean() > 3 * listening.weights[:, looks].mean()
    idle = emoanim.Idle(MODEL)
    paced = emoanim.Chunk.join([idle.push(0.3) for _ in range(40)])
    np.testing.assert_allclose(paced.head, listening.head, atol=1e-3)
    with pytest.raises(emoanim.InputError, match="listening or thinking"):
        idle.change("dancing")


def ramp(first, last, count):
    weights = np.zeros((count, 52), np.float32)
    weights[:, SMILE] = np.linspace(first, last, count)
    return emoanim.Chunk(np.arange(count) / 30, weights, None, None)


@given(st.integers(0, 99), st.sampled_from([1, seams.KEPT_FRAMES - 50]))
def test_after_a_rewind_the_face_eases_from_the_frame_that_was_seen(seen, earlier):
    seam = emoanim.Seam()
    seam.eased(ramp(0, 0, earlier))
    sent = seam.eased(ramp(0, 1, 100), 1)
    seam.eased(ramp(1, 1, 10), 2)
    assert not seam.rewind(4.0, 1) and not seam.rewind(0.0, 3)
    assert seam.rewind(seen / 30, 1)
    smile = seam.eased(ramp(0.5, 0.5, 12), 3).weights[:, SMILE]
    assert smile[0] == pytest.approx(sent.weights[seen, SMILE], abs=1e-6)
    assert smile[-1] == 0.5 and np.abs(np.diff(smile)).max() < 0.1
