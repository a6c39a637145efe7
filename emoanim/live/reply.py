"""Speaking and animating text while it is still being written."""

import collections
import dataclasses
import warnings
from collections.abc import Iterator

import numpy as np

from emoanim.audio.decode import Samples
from emoanim.errors import InputError, InputWarning
from emoanim.inference.animator import Animator
from emoanim.inference.chunk import Chunk
from emoanim.inference.frame_rate import FrameRate, parse_frame_rate
from emoanim.inference.style import NATURAL, Style
from emoanim.speech import choice
from emoanim.speech.narrator import Narrator, Sounds, Stretch
from emoanim.speech.phrases import Splitter, Step
from emoanim.speech.words import Word
from emoanim.timeline.directions import Act
from emoanim.timeline.reading import Timeline
from emoanim.timeline.spans import Span

_SOON_SECONDS = 0.5  # A clause is said with the emotion that shows this long after its start.
_NO_SOUND = np.zeros(0, np.float32)


@dataclasses.dataclass(frozen=True, eq=False)
class Spoken:
    """A stretch of a reply. Every time is in seconds from the reply's first sample.

    Attributes:
        start: The time of the first of `samples`, which follow those of the stretch before.
        samples: Mono sound, from -1 to 1.
        sample_rate: Of `samples`, in hertz.
        frames: The face during that sound.
        words: Each word as it was written, with its start and end.
    """

    start: float
    samples: Samples
    sample_rate: int
    frames: Chunk
    words: list[Word]

    @property
    def end(self) -> float:
        return self.start + len(self.samples) / self.sample_rate


class Reply:
    """One utterance, from text in any pieces to sound, frames and words, a clause at a time.

    The result is the same however the text is cut up. The arguments are those of `Animator.say`,
    and `sample_rate` is that of the sound that it gives. A tag replaces the rest of `emotions`.
    """

    def __init__(
        self,
        model: Animator,
        emotions: Timeline = None,
        *,
        voice: choice.VoiceChoice = None,
        speed: float = 1.0,
        sounds: Sounds = None,
        fps: FrameRate = 30,
        seed: int = 0,
        sample_rate: int = 24_000,
        style: Style = NATURAL,
    ) -> None:
        self.stream = model.stream(
            emotions, fps=fps, seed=seed, sample_rate=sample_rate, style=style, lookahead="long"
        )
        self.stream.performance.make_eager()
        self._narrator = Narrator(model.vocabulary, voice, speed, sounds, style.expression)
        self._rate, self._fps = sample_rate, parse_frame_rate(fps)
        self._clauses = Splitter(model.vocabulary, is_live=True)
        self._due = collections.deque[
            str | Step | None
        ]()  # A string is a clause, and None the end.
        self._held = _NO_SOUND  # The end of a pause, whose frames depend on what follows.
        self._sample_count = self._frame_count = 0  # Of what has been given.
        self._is_finished = False

    def push(self, text: str) -> Iterator[Spoken]:
        """Takes the next piece of text, in which tags such as "[happy]" may be split anywhere.

        Each clause that it completes is spoken when the iterator reaches it. One that the voice
        can't say raises `InputError`, and the clauses after it wait for the next call.
        """
        if self._is_finished:
            raise InputError("this reply has finished. Start another.")
        if not isinstance(text, str):
            raise InputError(f"text must be a string, not {type(text).__name__}")
        self._due += self._clauses.push(text)
        return self._spoken()

    def finish(self) -> Iterator[Spoken]:
        """Ends the text, and gives the rest of the reply."""
        if not self._is_finished:
            self._due += [*self._clauses.finish(), None]
        self._is_finished = True
        return self._spoken()

    @property
    def is_due(self) -> bool:
        """Whether a clause, or the end, is waiting for `speak_next`."""
        return bool(self._due)

    @property
    def awaits_space(self) -> bool:
        return self._clauses.awaits_space

    def speak_next(self) -> Spoken | None:
        """Speaks the next clause that is due, for a caller that runs each on a thread."""
        while self._due:
            if isinstance(step := self._due.popleft(), str):
                # A model's slip in a tag shouldn't silence its words.
                self._due.extendleft(reversed(self._narrator.steps(step, forgives=True)))
                continue
            spans, now = self.stream.performance.runner.spans, self._seconds + _SOON_SECONDS
            self._narrator.emotion = next(
                (s.strengths for s in spans if s.start <= now < s.end), {}
            )
            stretch = self._narrator.perform(step)
            words = self._play(stretch)
            if step is None:
                return self._given(self.stream.finish(), []) if self._seconds else None
            if stretch.seconds:
                return self._given(self.stream.pull(), words)
        return None

    def _spoken(self) -> Iterator[Spoken]:
        while self._due:
            if spoken := self.speak_next():
                yield spoken

    @property
    def _seconds(self) -> float:
        return (self._sample_count + len(self._held)) / self._rate

    def _play(self, stretch: Stretch) -> list[Word]:
        """Feeds a stretch to the stream, and returns its words in the reply's time."""
        start, samples = self._seconds, stretch.resampled(self._rate)
        if stretch.words:
            phones = [(phone, start + first, start + last) for phone, first, last in stretch.phones]
            self.stream.performance.runner.set_phones(phones)
        for time, act in stretch.acts:
            count = max(round((start + time - self._seconds) * self._rate), 0)
            self._feed(samples[:count])
            self._act(act)
            samples = samples[count:]
        self._feed(samples)
        return [(word, start + first, start + last) for word, first, last in stretch.words]

    def _feed(self, samples: Samples) -> None:
        self.stream.feed(samples)
        self._held = np.concatenate([self._held, samples])

    def _act(self, act: Act) -> None:
        mix = Span(0, 0, act.strengths).mix
        if not act.is_cue:
            self.stream.feed(emotion=mix)
            return
        try:
            self.stream.feed(cue=f"{mix} {act.seconds:f}s" if act.seconds else mix)
        except InputError as error:
            warnings.warn(f"[{mix}] is left out: {error}", InputWarning, stacklevel=2)

    def _given(self, frames: Chunk, words: list[Word]) -> Spoken:
        """Returns `frames` with as much sound as they cover."""
        self._frame_count += len(frames)
        count = round(self._frame_count / self._fps * self._rate) - self._sample_count
        samples, self._held = self._held[:count], self._held[count:]
        spoken = Spoken(self._sample_count / self._rate, samples, self._rate, frames, words)
        self._sample_count += len(samples)
        return spoken
