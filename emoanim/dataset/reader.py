"""Random access to a data set's records, with no TensorFlow."""

import copy
import itertools
import math
import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch

import numpy as np
from jaxtyping import Bool

from emoanim import files, storage
from emoanim.dataset import manifest, record, tfrecord
from emoanim.errors import InputError


class Column:
    """One of a record's arrays, left in its shard. Indexing it reads only the rows it spans."""

    __slots__ = ("_dtype", "_location", "_offset", "_shape")

    def __init__(self, location: str, offset: int, like: np.ndarray) -> None:
        self._location, self._offset = location, offset
        self._dtype, self._shape = like.dtype, like.shape

    def __len__(self) -> int:
        return self._shape[0]

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        if not isinstance(rows, slice):
            return self[rows.min() : rows.max() + 1][rows - rows.min()]
        first, end, _ = rows.indices(len(self))
        size, count = self._dtype.itemsize * math.prod(self._shape[1:]), max(end - first, 0)
        data = _read(self._location, self._offset + first * size, count * size) if count else b""
        if len(data) != count * size:
            raise InputError(f"{self._location} has been cut short")
        return np.frombuffer(data, self._dtype).reshape(count, *self._shape[1:])


class Split:
    """A Grain data source. Only the index is held in memory."""

    def __init__(
        self, location: str, shards: list[manifest.Shard], class_count: int, probe: str = ""
    ) -> None:
        self.entries = [entry for shard in shards for entry in shard.records]
        self.probe = probe
        self._places = [
            (entry, storage.join(location, shard.name))
            for shard in shards
            for entry in shard.records
        ]
        self._class_count = class_count

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[record.Record]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> record.Record:
        return self._checked(index)[0]

    def where(self, is_kept: Bool[np.ndarray, "entries"]) -> "Split":
        kept = copy.copy(self)
        kept.entries = list(itertools.compress(self.entries, is_kept))
        kept._places = list(itertools.compress(self._places, is_kept))
        return kept

    def with_columns(self, index: int) -> tuple[record.Record, dict[str, Column]]:
        """Reads a whole record, and notes where its arrays lie, so that it needn't be again."""
        (entry, location), (whole, framed) = self._places[index], self._checked(index)
        arrays = {name: a for name, a in vars(whole).items() if isinstance(a, np.ndarray)}
        # Arrays are stored as raw bytes, and any place that holds the same bytes will do.
        return whole, {
            name: Column(location, entry.offset + framed.index(array.tobytes()), array)
            for name, array in arrays.items()
        }

    def _checked(self, index: int) -> tuple[record.Record, bytes]:
        entry, location = self._places[index]
        framed = _read(location, entry.offset, entry.size)
        if (payload := tfrecord.unframe(framed)) is None:
            raise InputError(f"{location} is damaged at the record of {entry.path}")
        return record.decode(payload, self._class_count, is_speech=bool(self.probe)), framed


class Dataset:
    def __init__(self, location: files.PathLike, leave_out: Sequence[str] = ()) -> None:
        """Opens a data set, without the records whose paths match a pattern in `leave_out`."""
        self.location = storage.absolute(os.fspath(location))
        self.manifest = manifest.read(self.location)
        self.left_out = 0
        for shard in itertools.chain(*self.manifest.splits.values()):
            kept = [e for e in shard.records if not any(fnmatch(e.path, p) for p in leave_out)]
            self.left_out += len(shard.records) - len(kept)
            shard.records[:] = kept

    def split(self, name: str) -> Split:
        """Returns a split, which is empty if the data set has none of that name."""
        index = self.manifest
        return Split(self.location, index.splits.get(name, []), len(index.classes), index.probe)

    def required_split(self, name: str) -> Split:
        if not self.manifest.splits.get(name):
            held = ", ".join(self.manifest.splits) or "no records at all"
            raise InputError(
                f"{self.location} has no {name} split. It has: {held}. See its clips.csv."
            )
        return self.split(name)


def _read(location: str, offset: int, size: int) -> bytes:
    try:
        return storage.read_range(location, offset, size)
    except OSError as error:
        raise InputError(f"can't read {location}: {error.strerror}") from None
