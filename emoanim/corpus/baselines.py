"""What is pooled of a speaker. The data set keeps it, so that a later batch can add to it."""

import contextlib
import dataclasses
import hashlib
from collections.abc import Sequence

import numpy as np

from emoanim import schema, storage, tensors
from emoanim.errors import InputError
from emoanim.labellers.moments import Moments
from emoanim.labels.calibration import RestingFace

FOLDER = "speakers"
_VERSION = 1
_PORTRAITS = 6


@dataclasses.dataclass(frozen=True, eq=False)
class Baseline:
    rest: RestingFace
    expressions: Moments  # What the recogniser observed.
    portraits: Sequence[bytes] = ()  # JPEG, for the report.


class _Header(schema.Struct, frozen=True):
    version: int
    portraits: list[bytes]


def file_name(speaker: str) -> str:
    """Returns a speaker's file, from the data set's folder. A name may hold any character."""
    return f"{FOLDER}/{hashlib.sha256(speaker.encode(errors='replace')).hexdigest()[:20]}"


def write(baseline: Baseline, speaker: str, folder: str) -> None:
    parts = vars(baseline.rest) | {"expressions": baseline.expressions}
    arrays = {name: np.stack(dataclasses.astuple(moments)) for name, moments in parts.items()}
    count = len(baseline.portraits)
    spread = np.linspace(0, count - 1, min(count, _PORTRAITS)).round().astype(int)
    header = _Header(_VERSION, [baseline.portraits[number] for number in spread])
    storage.write(storage.join(folder, file_name(speaker)), tensors.pack(arrays, header))


def read(speaker: str, folder: str) -> Baseline | None:
    location = storage.join(folder, file_name(speaker))
    with contextlib.suppress(FileNotFoundError, InputError):
        data = storage.read(location)
        arrays, header = tensors.unpack_with_header(data, _Header, _VERSION, location)
        parts = {name: Moments(*array) for name, array in arrays.items()}
        expressions = parts.pop("expressions")
        return Baseline(RestingFace(**parts), expressions, header.portraits)
    return None
