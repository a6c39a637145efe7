"""Applying what a reviewer changed in a data set's tables to its inventory."""

import collections
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from emoanim import storage, tables
from emoanim.corpus import splits
from emoanim.corpus.corpus_csv import Entry, known_cell, read_split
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
from emoanim.corpus.speakers import is_anonymous
from emoanim.errors import InputError, located
from emoanim.timeline.vocabulary import fold
from emoanim.tracking.messages import Extent


def applied(
    before: Inventory, now: Mapping[str, str], segment_rows: Sequence[Entry], output: str
) -> Inventory:
    """Returns the inventory with the cells that differ from those that were written.

    Args:
        now: The tables as they are.
        segment_rows: Further rows, from a copy of `segments.csv`.
    """

    def rows(name: str) -> tuple[list[Entry], list[Entry]]:
        location, edited = storage.join(output, name), now.get(name) or before.tables[name]
        written = _with_columns_of(edited, before.tables[name], location)
        return rows_of(written, location), rows_of(edited, location)

    changed = {name for name, text in before.tables.items() if now.get(name, text) != text}
    clips = before.clips
    if CLIPS in changed:
        clips = _with_clips_edited(clips, *rows(CLIPS))
    if SEGMENTS in changed or segment_rows:
        written, edited = rows(SEGMENTS)
        with located(storage.join(output, SEGMENTS)):
            clips = _with_segments_edited(clips, written, [*edited, *segment_rows])
    after = replace(before, clips=clips)
    if SPEAKERS in changed:
        return _with_speakers_edited(after, now[SPEAKERS], storage.join(output, SPEAKERS))
    return after


def _with_columns_of(edited: str, written: str, name: str) -> str:
    """Returns the `written` table without the columns that were deleted, which change nothing."""
    present = {
        column for row in tables.read_table(edited, name, "path", {}) for column in row.cells
    }
    if not (rows := tables.read_table(written, name, "path", {})) or not present:
        return written
    columns = [column for column in rows[0].cells if column in present]
    if name.endswith(SEGMENTS) and not {"start", "end"} <= present:
        raise InputError(f"{name} needs its columns start and end, which tell its rows apart")
    cells = ([tables.as_written(row.cells[column]) for column in columns] for row in rows)
    return tables.table_bytes(columns, cells).decode()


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
    found = {n: by_key.pop(at) for n, old in enumerate(clips) if (at := key(old.entry())) in by_key}
    # What is left has another range, track or channel than it had.
    rowless = [number for number in range(len(clips)) if number not in found]
    for row in (row for row in by_key.values() if counts[row.path] > 1):
        of_file = (n for n in rowless if clips[n].path == row.path and n not in found)
        near = [number for number in of_file if clips[number].source.extent.overlaps(row.extent)]
        if len(near) != 1:
            raise InputError(
                f"{CLIPS} has several rows for {row.path}, and it is unclear which one now starts "
                f"at {row.extent.start:g} s. Change the range, track or channel of one at a time."
            )
        found[near[0]] = row
    return found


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
            if not numbers[row.path, row.selection]:
                raise InputError(f"the track and channel of the rows of {row.path} are needed")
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
        speaker, new = (
            known_cell(tables.as_written(cells.get(c, ""))) for c in ("speaker", "name")
        )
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
    names = {old: names.get(new, new) if is_anonymous(new) else new for old, new in names.items()}
    options = collections.defaultdict[str, list[tuple[bool, str]]](list)
    for old, split in inventory.splits.items():
        options[names.get(old, old)].append((old in moved, moved.get(old, split)))
    # A split that was edited outranks those of the others who become the same person.
    chosen = {
        speaker: splits.safest(split for is_moved, split in own if is_moved == max(own)[0])
        for speaker, own in options.items()
    }
    stated = {old: inventory.renamed.get(old, old) for old in (*inventory.renamed, *names)}
    stated = {old: names.get(new, new) for old, new in stated.items() if not is_anonymous(old)}
    return replace(
        inventory,
        clips=[renamed(_moved(known, moved), names) for known in inventory.clips],
        splits=chosen,
        renamed={old: new for old, new in stated.items() if old != new},
    )


def _moved(known: Known, moved: Mapping[str, str]) -> Known:
    """Changes a clip's stated splits too, since those would outrank their speaker's."""
    if not any(labels.get("split") for labels in (known.labels, *(e.labels for e in known.edits))):
        return known
    if len(own := {part.speaker for part in known.found}) == 1 and own <= moved.keys():
        return known.relabelled({"split": moved[own.pop()]})
    for part in (part for part in known.found if part.speaker in moved):
        known = _with_edit(
            known, Edit(Extent(part.start, part.end), {"split": moved[part.speaker]})
        )
    return known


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
