"""Every metric, for each candidate on each record."""

import collections
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from emoanim import curves, tables
from emoanim.audio import activity
from emoanim.audio.clock import FRAME_RATE
from emoanim.dataset import motion_labels
from emoanim.dataset.record import Record, SpeechRecord
from emoanim.evaluation import candidates, emotion, expression, metrics, motion, results
from emoanim.evaluation.articulation import articulation
from emoanim.inference.animator import Animator

_SILENCE_MARGIN_SECONDS = 0.3
Words = list[tuple[str, float, float]]


def mean_scores(animator: Animator, records: Iterable[Record]) -> dict[str, float]:
    """Returns the mean of each metric that applies, with no intervals and no rendering."""
    model = candidates.of_model("", animator)
    scores = results.averaged(score_all([model], records, {}))[""]
    shown = expression.emotions_shown(animator, None)
    projections = results.projections(shown, list(shown))
    if np.isfinite(projections).any():
        scores["projection"] = float(np.nanmean(projections))
    return scores


def score_all(
    compared: Sequence[candidates.Candidate], records: Iterable[Record], words: Mapping[str, Words]
) -> list[results.Scores]:
    """Returns each record's scores. `words` is by the clip's path."""
    rows = [
        {c.name: _score(c, record, words.get(record.path, [])) for c in compared}
        for record in records
    ]
    for name in (candidate.name for candidate in compared):
        for row, contrast in zip(rows, emotion.contrasts([r[name][1] for r in rows]), strict=True):
            row[name][0]["emotion_contrast"] = contrast
    return [{name: scores for name, (scores, _) in row.items()} for row in rows]


def _score(
    candidate: candidates.Candidate, record: Record, words: Words
) -> tuple[dict[str, float], list[emotion.Felt]]:
    """Returns a record's own metrics, with NaN for those that don't apply, and its expressions."""
    neutral = candidate.predict(record, [])
    gap = candidates.lip_gap(neutral)
    clock = np.arange(len(gap)) / FRAME_RATE
    times, tracked = record.times[record.valid], record.lip_gap[record.valid].astype(np.float32)
    speaking = activity.speaking(record.samples, _SILENCE_MARGIN_SECONDS)
    inside = [
        (w, a - record.start, b - record.start)
        for w, a, b in words
        if 0 <= a - record.start < record.seconds
    ]

    scores = dict.fromkeys(metrics.METRICS, math.nan)
    scores["lip_sync"], scores["delay_ms"] = metrics.lip_sync(
        gap, times - record.audio_delay, tracked
    )
    scores["amplitude"] = metrics.amplitude(np.interp(times, clock, gap), tracked)
    scores["jitter_mm"] = metrics.jitter(gap)
    scores["silence_gap_mm"], scores["silence_motion"] = metrics.in_silence(
        gap, ~np.resize(speaking, len(gap))
    )
    scores["closure"], scores["shut_in_speech"] = metrics.closure(gap, inside)
    spans = []
    if neutral.ndim == 2:  # Landmarks don't drive the head.
        is_felt = any(span.strengths for span in record.spans)
        felt = curves.resample(
            candidate.predict(record, record.spans) if is_felt else neutral, clock, times
        )
        labels = record.weights[record.valid].astype(np.float32)
        scores["lip_error_mm"] = metrics.vertex_error(felt, labels, "lips")
        scores["upper_error_mm"] = metrics.vertex_error(felt, labels, "upper")
        scores["fdd_mm"] = metrics.dynamics_deviation(felt, labels)
        spans = emotion.felt_spans(felt, record)
        scores["emotion_match"], scores["emotion_size"] = emotion.match(spans), emotion.size(spans)
        samples = candidate.samples(record)
        scores["diversity_mm"] = metrics.diversity([sample.weights for sample in samples])
        if samples and (head := samples[0].head) is not None:
            loudness = activity.loudness_db(record.samples)
            scores["beat_alignment"] = metrics.beat_alignment(head, loudness)
        if samples and motion_labels.has_motion(record):
            scores |= _motion(None if candidate.name == candidates.LABELS else samples, record)
        if isinstance(record, SpeechRecord):
            scores |= articulation([(neutral, record.phones)])
    return scores, spans


def _motion(samples: list[candidates.Sample] | None, record: Record) -> dict[str, float]:
    """Measures samples over the stretches that the record shows, or with None the record itself."""
    real = motion_labels.of_record(record)
    rows = np.arange(len(real.stretches))

    def labelled(sample: candidates.Sample) -> motion_labels.MotionLabels:
        head = np.zeros((1, 3)) if sample.head is None else sample.head
        weights, head = (part.take(rows, 0, mode="clip") for part in (sample.weights, head))
        return motion_labels.of_curves(weights, head, real.stretches)

    heard = motion_labels.heard(motion_labels.at_frames(record, record.weights), record.samples)
    takes = [real] if samples is None else list(map(labelled, samples))
    return motion.measures(takes, real, np.asarray(heard.stress))


def read_words(path: Path) -> dict[str, Words]:
    """Reads each clip's word times from a CSV with `path`, `word`, `start` and `end` in seconds."""
    by_clip: dict[str, Words] = collections.defaultdict(list)
    for cells, word in tables.read_timed_rows(path, "word", "path"):
        by_clip[cells["path"].replace("\\", "/")].append(word)
    return {clip: sorted(words, key=lambda word: word[1]) for clip, words in by_clip.items()}
