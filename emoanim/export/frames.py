"""What every format is written from."""

import dataclasses
from fractions import Fraction

import numpy as np
from jaxtyping import Float

from emoanim.audio.decode import Sound
from emoanim.face import shapes
from emoanim.timeline.spans import Span


@dataclasses.dataclass(frozen=True, eq=False)
class Frames:
    """Holds `weights` or, from a model of landmarks, `points` in millimetres."""

    weights: Float[np.ndarray, "frames 52"] | None
    fps: Fraction
    sound: Sound = dataclasses.field(repr=False)
    points: Float[np.ndarray, "frames 478 3"] | None = None
    head: Float[np.ndarray, "frames 3"] | None = None  # Yaw, pitch and roll, in degrees.
    spans: list[Span] = dataclasses.field(default_factory=list)  # The timeline that it followed.
    cues: list[Span] = dataclasses.field(default_factory=list)  # These may overlap.
    # From a transcript, each with its start and end in seconds. Phones are in the IPA.
    words: list[tuple[str, float, float]] = dataclasses.field(default_factory=list)
    phones: list[tuple[str, float, float]] = dataclasses.field(default_factory=list)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def values(self) -> np.ndarray:
        """Whichever of the two it holds."""
        values = self.points if self.weights is None else self.weights
        assert values is not None
        return values

    @property
    def names(self) -> tuple[str, ...]:
        """The ARKit name of each column of `weights`."""
        return () if self.weights is None else shapes.NAMES

    @property
    def times(self) -> Float[np.ndarray, "frames"]:
        return np.arange(len(self)) * self.fps.denominator / self.fps.numerator
