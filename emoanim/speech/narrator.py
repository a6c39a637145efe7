"""Performing a text step by step: its sound, and the times of its words, phones and tags.

Files and live replies both use `Narrator`, so they read a text alike.
"""

import bisect
import collections
import dataclasses
import itertools
import math
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from emoanim import files
from emoanim.audio import decode
from emoanim.audio.decode import Samples
from emoanim.audio.media import SOUND_SUFFIXES
from emoanim.audio.phones import Phone
from emoanim.errors import InputError, InputWarning, LimitError
from emoanim.speech import choice, numbers, words
from emoanim.speech.delivery import Delivery, delivery_of
from emoanim.speech.mandarin import HAN
from emoanim.speech.phrases import Phrase, Splitter, Step, steps_of, tidy
from emoanim.speech.words import Word
from emoanim.timeline.clauses import ends_sentence
from emoanim.timeline.directions import MAX_SECONDS, Act, Insert, Pause
from emoanim.timeline.script import check_length, has_words
from emoanim.timeline.spans import EASE_SECONDS
from emoanim.timeline.vocabulary import NEUTRAL, Vocabulary, fold

Sounds = files.PathLike | Mapping[str, files.PathLike] | None
SLOWEST, FASTEST = 0.5, 2.0
# A voice's own silences give way to these. The lips start to move during the first.
_LEAD_SECONDS, _COMMA_SECONDS, _STOP_SECONDS = 0.1, 0.25, 0.35
_SHORTEST_STOP, _LONGEST_STOP = 0.27, 0.45
_LAUGH_SECONDS, _WORDLESS_SECONDS = 1.5, 0.6  # For an emotion with no words after it.
_QUIET = 0.01  # Of a phrase's peak.
_RATE = 48_000  # Of silence and of the user's sounds.
_CHARACTER_SECONDS, _HAN_SECONDS = 0.065, 0.24


@dataclasses.dataclass(frozen=True, eq=False)
class Stretch:
    """Some of a performance. Its times are in seconds from its own first sample."""

    samples: Samples
    rate: int
    acts: Sequence[tuple[float, Act]] = ()
    words: Sequence[Word] = ()
    phones: Sequence[Phone] = ()
    text: str = ""

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def resampled(self, rate: int) -> Samples:
        if not self.samples.any():
            return np.zeros(round(self.seconds * rate), np.float32)
        return _resampled(self.samples, self.rate, rate)


