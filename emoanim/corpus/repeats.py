"""Inputs that repeat another, and could otherwise be in both training and a test."""

import collections
import contextlib
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

from emoanim import storage
from emoanim.corpus.corpus_csv import Entry

LISTED_TWICE = "listed twice"
DUPLICATE = "duplicate: the same as "
_GLANCE_BYTES = 1 << 16


def repeats(entries: Sequence[Entry]) -> list[str]:
    """Returns why each entry is left out, if it is. Of copies, that with fewest blanks stays."""
    reasons: dict[int, str] = {}
    # Two channels of one file are two speakers, and two of its ranges are two clips.
    groups = collections.defaultdict[tuple, dict[int, Entry]](dict)
    for number, entry in enumerate(entries):
        groups[entry.selection, entry.extent][number] = entry
    for alike in groups.values():
        reasons |= dict(zip(alike, _repeated_files(list(alike.values())), strict=True))
    return [reasons[number] for number in range(len(entries))]


def _repeated_files(entries: Sequence[Entry]) -> list[str]:
    reasons, firsts = [""] * len(entries), dict[str, int]()
    for number in sorted(range(len(entries)), key=lambda number: entries[number].blanks):
        if firsts.setdefault(entries[number].location, number) != number:
            reasons[number] = LISTED_TWICE
    # In an object store, this would take requests for every file.
    groups = [[at for at in firsts if not storage.is_remote(at) and storage.size_of(at)]]
    for key in storage.size_of, _glance, storage.fingerprint:
        groups = [alike for group in groups for alike in _sharing(key, group)]
    for first, *others in groups:
        for location in others:
            reasons[firsts[location]] = DUPLICATE + entries[firsts[first]].path
    return reasons


def _sharing(key: Callable[[str], Hashable], locations: list[str]) -> list[list[str]]:
    groups = collections.defaultdict(list)
    for location in locations:
        with contextlib.suppress(OSError):  # A worker will say why it can't be read.
            groups[key(location)].append(location)
    return [group for group in groups.values() if len(group) > 1]


def _glance(location: str) -> int:
    with Path(location).open("rb") as file:
        return hash(file.read(_GLANCE_BYTES))
