"""Weights and points as JSON, CSV and NumPy arrays, and the timeline, words and phones as text."""

import io
import warnings
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from emoanim.errors import InputWarning
from emoanim.export.frames import Frames
from emoanim.export.staging import Staging
from emoanim.face import oculus
from emoanim.tables import table_bytes
from emoanim.timeline.spans import as_text

FORMAT_VERSION = 1
_DECIMALS = 4
_POINT_DECIMALS = 2
_ROWS_AT_ONCE = 256
_PUNCTUATION = '.,;:!?"()…“”。，、；：！？（）《》「」'  # noqa: RUF001
HEAD_COLUMNS = ("headYaw", "headPitch", "headRoll")


def write_json(frames: Frames, path: Path, _: Staging) -> None:
    rows = json_rows(frames.values, _DECIMALS if frames.points is None else _POINT_DECIMALS)
    document: dict[str, object] = {
        "version": FORMAT_VERSION,
        "fps": _fps(frames),
        "names": frames.names,
        "frames": rows,
    }
    if frames.points is not None:
        document |= {"frames": [[]] * len(frames), "points": rows}
    if frames.head is not None:
        document["head"] = json_rows(frames.head)
    path.write_bytes(msgspec.json.encode(document) + b"\n")


def write_csv(frames: Frames, path: Path, _: Staging) -> None:
    names, values = frames.names, frames.values
    if frames.head is not None:
        names, values = names + HEAD_COLUMNS, np.hstack([values, frames.head])
    _write_table(path, frames.times, names, values)


def write_visemes(frames: Frames, path: Path, _: Staging) -> None:
    names = tuple(f"viseme_{name}" for name in oculus.NAMES)
    _write_table(path, frames.times, names, oculus.from_weights(frames.values))


def _write_table(path: Path, times: np.ndarray, names: tuple[str, ...], values: np.ndarray) -> None:
    np.savetxt(
        path,
        np.column_stack([times, values.astype(float).round(_DECIMALS)]),
        fmt=["%.6f"] + [f"%.{_DECIMALS}f"] * len(names),
        delimiter=",",
        header=",".join(("time", *names)),
        comments="",
    )


def write_audio2face(frames: Frames, path: Path, _: Staging) -> None:
    document = {
        "exportFps": _fps(frames),
        "trackPath": frames.sound.name,
        "numPoses": len(frames.names),
        "numFrames": len(frames),
        "facsNames": frames.names,
        "weightMat": json_rows(frames.values),
    }
    path.write_bytes(msgspec.json.encode(document) + b"\n")


def write_npz(frames: Frames, path: Path, _: Staging) -> None:
    arrays: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "fps": float(frames.fps),
        "times": frames.times,
        "names": np.array(frames.names, str),
        "weights": frames.weights,
        "head": frames.head,
        "points": frames.points,
    }
    with path.open("wb") as file:
        np.savez(file, **{name: array for name, array in arrays.items() if array is not None})


def write_npy(frames: Frames, path: Path, _: Staging) -> None:
    # Given a real file, NumPy writes through C's buffer, and misses a failure of its last flush.
    np.save(content := io.BytesIO(), frames.values)
    path.write_bytes(content.getbuffer())


def write_timeline(frames: Frames, path: Path, _: Staging) -> None:
    path.write_bytes(as_text(frames.spans + frames.cues).encode())


def write_words(frames: Frames, path: Path, _: Staging) -> None:
    rows = [(word.strip(_PUNCTUATION), start, end) for word, start, end in frames.words]
    _write_timed(path, "word", rows)


def write_phones(frames: Frames, path: Path, _: Staging) -> None:
    if not frames.phones:
        note = "the table of phones is empty, since only the words have times"
        warnings.warn(note, InputWarning, stacklevel=2)
    _write_timed(path, "phone", frames.phones)


def _write_timed(path: Path, label: str, rows: list[tuple[str, float, float]]) -> None:
    rounded = [(name, round(start, 3), round(end, 3)) for name, start, end in rows]
    path.write_bytes(table_bytes((label, "start", "end"), rounded, "\t"))


def _fps(frames: Frames) -> float:
    return frames.fps.numerator if frames.fps.denominator == 1 else float(frames.fps)


def json_rows(rows: np.ndarray, decimals: int = _DECIMALS) -> list[msgspec.Raw]:
    """Encodes rows a run at a time, since an hour's weights would be 200 MB as Python floats."""
    runs = np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
    lists = (msgspec.json.encode(run.astype(float).round(decimals).tolist()) for run in runs)
    return [msgspec.Raw(text[1:-1]) for text in lists]
