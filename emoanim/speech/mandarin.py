"""Mandarin text as the phonemes that Kokoro learned, and readings in pinyin."""

import logging
import re
import unicodedata
import warnings
from collections.abc import Callable

from emoanim.errors import InputError, needs_extra

HAN = "[〇㐀-䶿一-鿿]"
_PINYIN = r"[a-z]{1,6}[1-5]"  # Like "hang2". No other digit reaches the voice.
_TONE_MARKS = "\u0304\u0301\u030c\u0300"
_PUNCTUATION = str.maketrans("。、《》「」【】’", ".,“”“”“”'")


def numbered_tones(written: str, said: str) -> str:
    """Returns pinyin such as "chóng qìng" as "chong2 qing4", and any other reading as it is."""
    letters = unicodedata.normalize("NFD", said.lower()).replace("u\u0308", "v")
    if not re.fullmatch(f"{HAN}+", written) or not re.search(f"[a-z][1-5{_TONE_MARKS}]", letters):
        return said
    syllables = []
    for syllable in re.findall(f"[a-z{_TONE_MARKS}]+[1-5]?", letters):
        tones = (str(tone) for tone, mark in enumerate(_TONE_MARKS, 1) if mark in syllable)
        tone = syllable[-1] if syllable[-1].isdigit() else next(tones, "5")
        syllables.append(re.sub("[^a-z]", "", syllable) + tone)
    if len(syllables) != len(written):
        raise InputError(
            f"[{written}|{said}] needs one syllable for each character, with spaces between them"
        )
    return " ".join(syllables)


def is_pinyin(said: str) -> bool:
    return bool(re.fullmatch(f"{_PINYIN}(?: {_PINYIN})*", said))


def phonemes(text: str, english: Callable[[str], str]) -> str:
    """Returns each word's phonemes, between spaces. `english` gives those of Latin words."""
    warnings.filterwarnings("ignore", module=".*(jieba|pkg_resources)")
    with needs_extra("chinese"):
        import jieba
        from misaki.zh import ZHG2P

    def word_phonemes(word: str) -> str:
        try:
            return ZHG2P.py2ipa(word) if word.isascii() else ZHG2P.word2ipa(word)
        except (ValueError, IndexError):
            raise InputError(f"no reading of {word!r} is known. Write it another way.") from None

    jieba.setLogLevel(logging.WARNING)
    latin = rf"[^\W\d_](?:(?!{HAN}| {_PINYIN})[\w' -])*"
    pattern = rf"({HAN}+)|({_PINYIN}(?: {_PINYIN})*)|({latin})|([;:,.!?…“”])"
    parts, plain = [], unicodedata.normalize("NFKC", text).translate(_PUNCTUATION)
    for chinese, pinyin, foreign, stop in re.findall(pattern, plain):
        if chinese:
            parts += [f" {word_phonemes(word)}" for word in jieba.cut(chinese)]
        elif pinyin:
            parts += [" ", *map(word_phonemes, pinyin.split())]
        else:
            parts.append(stop or f" {english(foreign)}")
    return "".join(parts)
