"""The JavaScript that repeats Python's formulas and grammar gives Python's results, in Node."""

import numpy as np
import pytest

import emoanim
from emoanim.avatar import names, recipes
from emoanim.face import oculus, presets, shapes
from emoanim.timeline.reading import Typed, open_timeline
from tests.helpers.browsers import in_node


def test_a_frame_has_pythons_names_presets_and_visemes():
    random = np.random.default_rng(0)
    weights = random.uniform(0, 1, (400, 52)) ** random.integers(1, 12, (400, 1))
    frames = in_node("frames.js", "(row) => m.frameOf(row)", weights.tolist())
    for kind, listed, expected in [
        ("weights", shapes.NAMES, weights),
        ("presets", presets.NAMES, presets.from_weights(weights)),
        ("visemes", oculus.NAMES, oculus.from_weights(weights)),
    ]:
        assert tuple(frames[0][kind]) == listed
        found = [list(frame[kind].values()) for frame in frames]
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_shapes_name_means_what_it_does_in_python():
    words = [*names.CONTROLS, *names._PRESETS, *names._CREATOR_WORDS, *names._FACESHIFT_WORDS]
    words += [
        shape.replace("*", s) for mix in recipes.RECIPES.values() for shape in mix for s in "LR"
    ]
    words += ["Eye_L_Look", "Eye_R_Look", "Eye_R_Look_Up", "MouthSmile", "Fcl_ALL_Joy", "Fcl_MTH_A"]
    forms = "{}", "{}_L", "R_{}", "viseme_{}", "h_teeth.t_{}"
    spellings = [form.format(word) for word in [*words, "constructor", "ｳｨﾝｸ"] for form in forms]
    found = in_node("names.js", "(name) => Object.values(m.meaning(name))", spellings)
    assert [(tuple(c), *rest) for c, *rest in found] == list(map(names.meaning, spellings))


def read(timelines):
    vocabulary = 'new m.Vocabulary(["happy", "sad", "angry"], { happy: ["joy", "开心"] })'
    return in_node("timeline.js", f"(text) => m.readTimeline(text, {vocabulary}, 90)", timelines)


def test_a_timeline_reads_as_in_python():
    timelines = [
        "happy",
        "Joy, neutral, sad:0.5",
        "0-1 happy, 1.5 - 3s sad:0.6+angry: 30%",
        "\ufeff1:02.5\u20131:05 开心\r\n# A note\r\n500-900ms sad;",
        "happy 1s，sad:0.5 1500ms，neutral 1, angry 2.5",
        "0-1 happy, sad 2s",
    ]
    vocabulary = emoanim.load().vocabulary
    for timeline, spans in zip(timelines, read(timelines), strict=True):
        expected = open_timeline(Typed(timeline), vocabulary)(90)
        assert [span["strengths"] for span in spans] == [span.strengths for span in expected]
        times = [time for span in spans for time in (span["start"], span["end"])]
        assert times == pytest.approx([t for span in expected for t in (span.start, span.end)])


def test_a_timeline_that_cannot_be_acted_whole_is_refused_by_name():
    faults = {
        "0-1 happy, 1-2 nod": '"nod" is no emotion',
        "hapy": "knows neutral, happy",
        "0-2 happy, 1-3 sad": "overlap",
        "2-1 sad": "must end after",
        "sad:2": "from 0 to 1",
        "happy, 1-2 sad": "needs a time",
        "0-1,5 happy": 'read "0-1"',
        "happy:0,5": 'read "5"',
        "constructor": "is no emotion",
    }
    row = [{"start": 0, "end": 1, "emotion": "sad", "strength": 0.5}]
    for cause, message in zip(
        [*faults.values(), "must be like"], read([*faults, row]), strict=True
    ):
        assert cause in message
