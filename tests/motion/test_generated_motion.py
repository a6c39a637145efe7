import numpy as np
import pytest

import emoanim
from emoanim.face import mouth, shapes
from tests.helpers.sounds import SPEECH

SILENCE = np.zeros(len(SPEECH), np.float32)


def act(samples=SPEECH, timeline=None, **scales):
    style = emoanim.Style(**scales)
    return emoanim.animate(samples, timeline, fps=50, sample_rate=16_000, style=style)


@pytest.mark.parametrize(
    ("part", "prefixes"), [("blinks", ["eyeBlink"]), ("gaze", ["eyeLook"]), ("brows", ["brow"])]
)
def test_each_generated_motion_turns_off_and_leaves_the_lips_alone(part, prefixes):
    natural, without = act().weights, act(**{part: 0}).weights
    moved, lips = shapes.group(*prefixes), shapes.group("jaw", "mouth")
    assert natural[:, moved].max() > 0.1
    assert without[:, moved].max() < natural[:, moved].max() / 2
    np.testing.assert_array_equal(natural[:, lips], without[:, lips])


def test_the_head_follows_speech_and_mood_smoothly_and_scales():
    speaking, listening = act().head, act(SILENCE).head
    assert np.diff(speaking, axis=0).std() > 1.5 * np.diff(listening, axis=0).std() > 0
    degrees_a_second = 50 * np.diff(act(timeline="sad, surprised, laughing").head, axis=0)
    assert np.abs(degrees_a_second).max() < 100
    assert act(timeline="sad").head[:, 1].mean() > act(timeline="surprised").head[:, 1].mean() + 5
    np.testing.assert_allclose(act(head=0.5).head, speaking / 2, atol=1e-5)
    assert act(head=0).head is None


def test_a_laugh_shakes_four_or_five_times_a_second():
    gap = mouth.lip_gap(act(SILENCE, "laughing").weights)
    power = np.abs(np.fft.rfft(np.diff(gap)))
    assert 4 < np.fft.rfftfreq(len(gap) - 1, 1 / 50)[power.argmax()] < 5.2
    assert np.ptp(gap) > 4
    assert np.ptp(mouth.lip_gap(act(SILENCE, "happy", acting=0).weights)) < 0.5


def test_lips_and_expression_scale_apart():
    brow = shapes.INDEX["browDownLeft"]
    natural, mumbled, mild = (
        act(timeline="angry", **scales).weights
        for scales in ({}, {"lips": 0.5}, {"expression": 0.5})
    )
    sizes = [
        mouth.lip_gap(weights).std() / mouth.lip_gap(natural).std() for weights in (mumbled, mild)
    ]
    frowns = [weights[:, brow].mean() / natural[:, brow].mean() for weights in (mumbled, mild)]
    np.testing.assert_allclose([sizes, frowns], [[0.5, 1], [1, 0.5]], atol=0.15)


def test_the_largest_style_keeps_every_weight_in_range():
    largest = dict.fromkeys(vars(emoanim.Style()), 2)
    animation = act(4 * SPEECH, "laughing+surprised+fearful+angry", **largest)
    assert 0 <= animation.weights.min() <= animation.weights.max() <= 1
    assert np.abs(animation.head).max() < 45


def test_the_head_moves_at_a_persons_speed_and_rests_in_pauses():
    phrases = np.tile(np.append(SPEECH, SILENCE[:24_000]), 3)
    neutral, sad, angry = (
        50 * np.linalg.norm(np.diff(act(phrases, name).head, axis=0), axis=1)
        for name in (None, "sad", "angry")
    )
    is_pause = np.arange(len(neutral)) * 320 % (len(SPEECH) + 24_000) > len(SPEECH)
    usual, slow, sharp = (np.median(speeds[~is_pause]) for speeds in (neutral, sad, angry))
    assert 11 < usual < 22 and slow < 0.7 * usual and sharp > 1.3 * usual
    assert np.median(neutral[is_pause]) < 0.4 * usual
