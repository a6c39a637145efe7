"""Random access to a data set's records, with no TensorFlow."""

import itertools
import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch

from emoanim import files, storage
from emoanim.dataset import manifest, record, tfrecord
from emoanim.errors import InputError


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
        entry, location = self._places[index]
        try:
            payload = tfrecord.unframe(storage.read_range(location, entry.offset, entry.size))
        except OSError as error:
            raise InputError(f"can't read {location}: {error.strerror}") from None
        if payload is None:
            raise InputError(f"{location} is damaged at the record of {entry.path}")
        return record.decode(payload, self._class_count, is_taught=bool(self.probe))


class Dataset:
    def __init__(self, location: files.PathLike, leave_out: Sequence[str] = ()) -> None:
        """Records whose paths match a shell pattern in `leave_out` are in no split."""
        self.location = storage.absolute(os.fspath(location))
        self.manifest = manifest.read(self.location)
        self.left_out = 0
        for shard in itertools.chain(*self.manifest.splits.values()):
            kept = [e for e in shard.records if not any(fnmatch(e.path, p) for p in leave_out)]
            self.left_out += len(shard.records) - len(kept)
            shard.records[:] = kept

    def split(self, name: str) -> Split:
        """Empty if the data set has no such split."""
        index = self.manifest
        return Split(self.location, index.splits.get(name, []), len(index.classes), index.probe)

    def required_split(self, name: str) -> Split:
        if not self.manifest.splits.get(name):
            held = ", ".join(self.manifest.splits) or "no records at all"
            raise InputError(
                f"{self.location} has no {name} split. It has: {held}. See its clips.csv."
            )
        return self.split(name)
