"""Grouping signatures into people, by average linkage, at a cost of about n log n."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Bool, Float, Int

from emoanim.labellers.signature import FACE_SIZE, VOICE_SIZE

_BLOCK = 2048  # The most groups that are compared with each other at once.
_IDLE_ROUNDS = 4
# A voice changes with the emotion, so it counts for less. An unheard one is at this distance.
_VOICE_WEIGHT, _UNHEARD = 0.1, 1.2
_WIDTH = FACE_SIZE + VOICE_SIZE + 4
# Each row has a face's sum, its sum of squares and its weight, and then the same of a voice.
# Rows add up, so a group's row is the sum of its members'.
Sums = Float[np.ndarray, f"_ {_WIDTH}"]
_FACE, _VOICE = slice(FACE_SIZE + 2), slice(FACE_SIZE + 2, None)


def sums_of(
    signatures: Sequence[bytes], is_heard: Bool[np.ndarray, "signatures"] | bool = True
) -> Sums:
    """Returns a row for each signature. Its voice counts only if it `is_heard` as the face's."""
    values = np.frombuffer(b"".join(signatures), np.float16).reshape(-1, FACE_SIZE + VOICE_SIZE)
    face, voice = (
        np.column_stack([part, (part**2).sum(axis=1), np.ones(len(part), np.float32)])
        for part in np.split(values.astype(np.float32), [FACE_SIZE], axis=1)
    )
    return np.hstack([face, voice * np.reshape(is_heard, (-1, 1))])


def from_bytes(data: bytes) -> Sums:
    return np.frombuffer(data, np.float32).reshape(-1, _WIDTH)


def counts(row: Float[np.ndarray, "width"]) -> tuple[int, int]:
    """Returns how many faces a row sums, and how many voices."""
    return round(float(row[FACE_SIZE + 1])), round(float(row[-1]))


def _totals(sums: Sums, groups: Int[np.ndarray, "rows"]) -> Sums:
    result = np.zeros_like(sums)
    np.add.at(result, groups, sums)
    return result


def distances(first: Sums, second: Sums) -> Float[np.ndarray, "_ _"]:
    """Returns the mean squared distance between the members of each pair of groups.

    It is about 1 between two segments of one person.
    """
    faces = _mean_squares(first[:, _FACE], second[:, _FACE])
    return (1 - _VOICE_WEIGHT) * faces + _VOICE_WEIGHT * voice_distances(first, second, _UNHEARD)


def voice_distances(first: Sums, second: Sums, unheard: float) -> Float[np.ndarray, "_ _"]:
    is_heard = (first[:, -1:] > 0) & (second[:, -1] > 0)
    return np.where(is_heard, _mean_squares(first[:, _VOICE], second[:, _VOICE]), unheard)


def cluster(sums: Sums, limit: float, names: Sequence[str] = ()) -> Int[np.ndarray, "rows"]:
    """Returns each row's group, from 0. Rows with one name are one group, and two never meet."""
    named = {name: row for row, name in enumerate(names) if name}
    owners = np.array([named.get(name, row) for row, name in enumerate(names or [""] * len(sums))])
    owners = owners.astype(int)
    groups = _Groups(_totals(sums, owners), np.isin(np.arange(len(sums)), list(named.values())))
    rng, idle = np.random.default_rng(0), 0
    # Each round divides the groups anew, so that neighbours who were parted meet in a later one.
    while idle < _IDLE_ROUNDS and len(roots := np.unique(owners)) > 1:
        merged = np.arange(len(sums))
        for block in _blocks(roots, groups.sums, rng):
            merged[block] = groups.merge_nearest(block, limit)
        owners = merged[owners]
        is_idle = (merged[roots] == roots).all()
        idle = (idle + (1 if len(roots) > _BLOCK else _IDLE_ROUNDS)) * is_idle
    return np.unique(owners, return_inverse=True)[1]


@dataclasses.dataclass
class _Groups:
    sums: Sums
    is_named: Bool[np.ndarray, "_"]

    def merge_nearest(
        self, block: Int[np.ndarray, "rows"], limit: float
    ) -> Int[np.ndarray, "rows"]:
        """Joins each group to its nearest, closest pairs first. Returns what each became."""
        table = distances(self.sums[block], self.sums[block])
        table[np.outer(self.is_named[block], self.is_named[block])] = np.inf
        np.fill_diagonal(table, np.inf)
        nearest, gaps, owners = table.argmin(axis=1), table.min(axis=1), block.copy()
        for row in np.argsort(gaps, kind="stable")[: (gaps < limit).sum()]:
            a, b = sorted((owners[row], owners[nearest[row]]))
            # Either may have grown since the table was made.
            is_barred = a == b or (self.is_named[a] and self.is_named[b])
            if not is_barred and distances(self.sums[[a]], self.sums[[b]]).item() < limit:
                self.sums[a] += self.sums[b]
                self.is_named[a] |= self.is_named[b]
                owners[owners == b] = a
        return owners


def _blocks(
    rows: Int[np.ndarray, "rows"], sums: Sums, rng: np.random.Generator
) -> Iterator[Int[np.ndarray, "_"]]:
    """Halves the rows across the line between two of them, until the parts are small."""
    if len(rows) <= _BLOCK:
        yield rows
        return
    means = sums[rows, :FACE_SIZE] / sums[rows, FACE_SIZE + 1, None]
    first, second = rng.choice(means, 2, replace=False)
    for half in np.array_split(rows[np.argsort(means @ (first - second))], 2):
        yield from _blocks(half, sums, rng)


def _mean_squares(first: np.ndarray, second: np.ndarray) -> Float[np.ndarray, "_ _"]:
    a, b = (rows[:, :-1] / np.maximum(rows[:, -1:], 1e-9) for rows in (first, second))
    return a[:, -1:] + b[:, -1] - 2 * a[:, :-1] @ b[:, :-1].T
