"""The raw track of one segment, as the cache stores it."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int, Int16, UInt8

from emoanim import schema, tensors
from emoanim.face import framing, landmarks

# Part of every cache key: raise it when tracking would give other results.
TRACKER_VERSION = 1


@dataclasses.dataclass(frozen=True, eq=False)
class Face:
    """One face within one shot. Those from files of curves have no landmarks or pictures."""

    times: Float[np.ndarray, "frames"]  # Those of the frames in which it was found.
    scores: Float[np.ndarray, "frames 52"]
    head: Float[np.ndarray, "frames 3"]
    landmarks: Float[np.ndarray, "tracked 478 3"]  # In millimetres, as the camera sees them.
    eye_span_pixels: Float[np.ndarray, "tracked"]
    crops: UInt8[np.ndarray, "cropped 64 64 3"]
    portrait_times: Float[np.ndarray, "portraits"]
    portraits: Sequence[bytes]  # JPEG


def rows_within(
    times: Float[np.ndarray, "rows"], start: float, end: float
) -> Int[np.ndarray, "frames"]:
    """Returns the rows from `start` to `end` in order of time, with the first of any that tie."""
    inside = np.flatnonzero((times >= start) & (times < end))
    return inside[np.unique(times[inside], return_index=True)[1]]


def face_of_curves(
    times: Float[np.ndarray, "frames"], weights: Float[np.ndarray, "frames 52"]
) -> Face:
    size = framing.CROP.pixels
    return Face(
        times=times.astype(np.float32),
        scores=np.clip(weights, 0, 1).astype(np.float16),
        head=np.zeros((len(times), 3), np.float16),  # Programs disagree on the unit and the signs.
        landmarks=np.zeros((0, landmarks.COUNT, 3), np.float16),
        eye_span_pixels=np.zeros(0, np.float32),
        crops=np.zeros((0, size, size, 3), np.uint8),
        portrait_times=np.zeros(0, np.float32),
        portraits=[],
    )


@dataclasses.dataclass(frozen=True, eq=False)
class Track:
    """Times are in seconds from the first sample of `audio`."""

    audio: Int16[np.ndarray, "samples"]
    times: Float[np.ndarray, "frames"]
    faces: Sequence[Face]

    @property
    def samples(self) -> Float[np.ndarray, "samples"]:
        return self.audio.astype(np.float32) / 32768


class _Header(schema.Struct, frozen=True):
    version: int
    portrait_sizes: list[list[int]]


_ARRAYS = [field.name for field in dataclasses.fields(Face) if field.name != "portraits"]


def encode(track: Track) -> bytes:
    arrays = {"audio": track.audio, "times": track.times}
    for index, face in enumerate(track.faces):
        arrays |= {f"{index}/{name}": getattr(face, name) for name in _ARRAYS}
        arrays[f"{index}/portraits"] = np.frombuffer(b"".join(face.portraits), np.uint8)
    sizes = [[len(portrait) for portrait in face.portraits] for face in track.faces]
    return tensors.pack(arrays, _Header(TRACKER_VERSION, sizes))


def decode(data: bytes, source: str) -> Track:
    arrays, header = tensors.unpack_with_header(data, _Header, TRACKER_VERSION, source)
    faces = []
    for index, sizes in enumerate(header.portrait_sizes):
        pieces = np.split(arrays[f"{index}/portraits"], np.cumsum(sizes, dtype=int))[:-1]
        fields = {name: arrays[f"{index}/{name}"] for name in _ARRAYS}
        faces.append(Face(**fields, portraits=[piece.tobytes() for piece in pieces]))
    return Track(arrays["audio"], arrays["times"], faces)
