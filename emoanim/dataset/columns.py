"""The columns of a data set's index, and conditions on them such as `sync>0.4`."""

import math
import operator
import re
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, get_args

import msgspec

from emoanim.dataset.manifest import IndexEntry, Measures
from emoanim.errors import InputError, suggestion

_MEASURES = {field.name: field.type for field in msgspec.structs.fields(Measures)}
TEXTS = ("path", "speaker", "emotion", *(n for n, t in _MEASURES.items() if str in get_args(t)))
NUMBERS = ("seconds", *(name for name in _MEASURES if name not in TEXTS))
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_COMPARISONS |= {"=": operator.eq, "!=": operator.ne}


def values(entry: IndexEntry, column: str) -> dict[Any, float]:
    """Returns the seconds of each value. Only `emotion` has several, and an unknown has none."""
    if column == "emotion":
        return entry.emotion_seconds
    value = getattr(entry.measures if column in _MEASURES else entry, column)
    return {} if value is None else {value: entry.seconds}


class Condition(NamedTuple):
    column: str
    sign: str
    wanted: float | tuple[str, ...]  # A number, or patterns of which any may match.

    def holds(self, entry: IndexEntry) -> bool | None:
        """Returns None if the record's value is unknown."""
        if not (found := values(entry, self.column)):
            return None
        if not isinstance(self.wanted, tuple):
            return _COMPARISONS[self.sign](next(iter(found)), self.wanted)
        matches = any(fnmatchcase(value, pattern) for value in found for pattern in self.wanted)
        return matches == (self.sign == "=")


def parse(text: str) -> Condition:
    """Reads a condition such as `yaw<=30`, `language=zh|yue` or `path!=*trailer*`."""
    column, sign, wanted = re.split(r"\s*(?:([<>!=]=|[<>=])\s*|$)", text.strip(), maxsplit=1)
    if column not in (known := TEXTS + NUMBERS):
        raise InputError(
            f"there is no column {column!r}.{suggestion(column, known)} "
            f"There are: {', '.join(known)}"
        )
    sign = "=" if sign == "==" else sign
    if column in TEXTS:
        if sign not in ("=", "!=") or not wanted:
            raise InputError(f"can't read {text!r}: write {column}=TEXT or {column}!=TEXT")
        return Condition(column, sign, tuple(part.strip() for part in wanted.split("|")))
    try:
        number = float(wanted)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"can't read {text!r}: compare it with a number, as in {column}>0.5")
    return Condition(column, sign, number)
