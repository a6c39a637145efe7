"""The frames of an animation, from which every format is written."""

import dataclasses
from fractions import Fraction
from pathlib import PurePath

import numpy as np
from jaxtyping import Float

from emoanim.audio.decode import Sound
from emoanim.face import shapes
from emoanim.timeline.captions import PHONE_EMS, Caption, Measure, captions, ems
from emoanim.timeline.spans import Span

_LONGEST_NAME = 48


@dataclasses.dataclass(frozen=True, eq=False)
class Frames:
    """The frames of an animation.

    Attributes:
        weights: The ARKit blendshape weights from 0 to 1, or None from a model of landmarks.
        fps: Frames a second, as an exact fraction.
        points: MediaPipe's landmarks in millimetres, from a model of landmarks.
        head: Yaw, pitch and roll in degrees, or None if the head doesn't move.
        spans: The emotions that it followed.
        cues: The cues that it followed, which may overlap.
        words: From spoken text or a transcript, each word with its start and end in seconds.
        phones: The same for its phones, in the IPA.
        text: That text as it was written, without its tags.
        title: A name for the line, in place of the one that `name` would give.
    """

    weights: Float[np.ndarray, "frames 52"] | None
    fps: Fraction
    sound: Sound = dataclasses.field(repr=False)
    points: Float[np.ndarray, "frames 478 3"] | None = None
    head: Float[np.ndarray, "frames 3"] | None = None
    spans: list[Span] = dataclasses.field(default_factory=list)
    cues: list[Span] = dataclasses.field(default_factory=list)
    words: list[tuple[str, float, float]] = dataclasses.field(default_factory=list)
    phones: list[tuple[str, float, float]] = dataclasses.field(default_factory=list)
    text: str = ""
    title: str = ""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def values(self) -> np.ndarray:
        """Its `weights`, or else its `points`."""
        values = self.points if self.weights is None else self.weights
        assert values is not None
        return values

    @property
    def name(self) -> str:
        """The name of an exported clip: its sound's file, or else the start of its text."""
        line = self.title or PurePath(self.sound.name).stem or self.text
        shown = "".join(char for char in " ".join(line.split()) if char.isprintable())
        return shown[:_LONGEST_NAME].strip() or "emoanim"

    @property
    def names(self) -> tuple[str, ...]:
        """The ARKit name of each column of `weights`."""
        return () if self.weights is None else shapes.NAMES

    @property
    def times(self) -> Float[np.ndarray, "frames"]:
        """Each frame's time in seconds."""
        return np.arange(len(self)) * self.fps.denominator / self.fps.numerator

    def subtitles(self, width: float = PHONE_EMS, measure: Measure = ems) -> list[Caption]:
        """Returns the text as subtitles of one or two lines, each with a start and an end.

        Args:
            width: The most that `measure` may give for a line, unless one word is wider.
            measure: A line's width. By default a Chinese character counts 1, and any other 0.5.
        """
        text = self.text or " ".join(word for word, *_ in self.words)
        return captions(text, self.words, float(self.sound.seconds), width, measure)
