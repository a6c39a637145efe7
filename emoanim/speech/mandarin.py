"""Mandarin text as it is read aloud, and as the phonemes that Kokoro learned."""

import logging
import re
import unicodedata
import warnings
from collections.abc import Callable

from emoanim.errors import InputError, needs_extra

HAN = "[〇㐀-䶿一-鿿]"
_NUMBER = r"\d+(?:\.\d+)?"
_CURRENCIES = {"¥": "元", "$": "美元", "€": "欧元", "£": "英镑"}
_COUNTED = "个位只件次天点元块张本条台种名岁周倍斤份杯瓶双套万亿千百小分美欧英"
_PUNCTUATION = str.maketrans("。、《》「」【】", ".,“”“”“”")


def spelt_out(text: str) -> str:
    """Writes numbers, prices, times and telephone numbers in the characters that are said."""
    with needs_extra("chinese"):
        import cn2an

    def digits(match: re.Match[str]) -> str:
        return cn2an.an2cn(re.sub(r"\D", "", match[0]), "direct").replace("一", "幺")

    def clock(match: re.Match[str]) -> str:
        minutes = int(match[2])
        return f"{int(match[1])}点" + (f"{'零' * (minutes < 10)}{minutes}分" if minutes else "")

    rules: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
        (r"(?<=\d),(?=\d{3}(?!\d))", ""),
        (r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?!\d)", lambda m: f"{m[1]}年{int(m[2])}月{int(m[3])}日"),
        (rf"([¥$€£]) ?({_NUMBER}[万亿]?)", lambda m: m[2] + _CURRENCIES[m[1]]),
        (r"(\.\d*?)0+(?=[美欧]?元|英镑)", lambda m: m[1].rstrip(".")),
        (r"(?<!\d)([01]?\d|2[0-4]):([0-5]\d)(?!\d)", clock),
        (r"(?<![\d.])(\d{3,4}-\d{3,4}-\d{4}|0\d{2,3}-?\d{7,8}|\d{11,}|0\d{2,})(?!\d)", digits),
        (r"(?<=[\d%])[-~](?=\d)", "到"),
        (rf"({_NUMBER})°C", r"\1摄氏度"),
        (rf"(?<![\d.第])2(?=[{_COUNTED}])", "两"),
    ]
    text = unicodedata.normalize("NFKC", text)
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text)
    # It warns of a number that it can't read. `catch_warnings` would hide other threads' too.
    warnings.filterwarnings("ignore", module="cn2an")
    return cn2an.transform(text, "an2cn")


def phonemes(text: str, english: Callable[[str], str]) -> str:
    """Returns each word's phonemes, between spaces. `english` gives those of Latin words."""
    warnings.filterwarnings("ignore", module=".*(jieba|pkg_resources)")
    with needs_extra("chinese"):
        import jieba
        from misaki.zh import ZHG2P

    def word_phonemes(word: str) -> str:
        try:
            return ZHG2P.word2ipa(word)
        except (ValueError, IndexError):
            raise InputError(f"no reading of {word!r} is known. Write it another way.") from None

    jieba.setLogLevel(logging.WARNING)
    parts, pattern = [], rf"({HAN}+)|([^\W\d_](?:(?!{HAN})[\w' -])*)|([;:,.!?…“”])"
    for chinese, latin, stop in re.findall(pattern, spelt_out(text).translate(_PUNCTUATION)):
        words = (
            map(word_phonemes, jieba.cut(chinese)) if chinese else [english(latin)] * bool(latin)
        )
        parts.append(stop or "".join(f" {word}" for word in words))
    return "".join(parts)
