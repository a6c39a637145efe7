"""Written text as the words that are said: English as a dictionary spells it, Chinese as pinyin."""

import itertools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

from emoanim.audio import pinyin
from emoanim.errors import needs_extra

_LETTER = rf"(?:(?!{pinyin.HAN})[^\W_]|[\u0300-\u036f\u0900-\u0963\u0966-\u0e7f])"  # Or an accent.
_WORD = re.compile(rf"{pinyin.HAN}|\d+(?:[.,]\d+)*{_LETTER}*|{_LETTER}+(?:['\u2019]{_LETTER}+)*")
_NUMBER = re.compile(r"(\d{1,15}(?:\.\d{1,9})?)(st|nd|rd|th)?")
# Longer spellings come first. A guess needs only to hold the word's place between its neighbours.
_SPELLINGS = {
    "tion": "SH AH N", "sion": "ZH AH N", "igh": "AY", "tch": "CH", "ch": "CH", "sh": "SH",
    "th": "TH", "ph": "F", "wh": "W", "ng": "NG", "ck": "K", "qu": "K W", "zh": "JH", "gh": "",
    "ee": "IY", "ea": "IY", "oo": "UW", "ou": "AW", "ow": "OW", "oa": "OW", "ai": "EY", "ay": "EY",
    "oi": "OY", "oy": "OY", "au": "AO", "aw": "AO", "er": "ER", "ir": "ER", "ur": "ER", "a": "AA",
    "e": "EH", "i": "IH", "o": "OW", "u": "UW", "y": "IY", "c": "K", "h": "HH", "j": "JH", "q": "K",
    "x": "K S", **{letter: letter.upper() for letter in "bdfgklmnprstvwz"},
}  # fmt: skip
_SPELLING = re.compile("|".join(_SPELLINGS))


class Reading(NamedTuple):
    """A written word, by its offsets in a text, and the words that are said for it."""

    first: int
    last: int
    said: list[str]


def written_words(text: str) -> list[re.Match[str]]:
    """Finds the words, without their punctuation. Each Chinese character is a word."""
    return list(_WORD.finditer(text))


def readings(text: str, spelt: Sequence[tuple[int, int, str]] = ()) -> list[Reading]:
    """Returns each written word, with the words that are said for it.

    Args:
        spelt: Stretches that count as one word, such as a price: offsets, and what is said.
    """
    found, done = [], 0
    for first, last, spoken in [*spelt, (len(text), len(text), "")]:
        part = text[done:first]
        runs = re.findall(f"{pinyin.HAN}+", part)
        syllables = itertools.chain.from_iterable(map(pinyin.syllables, runs))
        for word in written_words(part):
            words = [next(syllables)] if re.match(pinyin.HAN, word[0]) else said(word[0])
            found.append(Reading(done + word.start(), done + word.end(), words))
        if spoken:
            found.append(Reading(first, last, [w for one in readings(spoken) for w in one.said]))
        done = last
    return [reading for reading in found if reading.said]


def said(word: str) -> list[str]:
    """Returns a written word as spoken words: in lower case, unaccented, with numbers spelt out."""
    letters = unicodedata.normalize("NFKD", word.casefold().replace("\u2019", "'").replace(",", ""))
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return re.findall(r"\w+(?:'\w+)*", _NUMBER.sub(_spelt, plain))


def guessed(word: str) -> str:
    """Phones in ARPAbet, from the commonest sound of each spelling."""
    tidy = re.sub(r"([^aeiou])\1", r"\1", re.sub(r"c(?=[eiy])", "s", word))
    tidy = re.sub(r"(?<=[aeiou][^aeiou])e$", "", tidy)
    return " ".join(" ".join(map(_SPELLINGS.__getitem__, _SPELLING.findall(tidy))).split()) or "AH"


def _spelt(number: re.Match[str]) -> str:
    with needs_extra("transcript"):
        import inflect

    digits, engine = number[1], inflect.engine()
    # Four digits are most often a year, as in "nineteen eighty-four".
    is_year = not number[2] and re.fullmatch(r"(1[1-9]|20)[1-9]\d", digits)
    words: Any = engine.number_to_words(digits, group=2 if is_year else 0, andword="")
    return f" {engine.ordinal(words) if number[2] else words} "
