"""Weights and points as JSON and CSV."""

from pathlib import Path

import msgspec
import numpy as np

from emoanim.export.frames import Frames

FORMAT_VERSION = 1
_DECIMALS = 4
_POINT_DECIMALS = 2
_HEAD_COLUMNS = ("headYaw", "headPitch", "headRoll")


def write_json(frames: Frames, path: Path) -> None:
    rows = _encoded(frames.values, _DECIMALS if frames.points is None else _POINT_DECIMALS)
    fps = frames.fps.numerator if frames.fps.denominator == 1 else float(frames.fps)
    document: dict[str, object] = {
        "version": FORMAT_VERSION,
        "fps": fps,
        "names": frames.names,
        "frames": rows,
    }
    if frames.points is not None:
        document |= {"frames": [[]] * len(rows), "points": rows}
    if frames.head is not None:
        document["head"] = _encoded(frames.head, _DECIMALS)
    path.write_bytes(msgspec.json.encode(document) + b"\n")


def write_csv(frames: Frames, path: Path) -> None:
    names, values = frames.names, frames.values
    if frames.head is not None:
        names, values = names + _HEAD_COLUMNS, np.hstack([values, frames.head])
    np.savetxt(
        path,
        np.column_stack([frames.times, values.astype(float).round(_DECIMALS)]),
        fmt=["%.6f"] + [f"%.{_DECIMALS}f"] * len(names),
        delimiter=",",
        header=",".join(("time", *names)),
        comments="",
    )


def _encoded(rows: np.ndarray, decimals: int) -> list[msgspec.Raw]:
    """Row by row: an hour's weights would be 200 MB as Python floats."""
    return [
        msgspec.Raw(msgspec.json.encode(row.astype(float).round(decimals).tolist())) for row in rows
    ]
