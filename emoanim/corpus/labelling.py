"""The quick stage: measuring each segment, pooling by speaker, and labelling."""

import dataclasses
import functools
import itertools
import operator
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from emoanim.audio.clock import SAMPLE_RATE
from emoanim.corpus import models, review
from emoanim.corpus.job import PreprocessJob
from emoanim.corpus.segments import Segment, load_track
from emoanim.dataset.record import Record
from emoanim.errors import InputError
from emoanim.face import framing, landmarks
from emoanim.labellers import windows
from emoanim.labellers.moments import Moments
from emoanim.labellers.recogniser import ScoreRecogniser
from emoanim.labellers.subject import Subject, subject_of
from emoanim.labels import calibration, emotion_spans
from emoanim.labels.speaker_choice import Choice, choose_speaker
from emoanim.timeline.spans import Span
from emoanim.timeline.vocabulary import NEUTRAL

_OWN_DELAY_SECONDS = 8.0


@dataclasses.dataclass(frozen=True, eq=False)
class Measured:
    """A segment with statistics: its own after `measure`, and its speaker's after `pool`."""

    segment: Segment
    choice: Choice | None = None
    rest: calibration.RestingFace | None = None
    expressions: Moments | None = None


class Labelled(NamedTuple):
    record: Record
    seen: list[str]  # By the recogniser in each window, whatever the known label.
    found: list[Span]  # What the spans are unless a reviewer gives a timeline.


def measure(segment: Segment, job: PreprocessJob) -> Measured:
    """Chooses a segment's speaking face and its delay, and gathers that face's statistics."""
    if segment.reason:
        return Measured(segment)
    clip = segment.clip
    sync_model = models.sync_model_at(job.sync_model) if job.sync_model else None
    # Dropping hard clips from a split that the user set aside would flatter every model.
    is_set_aside = clip.is_split_stated and clip.split != "train"
    try:
        track = load_track(segment)
        choice = choose_speaker(
            track, sync_model, must_match=not (is_set_aside or clip.review.keep)
        )
    except InputError as error:
        return Measured(segment.skipped(str(error)))
    if clip.review.delay is not None:
        choice = msgspec.structs.replace(choice, delay=clip.review.delay, is_delay_doubtful=False)
    subject = subject_of(track, choice.faces)
    rest = calibration.observe_rest(
        subject, _calm(subject, segment, job, choice.delay), choice.delay
    )
    return Measured(segment, choice, rest, models.recogniser_at(job.recogniser).observe(subject))


def pool(of_one_speaker: Iterable[Measured], job: PreprocessJob) -> Iterator[Measured]:
    """Gives each of a speaker's segments the statistics of them all."""
    # In a fixed order, so that the sums are the same on every runner.
    ordered = sorted(of_one_speaker, key=lambda measured: measured.segment.order)
    yield from (measured for measured in ordered if measured.choice is None)
    if kept := [measured for measured in ordered if measured.choice is not None]:
        expressions = functools.reduce(operator.add, (measured.expressions for measured in kept))
        assert expressions is not None
        rest = functools.reduce(operator.add, _rests(kept, expressions, job))
        for _, group in itertools.groupby(kept, lambda measured: measured.segment.clip.number):
            of_clip = list(group)
            choices = _with_steady_delays([m.choice for m in of_clip if m.choice])
            for measured, choice in zip(of_clip, choices, strict=True):
                yield Measured(measured.segment, choice, rest, expressions)


def _rests(
    kept: list[Measured], speaker: Moments, job: PreprocessJob
) -> list[calibration.RestingFace]:
    """Weights each segment's resting face by its calm, so that no mood is taken for the rest."""
    recogniser = models.recogniser_at(job.recogniser)
    rests, chances = [], {}
    for number, measured in enumerate(kept):
        assert measured.rest is not None and measured.expressions is not None
        rests.append(measured.rest)
        is_known = job.use_known_labels and (
            measured.segment.clip.emotion or measured.segment.clip.timeline
        )
        if isinstance(recogniser, ScoreRecogniser) and not is_known:
            chances[number] = recogniser.calm_chance(measured.expressions, speaker)
    # The weights are scaled to a mean of 1, so the speaker's total seconds of rest don't change.
    seconds = [rests[number].scores.seconds.max() + 1e-9 for number in chances]
    usual = np.average(np.square(list(chances.values())), weights=seconds) + 1e-12 if chances else 1
    return [
        rest.weighted(float(chances[number] ** 2 / usual)) if number in chances else rest
        for number, rest in enumerate(rests)
    ]


def _with_steady_delays(choices: list[Choice]) -> list[Choice]:
    """Gives a segment with little face its clip's median delay. The others keep their own."""
    weights = [choice.seconds + 1e-6 for choice in choices]
    delays = [choice.delay for choice in choices]
    usual = float(np.quantile(delays, 0.5, weights=weights, method="inverted_cdf"))
    return [
        choice
        if choice.seconds >= _OWN_DELAY_SECONDS
        else msgspec.structs.replace(choice, delay=usual)
        for choice in choices
    ]


def label(measured: Measured, job: PreprocessJob) -> Labelled:
    """Labels a segment, and returns its record with what the recogniser found."""
    segment, choice, clip = measured.segment, measured.choice, measured.segment.clip
    assert choice is not None and measured.rest is not None
    track = load_track(segment)
    subject = subject_of(track, choice.faces)
    weights = subject.scores
    if job.calibrate_curves or len(subject.landmarks):
        weights = calibration.rig_weights(subject, measured.rest)
    recogniser = models.recogniser_at(job.recogniser)
    probabilities = recogniser.probabilities(subject, measured.expressions)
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
        speaker=clip.speaker_key,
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
        rest_scores=calibration.rest_scores(subject, measured.rest),
        rest_landmarks=measured.rest.landmarks.mean().reshape(-1, 3),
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
    whole = max(segment.count * (segment.end - segment.start), seconds)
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
