"""A face that stays alive while there is nothing to say."""

import dataclasses
import random

import numpy as np

from emoanim.audio.clock import SAMPLE_RATE
from emoanim.errors import InputError
from emoanim.inference.animator import Animator
from emoanim.inference.chunk import Chunk
from emoanim.inference.frame_rate import FrameRate
from emoanim.inference.style import NATURAL, Style

_MAX_SECONDS = 300  # At once. A stream holds only so many cues.


@dataclasses.dataclass(frozen=True)
class _Behaviour:
    emotion: tuple[str, float]
    cues: tuple[tuple[str, float], ...]  # One is drawn at a time. Each has its length in seconds.
    seconds_apart: tuple[float, float]


MANNERS = {
    "listening": _Behaviour(
        ("happy", 0.25), (("nod:0.4", 0.6), ("nod:0.3", 1.1), ("browInnerUp:0.35", 1.0)), (3, 6)
    ),
    "thinking": _Behaviour(
        ("thinking", 0.8),
        (("look up:0.6", 1.2), ("look left:0.6", 1.5), ("look down:0.6", 1.2)),
        (2.5, 4.5),
    ),
}


class Idle:
    """A source of frames with no sound. Its other arguments are those of `Animator.stream`.

    Args:
        manner: "listening" meets the viewer's eyes and nods now and then. "thinking" looks away.
        emotion: What it feels while it listens, in place of a faint smile.
    """

    def __init__(
        self,
        model: Animator,
        manner: str = "listening",
        emotion: str | None = None,
        *,
        fps: FrameRate = 30,
        seed: int = 0,
        style: Style = NATURAL,
    ) -> None:
        self.stream = model.stream(fps=fps, seed=seed, style=style)
        self._vocabulary, self._has_head = model.vocabulary, bool(style.head)
        self._random, self._sample_count = random.Random(seed), 0
        self._next_cue = round(SAMPLE_RATE * self._random.uniform(1.5, 3))
        self.change(manner, emotion)

    def change(self, manner: str, emotion: str | None = None) -> None:
        """Eases into another manner or emotion."""
        if manner not in MANNERS:
            raise InputError(f"the manner must be {' or '.join(MANNERS)}, not {manner!r}")
        name, strength = MANNERS[manner].emotion
        if emotion is None or manner == "thinking":
            emotion = f"{name}:{strength}" if self._vocabulary.get(name) else "neutral"
        self.stream.feed(emotion=emotion)
        self._manner = MANNERS[manner]

    def push(self, seconds: float) -> Chunk:
        """Lets `seconds` pass, and returns the frames that are then settled, as a stream does."""
        self.wait(seconds)
        return self.stream.pull()

    def wait(self, seconds: float) -> None:
        """Lets `seconds` pass and computes nothing yet, so that a server can batch many faces."""
        if not 0 <= seconds <= _MAX_SECONDS:
            raise InputError(f"seconds must be from 0 to {_MAX_SECONDS}, not {seconds!r}")
        end = self._sample_count + round(seconds * SAMPLE_RATE)
        while self._next_cue < end:
            self._wait_until(self._next_cue)
            cue, length = self._random.choice(self._manner.cues)
            name = cue.partition(":")[0]
            if name in self._vocabulary.cues and (self._has_head or name != "nod"):
                self.stream.feed(cue=f"0-{length} {cue}")
            self._next_cue += round(SAMPLE_RATE * self._random.uniform(*self._manner.seconds_apart))
        self._wait_until(end)

    def _wait_until(self, count: int) -> None:
        self.stream.feed(np.zeros(count - self._sample_count, np.float32))
        self._sample_count = count
