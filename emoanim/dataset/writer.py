"""Writing records into a shard, one at a time."""

import contextlib
from collections.abc import Callable, Iterable, Iterator

import google_crc32c
import msgspec

from emoanim import storage
from emoanim.dataset import header, record, tfrecord
from emoanim.dataset.manifest import IndexEntry


@contextlib.contextmanager
def shard_writer(location: str) -> Iterator[Callable[[record.Record], IndexEntry]]:
    """Yields a function that appends a record. A shard with no record gets no file."""
    file, offset = None, 0

    def append(one: record.Record) -> IndexEntry:
        nonlocal file, offset
        file = file or stack.enter_context(storage.writing(location))
        head, example = header.encode(one)
        size = file.write(tfrecord.frame(head + example))
        offset += size
        entry = record.index_entry(one, offset - size, size)
        checksum = google_crc32c.value(head)
        return msgspec.structs.replace(entry, header_size=len(head), checksum=checksum)

    with contextlib.ExitStack() as stack:
        yield append


def write_records(location: str, records: Iterable[record.Record]) -> list[IndexEntry]:
    with shard_writer(location) as append:
        return [append(one) for one in records]
