"""A record as training reads it: a small summary, and then its arrays a window at a time."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from emoanim import curves
from emoanim.dataset.record import Record, SpeechRecord
from emoanim.face import shapes
from emoanim.schema import Struct
from emoanim.timeline.spans import Span

_SKIPPED_BYTES = 1 << 15  # A gap this wide between the wanted rows is worth a second request.


class Summary(Struct, frozen=True):
    """What any window needs to know of its whole record. It is stored, with its arrays as bytes."""

    seconds: float
    spans: list[Span]
    times: bytes
    valid: bytes
    rest_scores: bytes
    sounding: bytes
    moods: bytes  # The mean expression of each span. Labelled speech has none.
    wide_gap_mm: float
    most_shut_frame: int


def summarise(record: Record) -> Summary:
    moods = np.zeros((len(record.spans), len(shapes.NAMES)), np.float32)
    for mood, span in zip(moods, record.spans, strict=True):
        inside = record.valid & (record.times >= span.start) & (record.times < span.end)
        if inside.any() and not isinstance(record, SpeechRecord):
            mood[:] = record.weights[inside].mean(axis=0, dtype=np.float32) * shapes.EXPRESSIVE
    gap, is_seen = record.lip_gap.astype(np.float32), record.valid.any()
    return Summary(
        seconds=record.seconds,
        spans=record.spans,
        times=record.times.astype(np.float32).tobytes(),
        valid=record.valid.tobytes(),
        rest_scores=record.rest_scores.astype(np.float16).tobytes(),
        sounding=record.sounding.tobytes(),
        moods=moods.tobytes(),
        wide_gap_mm=float(np.percentile(gap[record.valid], 95)) if is_seen else 0.0,
        most_shut_frame=int(np.where(record.valid, gap, np.inf).argmin()) if is_seen else 0,
    )


class Column:
    """One of a record's arrays, left in its shard. Indexing it reads only the rows it names."""

    def __init__(
        self, read: Callable[[int, int], bytes], start: int, dtype: type, shape: tuple[int, ...]
    ) -> None:
        self._read, self._start, self._dtype, self._shape = read, start, dtype, shape
        self._row_bytes = np.dtype(dtype).itemsize * math.prod(shape[1:])

    def __len__(self) -> int:
        return self._shape[0]

    def __getitem__(self, rows: slice | Int[np.ndarray, "rows"]) -> np.ndarray:
        if isinstance(rows, slice):
            return self._between(*rows.indices(len(self))[:2])
        wanted, order = np.unique(rows, return_inverse=True)
        gaps = np.flatnonzero((np.diff(wanted) - 1) * self._row_bytes > _SKIPPED_BYTES)
        runs = np.split(wanted, gaps + 1)
        parts = [self._between(int(run[0]), int(run[-1]) + 1)[run - run[0]] for run in runs]
        return np.concatenate(parts)[order]

    def _between(self, first: int, end: int) -> np.ndarray:
        count, size = max(end - first, 0), self._row_bytes
        data = self._read(self._start + first * size, count * size) if count else b""
        return np.frombuffer(data, self._dtype).reshape(count, *self._shape[1:])


class RecordView:
    """A record's summary, with arrays that are either `Column`s or in memory."""

    def __init__(self, summary: Summary, speaker: str, arrays: Mapping[str, Any]) -> None:
        self.speaker, self.arrays, self.is_speech = speaker, arrays, "hints" in arrays
        self.seconds, self.spans = summary.seconds, summary.spans
        self.times = np.frombuffer(summary.times, np.float32)
        self.valid = np.frombuffer(summary.valid, bool)
        self.rest_scores = np.frombuffer(summary.rest_scores, np.float16)
        self.sounding = np.frombuffer(summary.sounding, bool)
        self.moods = np.frombuffer(summary.moods, np.float32).reshape(-1, len(shapes.NAMES))
        self.wide_gap_mm, self.most_shut_frame = summary.wide_gap_mm, summary.most_shut_frame

    @classmethod
    def of(cls, record: Record) -> "RecordView":
        return cls(summarise(record), record.speaker, vars(record))

    def has(self, name: str) -> bool:
        return len(self.arrays.get(name, ())) > 0

    def at(
        self, name: str, times: Float[np.ndarray, "frames"]
    ) -> Float[np.ndarray, "frames *channels"]:
        """Interpolates an array between its valid frames, and reads only those around `times`."""
        seen = np.flatnonzero(self.valid)
        after = np.searchsorted(self.times[seen], times)
        rows = np.unique(seen.take(np.concatenate([after - 1, after]), mode="clip"))
        return curves.resample(self.arrays[name][rows].astype(np.float32), self.times[rows], times)
