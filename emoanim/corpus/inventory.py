"""`inputs.json`: the clips that a data set was made from, so that a rerun keeps them all.

A rerun merges the clips that the data set holds with the inputs that it is given. For each label,
the most recent change wins.
"""

import collections
import contextlib
import functools
import hashlib
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from emoanim import files, schema, storage
from emoanim.audio.channels import USUAL
from emoanim.corpus import corpus_csv
from emoanim.corpus.corpus_csv import Entry
from emoanim.corpus.job import Forgotten
from emoanim.corpus.repeats import LISTED_TWICE
from emoanim.corpus.review import Review
from emoanim.corpus.sources import Found
from emoanim.dataset import manifest
from emoanim.errors import InputError
from emoanim.tracking.messages import WHOLE, ClipSource, Extent

FILE_NAME = "inputs.json"
CLIPS, SEGMENTS, SPEAKERS = TABLES = "clips.csv", "segments.csv", "speakers.csv"
_VERSION = 1
# A speaker, an emotion and a split, and the fields of a `Review`. None is a blank.
Labels = dict[str, Any]


class Edit(schema.Struct, frozen=True):
    """The labels in which a reviewer made one segment differ from its clip."""

    extent: Extent
    labels: Labels


class Known(schema.Struct, frozen=True, omit_defaults=True):
    """One clip of a data set."""

    path: str
    source: ClipSource
    labels: Labels = {}  # noqa: RUF012
    # What each input said of it last time, to tell a changed input from an unchanged one.
    # It is hashed, so that a name which was forgotten is nowhere.
    said: dict[str, dict[str, str]] = {}  # noqa: RUF012
    size_bytes: int = 0
    fingerprint: str = ""
    stamp: str = ""
    is_kept: bool = False
    edits: tuple[Edit, ...] = ()
    found: tuple[Found, ...] = ()

    def relabelled(self, changed: Labels) -> "Known":
        """Returns the clip with new labels, which replace those of its segments too."""
        edits = (
            Edit(edit.extent, {k: v for k, v in edit.labels.items() if k not in changed})
            for edit in self.edits
        )
        labels = self.labels | changed
        is_renamed = labels.get("speaker") != self.labels.get("speaker")
        found = () if is_renamed else self.found
        return replace(self, labels=labels, edits=tuple(e for e in edits if e.labels), found=found)

    def entry(self, edit: Edit | None = None) -> Entry:
        labels = self.labels | (edit.labels if edit else {})
        return Entry(
            self.path,
            self.source.location,
            labels.get("speaker") or "",
            labels.get("emotion") or "",
            labels.get("split") or "",
            self.source.sound,
            selection=self.source.selection,
            review=Review(*map(labels.get, Review.__struct_fields__)),
            extent=edit.extent if edit else self.source.extent,
        )


class Inventory(schema.Struct, frozen=True):
    clips: list[Known] = []  # noqa: RUF012
    splits: dict[str, str] = {}  # Of each speaker.  # noqa: RUF012
    # Each table as it was written. Whatever differs from that is an edit.
    tables: dict[str, str] = {}  # noqa: RUF012
    flags: dict[str, Any] = {}  # noqa: RUF012
    renamed: dict[str, str] = {}  # What the inputs' names have become.  # noqa: RUF012
    dormant: list[str] = []  # The speakers with a split, but no record at present.  # noqa: RUF012
    forgotten: dict[str, list[Forgotten]] = {}  # As a job has it.  # noqa: RUF012
    version: int = _VERSION

    def forgotten_with(self, more: Mapping[str, list[Forgotten]]) -> dict[str, list[Forgotten]]:
        joined = {key: sorted({*self.forgotten.get(key, ()), *more[key]}) for key in more}
        return self.forgotten | joined


class Merged(NamedTuple):
    clips: list[Known]  # Those that the data set held come first, in their order.
    unlisted: int  # How many of them no input names.


def read(output: str) -> Inventory:
    """Returns the inventory of the data set at `output`, which is empty if there is none."""
    if storage.exists(location := storage.join(output, FILE_NAME)):
        return schema.parse_json(storage.read(location), Inventory, _VERSION, location)
    return _from_index(output)


def read_tables(output: str) -> dict[str, str]:
    """Returns the text of each table that the data set has."""
    locations = {name: storage.join(output, name) for name in TABLES}
    return {
        name: files.decode_text(storage.read(location), location)
        for name, location in locations.items()
        if storage.exists(location)
    }


def edited_name(table: str) -> str:
    return table.replace(".csv", ".edited.csv")


def merge(listed: Sequence[Entry], held: Inventory, output: str) -> Merged:
    """Returns the clips that are `held`, and the `listed` ones."""
    before = held.clips
    matched = _match(listed, before)
    places = {old.path: old.source.location for old in before}

    def relisted(old: Known, entry: Entry) -> Known:
        # Two folders may each hold a 001.mp4, and a path must name one file in `clips.csv`.
        is_free = places.get(entry.path, "") in ("", entry.location, old.source.location)
        # Records hold their paths, so a new spelling of an old one would rewrite them.
        has_stayed = old.fingerprint and old.source.location == entry.location
        path = entry.path if is_free and not has_stayed else old.path
        return _relisted(old, entry._replace(path=path), held.renamed)

    clips = [
        relisted(old, listed[matched[number]]) if number in matched else old
        for number, old in enumerate(before)
    ]
    for old in clips:
        if not old.source.location and old.is_kept and old.labels.get("keep") is not False:
            raise InputError(
                f"{output} holds clips that no input names, such as {old.path}, and has no "
                f"{FILE_NAME} to say where they are. Name its inputs too, or drop those clips "
                "with --replace."
            )
    new = sorted(set(range(len(listed))) - set(matched.values()))
    unlisted = sum(bool(old.source.location) for old in clips) - len(matched)
    clips += [relisted(Known(listed[at].location, _source(listed[at])), listed[at]) for at in new]
    return Merged(clips, unlisted)


