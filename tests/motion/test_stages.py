"""What holds for the stages together, on made-up speech and with no network."""

import functools
import re

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emoanim.face import mouth, shapes
from emoanim.face.blending import with_expression
from emoanim.face.poses import read_pose
from emoanim.inference import lookup
from emoanim.motion import noise, stages
from emoanim.motion.emotion_set import emotion_set
from emoanim.motion.prosody import prosody
from emoanim.motion.stage import Clock, Context, Frames, Scales, chain
from tests.conftest import ROOT
from tests.helpers.faces import ROUNDING, SOUNDS

EMOTIONS = emotion_set(lookup.read_model("default").info)
CHAIN, SIZE = stages.whole_face(EMOTIONS), 200
BLINK = shapes.INDEX["eyeBlinkLeft"]


@jax.jit
def step(state, first, count, weights, emotions, amplitude, style, seed):
    context = Context(Clock(first, count, SIZE), emotions, amplitude, None, Scales(*style), seed)
    state, frames = CHAIN.update(state, Frames.still(weights), context)
    return state, jax.numpy.hstack([frames.weights, frames.head])


def run(weights, emotions, amplitude, seed=0, counts=(), first=0, **scales):
    """Steps through the rows, by `counts` and then by whole blocks."""
    style = np.float32([scales.get(name, 1) for name in Scales._fields])
    state, done, rows, counts = CHAIN.state, 0, [], iter(counts)
    while done < len(weights):
        count = min(next(counts, SIZE), len(weights) - done)
        block = [np.resize(a[done:], (SIZE, *a.shape[1:])) for a in (weights, emotions, amplitude)]
        state, frames = step(state, first + done, count, *map(np.float32, block), style, seed)
        rows.append(np.asarray(frames)[:count])
        done += count
    return np.concatenate(rows)


def line(seed, emotion, frames=SIZE):
    """Returns the names of some sounds, and the stages' inputs for a face that says them."""
    rng = np.random.default_rng(seed)
    sounds = np.concatenate([rng.permutation(list(SOUNDS)) for _ in range(frames // 20)])
    sounds = sounds.repeat(4)[:frames]
    named = {name: read_pose(sound, "") for name, sound in SOUNDS.items()}
    strengths = np.tile([1.0 * (name == emotion) for name in EMOTIONS.names], (frames, 1))
    speech, pose = np.stack([named[s] for s in sounds]), strengths @ EMOTIONS.poses
    return sounds, (
        with_expression(speech, np.ones(frames), pose),
        strengths,
        rng.random(frames) ** 3,
    )


@given(st.integers(0, 2**30), st.sampled_from(EMOTIONS.names), st.floats(0.1, 2))
def test_the_stages_keep_every_word_and_every_weight_in_range(seed, emotion, scale):
    sounds, inputs = line(seed, emotion)
    weights, sounds = run(*inputs, seed, acting=scale)[25:, :52], sounds[25:]
    gap = mouth.lip_gap(weights)
    assert gap[sounds == "m"].max() < 1.5 and gap[sounds == "f"].max() < 4.5
    assert (weights[sounds == "oo"] @ ROUNDING).min() > 0.3
    assert 0 <= weights.min() <= weights.max() <= 1


@settings(max_examples=15)
@given(st.integers(0, 2**30), st.lists(st.integers(1, SIZE), max_size=20))
def test_the_frames_are_the_same_however_they_are_cut_into_blocks(seed, counts):
    inputs = line(seed, "laughing", 400)[1]
    np.testing.assert_allclose(run(*inputs, seed, counts), run(*inputs, seed), atol=1e-4)


@functools.cache
def idling(**options):
    count = 15_000
    return run(
        np.zeros((count, 52)), np.zeros((count, len(EMOTIONS.names))), np.zeros(count), **options
    )


@pytest.mark.parametrize(("scale", "a_minute"), [(0, 0), (0.25, 4.7), (1, 19), (2, 37.5)])
def test_blinks_come_at_their_rate_and_unevenly(scale, a_minute):
    starts = np.flatnonzero(np.diff(1 * (idling(blinks=scale)[:, BLINK] > 0.9)) == 1)
    assert len(starts) / 5 == pytest.approx(a_minute, rel=0.1)
    assert not scale or np.diff(starts).std() > 0.12 * np.diff(starts).mean()


def test_motion_is_as_smooth_after_a_year_as_at_the_start():
    early, late = idling(), idling(first=365 * 86_400 * 50)[200:]
    for order in 0, 1, 2:
        sizes = [np.diff(rows[:, 52:], order, axis=0).std() for rows in (early, late)]
        assert sizes[1] == pytest.approx(sizes[0], rel=0.3)
    assert (late[:, BLINK] > 0.9).sum() == pytest.approx((early[:, BLINK] > 0.9).sum(), rel=0.1)


def test_noise_is_uniform_and_unrelated_across_places_seeds_and_names():
    @functools.partial(jax.jit, static_argnums=1)
    def drawn(seed, name):
        return noise.uniform(Context(*[None] * 5, seed), name, jax.numpy.arange(60_001))

    first, *others = drawn(0, "a"), drawn(1, "a"), drawn(noise.SEEDS - 1, "a"), drawn(0, "b")
    counts = np.histogram(first, 20, (0, 1))[0]
    np.testing.assert_allclose(counts, 3000, rtol=0.08)
    related = np.corrcoef([first[1:], first[:-1], *(other[1:] for other in others)]) - np.eye(5)
    assert np.abs(related).max() < 0.02


def test_the_manuals_own_stage_tilts_the_head_once_the_lips_are_still():
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/motion.md").read_text(), re.S)[1], names)
    stage, (speech, _, amplitude) = chain(prosody(), names["tilt"]()), line(0, None, 300)[1]
    speech[::2], speech[150:] = shapes.vector({"jawOpen": 0.6}), 0

    @jax.jit
    def head(weights, amplitude, first, seed):
        context = Context(Clock(first, 300, 300), None, amplitude, None, None, seed)
        return stage.update(stage.state, Frames.still(weights), context)[1].head

    rolls = np.abs(head(speech, amplitude, 0, 0)[:, 2])
    assert rolls[100:150].max() < 0.05 and rolls[250:].max() > 0.5
