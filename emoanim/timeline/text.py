"""The text forms of a timeline: spans, durations, or bare names spread evenly."""

import itertools
import math
import os
import re
import unicodedata
import warnings
from pathlib import Path
from typing import NamedTuple

from emoanim import files
from emoanim.errors import InputError, InputWarning
from emoanim.timeline.spans import Span
from emoanim.timeline.vocabulary import NEUTRAL, Vocabulary

MAX_ENTRIES = 20_000
_MAX_ENTRY_LENGTH = 300

_SECONDS_IN = {
    **dict.fromkeys(("milliseconds", "millisecond", "msec", "ms", "毫秒"), 0.001),
    **dict.fromkeys(("seconds", "second", "secs", "sec", "s", "秒"), 1.0),
    **dict.fromkeys(("minutes", "minute", "mins", "min", "分钟"), 60.0),
}
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)"
_UNIT = "|".join(_SECONDS_IN)
_TIME = rf"(?:\d+:){{0,2}}{_NUMBER}(?: ?(?:{_UNIT})(?![a-z]))?"
_RANGE = rf"(?P<start>{_TIME}) ?(?:-+>?|~|to|到|至) ?(?P<end>{_TIME})"
_MIX = r"(?P<mix>[^\W\d].*?)"
_FORMS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_RANGE}[ :=]*{_MIX}",
        rf"{_MIX}[ :=]+{_RANGE}",
        # A number after a colon is a strength, unless it has a unit.
        rf"{_MIX}(?:(?<!:) (?:for )?|(?<![\d.:])(?<!: )|: ?(?=.*(?:{_UNIT})$))(?P<length>{_TIME})",
        rf"(?P<length>{_TIME}) {_MIX}",
        _MIX,
    )
]
_PART = re.compile(rf"(?P<name>[^\W\d][^:]*?)(?: ?: ?(?P<strength>-?{_NUMBER}) ?(?P<percent>%)?)?")
# Dashes, the minus sign, and Chinese commas and full stops.
_PUNCTUATION = str.maketrans("\u2010\u2012\u2013\u2014\u2015\u2212\u3001\u3002", "------;;")


class _Entry(NamedTuple):
    text: str
    strengths: dict[str, float]
    start: float | None
    length: float | None


def read_timeline(
    timeline: files.PathLike | None, vocabulary: Vocabulary, seconds: float
) -> list[Span]:
    """Reads text, or a file of it, as ordered spans over a sound that lasts `seconds`."""
    if timeline is None:
        return []
    if isinstance(timeline, str) and not _names_a_file(timeline, vocabulary):
        return parse(timeline, vocabulary, seconds)
    text = files.read_text(Path(timeline))
    if not text.strip():
        raise InputError(f"the timeline {timeline} is empty")
    try:
        return parse(text, vocabulary, seconds)
    except InputError as error:
        raise InputError(f"{timeline}: {error}") from None


def parse(text: str, vocabulary: Vocabulary, seconds: float) -> list[Span]:
    entries = [_entry(piece, vocabulary) for piece in _split(text)]
    placed = sorted(zip(_place(entries, seconds), entries, strict=True), key=lambda p: p[0].start)
    for (earlier, first), (later, second) in itertools.pairwise(placed):
        if later.start < earlier.end - 1e-6:
            raise InputError(f"the spans {first.text!r} and {second.text!r} overlap")
    spans = [span for span, _ in placed]
    if spans and spans[-1].end > seconds + 0.01:
        warnings.warn(
            f"the timeline runs to {spans[-1].end:g} s but the audio ends at {seconds:.2f} s; "
            "the rest is cut",
            InputWarning,
            stacklevel=2,
        )
    return [Span(s.start, min(s.end, seconds), s.strengths) for s in spans if s.start < seconds]


def parse_mix(text: str, vocabulary: Vocabulary) -> dict[str, float]:
    """Reads one emotion or mix, with no time."""
    entries = [_entry(piece, vocabulary) for piece in _split(text)]
    if len(entries) != 1 or entries[0].length is not None:
        raise InputError(f"{text[:60]!r} must be one emotion or mix, like 'happy:0.6+surprised'")
    return entries[0].strengths


def _names_a_file(text: str, vocabulary: Vocabulary) -> bool:
    if vocabulary.get(text):
        return False
    looks_like_a_path = re.fullmatch(r".*\.[A-Za-z]{2,5}|[^\s,]*/[^\s,]*", text)
    return os.path.isfile(text) or bool(looks_like_a_path)  # noqa: PTH113 (takes any length)


