"""Timelines as tables: spreadsheets, Audacity's labels, and Audio2Face's emotion keys."""

import re
import warnings
from collections.abc import Mapping, Sequence

from emoanim import tables
from emoanim.errors import InputError, InputWarning, located
from emoanim.timeline import text as text_form
from emoanim.timeline.entries import Entry, check_count
from emoanim.timeline.vocabulary import NEUTRAL, Vocabulary, fold

_TIME_NAMES = {
    "start": ("start", "begin", "from", "time", "timecode", "timestamp", "onset", "开始", "时间"),
    "end": ("end", "stop", "to", "until", "finish", "结束"),
    "duration": ("duration", "length", "时长"),
}
_UNITS = {"": "", "s": "", "sec": "", "secs": "", "seconds": "", "秒": "", "ms": " ms"}
COLUMNS = {
    name + word + unit: column + mark
    for column, names in _TIME_NAMES.items()
    for name in names
    for word in ("", "time", "时间")
    for unit, mark in _UNITS.items()
}
COLUMNS |= dict.fromkeys(
    ("emotion", "emotions", "label", "expression", "mood", "feeling", "情绪", "表情"), "emotion"
)
COLUMNS |= dict.fromkeys(("strength", "intensity", "weight", "amount", "强度"), "strength")
# Audio2Face's other seven are synonyms of the shipped emotions.
_AUDIO2FACE_ONLY = ("cheekiness", "outofbreath", "pain")
_AUDIO2FACE_PREFIX = "emotionvalues"
_CUE_COLUMNS = ("cue", "cues", "gesture", "gestures")
# A shooting script keeps prose in these, so a cell that is no cue gets a warning, not an error.
_ACTION_COLUMNS = ("action", "动作")
COLUMNS |= {name: name for name in (*_CUE_COLUMNS, *_ACTION_COLUMNS)}
_SCRIPT_COLUMNS = ("text", "line", "dialogue", "speaker", "台词")
_READ = frozenset((*COLUMNS.values(), *_SCRIPT_COLUMNS, *tables.NOTES))
_NAME = "the table"


def read_text_or_table(text: str, vocabulary: Vocabulary) -> list[Entry]:
    for key in "emotion", "start", "start ms":
        if (found := tables.find_table(text, _NAME, key, COLUMNS)) is not None:
            return read_rows([(f"line {row.line}", row.cells) for row in found], vocabulary)
    for separator in "\t;|,":
        # Audacity puts a label's frequencies on a row that starts with a backslash.
        lines = [row for row in tables.split_rows(text, separator, _NAME) if row[1][0] != "\\"]
        rows = [(f"line {line}", by_position(cells)) for line, cells in lines]
        if rows and all(cells for _, cells in rows):
            return read_rows(rows, vocabulary)
    return text_form.read_entries(text, vocabulary)


def by_position(cells: Sequence[str]) -> dict[str, str]:
    """Names the cells of a row with no header: a start, any end, an emotion, and any strength.

    Returns an empty dictionary if the cells don't fit that pattern.
    """
    cells = [tables.plain_number(cell) for cell in cells]
    has_end = len(cells) > 2 and text_form.is_time(cells[1])
    names = ["start", *["end"] * has_end, "emotion", "strength"]
    row = dict(zip(names, cells, strict=False))
    if "emotion" not in row or any(cells[len(names) :]):
        return {}
    # With "0,5-1,5 happy", the comma was no separator.
    if not text_form.is_time(row["start"]) or row["emotion"][:1].isdigit():
        return {}
    is_point = row.get("end") == row["start"]
    return row | {"end": ""} if is_point else row


def read_rows(rows: Sequence[tuple[str, Mapping[str, str]]], vocabulary: Vocabulary) -> list[Entry]:
    """Reads rows with the column names of `COLUMNS`, each paired with its place for errors."""
    check_count(len(rows))
    entries = []
    for place, cells in rows:
        with located(place):
            plain = {name: tables.plain_number(cell) for name, cell in cells.items()}
            entries.append(_entry(plain, vocabulary))
    # In a row with no `emotion`, every other column was read as the name of one.
    named = [cells for _, cells in rows if "emotion" in cells or not _strengths(cells, vocabulary)]
    tables.check_columns(named, COLUMNS | {name: name for name in _SCRIPT_COLUMNS})
    return entries


