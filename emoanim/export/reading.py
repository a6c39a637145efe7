"""Reading curves back: our own formats as people edit them, Live Link Face's and Azure's."""

import dataclasses
import io
import math
import warnings
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from emoanim import files, schema, tables
from emoanim.avatar import names
from emoanim.errors import InputError, InputWarning, located
from emoanim.export.livelink import CHANNELS, TIMECODE_RATE
from emoanim.export.tables import FORMAT_VERSION, HEAD_COLUMNS
from emoanim.face import landmarks, livelink_csv, shapes

_HEAD = [name.lower() for name in HEAD_COLUMNS]
_TIMES = ("time", "times", "timecode", "seconds", "timeseconds")
# Columns that hold no curve, or one that follows from the others.
_SPARE = {*tables.NOTES, "frame", "blendshapecount", *_TIMES}
_SPARE |= {name.lower() for name in CHANNELS[len(shapes.NAMES) :]}
_AZURE_FPS = 60
_SLACK = 0.02  # Phones report weights a little over 1.


@dataclasses.dataclass(frozen=True, eq=False)
class Curves:
    """A file's frames. It may state their rate, or their times, or neither."""

    weights: Float[np.ndarray, "frames 52"] | None
    head: Float[np.ndarray, "frames 3"] | None = None
    points: Float[np.ndarray, "frames 478 3"] | None = None
    fps: str | None = None
    times: Float[np.ndarray, "frames"] | None = None


def read_curves(path: Path) -> Curves:
    """Reads a file by its content. Shapes may come in any order, and those left out are 0."""
    data = files.read_bytes(path)
    if data.startswith((b"PK\x03\x04", b"\x93NUMPY")):
        with located(path):
            return _from_fields(_arrays(data))
    if b"\0" in data[:1000] and not data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InputError(f"{path} holds no curves. They are read from JSON, CSV, NPZ and NPY.")
    text = files.decode_text(data, str(path))
    with located(path):
        return _from_fields(_json(text)) if text.lstrip()[:1] in ("{", "[") else _from_table(text)