def _split(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text).translate(_PUNCTUATION)
    text = re.sub(r"#.*|[\u200b\ufeff\"\u201c\u201d]", "", text)
    if ambiguous := re.search(r"(?<!\d)\d{1,3},\d{3} ?ms", text, re.IGNORECASE):
        raise InputError(f"{ambiguous[0]!r} is ambiguous. Write it with no comma, or in seconds.")
    # Between digits a comma is a decimal mark, except from a strength to the next span's start.
    text = re.sub(r"([^\W\d] ?: ?[\d.]+),(?=[\d.:]{1,20} ?[a-z]{0,7} ?[-~])", r"\1;", text)
    # Nor is it one after a decimal point, or between two ranges.
    text = re.sub(r"(\.\d+),", r"\1;", text)
    text = re.sub(r"(- ?[\d:]{1,20}),(?=[\d.:]{1,20} ?- ?\d)", r"\1;", text)
    text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    pieces = (" ".join(piece.split()).rstrip(".") for piece in re.split(r"[,;\r\n]", text))
    entries = [piece for piece in pieces if piece]
    if len(entries) > MAX_ENTRIES:
        raise InputError(f"the timeline has more than the limit of {MAX_ENTRIES} entries")
    # Bare names may be set apart by spaces alone.
    if len(entries) == 1 and not re.search(r"[\d:+]", entries[0]):
        return entries[0].split()
    return entries


def _entry(text: str, vocabulary: Vocabulary) -> _Entry:
    forms = _FORMS if len(text) <= _MAX_ENTRY_LENGTH else []
    match = next(filter(None, (form.fullmatch(text) for form in forms)), None)
    if match is None:
        raise _unreadable(text)
    found = match.groupdict()
    strengths = _mix(found["mix"], text, vocabulary)
    if "start" in found:
        start, end = _seconds(found["start"], unit_from=found["end"]), _seconds(found["end"])
        if end <= start:
            raise InputError(f"the span {text!r} must end after it starts")
        return _Entry(text, strengths, start, end - start)
    length = _seconds(found["length"]) if "length" in found else None
    if length == 0:
        raise InputError(f"{text!r} lasts no time")
    return _Entry(text, strengths, None, length)


def _mix(mix: str, entry: str, vocabulary: Vocabulary) -> dict[str, float]:
    strengths: dict[str, float] = {}
    for part in mix.split("+"):
        match = _PART.fullmatch(part.strip())
        if match is None or re.search(r" \d", match["name"]):
            raise _unreadable(entry)
        emotion = vocabulary.resolve(match["name"])
        strength = float(match["strength"] or 1) / (100 if match["percent"] else 1)
        if not 0 <= strength <= 1:
            raise InputError(f"the strength in {entry!r} must be from 0 to 1")
        if emotion in strengths:
            raise InputError(f"{entry!r} names {emotion} twice")
        strengths[emotion] = strength
    strengths.pop(NEUTRAL, None)
    return strengths


def _seconds(time: str, unit_from: str = "") -> float:
    """`unit_from` lends its unit to a bare number, as in "500-900ms"."""
    number, unit = _number_and_unit(time)
    if ":" not in number:
        return float(number) * _SECONDS_IN[unit or _number_and_unit(unit_from)[1] or "s"]
    parts = [float(part) for part in number.split(":")]
    if max(parts[1:]) >= 60:
        raise InputError(f"{time!r} is not a time: minutes and seconds stop at 59")
    return sum(part * 60**place for place, part in enumerate(reversed(parts)))


def _number_and_unit(time: str) -> tuple[str, str]:
    unit = re.sub(r"[\d.: ]", "", time)
    return time.removesuffix(unit).strip(), unit.casefold()


def _place(entries: list[_Entry], seconds: float) -> list[Span]:
    """A duration follows the entry before it. Bare names share the whole sound evenly."""
    bare = [entry for entry in entries if entry.length is None]
    if bare and len(bare) < len(entries):
        raise InputError(f"{bare[0].text!r} has no time. Give every entry a time, or none.")
    if len(bare) > 1 and seconds == math.inf:
        raise InputError("a stream has no length to spread names over. Give each entry a time.")
    spans, end = [], 0.0
    for entry in entries:
        start = end if entry.start is None else entry.start
        end = round(start + (entry.length or seconds / len(entries)), 9)
        spans.append(Span(start, end, entry.strengths))
    if bare:
        spans[-1] = Span(spans[-1].start, seconds, spans[-1].strengths)
    return spans


def _unreadable(text: str) -> InputError:
    return InputError(
        f"can't read {text[:60]!r} in the timeline. Write spans ('0-1 happy, 1-3 sad:0.5'), "
        "durations ('happy 1s, sad 2s') or names ('happy, sad')."
    )