def mix_of(strengths: Mapping[str, str], vocabulary: Vocabulary) -> str:
    """Writes emotions with their strengths as text, and leaves out those at zero."""
    parts = []
    for name, strength in strengths.items():
        if not strength or (number := tables.number(strength)) == 0:
            continue
        if name in _AUDIO2FACE_ONLY and not vocabulary.get(name):
            warnings.warn(f"the model has no {name!r}, so it is left out", InputWarning, 2)
        else:
            parts.append(f"{name}:{number:f}" if 0 < number <= 1 else f"{name}:{strength}")
    return "+".join(parts) or NEUTRAL


def _entry(cells: Mapping[str, str], vocabulary: Vocabulary) -> Entry:
    mix = _mix(cells, vocabulary)
    label = " ".join(filter(None, [*map(cells.get, ("start", "start ms")), mix]))
    strengths = text_form.parse_mix(mix, vocabulary)
    start, end = text_form.parse_range(cells.get("start", "")) or (
        _seconds(cells, column) for column in ("start", "end")
    )
    length = _seconds(cells, "duration")
    if end is not None and start is None:
        raise InputError("there is an end but no start")
    # Spreading these evenly would hide that a column of times went unread.
    if start is length is None and "emotion" in cells:
        for name, cell in cells.items():
            if name not in _READ and text_form.is_time(cell):
                raise InputError(f"there is no column of times. If {name!r} is, call it 'start'.")
    return Entry(label, strengths, start, length if end is None or start is None else end - start)


def _mix(cells: Mapping[str, str], vocabulary: Vocabulary) -> str:
    """Writes a row's emotions and cues as text, like "happy:0.5+nod"."""
    cues, strength = _cues(cells, vocabulary), cells.get("strength")
    if "emotion" not in cells and (columns := _strengths(cells, vocabulary)):
        if strength:
            raise InputError("each emotion has a column of its own, so leave the strength empty")
        is_blank = not any(columns.values())  # Then the cues don't interrupt the emotion.
        return "+".join(cues if cues and is_blank else [mix_of(columns, vocabulary), *cues])
    if "emotion" not in cells and not cues:
        raise InputError("there is no 'emotion', and no column that is named after one")
    # The strength belongs to the emotion, or to the cues of a row that has none.
    scaled, others = ([cells["emotion"]], cues) if cells.get("emotion") else (cues or [NEUTRAL], [])
    if strength and (own := next((mix for mix in scaled if re.search("[+:]", mix)), "")):
        raise InputError(f"{own[:60]!r} has strengths of its own, so leave the strength empty")
    return "+".join([*(f"{mix}:{strength}" if strength else mix for mix in scaled), *others])


def _strengths(cells: Mapping[str, str], vocabulary: Vocabulary) -> dict[str, str]:
    """Returns the cells of a table that has a column for each emotion, or else nothing."""
    columns = {
        name.removeprefix(_AUDIO2FACE_PREFIX): cell
        for name, cell in cells.items()
        if name not in _READ
    }
    return columns if any(map(vocabulary.get, columns)) else {}


def _cues(cells: Mapping[str, str], vocabulary: Vocabulary) -> list[str]:
    """Returns the cues in a row's cue columns. A number there only counts the rows."""
    cues = []
    for column in (*_CUE_COLUMNS, *_ACTION_COLUMNS):
        for part in re.split(r"[+;\n\uff0c\uff1b\u3001]|,(?!\d)", cells.get(column, "")):
            name = fold(part).partition(":")[0]
            if not re.search(r"[^\W\d]", name) or vocabulary.get(name) == NEUTRAL:
                continue
            if column in _ACTION_COLUMNS and not vocabulary.nearest_cue(name):
                warnings.warn(f"{name[:40]!r} is no cue, so it is left out", InputWarning, 2)
            else:
                cues.append(part.strip())
    return cues


def _seconds(cells: Mapping[str, str], column: str) -> float | None:
    if milliseconds := cells.get(f"{column} ms"):
        return text_form.parse_time(milliseconds, "ms")
    return text_form.parse_time(cells[column]) if cells.get(column) else None
