"""Removing one person from a data set, and from everything that lies beside its records."""

import collections
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from emoanim import storage, tables
from emoanim.corpus import baselines, detached, edits, finishing, inventory, ledger, publish, report
from emoanim.corpus.inventory import Inventory, Known
from emoanim.corpus.ledger import Made
from emoanim.corpus.review import FORGOTTEN
from emoanim.corpus.segments import WHOLE_FILE
from emoanim.corpus.shards import Outcome
from emoanim.corpus.sources import Clip
from emoanim.dataset import manifest
from emoanim.errors import InputError, suggestion
from emoanim.locking import sole_writer
from emoanim.timeline.vocabulary import fold


class Removed(NamedTuple):
    records: int
    clips: int
    resembling: str  # Who else might be that person.


def forget(location: str, name: str) -> Removed:
    """Removes a speaker. If it is interrupted, the same call finishes the work."""
    output = storage.absolute(location)
    manifest.read(output)  # Before the lock, which would make a mistyped folder.
    with sole_writer(output):
        detached.check_none_waits(output)
        index = manifest.read(output)
        speaker = _spelt(name, {entry.speaker for _, entry in index.entries()}, location)
        own = [entry for _, entry in index.entries() if entry.speaker == speaker]
        paths, resembling = {entry.path for entry in own}, _resembling(speaker, output)
        if (before := ledger.read(output)) is not None:
            _with_ledger(before, speaker, index, output)
        elif storage.exists(storage.join(output, inventory.FILE_NAME)):
            raise InputError(
                f"{location} lacks a current {ledger.FILE_NAME}, which says where everybody "
                f"appears. First run: emoanim preprocess -o {location}"
            )
        else:
            _by_index(speaker, paths, index, output)
    return Removed(len(own), len(paths), resembling)


def delete_tracks(keys: Iterable[str], cache: str) -> None:
    """Deletes the cached tracks of the files with these `Segment.sound_key`s."""
    by_folder = collections.defaultdict[str, set[str]](set)
    for key in keys:
        by_folder[storage.join(cache, "tracks", key[:2])].add(key.partition("-")[0])
    for folder, fingerprints in by_folder.items():
        names = (name for name in storage.sizes_under(folder) if name.split("-")[0] in fingerprints)
        storage.delete([storage.join(folder, name) for name in names])


def _spelt(name: str, speakers: Collection[str], location: str) -> str:
    matches = [name] if name in speakers else [s for s in speakers if fold(s) == fold(name)]
    if len(matches) != 1:
        hint = suggestion(name, speakers) or f" See its {inventory.SPEAKERS}."
        raise InputError(f"{location} has no speaker {name[:60]!r}.{hint}")
    return matches[0]


def _resembling(speaker: str, output: str) -> str:
    text = inventory.read_tables(output).get(inventory.SPEAKERS, "")
    rows = tables.find_table(text, inventory.SPEAKERS, "speaker", {}) or []
    cells = (c for _, c in rows if tables.as_written(c.get("speaker", "")) == speaker)
    return next(cells, {}).get("resembles", "")


def _with_ledger(
    before: ledger.Ledger, speaker: str, index: manifest.Manifest, output: str
) -> None:
    stored = inventory.read(output)
    if edited := [n for n, t in inventory.read_tables(output).items() if t != stored.tables.get(n)]:
        raise InputError(
            f"{edited[0]} has edits, which may change who is who. To apply them, first run: "
            f"emoanim preprocess -o {output}"
        )
    ranges = _ranges(stored.clips, speaker)
    by_source = {known.source: known for known in stored.clips}
    made, known = list[Made](), []
    for one in before.made:
        old = by_source.get(one.clip.source)
        # A clip that was dropped or unreadable has no segments, and is theirs by its label.
        if old and old.labels.get("speaker") == speaker and not _others_in(old, speaker):
            continue
        if old and WHOLE_FILE not in ranges.get(_sound_key(old), ()):
            made.append(_without(one, speaker).as_number(len(made)))
            known.append(_nameless(old, speaker))
    forgotten = {key: sorted({*stored.forgotten.get(key, ()), *own}) for key, own in ranges.items()}
    planned = Inventory(
        known,
        {name: split for name, split in stored.splits.items() if name != speaker},
        stored.tables,
        stored.flags,
        stored.forgotten | forgotten,
    )
    # The records go last, since a second try finds the person by them.
    storage.delete([storage.join(output, baselines.file_name(speaker))])
    delete_tracks(ranges, stored.flags.get("cache") or storage.join(output, "cache"))
    _delete_remarks(output)
    staging = publish.claim_output(output)
    finishing.write(
        made, (), planned, recipe=before.recipe, index=index, output=output, staging=staging
    )


