"""Removing one person from a data set, and from everything that lies beside its records."""

import collections
import warnings
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from emoanim import storage, tables
from emoanim.corpus import (
    baselines,
    detached,
    edits,
    finishing,
    inventory,
    journal,
    ledger,
    publish,
    report,
)
from emoanim.corpus.inventory import Inventory, Known
from emoanim.corpus.job import Forgotten
from emoanim.corpus.ledger import Made
from emoanim.corpus.review import FORGOTTEN
from emoanim.corpus.segments import WHOLE_FILE
from emoanim.corpus.shards import Outcome
from emoanim.corpus.sources import Clip
from emoanim.dataset import manifest
from emoanim.errors import InputError, InputWarning, suggestion
from emoanim.locking import sole_writer
from emoanim.timeline.vocabulary import fold


class Removed(NamedTuple):
    records: int
    clips: int
    resembling: str  # Who else might be that person.


def forget(location: str, name: str) -> Removed:
    """Removes a speaker. If it is interrupted, the same call finishes the work."""
    output = storage.absolute(location)
    journal.recover(output)
    manifest.check_present(output)  # Before the lock, which would make a mistyped folder.
    with sole_writer(output):
        detached.check_none_waits(output)
        index = manifest.read(output)
        stored = inventory.read(output)
        everyone = {part.speaker for known in stored.clips for part in known.found}
        speaker = _spelt(name, everyone | {entry.speaker for _, entry in index.entries()}, location)
        own = [entry for _, entry in index.entries() if entry.speaker == speaker]
        paths, resembling = {entry.path for entry in own}, _resembling(speaker, stored)
        if (before := ledger.read(output)) is not None:
            _with_ledger(before, stored, speaker, index, output)
        elif storage.exists(storage.join(output, inventory.FILE_NAME)):
            raise InputError(
                f"{location} lacks a current {ledger.FILE_NAME}, which says where everybody "
                f"appears. First run: emoanim preprocess -o {location}"
            )
        else:
            _by_index(speaker, paths, index, output)
    return Removed(len(own), len(paths), resembling)


def delete_tracks(fingerprints: Collection[str], cache: str) -> None:
    for start in {fingerprint[:2] for fingerprint in fingerprints}:
        folder = storage.join(cache, "tracks", start)
        names = (n for n in storage.sizes_under(folder) if n.partition("-")[0] in fingerprints)
        storage.delete([storage.join(folder, name) for name in names])


def _spelt(name: str, speakers: Collection[str], location: str) -> str:
    matches = [name] if name in speakers else [s for s in speakers if fold(s) == fold(name)]
    if len(matches) != 1:
        hint = suggestion(name, speakers) or f" See its {inventory.SPEAKERS}."
        raise InputError(f"{location} has no speaker {name[:60]!r}.{hint}")
    return matches[0]


def _resembling(speaker: str, stored: Inventory) -> str:
    text = stored.tables.get(inventory.SPEAKERS, "")
    rows = tables.find_table(text, inventory.SPEAKERS, "speaker", {}) or []
    cells = (c for _, c in rows if tables.as_written(c.get("speaker", "")) == speaker)
    return next(cells, {}).get("resembles", "")


def _with_ledger(
    before: ledger.Ledger, stored: Inventory, speaker: str, index: manifest.Manifest, output: str
) -> None:
    if edited := [n for n, t in inventory.read_tables(output).items() if t != stored.tables.get(n)]:
        raise InputError(
            f"{edited[0]} has edits, which may change who is who. To apply them, first run: "
            f"emoanim preprocess -o {output}"
        )
    ranges = _ranges(stored.clips, speaker)
    by_source = {known.source: known for known in stored.clips}
    held = [(by_source[m.clip.source], m) for m in before.made if m.clip.source in by_source]
    made = [
        _without(one, speaker, is_all_theirs=_speakers_in(known) == {speaker}).as_number(number)
        for number, (known, one) in enumerate(held)
    ]
    planned = replace(
        stored,
        clips=[edits.renamed(known, {speaker: ""}) for known, _ in held],
        splits={name: split for name, split in stored.splits.items() if name != speaker},
        renamed={old: new for old, new in stored.renamed.items() if new != speaker},
        forgotten=stored.forgotten_with(ranges),
    )
    # The records go last, since a second try finds the person by them.
    storage.delete([storage.join(output, baselines.file_name(speaker))])
    delete_tracks(ranges, stored.flags.get("cache") or storage.join(output, "cache"))
    # Nothing says who is in the tracks of files that the data set no longer has.
    own_cache = storage.join(output, "cache")
    tracks = storage.sizes_under(storage.join(own_cache, "tracks"))
    wanted = {known.fingerprint for known in stored.clips} - ranges.keys()
    cached = {name.rpartition("/")[2].partition("-")[0] for name in tracks}
    delete_tracks(cached - wanted, own_cache)
    _delete_remarks(output)
    staging = publish.claim_output(output)
    finishing.write(
        made, (), planned, recipe=before.recipe, index=index, output=output, staging=staging
    )


def _speakers_in(known: Known) -> set[str]:
    """A clip that was dropped before it was tracked has only its label."""
    return {part.speaker for part in known.found} or {known.labels.get("speaker") or ""}


def _ranges(clips: Sequence[Known], speaker: str) -> dict[str, list[Forgotten]]:
    """Returns where a speaker is, by the fingerprints of the files."""
    theirs = [known for known in clips if known.fingerprint and speaker in _speakers_in(known)]
    # Another channel of a dialogue has somebody else at the same times.
    others = collections.defaultdict(set)
    for known in (known for known in clips if _speakers_in(known) - {speaker, ""}):
        others[known.fingerprint].add(known.source.selection.suffix)
    ranges = collections.defaultdict[str, list[Forgotten]](list)
    for known in theirs:
        spared = tuple(sorted(others[known.fingerprint] - {known.source.selection.suffix}))
        times = [(part.start, part.end) for part in known.found if part.speaker == speaker]
        if _speakers_in(known) == {speaker}:
            times.append((known.source.extent.start, known.source.extent.end or WHOLE_FILE.end))
        ranges[known.fingerprint] += [Forgotten(start, end, spared) for start, end in times]
    return ranges


def _without(made: Made, speaker: str, is_all_theirs: bool) -> Made:
    """Leaves only the times of a speaker's segments."""

    def nameless(clip: Clip) -> Clip:
        reviewed = tuple(replace(part, clip=nameless(part.clip)) for part in clip.reviewed)
        name = clip.speaker * (clip.speaker != speaker)
        return replace(clip, speaker=name, reviewed=reviewed, found=())

    def cleared(outcome: Outcome) -> Outcome:
        segment = replace(outcome.segment, clip=nameless(outcome.segment.clip))
        if segment.speaker != speaker and not is_all_theirs:
            return Outcome(segment, outcome.kept)
        blank = {"speaker": "", "signature": b"", "choice": None, "measures": manifest.Measures()}
        return Outcome(replace(segment, reason=FORGOTTEN, **blank))

    return Made(nameless(made.clip), [cleared(outcome) for outcome in made.outcomes])


def _by_index(speaker: str, paths: Collection[str], index: manifest.Manifest, output: str) -> None:
    """Forgets somebody in labelled speech, or in a data set that has no inventory.

    Nothing there says which cached files are theirs, so the whole cache goes, and the report too.
    """
    note = f"{output} can't remember who was forgotten, so take their files out of its inputs"
    warnings.warn(note, InputWarning, stacklevel=2)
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
