"""Writing records into a shard, one at a time."""

import contextlib
from collections.abc import Callable, Iterable, Iterator

from emoanim import storage
from emoanim.dataset import record, tfrecord
from emoanim.dataset.manifest import IndexEntry


@contextlib.contextmanager
def shard_writer(location: str) -> Iterator[Callable[[record.Record], IndexEntry]]:
    """Yields a function that appends a record. A shard with no record gets no file."""
    file, offset = None, 0

    def append(one: record.Record) -> IndexEntry:
        nonlocal file, offset
        file = file or stack.enter_context(storage.writing(location))
        size = file.write(tfrecord.frame(record.encode(one)))
        offset += size
        return record.index_entry(one, offset - size, size)

    with contextlib.ExitStack() as stack:
        yield append


def write_records(location: str, records: Iterable[record.Record]) -> list[IndexEntry]:
    with shard_writer(location) as append:
        return [append(one) for one in records]
