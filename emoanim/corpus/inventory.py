"""`inputs.json`: the clips that a data set was made from, so that a rerun keeps them all.

A rerun merges three things: the clips that the data set holds, the inputs that it is given, and
the edits made to its `clips.csv`. For each label, the most recent change wins.
"""

import collections
import contextlib
import functools
import posixpath
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from emoanim import files, schema, storage
from emoanim.audio.channels import USUAL
from emoanim.corpus import corpus_csv
from emoanim.corpus.corpus_csv import Entry
from emoanim.corpus.repeats import LISTED_TWICE
from emoanim.corpus.review import Review
from emoanim.dataset import manifest
from emoanim.errors import InputError
from emoanim.tracking.messages import ClipSource

FILE_NAME = "inputs.json"
TABLE_NAME = "clips.csv"
EDITED_TABLE_NAME = "clips.edited.csv"
_VERSION = 1
# A clip's speaker, emotion and split, and the fields of its `Review`. None is a blank.
Labels = dict[str, Any]


class Known(schema.Struct, frozen=True):
    """One clip of a data set."""

    path: str
    source: ClipSource
    labels: Labels = {}  # noqa: RUF012
    # What each input said of it last time, to tell a changed input from an unchanged one.
    said: dict[str, Labels] = {}  # noqa: RUF012
    size_bytes: int = 0
    fingerprint: str = ""
    split: str = ""
    is_kept: bool = False


class Inventory(schema.Struct, frozen=True):
    clips: list[Known] = []  # noqa: RUF012
    table: str = ""  # `clips.csv` as it was written. Whatever differs from it is an edit.
    flags: dict[str, Any] = {}  # noqa: RUF012
    version: int = _VERSION


class Merged(NamedTuple):
    entries: list[Entry]
    known: list[Known]  # Of each entry.
    unlisted: int  # How many of them no input names.


class Pending(schema.Struct, frozen=True):
    """What a run knows at its start, and needs when it publishes."""

    clips: list[Known]  # By their numbers, and with the results of the run before.
    flags: dict[str, Any]
    table: str  # `clips.csv` as the run found it.
    is_table_edited: bool
    is_replacing: bool


def read(output: str) -> Inventory:
    """Returns the inventory of the data set at `output`, which is empty if there is none."""
    if storage.exists(location := storage.join(output, FILE_NAME)):
        return schema.parse_json(storage.read(location), Inventory, _VERSION, location)
    return _from_index(output)


def speaker_splits(inventory: Inventory) -> dict[str, str]:
    pairs = ((known.labels.get("speaker"), known.split) for known in inventory.clips)
    return {speaker: split for speaker, split in pairs if speaker and split}


def read_table(output: str) -> str:
    location = storage.join(output, TABLE_NAME)
    return files.decode_text(storage.read(location), location) if storage.exists(location) else ""


def merge(listed: Sequence[Entry], before: Inventory, table: str, output: str) -> Merged:
    """Returns the clips of `before` and the `listed` ones, with the edits in `table` applied."""
    name = storage.join(output, TABLE_NAME)
    written, edited = (_rows_by_clip(text, name, before.clips) for text in (before.table, table))
    matched = _match(listed, before.clips)
    places = {old.path: old.source.location for old in before.clips}

    def relisted(old: Known, entry: Entry) -> Known:
        # Two folders may each hold a 001.mp4, and a path must name one file in `clips.csv`.
        is_free = places.get(entry.path, "") in ("", entry.location, old.source.location)
        return _relisted(old, entry if is_free else entry._replace(path=old.path))

    unlisted = []
    by_place = {
        place: relisted(Known(entry.location, _source(entry)), entry)
        for place, entry in enumerate(listed)
    }
    for number, old in enumerate(before.clips):
        known = relisted(old, listed[matched[number]]) if number in matched else old
        if number in edited and number in written:
            known = _edited(known, written[number], edited[number])
        if number in matched:
            by_place[matched[number]] = known
        elif old.source.location:
            unlisted.append(known)
        elif old.is_kept and old.labels.get("keep") is not False:
            raise InputError(
                f"{output} holds clips that no input names, such as {old.path}, and has no "
                f"{FILE_NAME} to say where they are. Name its inputs too, or drop those clips "
                "with --replace."
            )
    clips = [*unlisted, *by_place.values()]
    return Merged([_entry(known) for known in clips], clips, len(unlisted))