def _match(listed: Sequence[Entry], clips: Sequence[Known]) -> dict[int, int]:
    """Returns the place in `listed` of each clip that is there, by the clip's number."""
    by_key = collections.defaultdict[tuple, list[int]](list)
    for number, old in enumerate(clips):
        keys: list[tuple] = [
            ("at", old.source.location),
            ("path", old.path),
            ("size", old.size_bytes),
        ]
        keys.append((old.source.location, old.source.selection, old.source.extent))
        if not old.source.location:
            keys = [("ending", posixpath.normpath(f"/{old.path}").lstrip("/"))]
        for key in keys:
            by_key[key].append(number)

    @functools.cache
    def gone(size: int) -> dict[str, list[int]]:
        """Returns the clips of this size whose files have gone, by their fingerprints."""
        missing = collections.defaultdict(list)
        for number in by_key["size", size] if size else ():
            if number not in matched and not storage.exists(clips[number].source.location):
                missing[clips[number].fingerprint].append(number)
        return missing

    def same_sound(entry: Entry) -> Iterator[int]:
        return iter(by_key.get((entry.location, entry.selection, entry.extent), ()))

    def same_file(entry: Entry) -> Iterator[int]:
        at_place = by_key["at", entry.location]
        for number, source in ((n, clips[n].source) for n in at_place):
            is_heard = USUAL in (source.selection, entry.selection)
            if (is_heard or source.selection == entry.selection) and source.extent.overlaps(
                entry.extent
            ):
                yield number

    def same_path(entry: Entry) -> Iterator[int]:
        yield from (n for n in by_key["path", entry.path] if _is_named_by(clips[n], entry))
        parts = entry.location.split("/")
        for ending in entry.path, *("/".join(parts[first:]) for first in range(len(parts))):
            yield from by_key.get(("ending", ending), ())

    def same_content(entry: Entry) -> Iterator[int]:
        if by_fingerprint := gone(storage.size_of(entry.location)):
            with contextlib.suppress(OSError):  # A worker will say what can't be read.
                alike = by_fingerprint[_source(entry).fingerprint()]
                yield from (n for n in alike if clips[n].source.extent.overlaps(entry.extent))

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
    if (old.source.selection, old.source.extent) != (entry.selection, entry.extent):
        return False
    if not storage.exists(entry.location):  # A copy of `clips.csv` may lie in any folder.
        return True
    size = storage.size_of(entry.location)
    has_same_size = size == old.size_bytes or 0 in (size, old.size_bytes)  # A URL's size is 0.
    return has_same_size and not storage.exists(old.source.location)


def _relisted(old: Known, entry: Entry, renamed: Mapping[str, str]) -> Known:
    """Applies what an input says of a clip, where that differs from what it said last time."""
    # A blank in our own table is a cleared cell. Elsewhere it only means that nothing is known.
    labels = labels_of(entry)
    said = {
        name: hashlib.sha256(repr(value).encode(errors="replace")).hexdigest()[:12]
        for name, value in labels.items()
        if value is not None or entry.is_from_our_table
    }
    if not entry.is_from_our_table:
        labels["speaker"] = renamed.get(entry.speaker, labels["speaker"])
    before = old.said.get(entry.origin, {})
    changed = {name: value for name, value in labels.items() if said.get(name) != before.get(name)}
    source = _source(entry)
    if old.source.location not in ("", source.location) and not storage.exists(source.location):
        source = old.source
    elif not entry.is_from_our_table:
        sound = source.sound or old.source.sound
        selection = source.selection.over(old.source.selection)
        extent = old.source.extent if source.extent == WHOLE else source.extent
        source = ClipSource(source.location, sound, selection, extent)
    all_said = old.said | {entry.origin: said}
    return replace(old.relabelled(changed), path=entry.path, source=source, said=all_said)


def rows_of(text: str, name: str) -> list[Entry]:
    rows = corpus_csv.parse_rows(text, name, name) if text else ()
    return [entry for entry, row in rows if row.cells.get("reason") != LISTED_TWICE]


def labels_of(entry: Entry) -> Labels:
    stated = {name: getattr(entry, name) or None for name in ("speaker", "emotion", "split")}
    return stated | {name: getattr(entry.review, name) for name in Review.__struct_fields__}


def _source(entry: Entry) -> ClipSource:
    return ClipSource(entry.location, entry.sound, entry.selection, entry.extent)


def _from_index(output: str) -> Inventory:
    """Lists the clips of a data set that has no inventory. Their locations are unknown."""
    index = manifest.read_if_whole(output)
    if index is None or index.probe:
        return Inventory()
    kept = {entry.path: split for split, entry in index.entries()}
    rows = rows_of(read_tables(output).get(CLIPS, ""), storage.join(output, CLIPS))
    rows += [Entry(path, "") for path in kept.keys() - {row.path for row in rows}]
    clips, splits = [], dict[str, str]()
    for row in rows:
        # A split is an edit if the clip's records are in another. An edited delay can't be told.
        split = kept.get(row.path, row.split)
        labels = labels_of(row) | {
            "split": None if row.split == split else row.split,
            "delay": None,
        }
        source = ClipSource("", None, row.selection)
        clips.append(Known(row.path, source, labels, is_kept=row.path in kept))
        splits |= {row.speaker: split} if row.speaker and split else {}
    return Inventory(clips, splits)
