"""What holds for the stages together, on made-up speech and with no network."""

import functools
import re

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emoanim.face import eyes, mouth, shapes
from emoanim.face.blending import with_expression
from emoanim.face.poses import load_poses, read_pose
from emoanim.motion import noise, stages
from emoanim.motion.emotion_set import EmotionSet
from emoanim.motion.prosody import prosody
from emoanim.motion.stage import Clock, Context, Frames, Scales, chain
from tests.conftest import ROOT
from tests.helpers.faces import ROUNDING, SOUNDS

LIBRARY = load_poses()
EMOTIONS = EmotionSet(
    LIBRARY.synonyms,
    list(LIBRARY.traits.values()),
    LIBRARY.matrix(list(LIBRARY.weights)),
    np.zeros(len(LIBRARY.weights), bool),
    LIBRARY.acting,
)
CHAIN, SIZE = stages.whole_face(EMOTIONS), 200
BLINK, SMILE, PITCH = shapes.INDEX["eyeBlinkLeft"], shapes.INDEX["mouthSmileLeft"], 53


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
    assert (weights[sounds == "oo"] @ ROUNDING).min() > (weights[sounds == "ee"] @ ROUNDING).max()
    assert 0 <= weights.min() <= weights.max() <= 1


@settings(max_examples=15)
@given(st.integers(0, 2**30), st.lists(st.integers(1, SIZE), max_size=20))
def test_the_frames_are_the_same_however_they_are_cut_into_blocks(seed, counts):
    inputs = line(seed, "laughing", 400)[1]
    np.testing.assert_allclose(run(*inputs, seed, counts), run(*inputs, seed), atol=1e-4)


def silently(emotion, start=0, end=400, seed=0):
    """Returns eight seconds with no sound, in which some frames have an emotion."""
    strengths = np.zeros((400, len(EMOTIONS.names)))
    strengths[start:end, EMOTIONS.names.index(emotion)] = 1
    return run(strengths @ EMOTIONS.poses, strengths, np.zeros(400), seed)


def strongest_hertz(curve):
    return np.fft.rfftfreq(len(curve) - 1, 1 / 50)[np.abs(np.fft.rfft(np.diff(curve))).argmax()]


@given(st.integers(25, 180), st.integers(0, 99))
def test_a_short_laugh_pulses_at_once_with_open_eyes_and_ends_in_a_smile(start, seed):
    frames = silently("laughing", start, start + 60, seed)
    laugh, after = frames[start + 5 : start + 55], frames[start + 60 :, SMILE]
    gap = mouth.lip_gap(laugh[:, :52])
    assert np.ptp(gap) > 6 and 4 <= strongest_hertz(gap) < 5.2
    assert 4 <= strongest_hertz(np.diff(laugh[:, PITCH])) < 5.3
    assert np.median(laugh[:, BLINK]) < 0.45
    assert after[:30].min() > 0.5 and after[100:].max() == 0


def test_an_aggrieved_lip_trembles_and_its_eyes_look_up_from_a_lowered_head_unlike_sad():
    aggrieved, sad = (silently(name)[150:] for name in ("aggrieved", "sad"))
    chin, up = shapes.INDEX["mouthShrugLower"], shapes.INDEX["eyeLookUpLeft"]
    assert 5 < strongest_hertz(aggrieved[:, chin]) < 9
    assert np.diff(aggrieved[:, chin]).std() > 0.04 > 0.01 > np.diff(sad[:, chin]).std()
    assert aggrieved[:, PITCH].mean() > 8
    assert np.median(aggrieved[:, up]) > 0.2 and np.median(sad[:, up]) == 0


def test_fear_darts_its_eyes_where_surprise_stares():
    fearful, surprised = (
        np.abs(np.diff(eyes.look_degrees(silently(name)[:, :52])[:, 0])).max()
        for name in ("fearful", "surprised")
    )
    assert fearful > 2 * surprised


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
