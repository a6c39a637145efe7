"""A range of frames that is computed alone equals that range of the whole."""

import functools
import itertools

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import emoanim
from emoanim.audio.decode import open_sound
from emoanim.inference import excerpts
from emoanim.inference.style import Style
from emoanim.inference.transcript import align_transcript, read_transcript
from emoanim.timeline.spans import Span
from tests.helpers.sounds import SPEECH, WORDS

SOUND = open_sound(np.tile(SPEECH, 3)[:-77], 16_000)
TAKE = excerpts.Take(SOUND)
END = float(SOUND.seconds)


@st.composite
def timelines(draw):
    edges = [0, *sorted(draw(st.sets(st.integers(1, 260), max_size=8))), 10 * END]
    names = st.sampled_from(["happy", "laughing", "sad", "angry", "smug"])
    mixes = st.dictionaries(names, st.sampled_from([0.4, 1]), max_size=2)
    spans = [Span(a / 10, b / 10, draw(mixes)) for a, b in itertools.pairwise(edges)]
    cues = st.tuples(st.integers(0, 22), st.sampled_from(["nod", "look left", "wink", "jawOpen"]))
    return spans + [Span(at, at + 3, {name: 1}) for at, name in draw(st.lists(cues, max_size=4))]


@pytest.fixture(scope="module")
def animator_of(tmp_path_factory):
    poses = tmp_path_factory.mktemp("poses") / "poses.yaml"
    poses.write_text("emotions: {smug: {pose: {mouthSmileLeft: 0.7}}}")
    return functools.cache(emoanim.load(poses=poses).with_model)


def check(animator, whole, timeline, frames, **options):
    """The excerpt is given only the spans that are said to reach it."""
    before, after = excerpts.reach_seconds(animator.model.info)
    first, last = frames.start / 50 - after, frames.stop / 50 + before
    near = [span for span in timeline if span.end > first and span.start < last]
    part, rows = animator.excerpt(TAKE, near, frames, **options), np.s_[frames.start : frames.stop]
    np.testing.assert_allclose(part.times, whole.times[rows])
    np.testing.assert_allclose(part.weights, whole.weights[rows], atol=1e-4)
    np.testing.assert_allclose(part.head, whole.head[rows], atol=1e-3)


@pytest.mark.parametrize("model", ["default", pytest.param("whisper", marks=pytest.mark.slow)])
@settings(max_examples=4)
@given(
    timeline=timelines(),
    starts=st.lists(st.integers(0, len(TAKE) - 1), min_size=1, max_size=2),
    seed=st.integers(0, 9),
    style=st.sampled_from([Style(), Style(acting=0), Style(lips=0.5, blinks=2, acting=2)]),
)
@example([Span(9, END, {"smug": 1, "laughing": 1})], [0, 700, len(TAKE) - 1], 0, Style())
def test_an_excerpt_equals_the_whole(animator_of, model, timeline, starts, seed, style):
    animator = animator_of(model)
    whole = animator.animate(SOUND, timeline, fps=50, seed=seed, style=style)
    for start in starts:
        check(animator, whole, timeline, range(start, start + 150), seed=seed, style=style)


def test_an_excerpt_follows_the_phones_of_a_transcript(animator_of):
    animator = animator_of("default")
    whole = animator.animate(SOUND, fps=50, transcript=3 * WORDS)
    phones = align_transcript(read_transcript(3 * WORDS, animator.vocabulary), SOUND).sure_phones
    for start in range(0, len(TAKE), 410):
        check(animator, whole, [], range(start, start + 200), phones=phones)
    assert np.abs(animator.excerpt(TAKE, [], range(200)).weights - whole.weights[:200]).max() > 0.05


@pytest.mark.parametrize("frames", [range(-1, 5), range(5, 5), range(len(TAKE), 9999)])
def test_frames_outside_the_sound_are_refused(frames):
    with pytest.raises(emoanim.InputError, match="none in range"):
        emoanim.load().excerpt(TAKE, None, frames)
