"""Weights and points as JSON and CSV."""

from pathlib import Path

import msgspec
import numpy as np

from emoanim.export.frames import Frames

FORMAT_VERSION = 1
_DECIMALS = 4
_POINT_DECIMALS = 2


def write_json(frames: Frames, path: Path) -> None:
    # Encoded row by row: an hour's weights would be 200 MB as Python floats.
    decimals = _DECIMALS if frames.points is None else _POINT_DECIMALS
    rows = [
        msgspec.Raw(msgspec.json.encode(row.astype(float).round(decimals).tolist()))
        for row in frames.values
    ]
    fps = frames.fps.numerator if frames.fps.denominator == 1 else float(frames.fps)
    document: dict[str, object] = {
        "version": FORMAT_VERSION,
        "fps": fps,
        "names": frames.names,
        "frames": rows,
    }
    if frames.points is not None:
        document |= {"frames": [[]] * len(rows), "points": rows}
    path.write_bytes(msgspec.json.encode(document) + b"\n")


def write_csv(frames: Frames, path: Path) -> None:
    np.savetxt(
        path,
        np.column_stack([frames.times, frames.values.astype(float).round(_DECIMALS)]),
        fmt=["%.6f"] + [f"%.{_DECIMALS}f"] * len(frames.names),
        delimiter=",",
        header=",".join(("time", *frames.names)),
        comments="",
    )
