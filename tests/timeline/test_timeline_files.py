import contextlib
import itertools
import math
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emoanim.errors import InputError, InputWarning
from emoanim.timeline.cues import split_script
from emoanim.timeline.reading import read_timeline
from emoanim.timeline.spans import Span
from tests.helpers.faces import VOCABULARY

EXPECTED = [Span(0, 1.5, {"happy": 1}), Span(1.5, 63, {"surprised": 0.5})]
FILES = {
    "plain.csv": "start,end,emotion,strength\n0,1.5,happy,\n1.5,63,surprised,0.5\n",
    "excel.CSV": "\ufeffTake 3;;\r\n\r\nFrom;To;Emotion;Intensity;Notes\r\n0;1,5;HAPPY;1;hi\r\n"
    ";;;;\r\n1,5;1:03;Surprise;50%;\r\n",
    "units.csv": "Emotion,Start (ms),End (ms)\nhappy,0,1500\nsurprised:0.5,1500,63s\n",
    "durations.tsv": "emotion\tduration\nhappy\t1500ms\nsurprised:0,5\t1:01.5\n",
    "keys.csv": "time,emotion\n1.5,surprised:0.5\n0,happy\n",
    "ranges.csv": "时间,情绪\n0\u20131.5,开心\n１．５～６３,惊讶：0.5\n",
    "total.csv": "emotion,duration\nhappy,1.5\nsurprised:0.5,61.5\nTotal,63\n",
    "chat.csv": "```csv\nstart,end,emotion\n0,1.5,happy\n1.5,63,surprised:0.5\n```\n",
    "chat.txt": "```\r\n0-1.5 happy\r\n1.5-63 surprised:0.5\r\n```\r\n",
    "chat.json": '```json\n{\n\t"0-1.5": "happy",\n\t"1.5-63": "surprised:0.5"\n}\n```',
    "chat.yaml": "```yaml\n0-1.5:\thappy\t\n\t\n1.5-63: surprised:0.5\n```\n",
    "markdown.txt": "| Start | Emotion |\n|--:|---|\n| 0 | happy |\n| 1.5 | surprised:0.5 |\n",
    "wide.csv": "time,happy,surprised,notes\n0,1,0,she wins\n1.5,0,0.5,\n",
    "bare.csv": "0,1.5,happy\n1.5,63,surprised,0.5\n",
    "numpy.csv": "0e+00,1.5e+00,happy\n1.5e+00,6.3e+01,surprised,5.0e-01\n",
    "scientific.csv": "start;end;emotion;strength\n0E+00;1,5E+00;happy;\n1,5;63;surprised;5E-01\n",
    "commas.txt": "0-1,5 happy\n1,5-63 surprised:0,5\n",
    "audacity.txt": "0,000000\t1,500000\thappy\n\\\t100.0\t900.0\n1,5\t63,0\tsurprised:0.5\n",
    "points.txt": "0.000000\t0.000000\thappy\n1.500000\t1.500000\tsurprised:0.5\n",
    "a2f.csv": ",time_code,emotion_values.amazement,emotion_values.joy,emotion_values.pain\n"
    "0,0.0,0.0,1.0,0.0\n1,1.5,0.5,0.0,0.0\n",
    "a2f.yaml": "post_processing_parameters: {max_emotions: 3}\nemotion_with_timecode_list:\n"
    "  emotion_with_timecode1: {time_code: 0.0, emotions: {joy: 1.0, pain: 0.0}}\n"
    "  emotion_with_timecode2: {time_code: 1.5, emotions: {amazement: 0.5, joy: 0}}\n",
    "a2f.json": '[{"timeCode": 0, "emotion": {"joy": 1}}, '
    '{"timeCode": 1.5, "emotion": {"amazement": 5e-1}}]',
    "objects.json": '{"version": 1, "Spans": [{"start": 0, "end": "1500ms", "emotion": "happy"}, '
    '{"Start": 1.5, "End": 63, "Emotion": "surprised", "strength": 0.5, "notes": {"a": 1}}]}',
    "lists.json": '[[0, 1.5, "happy"], "1.5-63 surprised:0.5"]',
    "mapping.yml": "0-1.5: happy\n1.5-1:03: {surprised: 0.5}\n",
    "clock.yaml": "- {start: 0, end: 0:01.5, emotion: happy}\n"
    "- {start: 1.5, end: 1:03, emotion: 'surprised:0.5'}\n",
    "labels.srt": "1\r\n00:00:00,000 --> 00:00:01,500\r\nHappy\r\n\r\n"
    "2\r\n00:00:01,500 --> 00:01:03,000\r\n<i>surprised:0.5</i>\r\n",
    "words.vtt": "WEBVTT\n\nNOTE a take\n\nfirst\n00:00.000 --> 00:01.500 align:start\n"
    "<v Ann>(happy) We won!\n\n00:01.500 --> 01:03.000\n【surprised:0.5】 Did\nwe?\n",
    "styled.ass": "[Script Info]\nTitle: (sad)\n\n[Events]\nFormat: Layer, Start, End, Style, "
    "Name, MarginL, MarginR, MarginV, Effect, Text\n"
    "Dialogue: 0,0:00:00.00,0:00:01.50,Default,Joy,0,0,0,,{\\i1}[happy] Well,\\Nwe won!\n"
    "Comment: 0,0:00:00.00,0:00:09.00,Default,,0,0,0,,[angry]\n"
    "Dialogue: 0,0:00:01.50,0:01:03.00,Default,,0,0,0,,{take 2}surprised:0.5\n",
    "speakers.srt": "1\n00:00:00,000 --> 00:00:01,500\nANN: [happy] Good day.\n\n"
    "2\n00:00:01,500 --> 00:01:03,000\nJOY: [surprised:0.5] It rains.\n\n"
    "3\n00:01:03,000 --> 00:01:04,000\nJoy:\n2 days now.\n",
    "overlap_1ms.srt": "1\n00:00:00,000 --> 00:00:01,501\n[happy] Good day.\n\n"
    "2\n00:00:01,500 --> 00:01:03,000\n[surprised:0.5] It rains.\n",
}