def _match(listed: Sequence[Entry], clips: Sequence[Known]) -> dict[int, int]:
    """Returns the place in `listed` of each clip that is there, by the clip's number."""
    by_key = collections.defaultdict[tuple, list[int]](list)
    for number, old in enumerate(clips):
        keys = [("at", old.source.location), ("path", old.path), ("size", old.size_bytes)]
        if not old.source.location:
            keys = [("ending", posixpath.normpath(f"/{old.path}").lstrip("/"))]
        for key in keys:
            by_key[key].append(number)

    @functools.cache
    def gone(size: int) -> dict[str, int]:
        """Returns the clips of this size whose files have gone, by their fingerprints."""
        alike = [n for n in by_key["size", size] if size and n not in matched]
        missing = (n for n in alike if not storage.exists(clips[n].source.location))
        return {clips[n].fingerprint: n for n in missing}

    def same_sound(entry: Entry) -> Iterator[int]:
        at_place = by_key["at", entry.location]
        return (n for n in at_place if clips[n].source.selection == entry.selection)

    def same_file(entry: Entry) -> Iterator[int]:
        at_place = by_key["at", entry.location]
        return (n for n in at_place if USUAL in (clips[n].source.selection, entry.selection))

    def same_path(entry: Entry) -> Iterator[int]:
        yield from (n for n in by_key["path", entry.path] if _is_named_by(clips[n], entry))
        parts = entry.location.split("/")
        for ending in entry.path, *("/".join(parts[first:]) for first in range(len(parts))):
            yield from by_key.get(("ending", ending), ())

    def same_content(entry: Entry) -> Iterator[int]:
        if by_fingerprint := gone(storage.size_of(entry.location)):
            with contextlib.suppress(OSError, KeyError):  # A worker will say what can't be read.
                yield by_fingerprint[_source(entry).fingerprint()]

    matched: dict[int, int] = {}
    for candidates in same_sound, same_file, same_path, same_content:
        # Of a file that is listed twice, the entry that says most is the one that stays.
        places = set(range(len(listed))) - set(matched.values())
        for place in sorted(places, key=lambda place: (listed[place].blanks, place)):
            found = next((n for n in candidates(listed[place]) if n not in matched), None)
            if found is not None:
                matched[found] = place
    return matched


def _is_named_by(old: Known, entry: Entry) -> bool:
    """Tells whether an entry with a known clip's path is that clip, at another location."""
    if old.source.selection != entry.selection:
        return False
    if not storage.exists(entry.location):  # A copy of `clips.csv` may lie in any folder.
        return True
    size = storage.size_of(entry.location)
    has_same_size = size == old.size_bytes or 0 in (size, old.size_bytes)  # A URL's size is 0.
    return has_same_size and not storage.exists(old.source.location)


def _relisted(old: Known, entry: Entry) -> Known:
    """Applies what an input says of a clip, where that differs from what it said last time."""
    # A blank in our own table is a cleared cell. Elsewhere it only means that nothing is known.
    said = {k: v for k, v in _labels(entry).items() if v is not None or entry.is_from_our_table}
    before = old.said.get(entry.origin, {})
    changed = dict.fromkeys(before.keys() - said.keys()) | dict(said.items() - before.items())
    source = _source(entry)
    if old.source.location not in ("", source.location) and not storage.exists(source.location):
        source = old.source
    elif not entry.is_from_our_table:
        sound = source.sound or old.source.sound
        source = ClipSource(source.location, sound, source.selection.over(old.source.selection))
    return replace(
        old,
        path=entry.path,
        source=source,
        labels=old.labels | changed,
        said=old.said | {entry.origin: said},
    )


def _edited(known: Known, written: Entry, row: Entry) -> Known:
    """Applies the cells of a clip's row that differ from those that were `written`."""
    changed = dict(_labels(row).items() - _labels(written).items())
    source = known.source
    if written.selection != row.selection:
        source = replace(source, selection=row.selection)
    return replace(known, source=source, labels=known.labels | changed)


def _rows_by_clip(text: str, name: str, clips: Sequence[Known]) -> dict[int, Entry]:
    """Reads `clips.csv`, whose rows are told apart by path, and then by track and channel."""
    rows = collections.defaultdict[str, list[Entry]](list)
    for entry in _rows(text, name) if clips else ():
        rows[entry.path].append(entry)
    counts = collections.Counter(old.path for old in clips)
    return {
        number: row
        for number, old in enumerate(clips)
        for row in rows[old.path]
        if counts[old.path] == 1 or row.selection == old.source.selection
    }


def _rows(text: str, name: str) -> list[Entry]:
    rows = corpus_csv.parse_rows(text, name, name) if text else ()
    return [entry for entry, row in rows if row.cells.get("reason") != LISTED_TWICE]


def _labels(entry: Entry) -> Labels:
    stated = {name: getattr(entry, name) or None for name in ("speaker", "emotion", "split")}
    return stated | {name: getattr(entry.review, name) for name in Review.__struct_fields__}


def _source(entry: Entry) -> ClipSource:
    return ClipSource(entry.location, entry.sound, entry.selection)


def _entry(known: Known) -> Entry:
    labels = known.labels
    return Entry(
        known.path,
        known.source.location,
        labels.get("speaker") or "",
        labels.get("emotion") or "",
        labels.get("split") or "",
        known.source.sound,
        selection=known.source.selection,
        review=Review(*map(labels.get, Review.__struct_fields__)),
        fingerprint=known.fingerprint,
    )


def _from_index(output: str) -> Inventory:
    """Lists the clips of a data set that has no inventory. Their locations are unknown."""
    index = manifest.read_if_whole(output)
    if index is None or index.probe:
        return Inventory()
    kept = {entry.path: split for split, entry in index.entries()}
    rows = _rows(read_table(output), storage.join(output, TABLE_NAME))
    rows += [Entry(path, "") for path in kept.keys() - {row.path for row in rows}]
    clips = []
    for row in rows:
        # A split is an edit if the clip's records are in another. An edited delay can't be told.
        split = kept.get(row.path, row.split)
        labels = _labels(row) | {"split": None if row.split == split else row.split, "delay": None}
        source = ClipSource("", None, row.selection)
        clips.append(Known(row.path, source, labels, split=split, is_kept=row.path in kept))
    return Inventory(clips)
