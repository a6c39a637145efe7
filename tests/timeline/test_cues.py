import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emoanim
from emoanim import Span
from emoanim.errors import InputError
from emoanim.face import gestures, mouth, shapes
from emoanim.timeline.cues import has_tags
from emoanim.timeline.reading import read_timeline
from emoanim.timeline.script import read_script
from emoanim.timeline.spans import as_text
from emoanim.timeline.vocabulary import Vocabulary
from tests.helpers.sounds import SHORT
from tests.helpers.streams import assert_same, streamed

EMOTIONS = {"happy": ("joy",), "sad": ()}
VOCABULARY = Vocabulary(EMOTIONS, gestures.CUES)
WANTED = "0-2 happy:1, 2-4 sad:1, 1-1.6 nod:1, 1.5-3 look left:1"
FORMS = {
    "a.txt": "0-2 happy\n1-1.6 Nod\nLOOK_LEFT 1,5-3\n2-4 sad\n",
    "durations.txt": "happy 2s, 1-1.6 点头, sad 2s, 1.5-3 look-left",
    "names.txt": "happy, sad, 1-1.6 nod, 1.5-3 look left",
    "starts.csv": "start,emotion\n0,happy\n1,nod\n1.5,look left\n2,sad\n",
    "column.csv": "start;end;emotion;cue\n0;2;happy;\n1;1,6;;nod\n1,5;3;;look left\n2;4;sad;7\n",
    "wide.csv": "start,end,happy,sad,cue\n0,2,1,,\n1,1.6,,,nod\n1.5,3,,,look left\n2,4,0,1,\n",
    "apart.yaml": "timeline: [0-2 happy, 2-4 sad]\ncues: [1-1.6 nod, 1.5-3 look left]\n",
    "labels.txt": "0\t2\thappy\n1\t1\tnod\n1.5\t3\tlook left\n2\t4\tsad\n",
    "a.json": '[[0, 2, "happy"], {"start": 1, "cue": "nod"}, "1.5-3 look left", [2, 4, "sad"]]',
    "a.yaml": "0-2: happy\n1-1.6: nod\n1.5-3: look left\n2-4: sad\n",
    "a.vtt": "WEBVTT\n\n00:00.000 --> 00:02.000\n[happy] Yes [nod] sir\n\n"
    "00:01.500 --> 00:03.000\nlook left\n\n00:02.000 --> 00:04.000\n[sad] No\n",
}


def read(timeline, vocabulary=VOCABULARY):
    return ", ".join(map(str, read_timeline(timeline, vocabulary, 4.0)))


def act(timeline, **scales):
    style = emoanim.Style(**scales)
    return emoanim.animate(SHORT, timeline, fps=50, sample_rate=16_000, style=style)


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_timeline_holds_cues(tmp_path, name):
    (tmp_path / name).write_text(FORMS[name], "utf-8")
    assert read(tmp_path / name) == WANTED


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("nod", "0-0.6 nod:1"),
        ("joy look left", "0-4 happy:1, 0-4 look left:1"),
        ("wink, happy, sad, nod", "0-2 happy:1, 2-4 sad:1, 0-0.4 wink:1, 2-2.6 nod:1"),
        ("sad 1s, happy+shake:50% 2s", "0-1 sad:1, 1-3 happy:1, 1-3 shake:0.5"),
        ("1-2 neutral+browdown:0", "1-2 neutral, 1-2 browDown:0"),
    ],
)
def test_cues_without_times_of_their_own(text, spans):
    assert read(text) == spans


@given(st.lists(st.tuples(st.integers(0, 39), st.sampled_from(list(gestures.CUES))), max_size=6))
def test_any_cues_overlap_read_back_and_stay_in_range(cues):
    timeline = [Span(0, 4, {"sad": 1}), *(Span(t / 10, t / 10 + 1, {n: 1}) for t, n in cues)]
    spans = read_timeline(timeline, VOCABULARY, 4.0)
    assert len(spans) == len(timeline) and read(as_text(spans)) == read(timeline)
    times = np.arange(400) / 100
    weights, head = gestures.with_cues(
        np.full((400, 52), 0.3), np.zeros((400, 3)), spans[1:], times, 4.0, 1
    )
    assert 0 <= weights.min() <= weights.max() <= 1
    assert np.abs(np.diff(weights[10:], axis=0)).max() < 0.4
    assert np.abs(np.diff(head, axis=0)).max() < 5


def test_an_emotions_word_is_never_a_cue():
    own = Vocabulary({"nod": ("wink",)}, gestures.CUES)
    assert read("wink 1s, nod 1s, 0-1 blink", own) == "0-1 nod:1, 1-2 nod:1, 0-1 blink:1"
    with pytest.raises(InputError, match="overlap"):
        read("0-2 nod, 1-3 nod", own)


