"""Weights as JSON and CSV."""

from pathlib import Path

import msgspec
import numpy as np

from emoanim.export.frames import Frames

FORMAT_VERSION = 1
_DECIMALS = 4


def write_json(frames: Frames, path: Path) -> None:
    # Encoded row by row: an hour's weights would be 200 MB as Python floats.
    rows = [
        msgspec.Raw(msgspec.json.encode(row.tolist()))
        for row in frames.weights.astype(float).round(_DECIMALS)
    ]
    fps = frames.fps.numerator if frames.fps.denominator == 1 else float(frames.fps)
    document = {"version": FORMAT_VERSION, "fps": fps, "names": frames.names, "frames": rows}
    path.write_bytes(msgspec.json.encode(document) + b"\n")


def write_csv(frames: Frames, path: Path) -> None:
    np.savetxt(
        path,
        np.column_stack([frames.times, frames.weights.astype(float).round(_DECIMALS)]),
        fmt=["%.6f"] + [f"%.{_DECIMALS}f"] * len(frames.names),
        delimiter=",",
        header=",".join(("time", *frames.names)),
        comments="",
    )