def read(folder, name, text, seconds=63.0):
    (folder / name).write_bytes(text.encode())
    return read_timeline(folder / name, VOCABULARY, seconds)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_spans(tmp_path, name):
    assert read(tmp_path, name, FILES[name]) == EXPECTED


def test_the_last_key_holds_in_a_stream(tmp_path):
    assert read(tmp_path, "keys.csv", FILES["keys.csv"], math.inf)[-1].end == math.inf


def test_subtitles_share_a_cue_by_its_letters_and_name_the_tags_left_out(tmp_path):
    text = "00:00:00,000 --> 00:00:04,000\n[happy] abc [sad] d\n\n0:05 --> 0:06\n[music] Hello\n"
    with pytest.warns(InputWarning, match="'music'"):
        assert read(tmp_path, "a.srt", text) == [Span(0, 3, {"happy": 1}), Span(3, 4, {"sad": 1})]


def cues_of(*cues):
    return "".join(f"{start} --> {end}\n[{name}] Oh.\n\n" for start, end, name in cues)


@pytest.mark.parametrize(
    ("cues", "note", "spans"),
    [
        ([(0, 2, "happy"), (1, 1, "sad")], "left out: subtitle 2", "0-2 happy"),
        ([(3, 2, "happy"), (0, 1, "sad")], "left out: subtitle 1", "0-1 sad"),
        ([(0, 2, "happy"), (0, 1, "sad")], "left out: subtitle 1", "0-1 sad"),
        ([(1, 3, "happy"), (0, 2, "sad")], "where it starts: subtitle 2", "0-1 sad, 1-3 happy"),
    ],
)
def test_an_empty_or_overlapping_cue_costs_only_itself(tmp_path, cues, note, spans):
    with pytest.warns(InputWarning, match=note):
        assert read(tmp_path, "a.srt", cues_of(*cues)) == read_timeline(spans, VOCABULARY, 63.0)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), st.just("sad")), max_size=6))
def test_cues_at_any_times_give_spans_that_lie_within_them_and_apart(tmp_path_factory, cues):
    cues.append((4, 5, "happy"))
    with warnings.catch_warnings(action="ignore"):
        spans = read(tmp_path_factory.getbasetemp(), "a.srt", cues_of(*cues))
    assert Span(4, 5, {"happy": 1}) in spans
    assert all(any(a == span.start < span.end <= b for a, b, _ in cues) for span in spans)
    assert all(first.end <= second.start for first, second in itertools.pairwise(spans))


@pytest.mark.parametrize(
    ("name", "text", "note"),
    [
        ("a.csv", "start,emotion,gaze\n0,happy,left", "column 'gaze' isn't used"),
        ("a.csv", "start,emotion,\n0,happy,0.3", "column 'number 3' isn't used"),
        ("a.csv", "start,emotion,action\n0,happy,walks in", "'walks in' is no cue"),
        ("a.json", '[{"start": 0, "emotion": "happy", "eyes": ["left"]}]', "'eyes' isn't used"),
        ("a.yaml", "timeline: [happy]\ngestures: [0-1 nod]", "not 'gestures'"),
    ],
)
def test_what_is_left_out_is_named(tmp_path, name, text, note):
    with pytest.warns(InputWarning, match=note):
        assert read(tmp_path, name, text) == [Span(0, 63, {"happy": 1})]


