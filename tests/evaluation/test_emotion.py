"""The measures of emotion reward the real look, and no cheaper trick."""

import dataclasses
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.generated import make_record
from emoanim.evaluation import candidates, emotion, scoring
from emoanim.face import shapes
from emoanim.face.poses import load_poses
from emoanim.timeline.spans import Span

# These people look nothing like the shipped poses.
LOOKS = {
    "sad": shapes.vector({"browDownLeft": 0.5, "browDownRight": 0.5, "mouthFrownLeft": 0.4}),
    "angry": shapes.vector({"eyeWideLeft": 0.6, "eyeWideRight": 0.6, "mouthFrownLeft": 0.4}),
}
FACES = arrays(float, int(shapes.EXPRESSIVE.sum()), elements=st.floats(0.01, 1))


def acted(name, seed):
    """A record that is neutral for a second, and then shows an emotion unsteadily."""
    record = make_record(f"{seed}.mp4", "ann", "neutral", 2.0, seed)
    size = (record.times >= 1) * np.random.default_rng(seed).uniform(0.5, 1.5, len(record.times))
    return dataclasses.replace(
        record,
        weights=record.weights + np.outer(size, LOOKS[name]),
        spans=[Span(0.0, 1.0, {}), Span(1.0, 2.0, {name: 0.5})],
    )


def test_the_real_looks_beat_stock_poses_swapped_looks_one_face_and_a_still_face():
    def showing(name, look_of):
        def predict(_, spans):
            face = look_of(*spans[-1].strengths) if spans else shapes.vector({})
            return np.tile(face, (100, 1))

        return candidates.Candidate(name, predict)

    compared = [
        showing("learned", LOOKS.get),
        showing("faint", lambda name: LOOKS[name] / 10),
        showing("stock", lambda name: load_poses().weights[name] / 2),
        showing("swapped", lambda name: LOOKS["sad" if name == "angry" else "angry"]),
        showing("one", lambda _: sum(LOOKS.values()) / 2),
        *candidates.baselines(),
    ]
    records = [acted("sad", 0), acted("angry", 1), make_record("n.mp4", "ann", "neutral", 2.0, 2)]
    *rows, neutral = scoring.score_all(compared, records, {})
    match, contrast, size = (
        {c.name: np.mean([row[c.name][metric] for row in rows]) for c in compared}
        for metric in ("emotion_match", "emotion_contrast", "emotion_size")
    )
    assert min(match["learned"], match["labels"]) > 0.99
    assert match["still"] == match["loudness"] == contrast["still"] == 0
    assert 0 < max(match["stock"], match["swapped"]) < 0.5
    assert (size["faint"], size["learned"]) == pytest.approx((0.1, 1), rel=0.1)
    assert contrast["learned"] > 0.7 > -0.7 > contrast["swapped"]
    assert match["one"] > 0.5 and contrast["one"] == pytest.approx(0, abs=1e-6)
    assert math.isnan(neutral["learned"]["emotion_match"])
    assert math.isnan(neutral["learned"]["emotion_contrast"])


@given(FACES, FACES, st.floats(0.05, 1))
def test_no_face_matches_better_than_the_real_one_and_size_earns_nothing(real, other, size):
    def match(face):
        return emotion.match([emotion.Felt("sad", 1.0, face, real)])

    assert 0 < match(other) <= match(real) + 1e-6
    assert match(size * other) == pytest.approx(match(other), abs=1e-4)
    spans = emotion.Felt("sad", 1.0, size * other, real), emotion.Felt("shy", 2.0, other, other)
    assert emotion.contrasts([spans[:1], spans[1:]]) == pytest.approx([0, 0], abs=1e-4)
    assert math.isnan(emotion.contrasts([spans[:1]])[0])
