"""How large each part of a performance is."""

import dataclasses
import numbers

from emoanim.errors import InputError

MAX_SCALE = 2


@dataclasses.dataclass(frozen=True, kw_only=True)
class Style:
    """How large each part of an animation is, as a scale from 0, which turns it off, to 2.

    Attributes:
        lips: The movements of speech.
        expression: Every emotion.
        blinks: The rate of blinking.
        gaze: Eye movements.
        brows: The rise of the brows on a stressed syllable.
        head: Head motion.
        acting: The changes within an emotion.
    """

    lips: float = dataclasses.field(default=1.0, metadata={"about": "the movements of speech"})
    expression: float = dataclasses.field(default=1.0, metadata={"about": "every emotion"})
    blinks: float = dataclasses.field(default=1.0, metadata={"about": "the rate of blinking"})
    gaze: float = dataclasses.field(default=1.0, metadata={"about": "eye movements"})
    brows: float = dataclasses.field(default=1.0, metadata={"about": "brows that follow stress"})
    head: float = dataclasses.field(default=1.0, metadata={"about": "head motion"})
    acting: float = dataclasses.field(default=1.0, metadata={"about": "changes within an emotion"})

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (isinstance(value, numbers.Real) and 0 <= float(value) <= MAX_SCALE):
                raise InputError(f"{name} must be a number from 0 to {MAX_SCALE}, not {value!r}")


NATURAL = Style()
# Only what the model itself predicts, and laughter.
BARE = Style(blinks=0.0, gaze=0.0, brows=0.0, head=0.0, acting=0.0)
