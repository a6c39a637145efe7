"""The columns that the probe reads in each frame. Reading this needs no JAX."""

from typing import Any, NamedTuple

from jaxtyping import Float

from emoanim.audio import phones

COMPONENTS = 32
WIDTH = 2 + len(phones.CLASSES) + COMPONENTS


class Hints(NamedTuple):
    movement: Any  # The lip gap about its usual size, in standard deviations.
    effort: Any  # 0 in calm speech, about 1 in a shout, and below 0 in a murmur.
    phones: Any  # The probability of each of `phones.CLASSES`. The first is that of no voice.
    components: Any  # The encoder's features after PCA, with unit variance in speech.

    @classmethod
    def of(cls, rows: Float[Any, "*frames 66"]) -> "Hints":
        return cls(rows[..., 0], rows[..., 1], rows[..., 2:-COMPONENTS], rows[..., -COMPONENTS:])
