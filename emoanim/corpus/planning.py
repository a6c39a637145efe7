"""What a run is to make, from its inputs, the data set that exists, and the edits to its tables."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from emoanim import storage
from emoanim.audio.channels import Selection
from emoanim.corpus import edits, inventory, journal, sources
from emoanim.corpus.inventory import Inventory, Known
from emoanim.corpus.sources import Clip
from emoanim.corpus.splits import DEFAULT_HELD_OUT
from emoanim.dataset import manifest
from emoanim.errors import InputError, InputWarning
from emoanim.schema import Struct
from emoanim.timeline.vocabulary import Vocabulary

_log = logging.getLogger("emoanim.preprocess")
_LASTING = ("held_out", "cache")  # The flags that hold even if every clip is named again.


class Plan(Struct, frozen=True):
    """What a run knows at its start, and needs when it publishes."""

    clips: list[Clip]
    # With the inputs and the edits applied. Its tables are as the run found them.
    inventory: Inventory
    own_speakers: set[str]  # Those that the data set had, and not one that is merged into it.
    edited_tables: list[str]
    is_replacing: bool
    other_caches: list[str]  # Of the data sets that are merged into it.
    settled: dict[int, int] = {}  # As `ledger.settled` gives it.  # noqa: RUF012

    @property
    def unsettled(self) -> list[Clip]:
        return [clip for clip in self.clips if clip.number not in self.settled]


def plan(
    inputs: Sequence[str],
    output: str,
    flags: Mapping[str, Any],
    vocabulary: Vocabulary,
    layout: str | None,
    selection: Selection,
    is_replacing: bool,
) -> Plan:
    """Lists the inputs' clips, with those that the data set holds. An input may be a data set."""
    journal.recover(output)
    tables = inventory.read_tables(output)
    datasets = [name for name in inputs if _is_dataset(name)]
    named = [name for name in inputs if name not in datasets]
    listed = sources.list_entries(named, layout, selection) if named else []
    # The data set may lie within an input, and its report has videos.
    inside = (f"{output}/",) if tables else ()
    listed = [e for e in listed if e.is_from_our_table or not e.location.startswith(inside)]

    stored = _readable(output) if is_replacing else inventory.read(output)
    before = Inventory(forgotten=stored.forgotten) if is_replacing else stored
    paths = {old.path for old in before.clips} if inventory.SEGMENTS in before.tables else set()
    rows = [entry for entry in listed if entry.is_segment and entry.path in paths]
    listed = [entry for entry in listed if not (entry.is_segment and entry.path in paths)]
    after = edits.applied(before, tables, rows, output)
    own = after.splits.keys() - after.dormant
    caches = []
    for location in dict.fromkeys(map(storage.absolute, datasets)):
        if location != output:
            other = _other(location)
            caches.append(other.flags.get("cache") or storage.join(location, "cache"))
            after = _joined(after, other)
    merged = inventory.merge(listed, after, output)
    known = [one for one in merged.clips if one.source.location]
    if not known:
        raise InputError("name an INPUT: a folder, glob, video, file of curves or corpus CSV")
    if merged.unlisted and listed:
        _log.info("%d other clips stay in the data set; --replace drops them", merged.unlisted)

    flags = _flags(flags, after.flags, is_adding=bool(merged.unlisted))
    held_out, earlier = (one.get("held_out", DEFAULT_HELD_OUT) for one in (flags, after.flags))
    splits = after.splits if held_out == earlier else {}
    clips = sources.plan_clips(
        [one.entry() for one in known],
        vocabulary,
        held_out,
        splits,
        [[one.entry(edit) for edit in one.edits] for one in known],
    )
    # A split that is stated for one clip moves its speaker's others.
    splits = splits | {name: split for name, split in drawn_splits(clips).items() if name in splits}
    pairs = list(zip(known, clips, strict=True))
    known = [replace(one, path=clip.path, source=clip.source) for one, clip in pairs]
    clips = [
        replace(clip, last_fingerprint=one.fingerprint, last_stamp=one.stamp, found=one.found)
        for one, clip in pairs
    ]
    edited = [name for name, text in tables.items() if text != before.tables.get(name)]
    planned = replace(after, clips=known, splits=splits, tables=tables, flags=flags)
    return Plan(clips, planned, own, edited, is_replacing, caches)


def drawn_splits(clips: Sequence[Clip]) -> dict[str, str]:
    return {clip.speaker: clip.split for clip in clips if clip.speaker and not clip.is_split_stated}


def _is_dataset(name: str) -> bool:
    is_plain = not storage.is_pattern(name) or not storage.is_remote(name)
    return is_plain and storage.exists(storage.join(storage.absolute(name), manifest.FILE_NAME))


def _readable(output: str) -> Inventory:
    """--replace is also the way out of a damaged inventory."""
    try:
        return inventory.read(output)
    except InputError as error:
        note = f"{error}. Anybody who was forgotten is added again, if they are in the inputs."
        warnings.warn(note, InputWarning, stacklevel=2)
        return Inventory()


def _other(location: str) -> Inventory:
    if not storage.exists(storage.join(location, inventory.FILE_NAME)):
        raise InputError(
            f"{location} can't be merged, since it has no {inventory.FILE_NAME} to say what it "
            "was made from. Name its videos in its place, or give both data sets to train."
        )
    return edits.applied(inventory.read(location), inventory.read_tables(location), (), location)


def _joined(first: Inventory, second: Inventory) -> Inventory:
    """Adds another data set's clips, with their edits. Where the two disagree, the first wins."""

    def content(known: Known) -> tuple:
        source = known.source
        return known.fingerprint or source.location, source.selection, source.extent

    held = set(map(content, first.clips))
    places = {known.path: known.source.location for known in first.clips}

    def apart(known: Known) -> Known:
        is_free = places.get(known.path, known.source.location) == known.source.location
        return replace(known, path=known.path if is_free else known.source.location)

    added = [apart(known) for known in second.clips if content(known) not in held]
    flags = {name: value for name, value in second.flags.items() if name != "cache"}
    return replace(
        first,
        clips=first.clips + added,
        splits=second.splits | first.splits,
        flags=first.flags if first.clips else flags,
        renamed=second.renamed | first.renamed,
        forgotten=first.forgotten_with(second.forgotten),
    )


def _flags(given: Mapping[str, Any], before: Mapping[str, Any], is_adding: bool) -> dict[str, Any]:
    """Returns the run's flags. Adding clips must not change how the others are made."""
    flags = {name: value for name, value in before.items() if is_adding or name in _LASTING}
    if "sync_model" in given:
        flags.pop("no_sync", None)
    return flags | dict(given)