def _sound_key(known: Known) -> str:
    return known.fingerprint + known.source.selection.suffix


def _others_in(known: Known, speaker: str) -> bool:
    return any(part.speaker != speaker for part in known.found)


def _ranges(clips: Sequence[Known], speaker: str) -> dict[str, list[tuple[float, float]]]:
    """Returns where a speaker is, by `Segment.sound_key`. A file of nobody else goes whole."""
    own, shared = collections.defaultdict[str, list](list), set()
    for known in clips:
        ranges = [(part.start, part.end) for part in known.found if part.speaker == speaker]
        if known.fingerprint and (ranges or known.labels.get("speaker") == speaker):
            own[_sound_key(known)] += ranges
        if _others_in(known, speaker):
            shared.add(_sound_key(known))
    return {key: ranges if key in shared else [WHOLE_FILE] for key, ranges in own.items()}


def _without(made: Made, speaker: str) -> Made:
    """Leaves only the times of a speaker's segments."""

    def nameless(clip: Clip) -> Clip:
        reviewed = tuple(replace(part, clip=nameless(part.clip)) for part in clip.reviewed)
        name = clip.speaker * (clip.speaker != speaker)
        return replace(clip, speaker=name, reviewed=reviewed, found=())

    def cleared(outcome: Outcome) -> Outcome:
        segment = replace(outcome.segment, clip=nameless(outcome.segment.clip))
        if segment.speaker != speaker:
            return Outcome(segment, outcome.kept)
        blank = {"speaker": "", "signature": b"", "choice": None, "measures": manifest.Measures()}
        return Outcome(replace(segment, reason=FORGOTTEN, **blank))

    return Made(nameless(made.clip), [cleared(outcome) for outcome in made.outcomes])


def _nameless(known: Known, speaker: str) -> Known:
    said = {
        origin: {key: value for key, value in labels.items() if value != speaker}
        for origin, labels in known.said.items()
    }
    return replace(edits.renamed(known, {speaker: ""}), said=said)


def _by_index(speaker: str, paths: Collection[str], index: manifest.Manifest, output: str) -> None:
    """Forgets somebody in labelled speech, or in a data set that has no inventory.

    Nothing there says which cached files are theirs, so the whole cache goes, and the report too.
    """
    storage.delete_folder(storage.join(output, "cache"))
    _delete_remarks(output)
    extras = {}
    if table := inventory.read_tables(output).get(inventory.CLIPS):
        rows = [row.cells for row in tables.read_table(table, inventory.CLIPS, "path", {})]
        kept = [
            [tables.as_written(cells.get(column, "")) for column in rows[0]]
            for cells in rows
            if tables.as_written(cells["path"]) not in paths and cells.get("speaker") != speaker
        ]
        extras[inventory.CLIPS] = tables.table_bytes(list(rows[0]), kept)
    staging = publish.claim_output(output)
    publish.update(output, staging, {}, index, lambda e: e.speaker != speaker, lambda _: extras)


def _delete_remarks(output: str) -> None:
    report.delete(output)
    storage.delete([storage.join(output, inventory.edited_name(name)) for name in inventory.TABLES])