class Narrator:
    """Performs steps in order.

    Attributes:
        emotion: What the next words are said with. Tags set it, and so may the caller.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        voice: choice.VoiceChoice = None,
        speed: float = 1.0,
        sounds: Sounds = None,
        expression: float = 1.0,
    ) -> None:
        self._vocabulary, self._choice, self._expression = vocabulary, voice, expression
        self._speed, self._sounds = checked_speed(speed), sounds_by_name(sounds)
        self.emotion: dict[str, float] = {}
        self._wordless: dict[str, float] | None = None  # An emotion that has had no time yet.
        self._chinese = ""  # Once a text has had Chinese, its voice says all the rest.
        self._language: str | None = None
        self._quiet = _LEAD_SECONDS  # The silence that lies between phrases here in any case.
        self._cues_last = 0.0  # For how much longer.

    def read(self, text: str) -> list[Step]:
        """Returns a whole text's steps. Its faults are found here, before any of it is spoken."""
        check_length(text)
        splitter = Splitter(self._vocabulary, is_live=False)
        clauses = splitter.push(text) + splitter.finish()
        steps = [step for clause in clauses for step in self.steps(clause)]
        phrases = [step for step in steps if isinstance(step, Phrase)]
        if not any(has_words(phrase.text) for phrase in phrases):
            raise InputError("the text has no words to speak")
        self._voice_for(phrases)
        return steps

    def steps(self, clause: str, forgives: bool = False) -> list[Step]:
        return steps_of(clause, self._vocabulary, self._sounds, forgives)

    def perform(self, step: Step | None) -> Stretch:
        """Returns a step's stretch. None is the end, which gives time to the last tags."""
        match step:
            case Phrase():
                stretch = self._said(step) if has_words(step.text) else _silence(0, text=step.text)
            case Act():
                stretch = self._acted(step)
            case Pause():
                stretch = _silence(max(step.seconds - self._quiet, 0))
                self._quiet, self._wordless = 0.0, None
            case Insert():
                sound = decode.open_sound(self._sounds[step.name], max_seconds=MAX_SECONDS)
                stretch = Stretch(np.concatenate(list(sound.chunks(_RATE))), _RATE)
                self._quiet, self._wordless = _LEAD_SECONDS, None
            case None:
                stretch = _silence(max(self._wordless_seconds(), self._cues_last))
        kinds = self._vocabulary.cues
        ends = [
            time + (act.seconds or kinds[name].seconds) + EASE_SECONDS
            for time, act in stretch.acts
            for name in act.strengths
            if act.is_cue
        ]
        self._cues_last = max([self._cues_last, *ends]) - stretch.seconds
        return stretch

    def _voice_for(self, phrases: Sequence[Phrase]) -> tuple[choice.Voice, str | None]:
        """Returns the voice for some phrases and its language, or refuses what it can't say."""
        said = " ".join(numbers.rewritten(phrase.text, phrase.readings)[0] for phrase in phrases)
        text = said + "".join(phrase.text for phrase in phrases)
        self._chinese = self._chinese or (text if re.search(HAN, text) else "")
        voice = choice.voice_for(self._chinese or text, self._choice)
        if isinstance(voice, choice.NamedVoice):
            return voice, voice.language_for(said)
        if self._speed != 1:
            raise InputError("speed is for Piper and Kokoro. Set it in your own engine instead.")
        return voice, None

    def _acted(self, act: Act) -> Stretch:
        if act.is_cue:
            return _silence(0, [(0.0, act)])
        if act.seconds:
            return _silence(act.seconds, [(0.0, act), (act.seconds, Act(self.emotion, False))])
        earlier = self._wordless or {}
        seconds = self._wordless_seconds() * (earlier.keys() != act.strengths.keys())
        if seconds and "laughing" not in earlier:
            first, second = ("+".join(mix) or NEUTRAL for mix in (earlier, act.strengths))
            note = f"[{first}] has no words before [{second}], so it is shown in a pause"
            warnings.warn(f"{note}. To mix emotions, join them with +.", InputWarning, stacklevel=2)
        self.emotion = self._wordless = act.strengths
        return _silence(seconds, [(seconds, act)])

    def _wordless_seconds(self) -> float:
        if not self._wordless:
            return 0.0
        return _LAUGH_SECONDS if "laughing" in self._wordless else _WORDLESS_SECONDS

    def _said(self, phrase: Phrase) -> Stretch:
        voice, language = self._voice_for([phrase])
        if language == "zh":  # That voice also speaks English.
            language = self._language = numbers.language_of(phrase.text, self._language or language)
        changes = phrase.changes(language)
        said, places = numbers.rewritten(phrase.text, changes)
        said, spans = said.replace("\n", " ").rstrip(), words.written(phrase.text, changes)
        marks, delivery = [places[start] for start, _ in spans], self._delivery(phrase)
        if isinstance(voice, choice.NamedVoice):
            speech, longest = voice.say(said, marks, delivery), _COMMA_SECONDS + 0.05
        else:  # Its own pauses may be deliberate.
            speech, longest = voice.say(said, marks), MAX_SECONDS
        pace = 2**delivery.log_pace
        stop = min(max(_STOP_SECONDS / pace, _SHORTEST_STOP), _LONGEST_STOP)
        self._quiet, self._wordless = stop if ends_sentence(said) else _COMMA_SECONDS, None

        rate = speech.sample_rate
        whole = _resampled(speech.samples, rate, rate)
        samples, placed = _trimmed(whole, rate, self._quiet - _LEAD_SECONDS, longest / pace)
        times = [(placed(start), placed(end)) for start, end in words.times(speech, len(spans))]
        ends = [end for _, end in spans]
        acts = [
            (times[min(bisect.bisect(ends, before), len(ends) - 1)][0], act)
            for before, act in phrase.acts
        ]
        timed = [(phrase.text[a:b], *pair) for (a, b), pair in zip(spans, times, strict=True)]
        phones = [(name, placed(start), placed(end)) for name, start, end in speech.phones]
        phones = [phone for phone in phones if phone[2] > phone[1]]
        return Stretch(samples, rate, acts, timed, phones, phrase.text)

    def _delivery(self, phrase: Phrase) -> Delivery:
        """Mixes the phrase's emotions by the share of its text that each has."""
        felt = [(0, self.emotion), *((at, a.strengths) for at, a in phrase.acts if not a.is_cue)]
        mix = collections.defaultdict[str, float](float)
        for (start, strengths), (end, _) in itertools.pairwise([*felt, (len(phrase.text), {})]):
            for name, strength in strengths.items():
                mix[name] += min(strength * self._expression, 1) * (end - start) / len(phrase.text)
        self.emotion, delivery = felt[-1][1], delivery_of(mix)
        return delivery._replace(log_pace=delivery.log_pace + math.log2(self._speed))


