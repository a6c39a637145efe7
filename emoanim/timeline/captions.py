"""Timed words as subtitles, with lines broken by meaning."""

import bisect
import itertools
import logging
import math
import re
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

from emoanim.errors import needs_extra
from emoanim.timeline.script import has_words

Word = tuple[str, float, float]  # With its start and end in seconds.
Measure = Callable[[str], float]
PHONE_EMS = 16  # The widest line that is easy to read on an upright phone.
_SHORTEST_SECONDS, _HOLD_SECONDS, _PAUSE_SECONDS = 0.9, 0.5, 0.8

# How bad a place each is for a line to end. A subtitle always ends with its sentence.
_SENTENCE, _CLAUSE, _BEFORE_CLAUSE, _PHRASE, _WORD, _BOUND, _INSIDE = -1, 0, 0.5, 1, 2, 4, 12
_CLOSERS = r"[\"'”’)）」』》\s]*$"
_STOP = re.compile(r"[.!?][\"'”’)]*\s+|[。！？]+[”’）」』》]*\s*|[!?](?=[一-鿿])|\n\s*")
_ABBREVIATION = re.compile(r"\b(?:[A-HJ-Z]|[a-z]\.[a-z]|Mrs?|Ms|Dr|Prof|St|Mt|vs|No)\.\s*$")
_OPENING = re.compile(r"(?:(?<=\s)\S*|[(（“‘「『《¿¡$€£¥￥#@]*)\Z")
_OPENS_CLAUSE = frozenset((
    "and", "but", "or", "so", "because", "although", "though", "if", "unless", "when", "while",
    "which", "who", "where", "until", "但", "但是", "可是", "不过", "而", "而且", "并且", "所以",
    "因为", "如果", "虽然", "或者", "还是", "然后", "只要", "就",
))  # fmt: skip
_OPENS_PHRASE = frozenset((
    "that", "to", "in", "on", "at", "for", "from", "with", "without", "by", "about", "into", "as",
    "how", "what", "why", "than", "before", "after", "within",
    "在", "从", "把", "被", "给", "对", "向", "跟", "和",
    "与", "比", "让", "请", "为", "是", "将", "会", "可以", "已经", "都", "也", "还",
))  # fmt: skip
_LEANS_FORWARD = _OPENS_CLAUSE | _OPENS_PHRASE | {
    "a", "an", "the", "of", "my", "your", "his", "our", "their", "its", "i", "we", "he", "she",
    "they", "very", "not", "no", "mr", "mrs", "ms", "dr", "不", "没", "很", "最", "更", "非常",
    "这", "那", "每", "第", "这个", "这款", "一个",
}  # fmt: skip
_LEANS_BACK = frozenset("的地得了着过吗呢吧啊呀哦们里内中上下元块件个折")


class Caption(NamedTuple):
    """One subtitle: one or two lines of plain text, shown from `start` to `end` in seconds."""

    start: float
    end: float
    lines: tuple[str, ...]


def ems(text: str) -> float:
    """Returns about how wide text is, in font sizes: 1 for a Chinese character, and else a half."""
    return sum(1 if _is_wide(character) else 0.5 for character in text)


def captions(
    text: str, words: Sequence[Word], seconds: float, width: float, measure: Measure
) -> list[Caption]:
    """Breaks a text into subtitles.

    Args:
        words: The words of `text` in order, each with or without its punctuation.
        seconds: The sound's length, which no subtitle outlasts.
        width: The most that `measure` may give for a line, unless one word is wider.
    """
    if not words:
        return []
    edges = _edges(text, words)
    pieces = [text[first:last] for first, last in itertools.pairwise(edges)]
    costs = _break_costs(text, edges, words)
    ends = [place for place, cost in enumerate(costs) if cost == _SENTENCE]
    shown = [
        (
            words[first + cuts[0]][1],
            words[first + cuts[-1] - 1][2],
            tuple(_line(pieces[first + a : first + b]) for a, b in itertools.pairwise(cuts)),
        )
        for first, last in itertools.pairwise(ends)
        for cuts in _cuts(
            pieces[first:last], words[first:last], costs[first : last + 1], width, measure
        )
    ]
    return _held(shown, seconds)


def sentences(text: str) -> list[tuple[int, int]]:
    """Returns the offsets of each sentence's start and end."""
    ends = [0]
    for stop in _STOP.finditer(text):
        if _is_stop(text[max(stop.start() - 8, 0) : stop.end()], text[stop.end() :][:2]):
            ends.append(stop.end())
    return [(a, b) for a, b in itertools.pairwise([*ends, len(text)]) if has_words(text[a:b])]


def timed_sentences(text: str, words: Sequence[Word]) -> list[Word]:
    """Returns each sentence of a text, from its first word's start to its last word's end."""
    starts = _edges(text, words)[:-1]
    return [
        (text[first:last].strip(), said[0][1], said[-1][2])
        for first, last in sentences(text)
        if (said := words[bisect.bisect_left(starts, first) : bisect.bisect_left(starts, last)])
    ]


