import contextlib
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emoanim.errors import InputError, InputWarning
from emoanim.timeline.entries import arranged
from emoanim.timeline.reading import read_timeline
from emoanim.timeline.spans import Span, strengths_at
from emoanim.timeline.text import read_entries
from tests.helpers.faces import VOCABULARY

TWO_SPANS = [Span(0, 1.5, {"happy": 1}), Span(1.5, 3, {"surprised": 1})]


def parse(text, vocabulary, seconds):
    return arranged(read_entries(text, vocabulary), seconds)


@pytest.mark.parametrize(
    "text",
    [
        "0-1.5 happy, 1.5-3 surprised",
        "1.5-3 surprised,0-1.5 happy",
        "happy 1.5s, surprised 1500ms",
        "happy: 1.5s; surprised for 1.5 seconds",
        "1.5s happy, 1.5s surprised",
        "0-1.5 happy, surprised 1.5",
        "happy 0-1.5,1.5-3 surprised",
        "happy, surprised",
        "happy surprised",
        "happy 0-1.5, surprised: 1.5-3",
        "0 \u2013 1,5 HAPPY; 1,5 \u2014 3 Surprise.",
        "0:00-0:01.5 joy\r\n\r\n# a comment\r\n00:00:01,500 --> 00:00:03,000 amazed\r\n",
        "0 to 1500ms: happy:1,1.5-3 surprised:100%",
        "０－１．５ 开心，１．５～３ 吃惊。",
        "开心1.5秒、惊讶1.5秒",
        "0-1.5\thappy\n1.5s-3s\tsurprised",
    ],
)
def test_every_spelling_gives_the_same_spans(text):
    assert parse(text, VOCABULARY, 3.0) == TWO_SPANS


def test_strengths_mix_and_neutral_is_none():
    assert parse("0-1 neutral, 1:02.5-1:03 happy:0.6 + surprised: .3", VOCABULARY, 70.0) == [
        Span(0, 1, {}),
        Span(62.5, 63, {"happy": 0.6, "surprised": 0.3}),
    ]
    assert parse("happy:0,5 2s", VOCABULARY, 3.0) == [Span(0, 2, {"happy": 0.5})]
    assert parse("happy: 0.5", VOCABULARY, 3.0) == [Span(0, 3, {"happy": 0.5})]
    assert parse("happy 0-1,1-2 sad", VOCABULARY, 3.0)[1] == Span(1, 2, {"sad": 1})
    assert parse("0-1 happy:0.5,2s sad", VOCABULARY, 3.0)[1] == Span(1, 3, {"sad": 1})
    assert parse("500-900ms sad", VOCABULARY, 3.0) == [Span(0.5, 0.9, {"sad": 1})]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0-1 hapy", "Did you mean 'happy'"),
        ("0-2 happy, 1-3 sad", "'0-2 happy' and '1-3 sad' overlap"),
        ("2-1 happy", "must end after"),
        ("0-1 happy:2", "from 0 to 1"),
        ("0-1 happy:-1", "from 0 to 1"),
        ("0-1 happy+joy", "twice"),
        ("0-1 happy, sad", "'sad' has no time"),
        ("0-1", "can't read"),
        ("-1-2 happy", "can't read"),
        ("0-1 happy 1-2 sad", "can't read"),
        ("happy 0s", "no time"),
        ("0-1:75 happy", "stop at 59"),
        ("happy 1,500ms", "ambiguous"),
        ("happy," * 20_001, "limit"),
    ],
    ids=lambda value: value[:24],
)
def test_faults_are_named(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text, VOCABULARY, 3.0)


def test_a_long_timeline_is_cut_with_a_warning():
    with pytest.warns(InputWarning, match="runs to 9 s"):
        spans = parse("0-2 happy, 2-5 sad, 5-9 angry", VOCABULARY, 3.0)
    assert spans == [Span(0, 2, {"happy": 1}), Span(2, 3, {"sad": 1})]


def test_a_file_is_read_and_a_missing_one_is_named(tmp_path):
    path = tmp_path / "timeline.txt"
    path.write_text("0-1.5 happy\n1.5-3 surprised\n", encoding="utf-8-sig")
    assert read_timeline(str(path), VOCABULARY, 3.0) == TWO_SPANS
    with pytest.raises(InputError, match="can't read gone.txt"):
        read_timeline("gone.txt", VOCABULARY, 3.0)


def test_changes_are_half_done_70_ms_after_their_time_and_the_ends_hold():
    strengths = strengths_at(
        TWO_SPANS, ["happy", "surprised"], np.array([0, 1.42, 1.57, 1.72, 3]), 3.0
    )
    np.testing.assert_allclose(strengths, [[1, 0], [1, 0], [0.5, 0.5], [0, 1], [0, 1]], atol=1e-6)


@given(st.lists(st.tuples(st.sampled_from(VOCABULARY.emotions), st.integers(1, 300)), min_size=1))
def test_strengths_stay_in_range_never_jump_and_survive_printing(entries):
    seconds = sum(length for _, length in entries) / 100
    spans = parse(
        ", ".join(f"{name} {10 * length}ms" for name, length in entries), VOCABULARY, seconds
    )
    strengths = strengths_at(
        spans, VOCABULARY.emotions, np.arange(0, seconds + 0.02, 0.01), seconds
    )
    np.testing.assert_allclose(strengths.sum(axis=1), 1, atol=1e-5)
    assert strengths.min() >= -1e-6
    assert np.abs(np.diff(strengths, axis=0)).max() < 0.11
    assert parse(", ".join(map(str, spans)), VOCABULARY, seconds) == spans


@given(
    st.lists(
        st.sampled_from([*"0159-:,.+ ;s%\n", "ms", "happy", "sad", "开心", "to", "٣", "²"])
    ).map("".join)
)
def test_any_text_gives_ordered_spans_or_an_input_error(text):
    with contextlib.suppress(InputError), warnings.catch_warnings(action="ignore"):
        edges = [edge for span in parse(text, VOCABULARY, 10.0) for edge in (span.start, span.end)]
        assert edges == sorted(edges)
        assert all(0 <= edge <= 10 for edge in edges)
