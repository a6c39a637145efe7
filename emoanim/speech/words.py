"""When a voice says each word of a text."""

import bisect
import functools
import itertools
import re
from collections.abc import Callable, Sequence

from emoanim.audio.phones import PAUSE, Phone
from emoanim.errors import InputError
from emoanim.speech.mandarin import HAN
from emoanim.speech.numbers import Reading
from emoanim.speech.voice import STRESS, Speech
from emoanim.timeline.script import has_words

Word = tuple[str, float, float]  # As it is written, with its start and end in seconds.
_OPENERS = "(“‘《「（"
_WORD = re.compile(rf"[{_OPENERS}]*{HAN}[^\w\s{_OPENERS}￥¥$€£-]*|(?:(?!{HAN})\S)+")
# No word's sound depends on what comes before one of these. A short word may be an abbreviation.
_STOP = re.compile(r"(?:[,;!?]|\w{5}\.)\s|[。！；？]|(?<!\d)，")


def written(text: str, readings: Sequence[Reading]) -> list[tuple[int, int]]:
    """Returns the start and end in `text` of each word, with its punctuation.

    Each Chinese character is a word, and so is whatever is read as one, such as "$3 million".
    """
    inside = {place for start, end, _ in readings for place in range(start + 1, end)}
    spans: list[tuple[int, int]] = []
    for match in _WORD.finditer(text):
        start = spans.pop()[0] if spans and match.start() in inside else match.start()
        spans.append((start, match.end()))
    return [(start, end) for start, end in spans if has_words(text[start:end])]


def times(speech: Speech, count: int) -> list[tuple[float, float]]:
    """Returns the start and end of each of the `count` words that the voice was asked to time."""
    if len(speech.mark_times) != count:
        raise InputError(f"the voice gave {len(speech.mark_times)} times for {count} marks")
    edges = [*map(float, speech.mark_times), len(speech.samples) / speech.sample_rate]
    phones = [phone for phone in speech.phones if phone[0] != PAUSE]
    return [_without_pauses(start, end, phones) for start, end in itertools.pairwise(edges)]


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
