"""From a recogniser's probabilities, or a known label, to a timeline with measured strengths."""

import itertools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from emoanim.audio import activity
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE
from emoanim.face import shapes
from emoanim.labellers import windows
from emoanim.labellers.subject import Subject
from emoanim.timeline.spans import Span
from emoanim.timeline.vocabulary import NEUTRAL

_SWITCH_COST = 2.0  # In log probability.
# The length of a pose's vector of expressive weights, at strength 1.
_FULL_EXPRESSION = 2.0
_WEAKEST_STRENGTH = 0.05
# A laugh is a broad smile whose sound comes in bursts while the lips stay apart. In speech, the
# lips move with the sound.
_LAUGH_SMILE, _LAUGH_GAP_MM, _LAUGH_STEADINESS, _LAUGH_BURSTS = 0.5, 10.0, 0.6, 3
_BURST_DB = 10
_SEEN_AS = {"laughing": "happy"}


def recognised_labels(
    probabilities: Float[np.ndarray, "windows classes"], classes: Sequence[str]
) -> list[str]:
    """Returns each window's label by Viterbi decoding, in which every change has a cost."""
    evidence = np.log(probabilities + 1e-4)
    if NEUTRAL in classes:
        evidence[:, classes.index(NEUTRAL)] += 1e-6  # Decides where nothing was seen.
    costs = _SWITCH_COST * (1 - np.eye(len(classes)))
    total, origins = evidence[0], []
    for row in evidence[1:]:
        options = total - costs
        origins.append(options.argmax(axis=1))
        total = options.max(axis=1) + row
    path = [int(total.argmax())]
    for origin in reversed(origins):
        path.append(int(origin[path[-1]]))
    return [classes[index] for index in reversed(path)]


def with_laughs(
    labels: list[str], subject: Subject, weights: Float[np.ndarray, "frames 52"]
) -> list[str]:
    """Renames happy windows by a rule, since no public data here is labelled laughing."""
    seconds = len(subject.audio) / SAMPLE_RATE
    members = windows.window_members(subject.times, seconds) & subject.valid
    level = activity.loudness_db(subject.audio)
    sound_members = windows.window_members(np.arange(len(level)) / FRAME_RATE, seconds)
    smile = weights[:, shapes.group("mouthSmile")].mean(axis=1)

    def is_laugh(frames: np.ndarray, sound_frames: np.ndarray) -> bool:
        if not frames.any() or smile[frames].mean() < _LAUGH_SMILE:
            return False
        gap = subject.lip_gap[frames]
        is_loud = level[sound_frames] > level[sound_frames].max() - _BURST_DB
        bursts = (is_loud[1:] & ~is_loud[:-1]).sum()
        return bool(
            gap.min() > max(_LAUGH_GAP_MM, _LAUGH_STEADINESS * gap.max())
            and bursts >= _LAUGH_BURSTS
        )

    return [
        "laughing" if label == "happy" and is_laugh(frames, sound_frames) else label
        for label, frames, sound_frames in zip(labels, members, sound_members, strict=True)
    ]


def measured_spans(
    labels: list[str], subject: Subject, weights: Float[np.ndarray, "frames 52"], delay: float
) -> list[Span]:
    """Turns labels into spans on the sound's clock. A subtle expression gets a small strength."""
    seconds = len(subject.audio) / SAMPLE_RATE
    edges = np.clip(np.arange(len(labels) + 1) * windows.HOP_SECONDS + delay, 0, seconds)
    edges[0], edges[-1] = 0, seconds
    spans, first = [], 0
    for label, run in itertools.groupby(labels):
        last = first + len(list(run))
        start, end, first = float(edges[first]), float(edges[last]), last
        strength = measured_strength(start, end, subject, weights, delay)
        if end > start:
            spans.append(Span(start, end, {} if label == NEUTRAL else {label: strength}))
    return spans


def measured_strength(
    start: float,
    end: float,
    subject: Subject,
    weights: Float[np.ndarray, "frames 52"],
    delay: float,
) -> float:
    """Returns the size of the mean expression from `start` to `end`, on the sound's clock."""
    times = subject.times + delay
    inside = weights[subject.valid & (times >= start) & (times < end)][:, shapes.EXPRESSIVE]
    size = np.linalg.norm(inside.mean(axis=0)) / _FULL_EXPRESSION if len(inside) else 0
    return round(float(np.clip(size, _WEAKEST_STRENGTH, 1)), 2)


def confidence(
    span: Span,
    probabilities: Float[np.ndarray, "windows classes"],
    classes: Sequence[str],
    delay: float,
) -> float | None:
    """Returns the recogniser's mean probability of a span's emotion, if it has one."""
    names = {_SEEN_AS.get(name, name) if name not in classes else name for name in span.strengths}
    columns = [column for column, name in enumerate(classes) if name in (names or {NEUTRAL})]
    centres = (np.arange(len(probabilities)) + 0.5) * windows.HOP_SECONDS + delay
    reach = max(span.end - span.start, windows.HOP_SECONDS) / 2
    inside = (np.abs(centres - (span.start + span.end) / 2) <= reach) & probabilities.any(axis=1)
    if not columns or not inside.any():
        return None
    return round(float(probabilities[inside][:, columns].sum(axis=1).mean()), 2)
