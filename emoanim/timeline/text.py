"""The text forms of a timeline: spans, durations, or bare names spread evenly."""

import re
import unicodedata

from emoanim.errors import InputError
from emoanim.files import FENCE
from emoanim.timeline.entries import Entry, check_count
from emoanim.timeline.vocabulary import NEUTRAL, Vocabulary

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


def read_entries(text: str, vocabulary: Vocabulary) -> list[Entry]:
    return [_entry(piece, vocabulary) for piece in _split(text, vocabulary)]


def parse_mix(text: str, vocabulary: Vocabulary) -> dict[str, float]:
    """Reads one emotion or mix, with no time."""
    entries = read_entries(text, vocabulary)
    if len(entries) != 1 or entries[0].length is not None:
        raise InputError(f"{text[:60]!r} must be one emotion or mix, like 'happy:0.6+surprised'")
    return entries[0].strengths


def is_time(text: str) -> bool:
    return bool(re.fullmatch(_TIME, _plain_time(text), re.IGNORECASE))


def parse_time(text: str, unit: str = "") -> float:
    """Reads a time in seconds. A bare number is in `unit`."""
    if not is_time(text):
        raise InputError(f"{text[:60]!r} is not a time, like 1.5, 500ms or 1:02.5")
    _refuse_thousands(text + unit)
    return _seconds(_plain_time(text), unit_from=unit)


def parse_range(text: str) -> tuple[float, float] | None:
    """Returns the start and end of text like "1-2.5", or None if it is no range."""
    _refuse_thousands(text)
    match = re.fullmatch(_RANGE, _plain_time(text), re.IGNORECASE)
    return match and (_seconds(match["start"], unit_from=match["end"]), _seconds(match["end"]))


def _plain_time(text: str) -> str:
    text = unicodedata.normalize("NFKC", text[:_MAX_ENTRY_LENGTH]).translate(_PUNCTUATION)
    return text.strip().replace(",", ".")


def _refuse_thousands(text: str) -> None:
    if ambiguous := re.search(r"(?<!\d)\d{1,3},\d{3} ?ms", text, re.IGNORECASE):
        raise InputError(f"{ambiguous[0]!r} is ambiguous. Write it with no comma, or in seconds.")


def _split(text: str, vocabulary: Vocabulary) -> list[str]:
    text = unicodedata.normalize("NFKC", text).translate(_PUNCTUATION)
    text = re.sub(r"#.*|[\u200b\ufeff\"\u201c\u201d]", "", FENCE.sub("", text))
    _refuse_thousands(text)
    # Between digits a comma is a decimal mark, except from a strength to the next span's start.
    text = re.sub(r"([^\W\d] ?: ?[\d.]+),(?=[\d.:]{1,20} ?[a-z]{0,7} ?[-~])", r"\1;", text)
    # Nor is it one after a decimal point, or between two ranges.
    text = re.sub(r"(\.\d+),", r"\1;", text)
    text = re.sub(r"(- ?[\d:]{1,20}),(?=[\d.:]{1,20} ?- ?\d)", r"\1;", text)
    text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    pieces = (" ".join(piece.split()).rstrip(".") for piece in re.split(r"[,;\r\n]", text))
    entries = [piece for piece in pieces if piece]
    check_count(len(entries))
    # Bare names may be set apart by spaces alone.
    if len(entries) == 1 and not re.search(r"[\d:+]", entries[0]):
        return vocabulary.phrases(entries[0].split())
    return entries


def _entry(text: str, vocabulary: Vocabulary) -> Entry:
    forms = _FORMS if len(text) <= _MAX_ENTRY_LENGTH else []
    match = next(filter(None, (form.fullmatch(text) for form in forms)), None)
    if match is None:
        raise _unreadable(text)
    found = match.groupdict()
    strengths = _mix(found["mix"], text, vocabulary)
    if "start" in found:
        start, end = _seconds(found["start"], unit_from=found["end"]), _seconds(found["end"])
        return Entry(text, strengths, start, end - start)
    length = _seconds(found["length"]) if "length" in found else None
    return Entry(text, strengths, None, length)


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
    # Neutral is kept beside a cue, since a cue alone would leave the emotion as it was.
    if strengths.keys().isdisjoint(vocabulary.cues):
        strengths.pop(NEUTRAL, None)
    return strengths


def _seconds(time: str, unit_from: str = "") -> float:
    """Reads a time. A bare number takes the unit of `unit_from`, as in "500-900ms"."""
    number, unit = _number_and_unit(time)
    if ":" not in number:
        return float(number) * _SECONDS_IN.get(unit or _number_and_unit(unit_from)[1], 1.0)
    parts = [float(part) for part in number.split(":")]
    if max(parts[1:]) >= 60:
        raise InputError(f"{time!r} is not a time: minutes and seconds stop at 59")
    return sum(part * 60**place for place, part in enumerate(reversed(parts)))


def _number_and_unit(time: str) -> tuple[str, str]:
    unit = re.sub(r"[\d.: ]", "", time)
    return time.removesuffix(unit).strip(), unit.casefold()


def _unreadable(text: str) -> InputError:
    return InputError(
        f"can't read {text[:60]!r} in the timeline. Write spans ('0-1 happy, 1-3 sad:0.5'), "
        "durations ('happy 1s, sad 2s') or names ('happy, sad')."
    )
