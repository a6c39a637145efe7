import html
import itertools
from fractions import Fraction

import numpy as np
import pysubs2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emoanim
from emoanim.audio.decode import open_sound
from emoanim.audio.pronouncing import written_words
from emoanim.timeline.captions import ems
from emoanim.timeline.subtitles import read_cues

SOUND = open_sound(np.full(60 * 8000, 0.1, np.float32), 8000)


def spoken(text):
    """An animation that says each word in a quarter of a second."""
    words = [(word[0], n / 4, (n + 1) / 4) for n, word in enumerate(written_words(text))]
    return emoanim.Animation(
        np.zeros((1, 52), np.float32), Fraction(1), SOUND, words=words, text=text
    )


@pytest.mark.parametrize(
    "broken",
    [
        "Hello, and welcome back! |Dr. Smith has your order.",
        'Your parcel will arrive /at 3:05 p.m. on Monday. |"Really?" she asked.',
        "We will refund the whole price /if the well-known fault appears.",
        "明天北方的部分地区有大雨，|出门的时候别忘了带伞。|他说：“好的。”",
        "今天给大家带来的这款保温杯/在直播间只要9.9元！",
        "欢迎来到今天的直播间 |喜欢的宝贝赶紧下单",
    ],
)
def test_lines_are_broken_by_meaning(broken):
    subtitles = spoken(broken.replace("|", "").replace("/", "")).subtitles()
    wanted = [tuple(map(str.strip, one.split("/"))) for one in broken.split("|")]
    assert [one.lines for one in subtitles] == wanted


def test_a_subtitle_waits_for_its_words_and_leaves_in_a_long_pause():
    words = [("One,", 1.0, 1.5), ("two.", 4.0, 4.5), ("Three", 5.0, 59.9)]
    animation = emoanim.Animation(None, Fraction(1), SOUND, words=words)
    assert [one[:2] for one in animation.subtitles()] == [(1, 2), (4, 5), (5, 60)]


@settings(max_examples=60, derandomize=True)
@given(st.text("ab A1 .,!\n(“”'-$欢迎的。，", max_size=120), st.integers(3, 20))
def test_subtitles_keep_all_the_text_in_order_and_within_their_width(text, width):
    animation = spoken(text)
    subtitles = animation.subtitles(width)
    lines = [line for one in subtitles for line in one.lines]
    assert "".join("".join(lines).split()) == "".join(text.split()) * bool(animation.words)
    assert all(ems(line) <= width or len(written_words(line)) == 1 for line in lines)
    assert all(len(one.lines) <= 2 and one.start < one.end for one in subtitles)
    assert all(one.end <= other.start for one, other in itertools.pairwise(subtitles))


@pytest.mark.parametrize("ending", ["srt", "vtt"])
def test_text_stays_text_in_a_file(tmp_path, ending):
    text = r"Type <b>, {\an8} or &lt; --> 好"
    spoken(text).save(path := tmp_path / f"a.{ending}")
    (event,) = pysubs2.load(path)
    assert (event.start, event.end) == (0, 2000)
    shown = html.unescape(event.text).replace("\u2060", "").replace(r"\N", " ")
    assert shown == text and path.read_text(encoding="utf-8").count("-->") == 1
    assert "<b>" in read_cues(path.read_text(encoding="utf-8"))[0].words
