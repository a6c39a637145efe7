"""Every metric for one contender on one record."""

import math

import numpy as np

from emoanim import curves
from emoanim.audio import activity
from emoanim.audio.clock import FRAME_RATE
from emoanim.dataset.record import Record, TaughtRecord
from emoanim.evaluation import contenders, metrics
from emoanim.evaluation.articulation import articulation
from emoanim.evaluation.words import Words

_SILENCE_MARGIN_SECONDS = 0.3


def score(contender: contenders.Contender, record: Record, words: Words) -> dict[str, float]:
    neutral = contender.perform(record, [])
    gap = contenders.lip_gap(neutral)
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
    if neutral.ndim == 2:  # Landmarks don't drive the head.
        is_felt = any(span.strengths for span in record.spans)
        felt = curves.resample(
            contender.perform(record, record.spans) if is_felt else neutral, clock, times
        )
        labels = record.weights[record.valid].astype(np.float32)
        scores["lip_error_mm"] = metrics.vertex_error(felt, labels, "lips")
        scores["upper_error_mm"] = metrics.vertex_error(felt, labels, "upper")
        if isinstance(record, TaughtRecord):
            scores |= articulation([(neutral, record.phones)])
    return scores