def narrate(
    narrator: Narrator,
    steps: Sequence[Step],
    emotion_at: Callable[[float, float], dict[str, float]] | None = None,
    max_seconds: float = math.inf,
) -> Stretch:
    """Performs all the steps of a text.

    Args:
        emotion_at: Gives the emotion in place of the tags, from a phrase's estimated middle, both
            in seconds and as a share of the text.
    """
    stretches, seconds = [], 0.0
    done, total = 0.0, sum(_estimated_seconds(step) for step in steps if isinstance(step, Phrase))
    with decode.seconds_bar("speaking") as bar:
        for step in (*steps, None):
            if emotion_at and isinstance(step, Phrase):
                half = _estimated_seconds(step) / 2
                narrator.emotion = emotion_at(seconds + half, (done + half) / total)
                done += 2 * half
            stretches.append(narrator.perform(step))
            if (seconds := seconds + stretches[-1].seconds) > max_seconds:
                raise LimitError(f"the speech is longer than the limit of {max_seconds} seconds")
            bar.update(stretches[-1].seconds)
    return _joined(stretches)


def checked_speed(speed: float) -> float:
    if not isinstance(speed, int | float | np.floating) or not SLOWEST <= speed <= FASTEST:
        raise InputError(f"the speed must be from {SLOWEST:g} to {FASTEST:g}, not {speed!r}")
    return float(speed)


def sounds_by_name(sounds: Sounds) -> dict[str, Path]:
    """Lists the sounds that tags may name. A tag is only looked up here, and is never a path."""
    if sounds is None or isinstance(sounds, Mapping):
        return {fold(name): Path(path) for name, path in (sounds or {}).items()}
    if not Path(sounds).is_dir():
        raise InputError(f"{sounds} is not a folder of sounds")
    paths = sorted(Path(sounds).iterdir())
    return {fold(path.stem): path for path in paths if path.suffix.lower() in SOUND_SUFFIXES}


def _silence(seconds: float, acts: Sequence[tuple[float, Act]] = (), text: str = "") -> Stretch:
    return Stretch(np.zeros(round(seconds * _RATE), np.float32), _RATE, acts, text=text)


def _estimated_seconds(phrase: Phrase) -> float:
    return _CHARACTER_SECONDS * len(phrase.text) + _HAN_SECONDS * len(re.findall(HAN, phrase.text))


def _resampled(samples: np.ndarray, rate: int, new_rate: int) -> Samples:
    return np.concatenate(list(decode.open_sound(samples, rate).chunks(new_rate)))


def _trimmed(
    samples: Samples, rate: int, pause_seconds: float, longest_seconds: float
) -> tuple[Samples, Callable[[float], float]]:
    """Puts our own silences around a phrase, and shortens those within it to `longest_seconds`.

    It also returns a function from a time in `samples` to the same moment in the result.
    """
    loud = np.flatnonzero(np.abs(samples) >= _QUIET * np.abs(samples).max())
    lead, pause, half = (
        round(rate * s) for s in (_LEAD_SECONDS, pause_seconds, longest_seconds / 2)
    )
    padded = np.pad(samples, (lead, pause))
    is_kept = np.zeros(len(padded), bool)
    is_kept[loud[0] : loud[-1] + lead + pause] = True
    for gap in np.flatnonzero(np.diff(loud) > 2 * half):
        is_kept[lead + loud[gap] + half : lead + loud[gap + 1] - half] = False
    kept_before = np.cumsum(is_kept) - is_kept

    def placed(time: float) -> float:
        return float(kept_before[lead + min(max(round(time * rate), -lead), loud[-1])] / rate)

    return padded[is_kept], placed


def _joined(stretches: Sequence[Stretch]) -> Stretch:
    rate = max(stretch.rate for stretch in stretches if stretch.words)
    pieces = [stretch.resampled(rate) for stretch in stretches]
    starts = (np.cumsum([0, *map(len, pieces[:-1])]) / rate).tolist()
    placed = list(zip(starts, stretches, strict=True))
    return Stretch(
        np.concatenate(pieces),
        rate,
        [(at + time, act) for at, one in placed for time, act in one.acts],
        [(word, at + a, at + b) for at, one in placed for word, a, b in one.words],
        [(phone, at + a, at + b) for at, one in placed for phone, a, b in one.phones],
        tidy("".join(stretch.text for stretch in stretches)).strip(),
    )
