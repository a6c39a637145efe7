"""One person's frames in a track, which is what the solver and the recognisers read."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, UInt8

from emoanim.face import framing, landmarks, mouth, shapes
from emoanim.tracking.track import Face, Track

# Beyond these, MediaPipe's scores say more about the view than about the face.
MAX_YAW, MAX_PITCH = 45, 35
MIN_EYE_SPAN_PIXELS = 24


@dataclasses.dataclass(frozen=True, eq=False)
class Subject:
    """One person's tracked face, with its sound. Frames that aren't `valid` hold zeros."""

    audio: Float[np.ndarray, "samples"]
    times: Float[np.ndarray, "frames"]
    valid: Bool[np.ndarray, "frames"]
    scores: Float[np.ndarray, "frames 52"]
    head: Float[np.ndarray, "frames 3"]
    lip_gap: Float[np.ndarray, "frames"]
    landmarks: Float[np.ndarray, "tracked 478 3"]
    crops: UInt8[np.ndarray, "cropped 64 64 3"]
    portraits: Sequence[tuple[float, bytes]]

    @property
    def level_landmarks(self) -> Float[np.ndarray, "tracked 478 3"]:
        return landmarks.facing_forward(self.landmarks, self.head[: len(self.landmarks)])

    @property
    def frame_seconds(self) -> float:
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else 0.0

    @property
    def valid_seconds(self) -> float:
        return int(self.valid.sum()) * self.frame_seconds


def is_turned(face: Face) -> Bool[np.ndarray, "frames"]:
    return (np.abs(face.head[:, :2]) > [MAX_YAW, MAX_PITCH]).any(axis=1)


def is_usable(face: Face) -> Bool[np.ndarray, "frames"]:
    is_large = face.eye_span_pixels >= MIN_EYE_SPAN_PIXELS if len(face.landmarks) else True
    is_shown = ~face.is_mouth_hidden if len(face.is_mouth_hidden) else True
    return ~is_turned(face) & is_large & is_shown


def subject_of(track: Track, face_numbers: Sequence[int]) -> Subject:
    # Where two faces overlap in time, the longer one is written last, and wins.
    faces = sorted((track.faces[number] for number in face_numbers), key=lambda f: len(f.times))
    count, size = len(track.times), framing.CROP.pixels
    valid = np.zeros(count, bool)
    shapes_by_name = {
        "scores": (len(shapes.NAMES),),
        "head": (3,),
        "landmarks": (landmarks.COUNT, 3),
        "crops": (size, size, 3),
    }
    columns = {
        name: np.zeros(
            (count if len(getattr(faces[0], name)) else 0, *shape),
            np.uint8 if name == "crops" else np.float32,
        )
        for name, shape in shapes_by_name.items()
    }
    for face in faces:
        usable = is_usable(face)
        rows = np.searchsorted(track.times, face.times[usable])
        valid[rows] = True
        for name, column in columns.items():
            if len(column):
                column[rows] = getattr(face, name)[usable]
    if len(columns["landmarks"]):
        lip_gap = landmarks.distance(columns["landmarks"], landmarks.LIP_MIDDLES)
    else:
        lip_gap = mouth.lip_gap(columns["scores"])
    portraits = [
        (float(time), portrait)
        for face in faces
        for time, portrait in zip(face.portrait_times, face.portraits, strict=True)
        if valid[np.searchsorted(track.times, time)]
    ]
    audio = track.samples
    return Subject(audio, track.times, valid, lip_gap=lip_gap, portraits=portraits, **columns)
