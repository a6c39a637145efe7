"""The tracked renders of `scripts/render_faces.py`, which teach the solver and the recogniser."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int
from scipy.optimize import linear_sum_assignment

from emoanim import files, tensors
from emoanim.avatar import head_points
from emoanim.errors import InputError
from emoanim.face import shapes
from emoanim.labellers.subject import subject_of
from emoanim.tracking import track

RESTING_FRAMES = 6  # Each variant opens on these.
_FIRST_IRIS_LANDMARK = 468
_FLIP = np.array([-1, 1, 1], np.float32)


@dataclasses.dataclass(frozen=True, eq=False)
class Variant:
    """One face's tracked frames, each with the weights that it was drawn with."""

    landmarks: Float[np.ndarray, "frames 478 3"]  # Facing forward.
    scores: Float[np.ndarray, "frames 52"]
    weights: Float[np.ndarray, "frames 52"]
    rest_landmarks: Float[np.ndarray, "478 3"]
    rest_scores: Float[np.ndarray, "52"]

    def mirrored(self, opposites: Int[np.ndarray, "478"]) -> "Variant":
        return Variant(
            flipped(self.landmarks, opposites),
            self.scores[:, shapes.MIRROR],
            self.weights[:, shapes.MIRROR],
            flipped(self.rest_landmarks, opposites),
            self.rest_scores[shapes.MIRROR],
        )


def flipped(
    points: Float[np.ndarray, "*frames 478 3"], opposites: Int[np.ndarray, "478"]
) -> Float[np.ndarray, "*frames 478 3"]:
    return points[..., opposites, :] * _FLIP


def encode(tracked: track.Track, weights: Float[np.ndarray, "frames 52"]) -> bytes:
    return tensors.pack(
        {"weights": weights, "track": np.frombuffer(track.encode(tracked), np.uint8)}
    )


def read_variants(folder: Path) -> list[Variant]:
    """Reads the renders in a folder, except those whose resting face wasn't tracked."""
    variants = []
    for path in sorted(folder.glob("*.safetensors")):
        arrays = tensors.unpack(files.read_bytes(path), path)
        if arrays.keys() != {"weights", "track"}:
            raise InputError(f"{path} was not made by scripts/render_faces.py")
        if not (tracked := track.decode(arrays["track"].tobytes(), str(path))).faces:
            continue
        subject = subject_of(tracked, range(len(tracked.faces)))
        resting = subject.valid & (np.arange(len(subject.valid)) < RESTING_FRAMES)
        moving, points = subject.valid & ~resting, subject.level_landmarks
        if 2 * resting.sum() >= RESTING_FRAMES:
            frames = points[moving], subject.scores[moving], arrays["weights"][moving]
            variants.append(
                Variant(*frames, points[resting].mean(0), subject.scores[resting].mean(0))
            )
    if not variants:
        raise InputError(f"{folder} holds no renders from scripts/render_faces.py")
    return variants


def mean_face(variants: Sequence[Variant]) -> Float[np.ndarray, "478 3"]:
    face = np.mean([variant.rest_landmarks for variant in variants], axis=0)
    return face - face.mean(axis=0) * (_FLIP < 0)


def opposites(face: Float[np.ndarray, "478 3"]) -> Int[np.ndarray, "478"]:
    """Returns the index of each landmark's twin on the other side of the face."""
    return linear_sum_assignment(((face[:, None] * _FLIP - face) ** 2).sum(axis=2))[1]


def steadiness() -> Float[np.ndarray, "478"]:
    """Returns a weight for each landmark, near 1 where no expression or speech moves it."""
    reach = np.linalg.norm(head_points.landmark_basis()[~shapes.GENERATED], axis=2).max(axis=0)
    return ((np.arange(len(reach)) < _FIRST_IRIS_LANDMARK) / (1 + reach**2)).astype(np.float32)
