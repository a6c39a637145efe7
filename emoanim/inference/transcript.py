"""Timing a transcript against recorded speech: its words, its phones and its tags."""

import bisect
import dataclasses
import importlib.util
import itertools
import os
import re
import threading
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from emoanim import files, processes
from emoanim.audio import alignment, pinyin, pronouncing
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.decode import Sound
from emoanim.audio.phones import Phone
from emoanim.errors import InputError, InputWarning, TranscriptError, located, require
from emoanim.speech import numbers
from emoanim.timeline import asides, cues, subtitles
from emoanim.timeline.captions import Word, sentences, timed_sentences
from emoanim.timeline.reading import Typed
from emoanim.timeline.script import Script, check_length, read_script
from emoanim.timeline.spans import Span
from emoanim.timeline.timings import SUFFIXES, TimedText, read_timed
from emoanim.timeline.vocabulary import Vocabulary

MAX_SECONDS = 1800
# The aligner scores right English words at about -12, or -20 in noise, and wrong ones at about
# -30. Right Mandarin syllables score about -23, or -35 under music, and wrong ones about -45.
_POOR_FIT, _POOR_MANDARIN_FIT = -25, -40
_WRONG_SYLLABLE_FIT = -55  # One syllable's score varies much more than a line's.
_AGREEING_SECONDS = 0.15  # Between a file's time for a word and the aligner's.
_Stretch = tuple[int, int, float, float]  # A word's offsets in its text, and its times.


@dataclasses.dataclass(frozen=True)
class Transcript:
    script: Script  # For its tags.
    places: list[int]  # The offset of each tag in the text.
    timed: TimedText
    # The text with its tags and asides blanked. Where some may be words, the second keeps those.
    versions: list[str]
    can_align: bool

    @property
    def has_emotions(self) -> bool:
        return self.script.has_emotions


@dataclasses.dataclass(frozen=True)
class Aligned:
    text: str = ""  # As it was written, without tags and asides.
    words: list[Word] = dataclasses.field(default_factory=list)
    phones: list[Phone] = dataclasses.field(default_factory=list)
    sure_phones: list[Phone] = dataclasses.field(default_factory=list)  # These may shape the lips.
    spans: list[Span] = dataclasses.field(default_factory=list)

    @property
    def sentences(self) -> list[Word]:
        return timed_sentences(self.text, self.words)


@dataclasses.dataclass(frozen=True)
class _Timing:
    text: str
    words: list[_Stretch]
    phones: list[Phone] = dataclasses.field(default_factory=list)
    sure_phones: list[list[Phone]] = dataclasses.field(default_factory=list)  # For each word.
    score: float = 0
    is_poor: bool = False


def read_transcript(transcript: files.PathLike, vocabulary: Vocabulary) -> Transcript:
    """Reads the words themselves, or a file of them in any format of `SUFFIXES`."""
    try:
        if isinstance(transcript, str) and not _names_a_file(transcript):
            return _transcript(TimedText(transcript), vocabulary, False)
        timed = read_timed(path := Path(transcript))
        with located(transcript):
            return _transcript(timed, vocabulary, path.suffix.lower() in subtitles.SUFFIXES)
    except InputError as error:
        raise TranscriptError(str(error)) from None


