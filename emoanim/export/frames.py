"""What every format is written from."""

import dataclasses
from fractions import Fraction

import numpy as np
from jaxtyping import Float

from emoanim.audio.decode import Sound
from emoanim.face import shapes


@dataclasses.dataclass(frozen=True, eq=False)
class Frames:
    weights: Float[np.ndarray, "frames 52"]
    fps: Fraction
    sound: Sound = dataclasses.field(repr=False)

    @property
    def names(self) -> tuple[str, ...]:
        """The ARKit name of each column of `weights`."""
        return shapes.NAMES

    @property
    def times(self) -> Float[np.ndarray, "frames"]:
        return np.arange(len(self.weights)) * self.fps.denominator / self.fps.numerator
