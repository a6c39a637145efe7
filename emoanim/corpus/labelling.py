"""The quick stage: measuring each segment, pooling by speaker, and labelling."""

import dataclasses
import functools
import operator
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from emoanim.audio.clock import SAMPLE_RATE
from emoanim.corpus import baselines, models, review
from emoanim.corpus.baselines import Baseline
from emoanim.corpus.job import PreprocessJob
from emoanim.corpus.segments import Segment, load_track
from emoanim.dataset.record import Record
from emoanim.face import framing, landmarks
from emoanim.labellers import windows
from emoanim.labellers.moments import Moments
from emoanim.labellers.recogniser import ScoreRecogniser, trust
from emoanim.labellers.subject import Subject, subject_of
from emoanim.labels import calibration, emotion_spans
from emoanim.timeline.spans import Span
from emoanim.timeline.vocabulary import NEUTRAL

_TRACE_SECONDS, _AMPLE_REST_SECONDS = 0.1, 4.0


@dataclasses.dataclass(frozen=True, eq=False)
class Measured:
    """A segment with statistics: its own after `measure`, and its speaker's after `pool`."""

    segment: Segment
    baseline: Baseline | None = None  # None if the segment is skipped.


class Labelled(NamedTuple):
    record: Record
    seen: list[str]  # By the recogniser in each window, whatever the known label.
    found: list[Span]  # What the spans are unless a reviewer gives a timeline.


def speaker_of(segment: Segment) -> Subject:
    assert segment.choice is not None
    return subject_of(load_track(segment), [segment.choice.face])