def test_an_audio2face_emotion_that_the_model_lacks_is_named(tmp_path):
    with pytest.warns(InputWarning, match="'pain'"):
        spans = read(tmp_path, "a.json", '[{"time_code": 2, "emotions": {"pain": 1, "grief": 1}}]')
    assert spans == [Span(2, 63, {"sad": 1})]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "start,end,emotion\n0,1,5,happy", "line 2: there are more cells"),
        ("a.csv", "start,end,emotion\n0,1,hapy", "line 2: unknown emotion 'hapy'"),
        ("a.csv", "start,end,emotion\n0,soon,happy", "line 2: 'soon' is not a time"),
        ("a.csv", "start,end,emotion\n2,1,happy", "must end after it starts"),
        ("a.csv", 'start_ms,emotion\n"1,500",happy', "ambiguous"),
        ("a.csv", "start,end,emotion\n", "empty"),
        ("a.csv", "start,end,name\n0,1,happy", "no 'emotion'"),
        ("a.csv", "frame,emotion\n0,happy\n90,sad", "no column of times"),
        ("a.csv", "start,emotion,strength\n0,happy,80", "from 0 to 1"),
        ("a.csv", "time,emotion\n1,happy\n1,sad", "overlap"),
        ("a.json", '[{"start": 0, "emotion": "happy"},]', "not valid JSON"),
        ("a.csv", "start,end,emotion,strenght\n0,1,happy,0.3", "'strenght'. Did you mean 'stren"),
        ("a.csv", 'start,emotion,notes\n0,happy,"she wins\n1,sad,\n', "line 2: a quotation mark"),
        ("a.csv", "time,happy,strength\n0,1,0.5", "leave the strength empty"),
        ("a.json", '[{"start": 0, "emotion": "sad", "strenth": 0.5}]', "Did you mean 'strength'"),
        ("a.json", '{"0-1": "happy", "0-1": "sad"}', "'0-1' is given twice"),
        ("a.json", '[{"start": 0, "emotion": "sad", "Mood": "happy"}]', "'emotion' is given twice"),
        ("a.yaml", "happy: 1s\nsad: 1s\nhappy: 2s", "line 3: 'happy' is given twice"),
        ("a.yaml", "- {start: 0,5, emotion: happy}", "Write 0.9, not 0,9"),
        ("a.yaml", "- start: 0\n\temotion: happy", "tab at the start of line 2"),
        ("a.json", "[" * 100_000, "not valid JSON"),
        ("a.yaml", "- &a [*a]", "nests too deeply"),
        ("a.yaml", "- 2020-13-45", "not valid YAML"),
        ("a.srt", "happy", "no subtitle"),
        ("a.srt", "1\n00:00:00,000 --> 00:00:01,000\n[happy:2] Hi", "subtitle 1: .*from 0 to 1"),
        ("a.txt", "mood\t\t00:00:00.000\t0.0\t00:00:01.500\t1.5\thappy\n", "ELAN"),
        ("a.txt", '"#file:///a.eaf"\n\nmood\tAnn\t0.0\t1.5\t1.5\thappy\n', "ELAN"),
        ("a.txt", "Begin Time - ss.msec\tEnd Time - ss.msec\temotion\n0.0\t1.5\thappy\n", "ELAN"),
        ("a.eaf", '<?xml version="1.0"?>\n<ANNOTATION_DOCUMENT AUTHOR="">', "ELAN"),
        ("a.TextGrid", 'File type = "ooTextFile"', "textgrid is not a format"),
        ("a.srt", "1\n00:00:00,000 --> 00:00:01,000\nWe won!", r"subtitle 1: .*\[happy\] We won"),
    ],
    ids=lambda value: value[:30],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, name, text)


@settings(max_examples=600)
@given(
    st.sampled_from(sorted(FILES)),
    st.lists(
        st.tuples(
            st.integers(0, 200), st.integers(0, 8), st.text('019.,;:-+e"[]{}&*\t\n ²İ', max_size=4)
        ),
        min_size=1,
        max_size=3,
    ),
)
def test_a_mangled_file_gives_ordered_spans_or_a_clear_error(tmp_path_factory, name, edits):
    text = FILES[name]
    for place, removed, added in edits:
        place %= len(text) + 1
        text = text[:place] + added + text[place + removed :]
    with contextlib.suppress(InputError), warnings.catch_warnings(action="ignore"):
        spans = read(tmp_path_factory.getbasetemp(), name, text)
        assert all(0 <= span.start <= span.end <= 63 for span in spans)
        assert all(0 <= value <= 1 for span in spans for value in span.strengths.values())
        assert sorted(spans, key=lambda span: span.start) == spans


def test_a_script_gives_its_words_and_where_each_tag_falls():
    assert split_script("Well, [happy] we  won!\n【sad:0.5】But (it) cost us.", VOCABULARY) == (
        "Well, we won! But (it) cost us.",
        [(6, "happy"), (14, "sad:0.5")],
    )
    with pytest.raises(InputError, match="no partner"):
        split_script("[happy We won!", VOCABULARY)
    with pytest.raises(InputError, match="no partner"):
        split_script("happy] We won!", VOCABULARY)


@pytest.mark.filterwarnings("error")
def test_brackets_that_hold_no_emotion_are_spoken():
    assert split_script("[happy] See note [1], [[sic]] a[] ] [sad] now.", VOCABULARY) == (
        "See note (1), ((sic)) a() ) now.",
        [(0, "happy"), (28, "sad")],
    )


@pytest.mark.parametrize("tag", ["hapy", "very happy", "happy 2s", "Happy: lots"])
def test_a_tag_that_is_nearly_an_emotion_is_left_out_with_a_warning(tag):
    with pytest.warns(InputWarning, match=r"Did you mean \[happy\]"):
        assert split_script(f"We[{tag}]won!", VOCABULARY) == ("We won!", [])
