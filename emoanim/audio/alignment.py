"""Forced alignment of English and Mandarin words to their sound, with pocketsphinx.

Its acoustic model is English. A Mandarin syllable is timed as the English phones nearest to it.
"""

import functools
import itertools
import re
import threading
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int16

from emoanim.audio import pinyin, pronouncing
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.phones import PAUSE, Phone
from emoanim.errors import needs_extra

_Audio = Int16[np.ndarray, "samples"]
IPA = {
    "AA": "ɑ", "AE": "æ", "AH": "ʌ", "AO": "ɔ", "AW": "aʊ", "AY": "aɪ", "CH": "tʃ", "DH": "ð",
    "EH": "ɛ", "ER": "ɚ", "EY": "eɪ", "G": "ɡ", "HH": "h", "IH": "ɪ", "IY": "i", "JH": "dʒ",
    "NG": "ŋ", "OW": "oʊ", "OY": "ɔɪ", "R": "ɹ", "SH": "ʃ", "TH": "θ", "UH": "ʊ", "UW": "u",
    "Y": "j", "ZH": "ʒ", **{letter: letter.lower() for letter in "BDFKLMNPSTVWZ"},
}  # fmt: skip
_HOP_SAMPLES = SAMPLE_RATE // 100
_WINDOW_LAG_SECONDS = 0.008  # Its windows are 26 ms long, and it numbers them by their starts.
_MANDARIN_LAG_SECONDS = 0.015  # It finds Mandarin syllables this much early, on the whole.
_ADDED = "_"  # Marks the entries that we add to the dictionary, so that guesses stay unknown.
# Timing phones takes memory by the square of the length, so a longer sound is timed in parts.
_LONGEST_HOPS = 3000


class Timed(NamedTuple):
    """A word, or a pause, whose `number` is None."""

    number: int | None
    phones: list[Phone]
    fit: float  # The log likelihood of a hop, against the best of any sound. It is 0 or less.


def unknown(words: Iterable[str]) -> set[str]:
    """Returns the words that are neither in the aligner's dictionary nor pinyin."""
    decoder = _decoder(threading.get_ident())
    return {word for word in words if not (decoder.lookup_word(word) or pinyin.is_syllable(word))}


def align(audio: _Audio, text: str) -> list[Phone]:
    """Returns the phones of `text`, or none if a reading is unknown or it doesn't fit the sound."""
    words = [word for reading in pronouncing.readings(text) for word in reading.said]
    has_chinese_figures = re.search(pinyin.HAN, text) and re.search(r"\d", text)
    if not words or unknown(words) or has_chinese_figures:
        return []
    return [phone for timed in align_words(audio, words) for phone in timed.phones]


def align_words(audio: _Audio, words: Sequence[str]) -> list[Timed]:
    """Returns nothing if they don't fit the sound. An unknown word is guessed from its letters."""
    decoder = _decoder(threading.get_ident())
    entries = [_entry(decoder, word) for word in words]
    try:
        parts = itertools.pairwise(_cuts(decoder, audio, entries))
        return [
            timed
            for (first, start), (last, end) in parts
            for timed in _timed(decoder, audio[: end * _HOP_SAMPLES], start, entries[:last], first)
        ]
    except RuntimeError:
        return []


def _entry(decoder: Any, word: str) -> str:
    """Returns a word's name in the dictionary, after adding it if it is new."""
    if decoder.lookup_word(word):
        return word
    if not decoder.lookup_word(_ADDED + word):
        is_mandarin = pinyin.is_syllable(word)
        parts = [phones for _, phones in pinyin.sounds(word)] if is_mandarin else []
        spelt = " ".join(itertools.chain(*parts)) or pronouncing.guessed(word)
        decoder.add_word(_ADDED + word, spelt, update=False)
    return _ADDED + word


def _cuts(decoder: Any, audio: _Audio, entries: list[str]) -> list[tuple[int, int]]:
    """Cuts a sound at its pauses. Returns the word and hop that start each part, and the end."""
    cuts, end = [(0, 0)], (len(entries), -(-len(audio) // _HOP_SAMPLES))
    if end[1] > _LONGEST_HOPS:
        _find_words(decoder, audio, entries)
        found = [part for part in decoder.seg() or () if _is_word(part.word)]
        if len(found) != len(entries):
            raise RuntimeError("the words don't reach the end")
        between = [
            (b.start_frame - a.end_frame, index, (a.end_frame + b.start_frame + 1) // 2)
            for index, (a, b) in enumerate(itertools.pairwise(found), 1)
        ]
        while end[1] - cuts[-1][1] > _LONGEST_HOPS and (later := between[cuts[-1][0] :]):
            near = [gap for gap in later if gap[2] <= cuts[-1][1] + _LONGEST_HOPS] or later[:1]
            cuts.append(max(near[len(near) // 2 :])[1:])
    return [*cuts, end]


def _timed(decoder: Any, audio: _Audio, start: int, entries: list[str], first: int) -> list[Timed]:
    """Aligns the words from number `first` to the sound from the hop `start`."""
    part, numbers = audio[start * _HOP_SAMPLES :], itertools.count(first)
    _find_words(decoder, part, entries[first:])
    decoder.set_alignment()  # The first pass found the words, and the second finds the phones.
    _decode(decoder, part)

    mandarin = np.mean([pinyin.is_syllable(e.removeprefix(_ADDED)) for e in entries[first:]])
    lag = _WINDOW_LAG_SECONDS + _MANDARIN_LAG_SECONDS * float(mandarin)

    def at(hop: float) -> float:
        return round((start + hop) * _HOP_SAMPLES / SAMPLE_RATE + lag, 3)

    timed = [
        Timed(
            next(numbers) if _is_word(word.name) else None,
            [(name, at(opens), at(closes)) for name, opens, closes in _phones(word)],
            word.score / max(word.duration, 1),
        )
        for word in decoder.get_alignment()
    ]
    if next(numbers) != len(entries):
        raise RuntimeError("the words don't reach the end")
    return timed


def _phones(word: Any) -> list[Phone]:
    """Returns an aligned word's phones in its own language's IPA, with their times in hops."""
    found = [(IPA.get(p.name, PAUSE), p.start, p.start + p.duration) for p in word]
    if not pinyin.is_syllable(syllable := word.name.removeprefix(_ADDED)):
        return found
    phones: list[Phone] = []
    for letters, english in pinyin.sounds(syllable):
        edges = np.linspace(found[0][1], found[len(english) - 1][2], len(letters) + 1).tolist()
        phones += zip(letters, edges, edges[1:], strict=False)
        del found[: len(english)]
    return phones


def _is_word(name: str) -> bool:
    return name[0] not in "<[("


def _find_words(decoder: Any, audio: _Audio, entries: list[str]) -> None:
    decoder.reinit_feat()  # Otherwise the last sound's noise and level would carry over.
    decoder.set_align_text(" ".join(entries))
    _decode(decoder, audio)


def _decode(decoder: Any, audio: _Audio) -> None:
    decoder.start_utt()
    decoder.process_raw(audio.tobytes(), full_utt=True)
    decoder.end_utt()


@functools.cache
def _decoder(thread: int) -> Any:
    with needs_extra("transcript"):
        import pocketsphinx
    return pocketsphinx.Decoder(samprate=SAMPLE_RATE, lm=None, bestpath=False, loglevel="FATAL")
