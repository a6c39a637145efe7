"""Speaking and animating text while it is still being written."""

import collections
import dataclasses
import re
import warnings
from collections.abc import Iterator

import numpy as np

from emoanim.audio import decode
from emoanim.audio.decode import Samples
from emoanim.errors import InputError, InputWarning
from emoanim.inference.animator import Animator
from emoanim.inference.chunk import Chunk
from emoanim.inference.frame_rate import FrameRate, parse_frame_rate
from emoanim.inference.style import NATURAL, Style
from emoanim.speech import choice
from emoanim.speech.mandarin import HAN
from emoanim.speech.voice import Voice
from emoanim.speech.words import Word, WordTimer
from emoanim.timeline.clauses import Clauses, ends_sentence, spoken_part
from emoanim.timeline.cues import without_brackets
from emoanim.timeline.entries import emotions_of, is_only_cues
from emoanim.timeline.reading import Timeline
from emoanim.timeline.script import Script, has_words, read_script
from emoanim.timeline.spans import EASE_SECONDS, Span

# A voice's own silences give way to these. The lips move during the first.
_LEAD_SECONDS, _COMMA_SECONDS, _STOP_SECONDS = 0.1, 0.15, 0.35
_QUIET = 0.01  # Of a clause's peak.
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
        fps: FrameRate = 30,
        seed: int = 0,
        sample_rate: int = 24_000,
        style: Style = NATURAL,
    ) -> None:
        self.stream = model.stream(
            emotions, fps=fps, seed=seed, sample_rate=sample_rate, style=style, lookahead="long"
        )
        self.stream.performance.make_eager()
        self._vocabulary, self._voice = model.vocabulary, voice
        self._rate, self._fps = sample_rate, parse_frame_rate(fps)
        self._clauses, self._due = Clauses(), collections.deque[str | None]()  # None is the end.
        self._held = _NO_SOUND  # The end of a pause, whose frames depend on what follows.
        self._sample_count = self._frame_count = 0  # Of what has been given.
        self._cues_end, self._is_finished = 0.0, False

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
        if (clause := self._due.popleft()) is None:
            return self._ending()
        script = self._script(spoken_part(clause))
        if not has_words(script.words):
            for _, mix in script.tags:
                self._act(mix)
            return None
        words = self._say(script)
        return self._given(self.stream.pull(), words)

    def _spoken(self) -> Iterator[Spoken]:
        while self._due:
            if spoken := self.speak_next():
                yield spoken

    @property
    def _seconds(self) -> float:
        return (self._sample_count + len(self._held)) / self._rate

    def _script(self, clause: str) -> Script:
        try:
            return read_script(clause, self._vocabulary, needs_words=False)
        except InputError as error:  # A model's slip in a tag shouldn't silence its words.
            warnings.warn(f"{error}. The clause's tags are left out.", InputWarning, stacklevel=2)
            words = re.sub(r"[][［］【】]", " ", without_brackets(clause))
            return read_script(words, self._vocabulary, needs_words=False)

    def _voice_for(self, text: str) -> Voice:
        """Chooses a voice. Once Chinese has chosen one, that says the rest of the reply."""
        if self._voice is None and re.search(HAN, text):
            self._voice = choice.CHINESE
        return choice.voice_for(text, self._voice)

    def _say(self, script: Script) -> list[Word]:
        timer = WordTimer(self._voice_for)
        speech = timer.say(script.words, [before for before, _ in script.tags])
        sound = decode.open_sound(speech.samples, speech.sample_rate)
        pause = _STOP_SECONDS if ends_sentence(script.words) else _COMMA_SECONDS
        whole = np.concatenate(list(sound.chunks(self._rate)))
        samples, cut_seconds = _trimmed(whole, self._rate, pause)
        start, silent_from = self._seconds, len(samples) / self._rate - pause

        def placed(time: float) -> float:
            return start + min(max(time - cut_seconds, 0.0), silent_from)

        phones = [(phone, placed(first), placed(last)) for phone, first, last in speech.phones]
        self.stream.performance.runner.set_phones(phones)
        for (before, mix), time in zip(script.tags, speech.mark_times, strict=True):
            count = max(round((placed(time) - self._seconds) * self._rate), 0) if before else 0
            self._feed(samples[:count])
            self._act(mix)
            samples = samples[count:]
        self._feed(samples)
        return [(word, placed(first), placed(last)) for word, first, last in timer.words]

    def _feed(self, samples: Samples) -> None:
        self.stream.feed(samples)
        self._held = np.concatenate([self._held, samples])

    def _act(self, mix: dict[str, float]) -> None:
        kinds = self._vocabulary.cues
        if not is_only_cues(mix, kinds):
            self.stream.feed(emotion=Span(0, 0, emotions_of(mix, kinds)).mix)
        for name in (name for name in mix if name in kinds):
            try:
                self.stream.feed(cue=f"{name}:{mix[name]:.2f}")
            except InputError as error:
                warnings.warn(f"[{name}] is left out: {error}", InputWarning, stacklevel=2)
            else:
                ends = self._seconds + kinds[name].seconds + EASE_SECONDS
                self._cues_end = max(self._cues_end, ends)

    def _ending(self) -> Spoken | None:
        """Ends the reply, with silence for a cue after the last word, as in "Sure! [wink]"."""
        count = max(round((self._cues_end - self._seconds) * self._rate), 0)
        self._feed(np.zeros(count, np.float32))
        return self._given(self.stream.finish(), []) if self._seconds else None

    def _given(self, frames: Chunk, words: list[Word]) -> Spoken:
        """Returns `frames` with as much sound as they cover."""
        self._frame_count += len(frames)
        count = round(self._frame_count / self._fps * self._rate) - self._sample_count
        samples, self._held = self._held[:count], self._held[count:]
        spoken = Spoken(self._sample_count / self._rate, samples, self._rate, frames, words)
        self._sample_count += len(samples)
        return spoken


def _trimmed(samples: Samples, rate: int, pause_seconds: float) -> tuple[Samples, float]:
    """Returns a clause with our own silences around it, and the seconds cut from its start."""
    loud = np.flatnonzero(np.abs(samples) >= _QUIET * np.abs(samples).max())
    lead, pause = round(_LEAD_SECONDS * rate), round(pause_seconds * rate)
    padded = np.pad(samples, (lead, pause))
    return padded[loud[0] : loud[-1] + lead + pause], float(loud[0] - lead) / rate
