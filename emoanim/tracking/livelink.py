"""Takes recorded by Live Link Face, whose CSV stands in for tracking."""

import math
import re

import numpy as np
from jaxtyping import Float

from emoanim import files, tables
from emoanim.errors import InputError
from emoanim.face import framing, landmarks, shapes
from emoanim.tracking.track import Face

_NAME = "the take"
_TIMECODE = re.compile(r"(\d+):(\d+):(\d+)[:;](\d+(?:\.\d+)?)")
_TIMECODE_RATES = (24, 25, 30, 50, 60)
_DAY_SECONDS = 86_400


def is_take(first_bytes: bytes) -> bool:
    return b"timecode" in first_bytes.lower() and b"jawopen" in first_bytes.lower()


def read_take(data: bytes, start: float, end: float) -> Face:
    """The rows from `start` to `end` seconds after the first, timed from `start`."""
    rows = tables.read_table(files.decode_text(data, _NAME), _NAME, "timecode", {})
    if not rows:
        raise InputError("the take has no rows")
    times = _times(rows)
    inside = np.flatnonzero((times >= start) & (times < end))
    inside = inside[np.unique(times[inside], return_index=True)[1]]
    names = [name.lower() for name in shapes.NAMES]
    scores = np.array([_numbers(rows[i], names) for i in inside]).reshape(-1, len(names))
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


def _times(rows: list[tables.Row]) -> Float[np.ndarray, "rows"]:
    """From the timecodes, since the app drops rows. The highest frame number gives the rate."""
    fields = []
    for row in rows:
        match = _TIMECODE.fullmatch(row.cells.get("timecode", "").replace(",", "."))
        if match is None:
            raise InputError(f"line {row.line} of the take has no timecode like 13:13:04:31.652")
        fields.append([float(part) for part in match.groups()])
    hours, minutes, seconds, frames = np.array(fields).T
    rate = next((rate for rate in _TIMECODE_RATES if frames.max() < rate), np.ceil(frames.max()))
    clock = hours * 3600 + minutes * 60 + seconds + frames / rate
    return (clock - clock[0]) % _DAY_SECONDS


def _numbers(row: tables.Row, names: list[str]) -> list[float]:
    numbers = [tables.number(row.cells.get(name, "")) for name in names]
    for name, number in zip(names, numbers, strict=True):
        if not math.isfinite(number):
            raise InputError(f"line {row.line} of the take has no number for {name}")
    return numbers
