"""Applying what a reviewer changed in a data set's tables to its inventory."""

import collections
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from emoanim import storage, tables
from emoanim.corpus import splits
from emoanim.corpus.corpus_csv import Entry, read_split
from emoanim.corpus.inventory import (
    CLIPS,
    SEGMENTS,
    SPEAKERS,
    Edit,
    Inventory,
    Known,
    Labels,
    labels_of,
    rows_of,
)
from emoanim.errors import InputError, located
from emoanim.timeline.vocabulary import fold


def applied(
    before: Inventory, now: Mapping[str, str], segment_rows: Sequence[Entry], output: str
) -> Inventory:
    """Returns the inventory with the cells that differ from those that were written.

    Args:
        now: The tables as they are.
        segment_rows: Further rows, from a copy of `segments.csv`.
    """

    def rows(name: str) -> tuple[list[Entry], list[Entry]]:
        location = storage.join(output, name)
        return rows_of(before.tables[name], location), rows_of(now.get(name, ""), location)

    changed = {name for name, text in before.tables.items() if now.get(name, text) != text}
    clips = _with_clips_edited(before.clips, *rows(CLIPS)) if CLIPS in changed else before.clips
    if SEGMENTS in changed or segment_rows:
        written, edited = rows(SEGMENTS)
        with located(storage.join(output, SEGMENTS)):
            clips = _with_segments_edited(clips, written, [*edited, *segment_rows])
    after = replace(before, clips=clips)
    if SPEAKERS in changed:
        return _with_speakers_edited(after, now[SPEAKERS], storage.join(output, SPEAKERS))
    return after


def _difference(written: Entry, row: Entry) -> Labels:
    return dict(labels_of(row).items() - labels_of(written).items())


def _with_clips_edited(
    clips: Sequence[Known], written: Sequence[Entry], edited: Sequence[Entry]
) -> list[Known]:
    old_rows, new_rows = (_by_clip(rows, clips) for rows in (written, edited))
    result = list(clips)
    for number in old_rows.keys() & new_rows.keys():
        old, new, source = old_rows[number], new_rows[number], clips[number].source
        if (old.selection, old.extent) != (new.selection, new.extent):
            source = replace(source, selection=new.selection, extent=new.extent)
        result[number] = replace(clips[number].relabelled(_difference(old, new)), source=source)
    return result


def _by_clip(rows: Sequence[Entry], clips: Sequence[Known]) -> dict[int, Entry]:
    """Tells rows apart by path, and then by track, channel and range."""
    counts = collections.Counter(old.path for old in clips)

    def key(entry: Entry) -> tuple:
        return (entry.path, entry.selection, entry.extent)[: 1 if counts[entry.path] == 1 else 3]

    by_key = {key(row): row for row in rows}
    return {n: by_key[at] for n, old in enumerate(clips) if (at := key(old.entry())) in by_key}


def _with_segments_edited(
    clips: Sequence[Known], written: Sequence[Entry], edited: Sequence[Entry]
) -> list[Known]:
    before = {(row.path, row.selection, row.extent): row for row in written}
    result, numbers = list(clips), collections.defaultdict(list)
    for number, known in enumerate(clips):
        numbers[known.path, known.source.selection].append(number)
    for row in edited:
        if (old := before.get((row.path, row.selection, row.extent))) is None:
            raise InputError(
                f"no segment of {row.path} lasts from {row.extent.start:g} to "
                f"{row.extent.end or 0:g} s. A row's path, times, track and channel can't be "
                f"edited here. To trim a clip, set its start and end in {CLIPS}."
            )
        if changed := _difference(old, row):
            for number in numbers[row.path, row.selection]:
                if clips[number].source.extent.overlaps(row.extent):
                    result[number] = _with_edit(result[number], Edit(row.extent, changed))
    return result


def _with_edit(known: Known, edit: Edit) -> Known:
    others = {old.extent: old for old in known.edits}
    labels = others.pop(edit.extent, edit).labels | edit.labels
    is_renamed = "speaker" in edit.labels
    found = tuple(f for f in known.found if not (is_renamed and f.start == edit.extent.start))
    return replace(known, edits=(*others.values(), Edit(edit.extent, labels)), found=found)


def _with_speakers_edited(inventory: Inventory, text: str, name: str) -> Inventory:
    spelt = {fold(speaker): speaker for speaker in inventory.splits}
    names, moved = {}, dict[str, str]()
    columns = {column: column for column in ("speaker", "name", "split")}
    for line, cells in tables.read_table(text, name, "speaker", columns):
        speaker, new = (fold(tables.as_written(cells.get(c, ""))) for c in ("speaker", "name"))
        with located(f"{name}, line {line}"):
            if speaker not in spelt and new not in spelt:  # Or it was renamed by an earlier run.
                raise InputError(
                    f"the data set has no speaker {speaker[:60]!r}. To rename somebody, leave "
                    "that cell as it was, and fill in the column 'name'."
                )
            split = read_split(cells.get("split", ""))
        if old := spelt.get(speaker):
            names[old] = spelt.get(new, new) or old
            moved |= {old: split} if split not in ("", inventory.splits[old]) else {}
    # Somebody who is merged into an id takes the name that this id is given.
    names = {old: names.get(new, new) for old, new in names.items()}
    options = collections.defaultdict[str, list[tuple[bool, str]]](list)
    for old, split in inventory.splits.items():
        options[names.get(old, old)].append((old in moved, moved.get(old, split)))
    # A split that was edited outranks those of the others who become the same person.
    chosen = {
        speaker: splits.safest(split for is_moved, split in own if is_moved == max(own)[0])
        for speaker, own in options.items()
    }
    return replace(inventory, clips=[renamed(c, names) for c in inventory.clips], splits=chosen)


def renamed(known: Known, names: Mapping[str, str]) -> Known:
    """Returns a clip with its speakers' new names. "" removes one."""

    def labels(old: Labels) -> Labels:
        is_renamed = old.get("speaker") in names
        return old | {"speaker": names[old["speaker"]] or None} if is_renamed else old

    found = (replace(part, speaker=names.get(part.speaker, part.speaker)) for part in known.found)
    return replace(
        known,
        labels=labels(known.labels),
        edits=tuple(Edit(edit.extent, labels(edit.labels)) for edit in known.edits),
        found=tuple(part for part in found if part.speaker),
    )