def _edges(text: str, words: Sequence[Word]) -> list[int]:
    """Cuts a text into its words, each with the opening marks before it and the rest after it."""
    edges, end = [], 0
    for word, *_ in words:
        start = text.index(word, end)
        opening = _OPENING.search(text, end, start)
        edges.append(opening.start() if opening else start)
        end = start + len(word)
    return [0, *edges[1:], len(text)]


def _break_costs(text: str, edges: Sequence[int], words: Sequence[Word]) -> list[float]:
    """Returns the cost of ending a line before each word, and after the last."""
    terms = _terms(text)
    starting = dict(terms)
    ending = {start + len(term): term for start, term in terms}
    costs: list[float] = [_SENTENCE]
    for place in range(1, len(words)):
        edge = edges[place]
        before, after = text[edges[place - 1] : edge], text[edge : edges[place + 1]]
        is_spaced = before[-1].isspace()
        if not (is_spaced or _is_wide(before[-1]) or _is_wide(after[0])):
            costs.append(_INSIDE)
        elif words[place][1] - words[place - 1][2] > _PAUSE_SECONDS or _is_stop(before, after):
            costs.append(_SENTENCE)
        elif re.search(f"[,;:，；：、…—–]{_CLOSERS}", before) or after[0] in "(（“「《":
            costs.append(_CLAUSE)
        elif is_spaced and _is_wide(before.strip()[-1]) and _is_wide(after[0]):
            costs.append(_CLAUSE)  # Chinese is often typed with spaces for commas.
        elif not is_spaced and edge not in starting and edge not in ending:
            costs.append(_INSIDE)
        else:
            last = ending.get(edge - len(before) + len(before.rstrip()), before.strip(". \n"))
            costs.append(_cost_between(last.lower(), starting.get(edge, after.strip()).lower()))
    return [*costs, _SENTENCE]


def _is_stop(before: str, after: str) -> bool:
    if after.lstrip("\"'“‘(")[:1].islower() or _ABBREVIATION.search(before):
        return False
    return "\n" in before or bool(re.search(f"[.!?。！？]{_CLOSERS}", before))


def _cost_between(last: str, following: str) -> float:
    if last in _LEANS_FORWARD or following in _LEANS_BACK or last[-1:].isdigit():
        return _BOUND
    if following in _OPENS_CLAUSE:
        return _BEFORE_CLAUSE
    return _PHRASE if following in _OPENS_PHRASE or last.endswith("的") else _WORD


def _terms(text: str) -> list[tuple[int, str]]:
    """Returns the dictionary words of any Chinese in a text, each after its offset."""
    if not re.search("[一-鿿]", text):
        return []
    warnings.filterwarnings("ignore", module=".*(jieba|pkg_resources)")
    with needs_extra("transcript"):
        import jieba
    jieba.setLogLevel(logging.WARNING)
    return [(start, term) for term, start, _ in jieba.tokenize(text) if _is_wide(term[0])]


def _cuts(
    pieces: Sequence[str],
    words: Sequence[Word],
    costs: Sequence[float],
    width: float,
    measure: Measure,
) -> list[tuple[int, ...]]:
    """Lays out a sentence at the least cost. Returns the edges of each subtitle's lines."""
    # The lines that fit, by their ends: each one's start, and its share of the width.
    lines: list[dict[int, float]] = [{}]
    for last in range(1, len(pieces) + 1):
        lines.append({})
        for first in reversed(range(last)):
            share = measure(_line(pieces[first:last])) / width
            if share > 1 and lines[last]:
                break
            lines[last][first] = min(share, 1)

    def short(share: float) -> float:
        return 0.5 + 1.5 * (1 - share) ** 2

    def pair(above: float, below: float, cost: float) -> float:
        lopsided = 3 * (above - below) ** 2 if cost > _CLAUSE else 0.1
        return short(above) + short(below) + cost + lopsided

    best: list[tuple[float, tuple[int, ...]]] = [(0, ())]
    for last in range(1, len(pieces) + 1):
        choices = [(short(share), (first, last)) for first, share in lines[last].items()] + [
            (pair(above, below, costs[middle]), (first, middle, last))
            for middle, below in lines[last].items()
            for first, above in lines[middle].items()
        ]
        least = math.inf, tuple[int, ...]()
        for cost, edges in choices:
            is_brief = words[last - 1][2] - words[edges[0]][1] < _SHORTEST_SECONDS
            # A reader bridges a change of subtitle less easily than a change of line.
            least = min(least, (best[edges[0]][0] + cost + is_brief + 2 * costs[last], edges))
        best.append(least)

    chosen = [best[-1][1]]
    while chosen[-1][0]:
        chosen.append(best[chosen[-1][0]][1])
    return chosen[::-1]


def _held(shown: Sequence[tuple[float, float, tuple[str, ...]]], seconds: float) -> list[Caption]:
    """Holds each subtitle a little past its words, or up to the next if a gap would flicker."""
    held = []
    for (start, end, lines), following in zip(shown, [*shown[1:], None], strict=True):
        is_near = following is not None and following[0] - end < 2 * _HOLD_SECONDS
        end = following[0] if following and is_near else min(end + _HOLD_SECONDS, seconds)
        held.append(Caption(round(start, 3), round(max(start, end), 3), lines))
    return held


def _line(pieces: Sequence[str]) -> str:
    return " ".join("".join(pieces).split())


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"