def test_every_cue_in_a_row_counts(tmp_path):
    path, table = tmp_path / "a.csv", 'start,end,sad,cue,gesture\n1,2,1,"look left, blink",nod\n'
    path.write_text(table)
    assert read(path) == "1-2 sad:1, 1-2 look left:1, 1-2 blink:1, 1-2 nod:1"
    path.write_text(table + "2,3,1,wave\n")
    with pytest.raises(InputError, match=r"line 3: unknown .* 'wave'"):
        read(path)


def test_faults_are_named(tmp_path):
    (tmp_path / "a.csv").write_text("start,emotion,cue\n0,happy,nodd\n")
    with pytest.raises(InputError, match=r"line 2.*Did you mean 'nod'"):
        read(tmp_path / "a.csv")
    with pytest.raises(InputError, match="Did you mean 'browOuterUpLeft'.*cues are: nod, shake"):
        read("1-2 browOuterUpLft")
    with pytest.warns(emoanim.InputWarning, match="comes after the audio ends"):
        assert read("5-6 nod") == ""


def test_a_cue_in_a_script_leaves_the_emotion_holding():
    script = read_script("[happy] Yes, [nod] we won. [sad][look down] But [1] it cost.", VOCABULARY)
    spans = ", ".join(map(str, script.spans([0.0, 1.0, 2.0], 4.0)))
    assert spans == "0-2 happy:1, 2-4 sad:1, 1-1.6 nod:1, 2-3.5 look down:1"
    with pytest.warns(emoanim.InputWarning, match=r"are mixed as \[happy\+sad\]"):
        read_script("[happy][sad] Yes", VOCABULARY)
    assert has_tags("[wink+joy] Hi", VOCABULARY) and not has_tags("[wink] Hi", VOCABULARY)


def test_each_cue_does_what_it_says_and_only_then(tmp_path):
    plain = act("happy")

    def change(cue):
        cued = act(f"happy, 1-2 {cue}")
        for part in "weights", "head":
            for outside in slice(0, 45), slice(115, None):
                np.testing.assert_array_equal(*(getattr(a, part)[outside] for a in (cued, plain)))
        return dict(zip(shapes.NAMES, cued.weights[55:95].T, strict=True)), cued.head - plain.head

    _, nod = change("nod")
    assert nod[:, 1].max() > 7 and not nod[:, 0].any()
    _, shake = change("shake")
    assert shake[:, 0].min() < -7 < 7 < shake[:, 0].max()
    look, head = change("look left+look up")
    assert head[75, 0] > 5 and head[75, 1] < -5 and not look["eyeLookInLeft"].any()
    assert min(np.median(look[f"eyeLook{way}"]) for way in ("OutLeft", "InRight", "UpLeft")) > 0.6
    wink, _ = change("wink")
    assert wink["eyeBlinkLeft"].min() > 0.99 and wink["eyeBlinkRight"].max() < 0.01
    assert change("blink")[0]["eyeBlinkRight"].min() > 0.99
    assert mouth.lip_gap(np.column_stack(list(change("close lips")[0].values()))).max() < 1
    np.testing.assert_allclose(change("mouthSmile:0.2")[0]["mouthSmileRight"], 0.2, atol=1e-6)

    cued = act("happy, 1-2 nod", head=0)
    cued.save(tmp_path / "a.timeline.txt")
    assert cued.head[:, 1].max() > 7 and cued.cues == [Span(1, 2, {"nod": 1})]
    np.testing.assert_array_equal(act(tmp_path / "a.timeline.txt", head=0).head, cued.head)


@settings(max_examples=4)
@given(st.lists(st.integers(0, 16_000), max_size=6))
def test_cues_sent_live_equal_the_timeline(cuts):
    model, second = emoanim.load("causal"), SHORT[16_000:32_000]
    first, *rest = np.split(second, sorted(cuts))
    pieces = [(SHORT[:16_000],), (first, None, "wink, 0.2-1 shake, look up 1s"), *zip(rest)]
    timeline = "0-3 sad, 0.5-0.9 close lips"
    whole = f"{timeline}, 1-1.4 wink, 1.2-2 shake, 1-2 look up, 2-2.6 nod"
    assert_same(
        streamed(model.stream(timeline), [*pieces, (SHORT[32_000:], None, "nod")]),
        model.animate(SHORT, whole, sample_rate=16_000),
    )


@pytest.mark.parametrize(
    ("emotion", "cue", "cause"),
    [("nod", None, "is a cue"), (None, "sad", "cues alone"), (None, "nod", "no head to move")],
)
def test_a_stream_refuses_what_it_cannot_do(emotion, cue, cause):
    with pytest.raises(InputError, match=cause):
        emoanim.load().stream(style=emoanim.Style(head=0)).push(SHORT, emotion, cue)
