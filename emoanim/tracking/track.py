"""The raw track of up to 30 s of a clip, as the cache stores it."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, Int, Int16, UInt8

from emoanim import schema, tensors
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.face import framing, landmarks

# Part of every cached track's name: raise it when tracking would give other results.
TRACKER_VERSION = 2
SLACK_SECONDS = 1e-4  # Times are float32, so a frame at an edge may seem to be just before it.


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
    # It isn't stored, and is empty until `occlusion.marked` has looked at the portraits.
    is_mouth_hidden: Bool[np.ndarray, "checked"] = dataclasses.field(
        default_factory=lambda: np.zeros(0, bool)
    )

    def between(self, start: float, end: float) -> "Face":
        frames = _slice(self.times, start, end)
        shown = _slice(self.portrait_times, start, end)
        parts = {name: array[frames] for name, array in vars(self).items()}
        parts["times"] = parts["times"] - np.float32(start)
        parts["portrait_times"] = self.portrait_times[shown] - np.float32(start)
        parts["portraits"] = self.portraits[shown]
        return Face(**parts)


def _slice(times: Float[np.ndarray, "rows"], start: float, end: float) -> slice:
    return slice(*np.searchsorted(times + SLACK_SECONDS, [start, end]))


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

    def between(self, start: float, end: float) -> "Track":
        """Returns a part, timed from its start, with only the faces that are in it."""
        start, end = round(start, 3), round(end, 3)
        faces = (face.between(start, end) for face in self.faces)
        return Track(
            self.audio[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)],
            self.times[_slice(self.times, start, end)] - np.float32(start),
            [face for face in faces if len(face.times)],
        )


class _Header(schema.Struct, frozen=True):
    version: int
    portrait_sizes: list[list[int]]


_ARRAYS = [
    field.name
    for field in dataclasses.fields(Face)
    if field.name not in ("portraits", "is_mouth_hidden")
]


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
