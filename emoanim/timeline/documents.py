"""Timelines in JSON and YAML."""

import json
from typing import Any

from emoanim import files, tables
from emoanim.errors import InputError, located
from emoanim.timeline import rows
from emoanim.timeline.entries import Entry, check_count
from emoanim.timeline.text import is_time, read_entries
from emoanim.timeline.vocabulary import Vocabulary

_WRAPPERS = ("timeline", "spans", "segments", "keys", "emotionwithtimecodelist", "emotions")


def read_json(text: str, vocabulary: Vocabulary) -> list[Entry]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not valid JSON: {error}") from None
    return _entries(document, vocabulary)


def read_yaml(text: str, vocabulary: Vocabulary) -> list[Entry]:
    return _entries(files.parse_yaml(text, "it"), vocabulary)


def _entries(document: Any, vocabulary: Vocabulary) -> list[Entry]:
    items, entries = _items(document), []
    check_count(len(items))
    for number, item in enumerate(items, 1):
        place = f"entry {number}"
        with located(place):
            row = _row(item, vocabulary)
            entries += read_entries(row, vocabulary) if isinstance(row, str) else []
        if not isinstance(row, str):
            entries += rows.read_rows([(place, row)], vocabulary)
        check_count(len(entries))
    return entries


def _items(document: Any) -> list[Any]:
    if isinstance(document, dict):
        keys = {tables.folded(str(key)): value for key, value in document.items()}
        if any(rows.COLUMNS.get(key, "").startswith("start") for key in keys):
            return [document]
        document = next((keys[name] for name in _WRAPPERS if name in keys), document)
    if isinstance(document, dict):  # Audio2Face names its keys. Otherwise, times are the names.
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
    return {
        rows.COLUMNS.get(names[key], names[key]): _cell(value, vocabulary)
        for key, value in item.items()
        if names[key] in rows.COLUMNS or not isinstance(value, dict | list)
    }


def _cell(value: Any, vocabulary: Vocabulary) -> str:
    if isinstance(value, dict):
        return rows.mix_of({_scalar(k): _scalar(v) for k, v in value.items()}, vocabulary)
    return "+".join(map(_scalar, value)) if isinstance(value, list) else _scalar(value)


def _scalar(value: Any) -> str:
    if isinstance(value, dict | list | set | tuple):
        raise InputError("it nests too deeply. An entry is like {start: 0, end: 1, emotion: happy}")
    return "" if value is None else f"{value:f}" if isinstance(value, float) else str(value).strip()
