"""Some consecutive frames of an animation."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float


@dataclasses.dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive frames of a stream or an excerpt. `len` gives their number.

    Attributes:
        times: Seconds from the start of the sound.
        weights: The ARKit blendshape weights from 0 to 1, or None from a model of landmarks.
        head: Yaw, pitch and roll in degrees, or None if the head doesn't move.
        points: MediaPipe's landmarks in millimetres, from a model of landmarks.
    """

    times: Float[np.ndarray, "frames"]
    weights: Float[np.ndarray, "frames 52"] | None
    head: Float[np.ndarray, "frames 3"] | None
    points: Float[np.ndarray, "frames 478 3"] | None

    def __len__(self) -> int:
        return len(self.times)

    def part(self, frames: slice) -> "Chunk":
        """Returns some of its frames."""
        fields: list[Any] = [None if rows is None else rows[frames] for rows in vars(self).values()]
        return Chunk(*fields)

    @classmethod
    def join(cls, chunks: Sequence["Chunk"]) -> "Chunk":
        """Returns the frames of `chunks`, one after another."""
        fields: list[Any] = [
            None if parts[0] is None else np.concatenate(parts)
            for parts in zip(*(vars(chunk).values() for chunk in chunks), strict=True)
        ]
        return cls(*fields)
