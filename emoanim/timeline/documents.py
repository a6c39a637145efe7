"""Timelines in JSON and YAML."""

import itertools
import warnings
from typing import Any

from emoanim import files, tables
from emoanim.errors import InputError, InputWarning, located
from emoanim.timeline import rows
from emoanim.timeline.entries import Entry, check_count
from emoanim.timeline.text import is_time, read_entries
from emoanim.timeline.vocabulary import Vocabulary

_WRAPPERS = ("timeline", "spans", "segments", "keys", "emotionwithtimecodelist", "emotions")


def read_json(text: str, vocabulary: Vocabulary) -> list[Entry]:
    return _entries(files.parse_json(text, "it"), vocabulary)


def read_yaml(text: str, vocabulary: Vocabulary) -> list[Entry]:
    return _entries(files.parse_yaml(text, "it"), vocabulary)


def _entries(document: Any, vocabulary: Vocabulary) -> list[Entry]:
    items = [item for part in _unwrapped(document) for item in _items(part)]
    check_count(len(items))
    placed: list[tuple[str, Any]] = []
    for number, item in enumerate(items, 1):
        with located(place := f"entry {number}"):
            placed.append((place, _row(item, vocabulary)))
    entries: list[Entry] = []
    for is_text, run in itertools.groupby(placed, lambda pair: isinstance(pair[1], str)):
        if not is_text:
            entries += rows.read_rows(list(run), vocabulary)
            continue
        for place, text in run:
            with located(place):
                entries += read_entries(text, vocabulary)
            check_count(len(entries))
    return entries


def _unwrapped(document: Any) -> list[Any]:
    """Returns what a document keeps under keys like "timeline" and "cues", or else all of it."""
    if not isinstance(document, dict):
        return [document]
    keys = {tables.folded(str(key)): value for key, value in document.items()}
    if any(rows.COLUMNS.get(key, "").startswith("start") for key in keys):
        return [[document]]
    if (wrapper := next((name for name in _WRAPPERS if name in keys), None)) is None:
        return [document]
    parts = [keys.pop(wrapper), keys.pop("cues", None)]
    # Other keys may hold a title or a version, but a list or a time was meant to be followed.
    if lost := [key[:40] for key, v in keys.items() if isinstance(v, list) or key[:1].isdigit()]:
        note = f"only {wrapper!r} and 'cues' are read, and not {', '.join(map(repr, lost[:8]))}"
        warnings.warn(note, InputWarning, stacklevel=2)
    return parts


def _items(document: Any) -> list[Any]:
    if isinstance(document, dict):  # Its keys are times, or Audio2Face's names for rows.
        return [
            value if isinstance(value, dict) and not str(key)[:1].isdigit() else {key: value}
            for key, value in document.items()
        ]
    return [] if document is None else document if isinstance(document, list) else [document]


def _row(item: Any, vocabulary: Vocabulary) -> str | dict[str, str]:
    """Returns an item of a document as a table's row, or else as text."""
    if isinstance(item, list):
        row = rows.by_position([_cell(value, vocabulary) for value in item[:9]])
        if not row:
            raise InputError("a list must hold a start, an end and an emotion")
        return row
    if not isinstance(item, dict):
        return _cell(item, vocabulary)
    names = {key: tables.folded(str(key)) for key in item}
    if len(item) == 1 and not set(names.values()) <= rows.COLUMNS.keys():
        key, value = (_cell(part, vocabulary) for part in next(iter(item.items())))
        return {"start": key, "emotion": value} if is_time(key) else f"{key} {value}"
    return files.unique_keys([
        (rows.COLUMNS[names[key]], _cell(value, vocabulary))
        if names[key] in rows.COLUMNS
        else (names[key], "..." if isinstance(value, dict | list) else _scalar(value))
        for key, value in item.items()
    ])  # fmt: skip


def _cell(value: Any, vocabulary: Vocabulary) -> str:
    if isinstance(value, dict):
        return rows.mix_of({_scalar(k): _scalar(v) for k, v in value.items()}, vocabulary)
    return "+".join(map(_scalar, value)) if isinstance(value, list) else _scalar(value)


def _scalar(value: Any) -> str:
    if isinstance(value, dict | list | set | tuple):
        raise InputError("it nests too deeply. An entry is like {start: 0, end: 1, emotion: happy}")
    return "" if value is None else f"{value:f}" if isinstance(value, float) else str(value).strip()
