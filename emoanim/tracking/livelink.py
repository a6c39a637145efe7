"""Takes recorded by Live Link Face, whose CSV stands in for tracking."""

import math

import numpy as np

from emoanim import files, tables
from emoanim.errors import InputError
from emoanim.face import framing, landmarks, takes
from emoanim.tracking.track import Face

_NAME = "the take"
# Part of a take's cache key: raise it when the same take would give other results.
READER_VERSION = 2


def is_take(first_bytes: bytes) -> bool:
    return b"timecode" in first_bytes.lower() and b"jawopen" in first_bytes.lower()


def read_take(data: bytes, start: float, end: float) -> Face:
    """The rows from `start` to `end` seconds after the first, timed from `start`."""
    lines = files.decode_text(data, _NAME).splitlines()
    times = takes.times_of(lines)
    inside = np.flatnonzero((times >= start) & (times < end))
    inside = inside[np.unique(times[inside], return_index=True)[1]]
    # An hour has 13 million cells, so the rows of other segments are blanked before parsing.
    is_read = np.isnan(times)
    is_read[inside] = True
    text = "\n".join(line if read else "" for line, read in zip(lines, is_read, strict=True))
    rows = {row.line - 1: row for row in tables.read_table(text, _NAME, "timecode", {})}
    if untimed := [row.line for index, row in rows.items() if np.isnan(times[index])]:
        raise InputError(f"line {untimed[0]} of the take has no timecode like 13:13:04:31.652")
    names = takes.columns_of(lines)
    scores = np.array([_numbers(rows[i], names) for i in inside.tolist()]).reshape(-1, len(names))
    size = framing.CROP.pixels
    return Face(
        times=(times[inside] - start).astype(np.float32),
        scores=np.clip(scores, 0, 1).astype(np.float16),
        head=np.zeros((len(inside), 3), np.float16),  # The app's angles have no stated unit.
        landmarks=np.zeros((0, landmarks.COUNT, 3), np.float16),
        eye_span_pixels=np.zeros(0, np.float32),
        crops=np.zeros((0, size, size, 3), np.uint8),
        portrait_times=np.zeros(0, np.float32),
        portraits=[],
    )


def _numbers(row: tables.Row, names: list[str]) -> list[float]:
    cells = {"tongueout": "0"} | row.cells  # Many trackers see no tongue, and leave it out.
    numbers = [tables.number(cells.get(name, "")) for name in names]
    for name, number in zip(names, numbers, strict=True):
        if not math.isfinite(number):
            raise InputError(f"line {row.line} of the take has no number for {name}")
    return numbers