def align_transcript(transcript: Transcript, sound: Sound) -> Aligned:
    """Times the words. A file's own times for words come before ours, and for lines after."""
    if sound.seconds > MAX_SECONDS:
        raise TranscriptError(
            f"with a transcript, a sound may last {MAX_SECONDS // 60} minutes at most"
        )
    timed, seconds = transcript.timed, float(sound.seconds)
    phones = _in_ipa(timed.phones)
    needs_aligner = transcript.can_align and not (timed.is_by_word and phones)
    found = _best_timing(transcript.versions, sound) if needs_aligner else None
    if timed.is_by_word or (timed.stretches and (not found or found.is_poor)):
        text, words = transcript.versions[0], _as_given(transcript.versions[0], timed, seconds)
        if not timed.is_by_word:
            _warn("the words can't be aligned with the sound, so they share their lines' times")
        sure = phones or _agreeing(found, words)
        phones = phones or (found.phones if found else [])
    elif found:
        if found.is_poor:
            _warn("the transcript fits the sound poorly. Check that it is what is said.")
        text, words, phones = found.text, found.words, found.phones
        sure = _agreeing(found, words)
    else:
        raise TranscriptError(
            "the transcript doesn't fit the sound. It must be all that is said, "
            "in English or Mandarin."
        )

    # A tag starts with the word after it. One that opens the script starts with the sound.
    starts = [0.0, *(start for _, _, start, _ in words[1:]), words[-1][3]]
    ends = [last for _, last, *_ in words]
    tagged = [starts[bisect.bisect_right(ends, place)] for place in transcript.places]
    return Aligned(
        asides.shown(text),
        [(asides.shown(text[first:last]), start, end) for first, last, start, end in words],
        phones,
        sure,
        transcript.script.spans(tagged, seconds),
    )


def _transcript(timed: TimedText, vocabulary: Vocabulary, is_subtitles: bool) -> Transcript:
    check_length(timed.text)
    text = asides.without_readings(timed.text)
    text = asides.with_square_tags(text, vocabulary) if is_subtitles else text
    script = read_script(cues.without_asides(text, vocabulary), vocabulary)
    # A tag's place is found by counting the letters before it, which the script keeps.
    letters = [match.start() for match in re.finditer(r"[^\W_]|\Z", asides.without_square(text))]
    counts = (len(re.findall(r"[^\W_]", script.words[:before])) for before, _ in script.tags)
    places = [letters[min(count, len(letters) - 1)] for count in counts]

    spoken = [first for first, *_ in timed.stretches] if timed.is_by_word else None
    if not (versions := asides.versions(text, spoken)):
        raise InputError("the transcript has no words")
    if not timed.stretches:
        require("transcript", "pocketsphinx")
    can_align = bool(importlib.util.find_spec("pocketsphinx")) and _is_known(versions[0])
    if not can_align and not timed.stretches:
        raise InputError(
            "only English and Mandarin can be aligned, and this transcript seems to be neither. "
            "Give one with times, such as Whisper's JSON, or leave it out: the lips need none."
        )
    return Transcript(script, places, timed, versions, can_align)


def _is_known(text: str) -> bool:
    words = [word for reading in pronouncing.readings(text) for word in reading.said]
    foreign = sum(len(word) for word in words if not word.isascii())
    missing = processes.call(_aligner(), alignment.unknown, words)
    unknown = sum(word in missing for word in words)
    # A few unknown words are allowed, since a short line may be all names.
    return 4 * foreign <= sum(map(len, words)) and (unknown < 4 or 5 * unknown <= 2 * len(words))


def _best_timing(versions: Sequence[str], sound: Sound) -> _Timing | None:
    samples = np.concatenate([np.zeros(0, np.float32), *sound.chunks(SAMPLE_RATE)])
    audio = (samples * (30_000 / max(np.abs(samples).max(initial=0), 1e-4))).astype(np.int16)
    timings = filter(None, (_timing(text, audio) for text in versions))
    return max(timings, key=lambda timing: timing.score, default=None)


