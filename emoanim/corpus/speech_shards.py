"""Labelled speech as shards of a data set. One worker writes each shard."""

import collections
import functools
from collections.abc import Iterable, Sequence

import msgspec

from emoanim import storage
from emoanim.corpus.recordings import Recording
from emoanim.corpus.teaching import Teacher
from emoanim.dataset import record
from emoanim.dataset.manifest import SPLITS, IndexEntry
from emoanim.dataset.writer import write_records
from emoanim.errors import InputError
from emoanim.inference.lookup import read_model
from emoanim.labellers.probe import Probe
from emoanim.schema import Struct

# A local runner shares out whole shards, so they are small: about half an hour of Opus.
_MOST_FILES, _MOST_BYTES = 256, 1 << 22


class SpeechJob(Struct, frozen=True):
    cache: str
    staging: str
    probe: str
    model: str | None
    precision: str
    storage_flags: tuple[str, ...]


class Written(Struct, frozen=True):
    entries: list[IndexEntry]
    aligned_seconds: float
    failures: list[str]


def deal(recordings: Sequence[Recording]) -> dict[str, list[Recording]]:
    """Divides recordings into shards, in the same way on every runner."""
    shards: dict[str, list[Recording]] = collections.defaultdict(list)
    for split in SPLITS:
        number = size = count = 0
        for recording in (found for found in recordings if found.split == split):
            if count >= _MOST_FILES or size >= _MOST_BYTES:
                number, size, count = number + 1, 0, 0
            shards[f"{split}-{number:07d}"].append(recording)
            size, count = size + storage.size_of(recording.location), count + 1
    return dict(shards)


def stage_shard(shard: str, job: SpeechJob) -> None:
    """Labels and writes one shard. A file that can't be used is reported, and doesn't stop it."""
    listed = storage.read(storage.join(job.staging, "recordings", shard))
    teacher, failures, aligned = _teacher(job), [], 0.0

    def records() -> Iterable[record.SpeechRecord]:
        nonlocal aligned
        for recording in msgspec.json.decode(listed, type=list[Recording]):
            try:
                for labelled in teacher.records(recording):
                    aligned += sum(end - start for _, start, end in labelled.phones)
                    yield labelled
            except InputError as error:
                failures.append(str(error))

    entries = write_records(storage.join(job.staging, "shards", shard), records())
    written = msgspec.json.encode(Written(entries, aligned, failures))
    storage.write(storage.join(job.staging, "outcomes", shard), written)


@functools.lru_cache(1)
def _teacher(job: SpeechJob) -> Teacher:
    probe = Probe.from_bytes(storage.read(job.probe), job.probe)
    return Teacher(probe, read_model(job.model) if job.model else None, job.cache, job.precision)
