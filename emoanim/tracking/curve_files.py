"""Files of blendshape curves, which stand in for tracking: BEAT's JSON, our formats, and takes."""

import contextlib
import functools
import posixpath
import re
import tempfile
import warnings
from pathlib import Path

import msgspec
import numpy as np
from jaxtyping import Float

from emoanim import files, storage, tables
from emoanim.errors import InputError
from emoanim.export.reading import Curves, read_curves
from emoanim.tracking import livelink
from emoanim.tracking.track import Face, face_of_curves, rows_within

SUFFIXES = (".csv", ".json", ".npz")
_FIELDS = (b'"names"', b'"weights"', b'"frames"', b'"facsnames"', b'"weightmat"')


class _BeatFrame(msgspec.Struct):
    weights: list[float]
    time: float


class _Beat(msgspec.Struct):
    names: list[str]
    frames: list[_BeatFrame]


def holds_curves(location: str, first_bytes: bytes) -> bool:
    """Tells whether a file with one of `SUFFIXES` starts as a file of curves does."""
    text, name = _plain(first_bytes), location.lower()
    if name.endswith(".json"):
        return any(field in text for field in _FIELDS)
    if name.endswith(".npz"):
        return any(member in first_bytes for member in (b"names.npy", b"weights.npy", b"fps.npy"))
    return re.search(rb'(?m)(^|[,;\t])[" ]*jaw[_ ]?open[" ]*([,;\t\r]|$)', text) is not None


def read_stretch(location: str, start: float, end: float) -> Face:
    """Reads the frames from `start` to `end` seconds, timed from `start`."""
    data = storage.read(location)
    if _is_take(data):
        return livelink.read_take(data, start, end)
    times, weights, _ = _parsed(data, location)
    inside = rows_within(times, start, end)
    return face_of_curves(times[inside] - start, weights[inside])


def remarks(location: str, sound_seconds: float) -> list[str]:
    """Returns what `clips.csv` should say of the file, such as the shapes that are left out."""
    data = storage.read(location)
    if _is_take(data):
        return []
    times, _, notes = _parsed(data, location)
    if abs(times.max() - sound_seconds) > max(1, 0.05 * sound_seconds):
        return [
            *notes,
            f"the curves last {times.max():.1f} s, and their sound {sound_seconds:.1f} s",
        ]
    return notes


def _plain(data: bytes) -> bytes:
    return data.lower().replace(b"\0", b"")  # Which is enough to find ASCII words in UTF-16.


def _is_take(data: bytes) -> bool:
    return livelink.is_take(_plain(data[:4096]))


@functools.lru_cache(maxsize=1)  # A long file is read for each of its segments.
def _parsed(
    data: bytes, location: str
) -> tuple[Float[np.ndarray, "frames"], Float[np.ndarray, "frames 52"], list[str]]:
    """Returns the times, the weights, and the reader's warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        return *_frames(data, location), [str(warning.message) for warning in caught or ()]


def _frames(
    data: bytes, location: str
) -> tuple[Float[np.ndarray, "frames"], Float[np.ndarray, "frames 52"]]:
    name, times = posixpath.basename(location), None
    if name.lower().endswith(".json"):
        with contextlib.suppress(msgspec.DecodeError, RecursionError):  # Then it isn't BEAT's.
            beat = msgspec.json.decode(files.decode_text(data, name), type=_Beat, strict=False)
            times = np.array([frame.time for frame in beat.frames])
            rows = [frame.weights for frame in beat.frames]
            data = msgspec.json.encode({"names": beat.names, "frames": rows})
    curves = _read(data, name)
    if curves.weights is None:
        raise InputError("unusable curves: they are landmarks, and not blendshape weights")
    times = curves.times if times is None else times
    if times is not None:
        return times, curves.weights
    numerator, _, denominator = (curves.fps or "").partition("/")
    with np.errstate(all="ignore"):
        fps = np.divide(tables.number(numerator), tables.number(denominator or "1"))
    if not 0 < fps < np.inf:
        raise InputError("unusable curves: they state no times, and no frame rate as 'fps'")
    return np.arange(len(curves.weights)) / fps, curves.weights


def _read(data: bytes, name: str) -> Curves:
    """Reads curves through a local copy, since `data` may be from an object store."""
    with tempfile.TemporaryDirectory() as folder:
        files.write_bytes(copy := Path(folder, "curves"), data)
        try:
            return read_curves(copy)
        except InputError as error:
            raise InputError(f"unusable curves: {str(error).replace(str(copy), name)}") from None