def _timing(text: str, audio: np.ndarray) -> _Timing | None:
    readings = pronouncing.readings(text, _figures(text))
    said = [word for reading in readings for word in reading.said]
    timed = processes.call(_aligner(), alignment.align_words, audio, said)
    if not (spoken := [part for part in timed if part.number is not None]):
        return None
    unknown = processes.call(_aligner(), alignment.unknown, said)
    scores = np.array([part.fit for part in spoken])
    is_mandarin = list(map(pinyin.is_syllable, said))
    is_poor = bool(np.mean(scores > np.where(is_mandarin, _POOR_MANDARIN_FIT, _POOR_FIT)) < 0.5)
    fits = scores > np.where(is_mandarin, _WRONG_SYLLABLE_FIT, _POOR_FIT)
    words, sure = [], []
    edges = itertools.accumulate((len(reading.said) for reading in readings), initial=0)
    for reading, (first, last) in zip(readings, itertools.pairwise(edges), strict=True):
        times = spoken[first].phones[0][1], spoken[last - 1].phones[-1][2]
        words.append((reading.first, reading.last, *times))
        trusted = (n for n in range(first, last) if fits[n] and said[n] not in unknown)
        sure.append([] if is_poor else [phone for n in trusted for phone in spoken[n].phones])
    score = sum(part.fit * (part.phones[-1][2] - part.phones[0][1]) for part in timed)
    return _Timing(text, words, [p for part in timed for p in part.phones], sure, score, is_poor)


def _figures(text: str) -> list[tuple[int, int, str]]:
    """Returns each price, time or other figure of a text, with the words that are said for it."""
    usual = numbers.language_of(text, "en")
    return [
        (first + start, first + end, said)
        for first, last in sentences(text)
        for start, end, said in numbers.readings(
            text[first:last], numbers.language_of(text[first:last], usual)
        )
    ]


def _as_given(text: str, timed: TimedText, seconds: float) -> list[_Stretch]:
    """Times words by the file's own times. Those in one stretch share it by their letters."""
    offsets, times = list[float](), list[float]()
    for first, last, start, end in timed.stretches:
        if inside := pronouncing.written_words(text[first:last]):
            # These lie just inside the stretch, since Chinese has no space between two.
            offsets += first + inside[0].start() + 0.01, first + inside[-1].end() - 0.01
            times += start, end
    if not times:
        raise TranscriptError("none of the transcript's words has a time")
    if times[-2] > seconds + 0.5:
        raise TranscriptError(
            f"the transcript's times run to {times[-1]:.1f} s, and the sound lasts {seconds:.1f} s"
        )
    # Where two overlap, the first ends as the second starts.
    ordered = np.minimum.accumulate(np.minimum(times, seconds)[::-1])[::-1]
    spans = [word.span() for word in pronouncing.written_words(text)]
    found = np.interp(np.add(spans, [0.01, -0.01]), offsets, ordered).round(3).tolist()
    return [(*span, start, end) for span, (start, end) in zip(spans, found, strict=True)]


def _agreeing(found: _Timing | None, words: Sequence[_Stretch]) -> list[Phone]:
    """Returns the aligner's sure phones, of the words that it puts where `words` has them."""
    if not found:
        return []
    starts = {first: start for first, _, start, _ in words}
    return [
        phone
        for (first, _, start, _), phones in zip(found.words, found.sure_phones, strict=True)
        if abs(starts.get(first, start) - start) <= _AGREEING_SECONDS
        for phone in phones
    ]


def _in_ipa(phones: Sequence[Phone]) -> list[Phone]:
    """Returns a file's phones if they are in ARPAbet or the IPA. Another alphabet would mislead."""
    if all(name.rstrip("012") in alignment.IPA for name, *_ in phones):
        return [(alignment.IPA[name.rstrip("012")], start, end) for name, start, end in phones]
    names = "".join(name for name, *_ in phones)
    return [] if names.isascii() or re.search(r"\d", names) else list(phones)


def _aligner() -> str:
    """Names a child process for this thread alone, since pocketsphinx does one job at a time."""
    return f"aligner {threading.get_ident()}"


def _names_a_file(text: str) -> bool:
    # Chinese has no spaces, so a slash or a dot in it is no sign of a path.
    is_path = re.fullmatch(r"\S+\.[A-Za-z]{2,5}|\S*/\S*", text) and not re.search(pinyin.HAN, text)
    looks_so = text.lower().endswith(SUFFIXES) or bool(is_path)
    return not isinstance(text, Typed) and (os.path.isfile(text) or looks_so)  # noqa: PTH113


def _warn(note: str) -> None:
    warnings.warn(note, InputWarning, stacklevel=5)
