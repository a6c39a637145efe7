"""Takes recorded by Live Link Face, whose CSV stands in for tracking."""

import math

import numpy as np

from emoanim import files, tables
from emoanim.errors import InputError
from emoanim.face import livelink_csv
from emoanim.tracking.track import Face, face_of_curves, rows_within

_NAME = "the take"
# Part of a take's cache key: raise it when the same take would give other results.
READER_VERSION = 2


def is_take(first_bytes: bytes) -> bool:
    return b"timecode" in first_bytes.lower() and b"jawopen" in first_bytes.lower()


def read_take(data: bytes, start: float, end: float) -> Face:
    """Reads the rows from `start` to `end` seconds after the first, timed from `start`."""
    lines = files.decode_text(data, _NAME).splitlines()
    times = livelink_csv.times_of(lines)
    inside = rows_within(times, start, end)
    # An hour has 13 million cells, so the rows of other segments are blanked before parsing.
    is_read = np.isnan(times)
    is_read[inside] = True
    text = "\n".join(line if read else "" for line, read in zip(lines, is_read, strict=True))
    rows = {row.line - 1: row for row in tables.read_table(text, _NAME, "timecode", {})}
    if untimed := [row.line for index, row in rows.items() if np.isnan(times[index])]:
        raise InputError(f"line {untimed[0]} of the take has no timecode like 13:13:04:31.652")
    names = livelink_csv.columns_of(lines)
    # Many trackers see only some of the shapes. With no jaw there is no speech to learn.
    stated = {"jawopen", *(name for row in rows.values() for name in row.cells)}
    absent = {name: "0" for name in names if name not in stated} | {"tongueout": "0"}
    numbers = [_numbers(rows[index], names, absent) for index in inside.tolist()]
    scores = np.array(numbers).reshape(-1, len(names))
    return face_of_curves(times[inside] - start, scores)


def _numbers(row: tables.Row, names: list[str], absent: dict[str, str]) -> list[float]:
    cells = absent | row.cells
    numbers = [tables.number(cells.get(name, "")) for name in names]
    for name, number in zip(names, numbers, strict=True):
        if not math.isfinite(number):
            raise InputError(f"line {row.line} of the take has no number for {name}")
    return numbers
