"""The corpus CSV: a path a row and, where known, its speaker, emotion, split and sound."""

import os
import posixpath
import unicodedata
import warnings
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from emoanim import files, storage, tables
from emoanim.audio.channels import USUAL, Selection, select
from emoanim.corpus.review import DECISIONS, RESULTS, UNREVIEWED, Review, read_review
from emoanim.dataset.manifest import SPLITS
from emoanim.errors import InputError, InputWarning, located, suggestion
from emoanim.timeline.text import parse_time
from emoanim.timeline.vocabulary import fold
from emoanim.tracking.messages import WHOLE, Extent

_ALIASES = {
    alias: names[0]
    for names in (
        ("path", "file", "filename", "filepath", "videopath"),
        ("speaker", "speakerid", "actor"),
        ("emotion",),
        ("split",),
        ("audio_track", "audiotrack"),
        ("audio_channel", "audiochannel"),
        ("start",),
        ("end",),
    )
    for alias in names
}
_SPLIT_OF = {split: split for split in SPLITS} | {
    "": "",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "dev": "validation",
    "testing": "test",
}
_SOUND = {"sound": "sound"}
_UNKNOWN = {"-", "?", "n/a", "#n/a", "na", "nan", "null", "unknown"}
_NAMES = {"Na", "Nan"}  # People's names. A missing value is spelt NA, NaN or nan.


class Entry(NamedTuple):
    """One input. `path` is how the user wrote it, and `location` is where it is."""

    path: str
    location: str
    speaker: str = ""
    emotion: str = ""
    split: str = ""
    sound: str | None = None
    selection: Selection = USUAL
    review: Review = UNREVIEWED
    origin: str = ""  # The folder, glob or CSV that lists it.
    is_from_our_table: bool = False  # That is, from a `clips.csv` or a `segments.csv`.
    is_segment: bool = False
    extent: Extent = WHOLE

    @property
    def blanks(self) -> int:
        return (self.speaker, self.emotion, self.split).count("")


def read_text(location: str, name: str) -> str:
    return files.decode_text(storage.read(location), name)


def parse_rows(
    text: str, location: str, name: str, further: Mapping[str, str] = _SOUND
) -> Iterator[tuple[Entry, tables.Row]]:
    """Yields a corpus's entries. `further` names the other columns that the caller reads."""
    aliases = {**_ALIASES, **further}
    folder = posixpath.dirname(location.replace("\\", "/"))
    rows = tables.read_table(text, name, "path", aliases)
    columns = {column for row in rows for column in row.cells if column}
    for column in sorted(columns - {*aliases, *DECISIONS, *RESULTS}):
        hint = suggestion(column, sorted(set(aliases.values()) - columns))
        warnings.warn(f"{name}: the column {column!r} isn't used.{hint}", InputWarning, 2)
    for row in rows:
        line, cells = row
        speaker, emotion, split = (
            known_cell(tables.as_written(cells.get(c, ""))) for c in ("speaker", "emotion", "split")
        )
        path, sound = (tables.as_written(cells.get(c, "")) for c in ("path", "sound"))
        if path.startswith("#") and not storage.exists(_located(path, folder)):
            continue
        if not path:
            raise InputError(f"{name}, line {line}: the path is empty")
        with located(f"{name}, line {line}"):
            split = read_split(split)
            if split == fold(cells.get("foundsplit", "")):  # We chose it, so it isn't stated.
                split = ""
            extent = _extent(*(known_cell(cells.get(c, "")) for c in ("start", "end")))
            selection = select(
                *(known_cell(cells.get(c, "")) for c in ("audio_track", "audio_channel"))
            )
            # A timeline may have a span on each line of its cell, and folding would join them.
            decided = {c: known_cell(cells.get(c, "").replace("\n", "; ")) for c in DECISIONS}
            review = read_review(cells | decided)
        entry = Entry(
            path,
            _located(path, folder),
            speaker,
            emotion,
            split,
            _located(sound, folder) if sound else None,
            selection,
            review,
            is_from_our_table="recognised" in cells,
            is_segment="facepixels" in cells,
            extent=extent,
        )
        yield entry, row


def read_split(cell: str) -> str:
    if (split := known_cell(cell)) not in _SPLIT_OF:
        hint = f"{suggestion(split, SPLITS)} Use {', '.join(SPLITS)} or nothing."
        raise InputError(f"unknown split {split!r}.{hint}")
    return _SPLIT_OF[split]


def _extent(start: str, end: str) -> Extent:
    try:
        first, last = (
            round(parse_time(tables.plain_number(cell)), 3) if cell else None
            for cell in (start, end)
        )
    except InputError as error:
        raise InputError(f"start and end must be seconds, in order: {error}") from None
    if last is not None and last <= (first or 0):
        raise InputError("start and end must be seconds, in order")
    return Extent(first or 0.0, last)


def known_cell(cell: str) -> str:
    """Returns a cell folded, or "" for any spelling of a missing value."""
    return "" if fold(cell) in _UNKNOWN and cell not in _NAMES else fold(cell)


def _located(path: str, folder: str) -> str:
    if storage.is_remote(path):
        return path
    path = path.replace("\\", "/")
    if posixpath.isabs(path) or path[1:3] == ":/":
        return _as_spelt_on_disk(posixpath.normpath(path))
    scheme, mark, rest = storage.join(folder, path).rpartition("://")
    rest = posixpath.normpath(rest)
    return scheme + mark + rest if mark else _as_spelt_on_disk(rest)


def _as_spelt_on_disk(path: str) -> str:
    """Finds a path in either Unicode form, since a Mac stores an accent apart from its letter."""
    spellings = (path, *(unicodedata.normalize(form, path) for form in ("NFC", "NFD")))
    return path if path.isascii() else next(filter(os.path.exists, spellings), path)