def _arrays(data: bytes) -> dict[str, Any]:
    try:
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        fields = {"weights": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, OSError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(f"it is no whole NumPy file of numbers: {error}") from None
    if isinstance(loaded, np.ndarray) and loaded.ndim == 3:
        return {"points": loaded}
    return {"names": shapes.NAMES} | {
        name: array.tolist() if name in ("version", "fps", "names") else array
        for name, array in fields.items()
    }


def _json(text: str) -> dict[str, Any]:
    document = files.parse_json(text, "it")
    parts = document if isinstance(document, list) else [document]
    if parts and all(isinstance(part, dict) and "BlendShapes" in part for part in parts):
        return _from_azure(parts)
    if not isinstance(document, dict):
        return {}
    theirs = {"exportfps": "fps", "facsnames": "names", "weightmat": "weights", "frames": "weights"}
    return {theirs.get(key.lower(), key.lower()): value for key, value in document.items()}


def _from_azure(events: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Joins the viseme events of Azure's voices. A row is ARKit's weights, and three rolls."""
    runs = [
        _numbers(event["BlendShapes"], "BlendShapes", len(shapes.NAMES) + 3) for event in events
    ]
    firsts = np.cumsum([0, *map(len, runs[:-1])]).tolist()
    if [event.get("FrameIndex", n) for event, n in zip(events, firsts, strict=True)] != firsts:
        raise InputError("its frames have gaps. Save all of Azure's events, in order, as one list.")
    weights = np.concatenate(runs)[:, : len(shapes.NAMES)]
    return {"names": shapes.NAMES, "weights": weights, "fps": _AZURE_FPS}


def _from_fields(fields: Mapping[str, Any]) -> Curves:
    schema.check_version(dict(fields), FORMAT_VERSION, "it")
    fps = str(fields["fps"]) if "fps" in fields else None
    if "points" in fields:
        return Curves(None, None, _numbers(fields["points"], "points", landmarks.COUNT, 3), fps)
    stated = fields.get("names")
    if "weights" not in fields or not isinstance(stated, list | tuple):
        raise InputError("it holds no curves, which need 'names' and 'frames'")
    weights = _numbers(fields["weights"], "frames", len(stated))
    head = None if fields.get("head") is None else _numbers(fields["head"], "head", 3)
    if head is not None and len(head) != len(weights):
        raise InputError(f"it has {len(weights)} frames of weights, and {len(head)} of the head")
    columns = files.unique_keys(list(zip(map(str, stated), weights.T, strict=True)))
    return Curves(_by_shape(columns), head, None, fps)


def _numbers(rows: Any, name: str, *size: int) -> np.ndarray:
    try:
        with np.errstate(over="ignore"):
            array = np.array(rows, np.float32)
    except (ValueError, TypeError, OverflowError):
        array = np.zeros(0, np.float32)
    if array.shape[1:] != size or not len(array) or not np.isfinite(array).all():
        wanted = " by ".join(map(str, size))
        raise InputError(f"{name!r} must hold one or more rows, each of {wanted} numbers")
    return array


def _from_table(text: str) -> Curves:
    # With every shape among the aliases, one that has two columns is refused.
    aliases = dict.fromkeys(_TIMES, "time") | {name.lower(): name.lower() for name in shapes.NAMES}
    found = (tables.find_table(text, "it", key, aliases) for key in ("time", "jawopen"))
    if not (rows := next(filter(None, found), None)):
        raise InputError("it holds no curves: a table needs rows under 'time' and shapes' names")
    headers = list(dict.fromkeys(name for row in rows for name in row.cells))
    columns = {name: name for name in headers if name not in _SPARE}
    head_scale, times = np.ones(3), None
    if livelink_csv.has_timecode(rows[0].cells.get("time", "")):
        times = _take_times(rows)
        labels = livelink_csv.columns_of(text.splitlines()[: rows[0].line])
        true_names = dict(zip(labels, map(str.lower, shapes.NAMES), strict=True))
        columns = {true_names.get(label, label): label for label in columns}
        head_scale = np.degrees(livelink_csv.HEAD_SIGNS)
    elif "time" in headers:
        times = np.array(
            [tables.number(row.cells.get("time", "").removesuffix("s")) for row in rows]
        )
    if times is not None:
        is_bad = ~np.isfinite(times) | (np.diff(times, prepend=0) < 0)
        if is_bad.any():
            line = rows[is_bad.argmax()].line
            raise InputError(f"line {line} needs a time, from 0 on and after the one before it")

    clock = np.arange(len(rows), dtype=float) if times is None else times
    weights = _by_shape({name: _column(rows, label, clock) for name, label in columns.items()
                         if _shapes_named(name)}, list(columns))  # fmt: skip
    head = head_scale * np.column_stack([_column(rows, name, clock) for name in _HEAD])
    return Curves(weights, head if set(_HEAD) & set(headers) else None, times=times)


def _take_times(rows: Sequence[tables.Row]) -> Float[np.ndarray, "frames"]:
    """Reads timecodes at our own rate if that fits, since a short take may not show its rate."""
    codes = [f"{row.cells.get('time', '')};" for row in rows]
    times = livelink_csv.times_of(codes, TIMECODE_RATE)
    is_even = len(times) < 3 or np.ptp(np.diff(times)) < 1e-3
    return times if is_even else livelink_csv.times_of(codes)


def _column(
    rows: Sequence[tables.Row], name: str, clock: Float[np.ndarray, "frames"]
) -> Float[np.ndarray, "frames"]:
    """Reads one column, and interpolates its empty cells from those above and below."""
    keys = [(index, row) for index, row in enumerate(rows) if row.cells.get(name)]
    values = [tables.number(row.cells[name]) for _, row in keys]
    for (_, row), value in zip(keys, values, strict=True):
        if not math.isfinite(value):
            raise InputError(f"line {row.line}: {row.cells[name][:40]!r} is no number, for {name}")
    return np.interp(clock, clock[[i for i, _ in keys]], values) if keys else np.zeros(len(rows))


def _shapes_named(name: str) -> list[int]:
    return [shapes.INDEX[shape] for shape in names.meaning(name)[0] if shape in shapes.INDEX]


def _by_shape(
    columns: Mapping[str, np.ndarray], stated: Sequence[str] = ()
) -> Float[np.ndarray, "frames 52"]:
    """Lays columns out as the 52 weights. A name without a side sets both."""
    places = {name: _shapes_named(name) for name in stated or columns}
    if not any(places.values()):
        raise InputError("it names none of ARKit's shapes, such as jawOpen")
    if unknown := [name[:40] for name, indexes in places.items() if not indexes]:
        note = f"these are no ARKit shapes, and are left out: {', '.join(unknown[:8])}"
        warnings.warn(note, InputWarning, stacklevel=4)
    weights = np.zeros((len(next(iter(columns.values()))), len(shapes.NAMES)))
    for name in sorted(columns, key=lambda name: -len(places[name])):
        weights[:, places[name]] = columns[name][:, None]
    if not -_SLACK <= weights.min() <= weights.max() <= 1 + _SLACK:
        note = f"the weights run from {weights.min():g} to {weights.max():g}, and are cut to 0 to 1"
        warnings.warn(note, InputWarning, stacklevel=4)
    return weights.clip(0, 1).astype(np.float32)
