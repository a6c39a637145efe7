"""Finds the records and the speakers that two collections share, from their indexes alone."""

import hashlib
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, UInt64

from emoanim.dataset.manifest import IndexEntry
from emoanim.dataset.reader import Split
from emoanim.model.provenance import Source, short_name

# A row for each record: a hash of its path and length, and one of its sound or 0 if that is
# unknown. Each speaker's name and each clip's path has a row too: its hash, and 0.
Fingerprints = UInt64[np.ndarray, "_ 2"]
NONE: Fingerprints = np.zeros((0, 2), np.uint64)


class SharedSpeakers(NamedTuple):
    by_record: set[str]  # One of their records is known.
    by_name: set[str]  # Only their name or a clip's path is, which may be chance.


def fingerprints(entries: Iterable[IndexEntry]) -> Fingerprints:
    entries = list(entries)
    names = {_speaker_key(e) for e in entries} | {_clip_key(e) for e in entries}
    return union(_records(entries), np.array([(n, 0) for n in names], np.uint64).reshape(-1, 2))


def union(*collections: Fingerprints) -> Fingerprints:
    return np.unique(np.concatenate([NONE, *collections]), axis=0)


def is_among(entries: Iterable[IndexEntry], known: Fingerprints) -> Bool[np.ndarray, "entries"]:
    """Marks the entries that are `known`: by their sound, or by name if either side lacks that."""
    (names, sounds), (known_names, known_sounds) = _records(entries).T, known.T
    by_sound = np.isin(sounds, known_sounds) | np.isin(names, known_names[known_sounds == 0])
    return np.where(sounds > 0, by_sound, np.isin(names, known_names))


def without(splits: Sequence[Split], known: Fingerprints) -> tuple[list[Split], int]:
    """Returns the splits without their `known` records, and how many clips those belong to."""
    marks = [is_among(split.entries, known) for split in splits]
    pairs = list(zip(splits, marks, strict=True))
    count = sum(len({e.path for e in itertools.compress(s.entries, mark)}) for s, mark in pairs)
    return [split.where(~mark) for split, mark in pairs], count


def shared_speakers(entries: Sequence[IndexEntry], known: Fingerprints) -> SharedSpeakers:
    """Finds who is `known`. `entries` are of one whole data set, in which a name is one person."""
    seen = list(itertools.compress(entries, is_among(entries, known)))
    by_record, paths = {e.speaker for e in seen}, {e.path for e in seen}
    names = set(known[known[:, 1] == 0, 0].tolist())
    # A known path with no known record may be the same video, encoded or cut in another way. With
    # a known record, it is cut as before, and the others who speak in it may well be new.
    named = {
        e.speaker
        for e in entries
        if _speaker_key(e) in names or (e.path not in paths and _clip_key(e) in names)
    }
    return SharedSpeakers(by_record, named - by_record)


def summary(location: str, entries: Sequence[IndexEntry], revision: int | None) -> Source:
    """Describes the records that a run takes from one source, for the model's provenance."""
    names, sounds = _records(entries).T
    digest = hashlib.sha256(np.sort(np.where(sounds > 0, sounds, names)).tobytes()).hexdigest()
    speakers, seconds = {e.speaker for e in entries}, round(sum(e.seconds for e in entries), 1)
    return Source(short_name(location), revision, len(names), len(speakers), seconds, digest[:16])


def _records(entries: Iterable[IndexEntry]) -> Fingerprints:
    rows = [(_hash(f"{e.path} {e.seconds:.4f}"), _hash(e.sound) if e.sound else 0) for e in entries]
    return np.array(rows, np.uint64).reshape(-1, 2)


def _speaker_key(entry: IndexEntry) -> int:
    return _hash(f"speaker\0{entry.speaker}")


def _clip_key(entry: IndexEntry) -> int:
    return _hash(f"clip\0{entry.path}")


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())