def measure(segment: Segment, job: PreprocessJob) -> Measured:
    """Gathers the statistics of a segment's speaking face."""
    if segment.reason or segment.choice is None:
        return Measured(segment)
    subject, delay = speaker_of(segment), segment.choice.delay
    rest = calibration.observe_rest(subject, _calm(subject, segment, job, delay), delay)
    expressions = models.recogniser_at(job.recogniser).observe(subject)
    portraits = [picture for _, picture in subject.portraits]
    return Measured(segment, Baseline(rest, expressions, portraits[len(portraits) // 2 :][:1]))


def pool(of_one_speaker: Iterable[Measured], job: PreprocessJob) -> Iterator[Measured]:
    """Gives each of a speaker's segments the statistics of them all, and stages those."""
    # In a fixed order, so that the sums are the same on every runner.
    ordered = sorted(of_one_speaker, key=lambda measured: measured.segment.order)
    yield from (measured for measured in ordered if measured.baseline is None)
    if not (kept := [measured for measured in ordered if measured.baseline]):
        return
    speaker = kept[0].segment.speaker
    before = baselines.read(speaker, job.output) if kept[0].segment.has_settled_records else None
    # A clip that is made again is in the stored statistics already.
    added = [m for m in kept if not (before and m.segment.clip.found)]
    parts = [*filter(None, [before, *(measured.baseline for measured in added)])]
    expressions = functools.reduce(operator.add, (part.expressions for part in parts))
    rests = [*([before.rest] if before else []), *_rests(added, expressions, job)]
    rest = _with_trust(functools.reduce(operator.add, rests), expressions, job)
    portraits = [picture for part in parts for picture in part.portraits]
    baselines.write(Baseline(rest, expressions, portraits), speaker, job.staging)
    yield from (Measured(measured.segment, Baseline(rest, expressions)) for measured in kept)


def _with_trust(
    rest: calibration.RestingFace, speaker: Moments, job: PreprocessJob
) -> calibration.RestingFace:
    """Takes the calmest of a speaker's several moods for their rest, even if it looks stern."""
    seconds = float(rest.scores.seconds.max())
    if seconds < _TRACE_SECONDS or not isinstance(
        models.recogniser_at(job.recogniser), ScoreRecogniser
    ):
        return rest
    return rest.weighted(max(trust(speaker) * _AMPLE_REST_SECONDS / seconds, 1.0))


def _rests(
    kept: list[Measured], speaker: Moments, job: PreprocessJob
) -> list[calibration.RestingFace]:
    """Weights each segment's resting face by its calm, so that no mood is taken for the rest."""
    recogniser = models.recogniser_at(job.recogniser)
    rests, chances = [], {}
    for number, measured in enumerate(kept):
        assert measured.baseline is not None
        rests.append(measured.baseline.rest)
        is_known = job.use_known_labels and (
            measured.segment.clip.emotion or measured.segment.clip.timeline
        )
        if isinstance(recogniser, ScoreRecogniser) and not is_known:
            chances[number] = recogniser.calm_chance(measured.baseline.expressions, speaker)
    # The weights are scaled to a mean of 1, so the speaker's total seconds of rest don't change.
    seconds = [rests[number].scores.seconds.max() + 1e-9 for number in chances]
    usual = np.average(np.square(list(chances.values())), weights=seconds) + 1e-12 if chances else 1
    return [
        rest.weighted(float(chances[number] ** 2 / usual)) if number in chances else rest
        for number, rest in enumerate(rests)
    ]


def label(measured: Measured, job: PreprocessJob) -> Labelled:
    """Labels a segment, and returns its record with what the recogniser found."""
    segment, choice, clip = measured.segment, measured.segment.choice, measured.segment.clip
    assert choice is not None and measured.baseline is not None
    rest, track = measured.baseline.rest, load_track(segment)
    subject = subject_of(track, [choice.face])
    weights = subject.scores
    if job.calibrate_curves or len(subject.landmarks):
        weights = calibration.rig_weights(subject, rest)
    recogniser = models.recogniser_at(job.recogniser)
    probabilities = recogniser.probabilities(subject, measured.baseline.expressions)
    seen = emotion_spans.recognised_labels(probabilities, recogniser.classes)
    seen = emotion_spans.with_laughs(seen, subject, weights)
    labels = [clip.emotion] * len(seen) if clip.emotion and job.use_known_labels else seen
    found = emotion_spans.measured_spans(labels, subject, weights, choice.delay)
    reviewed = [
        _with_strengths(span, subject, weights, choice.delay)
        for span in _reviewed(subject, segment, job)
    ]
    crops = subject.crops if job.keep_crops else subject.crops[:0]
    crop_landmarks = np.zeros((len(crops), landmarks.COUNT, 2), np.float32)
    for frame in np.flatnonzero(subject.valid[: len(crops)]):
        crop_landmarks[frame] = framing.CROP.place(subject.landmarks[frame])
    record = Record(
        path=clip.path,
        speaker=segment.speaker,
        known_emotion="" if reviewed else clip.emotion,
        start=segment.start,
        audio_delay=choice.delay,
        audio=track.audio,
        times=subject.times + np.float32(choice.delay),
        valid=subject.valid,
        weights=weights,
        scores=subject.scores,
        lip_gap=subject.lip_gap,
        head=subject.head,
        landmarks=subject.level_landmarks,
        rest_scores=calibration.rest_scores(subject, rest),
        rest_landmarks=rest.landmarks.mean().reshape(-1, 3),
        crops=crops,
        crop_landmarks=crop_landmarks,
        probabilities=probabilities,
        spans=reviewed or found,
    )
    return Labelled(record, seen, found)


def _reviewed(subject: Subject, segment: Segment, job: PreprocessJob) -> list[Span]:
    """Returns the segment's part of a reviewer's timeline, if there is one."""
    if not (segment.clip.timeline and job.use_known_labels):
        return []
    seconds = len(subject.audio) / SAMPLE_RATE
    whole = max(segment.clip.source.extent.start + segment.clip_seconds, segment.start + seconds)
    return review.spans_within(segment.clip.timeline, whole, segment.start, segment.start + seconds)


def _with_strengths(span: Span, subject: Subject, weights: np.ndarray, delay: float) -> Span:
    if review.UNSTATED not in span.strengths.values():
        return span
    strength = emotion_spans.measured_strength(span.start, span.end, subject, weights, delay)
    return Span(span.start, span.end, dict.fromkeys(span.strengths, strength))


def _calm(subject: Subject, segment: Segment, job: PreprocessJob, delay: float) -> np.ndarray:
    """Returns the probability in each frame that the face shows no emotion."""
    if spans := _reviewed(subject, segment, job):
        later = np.searchsorted([span.end for span in spans[:-1]], subject.times + delay)
        return np.array([not span.strengths for span in spans], float)[later]
    if segment.clip.emotion and job.use_known_labels:
        return np.full(len(subject.times), float(segment.clip.emotion == NEUTRAL))
    recogniser = models.recogniser_at(job.recogniser)
    if NEUTRAL not in recogniser.classes:
        return np.zeros(len(subject.times))
    neutral = recogniser.probabilities(subject, None)[:, recogniser.classes.index(NEUTRAL)]
    centres = windows.window_centres(len(subject.audio) / SAMPLE_RATE)
    return np.interp(subject.times, centres, neutral)
