"""When a voice says each word of a text."""

import bisect
import dataclasses
import functools
import re
from collections.abc import Callable, Sequence

from emoanim.audio.phones import PAUSE, Phone
from emoanim.errors import InputError
from emoanim.speech.mandarin import HAN
from emoanim.speech.voice import STRESS, Speech, Voice
from emoanim.timeline.script import has_words

Word = tuple[str, float, float]  # As it is written, with its start and end in seconds.
_OPENERS = "(“‘《「（"
_WORD = re.compile(rf"[{_OPENERS}]*{HAN}[^\w\s{_OPENERS}￥¥$€£-]*|(?:(?!{HAN})\S)+")
# No word's sound depends on what comes before one of these. A short word may be an abbreviation.
_STOP = re.compile(r"(?:[,;!?]|\w{5}\.)\s|[。！；？]|(?<!\d)，")


class WordTimer:
    """A `Voice` that asks another for a mark at every word, and keeps the last text's `words`.

    A word keeps its punctuation, for captions, and each Chinese character is a word.
    """

    def __init__(self, voice_for: Callable[[str], Voice]) -> None:
        self._voice_for = voice_for
        self.words: list[Word] = []

    def say(self, text: str, marks: Sequence[int]) -> Speech:
        written = [match for match in _WORD.finditer(text) if has_words(match[0])]
        asked = sorted({*marks, *(match.start() for match in written)})
        speech = self._voice_for(text).say(text, asked)
        if len(speech.mark_times) != len(asked):
            raise InputError(
                f"the voice gave {len(speech.mark_times)} times for {len(asked)} marks"
            )
        time_of = dict(zip(asked, map(float, speech.mark_times), strict=True))
        starts = [time_of[match.start()] for match in written]
        edges = [*starts, len(speech.samples) / speech.sample_rate]
        phones = [phone for phone in speech.phones if phone[0] != PAUSE]
        self.words = [
            (match[0], *_without_pauses(start, end, phones))
            for match, start, end in zip(written, edges, edges[1:], strict=False)
        ]
        return dataclasses.replace(speech, mark_times=[time_of[mark] for mark in marks])


def _without_pauses(start: float, end: float, phones: Sequence[Phone]) -> tuple[float, float]:
    first, last = (
        bisect.bisect(phones, time + 1e-3, key=lambda phone: phone[2]) for time in (start, end)
    )
    if first >= last:
        return start, max(start, end)
    return max(start, phones[first][1]), min(end, phones[last - 1][2])


def times_of_marks(
    text: str,
    marks: Sequence[int],
    symbols: Sequence[tuple[str, float, float]],
    phonemes: Callable[[str], str],
) -> list[float]:
    """Finds each mark among the timed `symbols` of `text`, by counting the phonemes before it.

    `phonemes` spells any part of the text. A mark at the very start has the time 0.
    """
    starts, word_starts, stressed, end = [], {0}, None, 0.0
    for symbol, start, symbol_end in symbols:
        if _is_sound(symbol):
            starts.append(start if stressed is None else stressed)
            end = symbol_end
        elif symbol in " ,.;:!?":
            word_starts.add(len(starts))
        stressed = start if symbol in STRESS else None
    word_starts.add(len(starts))
    starts.append(end)
    # Counting from the last stop keeps the work in proportion to the text's length.
    stops = [0, *(match.end() for match in _STOP.finditer(text))]

    @functools.cache
    def count(first: int, last: int) -> int:
        return sum(map(_is_sound, phonemes(text[first:last])))

    times = [0.0]
    for mark in marks:
        edges = [*stops[: bisect.bisect(stops, mark)], mark]
        before = min(sum(map(count, edges, edges[1:])), len(starts) - 1)
        # A word at the end of a part may be spelt a little differently, as "a" is.
        near = [before] if re.match(HAN, text[mark:]) else [before, before - 1, before + 1]
        found = next((place for place in near if place in word_starts), before)
        times.append(max(starts[found], times[-1]) if mark else 0.0)
    return times[1:]


def _is_sound(symbol: str) -> bool:
    """Tells a phoneme from a space, a stop, or a mark of stress or length, which has no case."""
    return symbol.islower() or symbol.isupper()
