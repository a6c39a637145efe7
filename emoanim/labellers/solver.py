"""The expression solver: a small network from a face's movement to its expressive weights.

MediaPipe's scores miss frowns, sneers and wide eyes, while its landmarks follow them a little. The
network reads both against the speaker's rest, and learned their true size from renders.
"""

import functools
from collections.abc import Mapping

import numpy as np
from jaxtyping import Float

from emoanim import assets, schema, tensors
from emoanim.face import shapes
from emoanim.labellers.mlp import apply_mlp
from emoanim.labellers.subject import Subject

FORMAT_VERSION = 1
SOLVED = shapes.EXPRESSIVE & ~shapes.group("cheekPuff")
_SMOOTHING_SECONDS = 0.07  # The deviation of a Gaussian. A mood is slower than the tracker's noise.


class SolverHeader(schema.Struct, frozen=True):
    version: int


class Solver:
    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.arrays = arrays

    @classmethod
    def from_bytes(cls, data: bytes, source: str) -> "Solver":
        return cls(tensors.unpack_with_header(data, SolverHeader, FORMAT_VERSION, source)[0])

    def to_bytes(self) -> bytes:
        return tensors.pack(self.arrays, SolverHeader(FORMAT_VERSION))

    def expression(
        self,
        subject: Subject,
        rest_landmarks: Float[np.ndarray, "478 3"],
        rest_scores: Float[np.ndarray, "52"],
    ) -> Float[np.ndarray, "frames solved"]:
        """Returns the weights of the `SOLVED` shapes, smoothed over the valid frames."""
        moved = displacements(subject.level_landmarks, rest_landmarks, self.arrays["steadiness"])
        weights = apply_mlp(self.arrays, features(moved, subject.scores, rest_scores))
        times = subject.times.astype(np.float32)
        nearness = np.exp(-0.5 * ((times[:, None] - times) / _SMOOTHING_SECONDS) ** 2)
        nearness *= subject.valid
        return np.clip(nearness @ weights / (nearness.sum(axis=1, keepdims=True) + 1e-9), 0, 1)


@functools.cache
def shipped() -> Solver:
    return Solver.from_bytes(assets.SOLVER.read_bytes(), "the expression solver")


def displacements(
    points: Float[np.ndarray, "frames 478 3"],
    rest: Float[np.ndarray, "478 3"],
    steadiness: Float[np.ndarray, "478"],
) -> Float[np.ndarray, "frames 478 3"]:
    """Returns the landmarks' moves from `rest`, less the affine motion of the whole head."""
    moved = points.astype(np.float32) - rest.astype(np.float32)
    places = np.column_stack([rest, np.ones(len(rest))])
    root = np.sqrt(steadiness)
    fit = np.linalg.pinv(root[:, None] * places) * root
    return moved - places.astype(np.float32) @ (fit.astype(np.float32) @ moved)


def features(
    moved: Float[np.ndarray, "frames 478 3"],
    scores: Float[np.ndarray, "frames 52"],
    rest_scores: Float[np.ndarray, "52"],
) -> Float[np.ndarray, "frames 1538"]:
    """Returns the displacements in mm, then each score's change and that of its logarithm."""
    scores, rest = scores.astype(np.float32), rest_scores.astype(np.float32)
    changes = 5 * (scores - rest), 0.5 * np.log((scores + 1e-3) / (rest + 1e-3))
    return np.concatenate([moved.reshape(len(moved), -1), *changes], axis=1)
