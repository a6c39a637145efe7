"""Random access to a data set's records, with no TensorFlow."""

import copy
import functools
import itertools
import math
import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from typing import NoReturn

import google_crc32c
import msgspec
import numpy as np
from jaxtyping import Bool

from emoanim import files, storage
from emoanim.dataset import header, manifest, record, tfrecord
from emoanim.dataset.view import Column, RecordView
from emoanim.errors import InputError

_IF_CHANGED = " If the data set has changed since this command started, run it again."


class StoredRecord(msgspec.Struct, frozen=True, gc=False):
    """One record in its shard. Every byte that is read of it is checked."""

    location: str
    layout: tuple[int, bool]  # The number of classes, and whether it is labelled speech.
    # Only these of its `IndexEntry`, since each reader process holds them for every record.
    offset: int
    size: int
    header_size: int
    checksum: int
    path: str
    speaker: str

    def whole(self) -> record.Record:
        payload = tfrecord.unframe(self._read(0, self.size))
        # The header's checksum tells this record from another that has taken its place.
        if payload is None or google_crc32c.value(payload[: self.header_size]) != self.checksum:
            self._refuse()
        return record.decode(payload, *self.layout)

    def light(self) -> record.Record:
        """Reads what is needed for a record whose landmarks and crops won't be looked at."""
        if not self.header_size:
            return self.whole()
        head = self._header()
        return record.decode_light(self._part(head, 0, head.light_size), *self.layout)

    def view(self) -> RecordView:
        """Reads only the header, or the whole of a record that has none."""
        if not self.header_size:
            return RecordView.of(self.whole())
        head, types = self._header(), record.array_types(*self.layout)
        read = functools.partial(self._part, head)
        columns = {
            name: Column(read, offset, types[name][0], (rows, *types[name][1]))
            for name, (offset, rows) in head.arrays.items()
        }
        return RecordView(head.summary, self.speaker, columns)

    def _header(self) -> header.Header:
        data = self._read(tfrecord.LEAD_BYTES, self.header_size)
        if google_crc32c.value(data) != self.checksum:
            self._refuse()
        return header.decode(data)

    def _part(self, head: header.Header, offset: int, size: int) -> bytes:
        """Reads bytes that follow the header, in the whole blocks that have checksums."""
        base, block = tfrecord.LEAD_BYTES + self.header_size, header.BLOCK_BYTES
        first, end = offset - offset % block, math.ceil((offset + size) / block) * block
        end = min(end, self.size - base - tfrecord.TAIL_BYTES)
        blocks = self._read(base + first, end - first)
        if not head.is_intact(first, blocks):
            self._refuse()
        return blocks[offset - first : offset - first + size]

    def _read(self, offset: int, size: int) -> bytes:
        try:
            data = storage.read_range(self.location, self.offset + offset, size)
        except OSError as error:
            advice = _IF_CHANGED * isinstance(error, FileNotFoundError)
            raise InputError(f"can't read {self.location}: {error.strerror}.{advice}") from None
        if len(data) != size:
            self._refuse()
        return data

    def _refuse(self) -> NoReturn:
        raise InputError(f"{self.location} is damaged at the record of {self.path}.{_IF_CHANGED}")


class Split:
    """A Grain data source. Only the index is held in memory."""

    def __init__(
        self, location: str, shards: list[manifest.Shard], class_count: int, probe: str = ""
    ) -> None:
        self.entries = [entry for shard in shards for entry in shard.records]
        self.probe = probe
        locations = [storage.join(location, shard.name) for shard in shards]
        self._locations = [
            one for one, shard in zip(locations, shards, strict=True) for _ in shard.records
        ]
        self._layout = class_count, bool(probe)

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[record.Record]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> record.Record:
        return self.stored(index).whole()

    def where(self, is_kept: Bool[np.ndarray, "entries"]) -> "Split":
        kept = copy.copy(self)
        kept.entries = list(itertools.compress(self.entries, is_kept))
        kept._locations = list(itertools.compress(self._locations, is_kept))
        return kept

    def stored(self, index: int) -> StoredRecord:
        entry = self.entries[index]
        place = entry.offset, entry.size, entry.header_size, entry.checksum
        return StoredRecord(self._locations[index], self._layout, *place, entry.path, entry.speaker)


class Dataset:
    def __init__(
        self,
        location: files.PathLike,
        leave_out: Sequence[str] = (),
        as_of: manifest.Snapshot | None = None,
    ) -> None:
        """Opens a data set, without the records whose paths match a pattern in `leave_out`.

        With `as_of`, the records that were added since then are set apart in `added`.
        """
        self.location = storage.absolute(os.fspath(location))
        self.manifest = manifest.read(self.location)
        splits, self.left_out = self.manifest.splits, 0
        for shard in itertools.chain(*splits.values()) if leave_out else ():
            kept = [e for e in shard.records if not any(fnmatch(e.path, p) for p in leave_out)]
            self.left_out += len(shard.records) - len(kept)
            shard.records[:] = kept
        revision = as_of.revision if as_of else self.manifest.revision
        counts = {name: len(shards) for name, shards in splits.items()}
        if as_of:
            older = {name: sum(s.revision <= revision for s in splits[name]) for name in splits}
            counts = as_of.shard_counts or (older if older.get("train") else counts)
        self.snapshot = manifest.Snapshot(revision, {k: n for k, n in counts.items() if n})
        self.added: dict[str, list[manifest.IndexEntry]] = {}
        for name, shards in splits.items():
            count = counts.get(name, 0)
            self.added[name] = [entry for shard in shards[count:] for entry in shard.records]
            del shards[count:]

    @property
    def is_rewritten(self) -> bool:
        """Whether any shard of `snapshot` has been written since."""
        shards = itertools.chain(*self.manifest.splits.values())
        return any(shard.revision > self.snapshot.revision for shard in shards)

    def split(self, name: str) -> Split:
        """Returns a split, which is empty if the data set has none of that name."""
        index = self.manifest
        return Split(self.location, index.splits.get(name, []), len(index.classes), index.probe)

    def required_split(self, name: str) -> Split:
        if split := self.split(name):
            return split
        if self.left_out and name in self.manifest.splits:
            raise InputError(f"leave_out leaves nothing of the {name} split of {self.location}")
        held = ", ".join(filter(self.split, self.manifest.splits)) or "no records at all"
        raise InputError(f"{self.location} has no {name} split. It has: {held}. See its clips.csv.")
