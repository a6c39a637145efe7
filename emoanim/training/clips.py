"""A record as training reads it: a small summary in memory, and its arrays a window at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float

from emoanim import curves
from emoanim.dataset.reader import Column
from emoanim.dataset.record import Record, SpeechRecord
from emoanim.face import shapes


class RecordView:
    """A record whose arrays stay on disk. For 30 s it takes about 10 kB, in place of 3 MB."""

    def __init__(self, record: Record, columns: Mapping[str, Column] | None = None) -> None:
        """Summarises `record`. Without `columns` to read them from, its arrays stay in memory."""
        self.arrays: Mapping[str, Any] = vars(record) if columns is None else columns
        self.speaker, self.seconds, self.spans = record.speaker, record.seconds, record.spans
        self.sounding = record.sounding
        # Copies, since a view would keep the whole record alive.
        self.times, self.valid = record.times.copy(), record.valid.copy()
        self.rest_scores = record.rest_scores.copy()
        self.is_speech = isinstance(record, SpeechRecord)
        gap = record.lip_gap.astype(np.float32)
        self.wide_gap_mm = float(np.percentile(gap[self.valid], 95))
        self.most_shut_frame = int(np.where(self.valid, gap, np.inf).argmin())
        self.moods = _moods(record)

    def has(self, name: str) -> bool:
        return len(self.arrays.get(name, ())) > 0

    def at(
        self, name: str, times: Float[np.ndarray, "frames"]
    ) -> Float[np.ndarray, "frames *channels"]:
        """Interpolates an array between its valid frames, and reads only those around `times`."""
        seen = np.flatnonzero(self.valid)
        first, last = np.searchsorted(self.times[seen], [times.min(), times.max()])
        rows = seen[max(first - 1, 0) : last + 1]
        return curves.resample(self.arrays[name][rows].astype(np.float32), self.times[rows], times)


def _moods(record: Record) -> Float[np.ndarray, "spans 52"]:
    """Returns the mean expression of each span. Labelled speech has none."""
    means = np.zeros((len(record.spans), len(shapes.NAMES)), np.float32)
    for mean, span in zip(means, record.spans, strict=True):
        inside = record.valid & (record.times >= span.start) & (record.times < span.end)
        if inside.any() and not isinstance(record, SpeechRecord):
            mean[:] = record.weights[inside].mean(axis=0, dtype=np.float32) * shapes.EXPRESSIVE
    return means
