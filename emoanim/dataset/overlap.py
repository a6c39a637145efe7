"""Finds the records that two collections share, from their indexes alone."""

import hashlib
import itertools
from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Bool, UInt64

from emoanim.dataset.manifest import IndexEntry
from emoanim.dataset.reader import Split

# For each record, a hash of its path and length, and a hash of its sound or 0 if that is unknown.
Fingerprints = UInt64[np.ndarray, "_ 2"]
NONE: Fingerprints = np.zeros((0, 2), np.uint64)


def fingerprints(entries: Iterable[IndexEntry]) -> Fingerprints:
    rows = [(_hash(f"{e.path} {e.seconds:.4f}"), _hash(e.sound) if e.sound else 0) for e in entries]
    return np.array(rows, np.uint64).reshape(-1, 2)


def union(*collections: Fingerprints) -> Fingerprints:
    return np.unique(np.concatenate([NONE, *collections]), axis=0)


def is_among(entries: Iterable[IndexEntry], known: Fingerprints) -> Bool[np.ndarray, "entries"]:
    """Marks the entries that are `known`: by their sound, or by name if either side lacks that."""
    (names, sounds), (known_names, known_sounds) = fingerprints(entries).T, known.T
    by_sound = np.isin(sounds, known_sounds) | np.isin(names, known_names[known_sounds == 0])
    return np.where(sounds > 0, by_sound, np.isin(names, known_names))


def without(splits: Sequence[Split], known: Fingerprints) -> tuple[list[Split], int]:
    """Returns the splits without their `known` records, and how many clips those belong to."""
    marks = [is_among(split.entries, known) for split in splits]
    pairs = list(zip(splits, marks, strict=True))
    count = sum(len({e.path for e in itertools.compress(s.entries, mark)}) for s, mark in pairs)
    return [split.where(~mark) for split, mark in pairs], count


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())
