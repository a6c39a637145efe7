"""Writing labelled segments into staged shards, each with a summary of what became of them."""

import collections
import math
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from emoanim import storage
from emoanim.corpus import labelling, models
from emoanim.corpus.job import PreprocessJob
from emoanim.corpus.segments import Segment
from emoanim.corpus.sources import Clip
from emoanim.dataset import reader, record
from emoanim.dataset.manifest import SPLITS, IndexEntry, Shard
from emoanim.dataset.writer import shard_writer
from emoanim.labels.calibration import solver_share
from emoanim.labels.emotion_spans import confidence
from emoanim.labels.speaker_choice import Choice
from emoanim.schema import Struct
from emoanim.timeline.spans import Span

_CLIPS_PER_SHARD = 128
_SOURCE_BYTES_PER_SHARD = 1 << 30


class Kept(Struct, frozen=True):
    """The summary of a segment that became a record."""

    shard: str
    entry: IndexEntry
    choice: Choice
    valid_seconds: float
    spans: list[Span]
    recognised: dict[str, int]  # Windows, by label.
    channel_peaks: list[float]
    confidences: Sequence[float | None] = ()  # Of each span.
    found_spans: Sequence[Span] = ()  # They differ from `spans` where a reviewer gave a timeline.
    is_solved: bool = True  # False if the expression rests partly on MediaPipe's scores alone.


class Outcome(Struct, frozen=True):
    """What became of one segment. One that was skipped has its reason, and no `kept`."""

    segment: Segment
    kept: Kept | None = None


def count_shards(clips: Sequence[Clip]) -> dict[str, int]:
    """Returns each split's number of shards, which doesn't depend on the runner or its workers."""
    counts = {}
    for split in SPLITS:
        sizes = [clip.size_bytes for clip in clips if clip.split == split]
        needed = max(len(sizes) / _CLIPS_PER_SHARD, sum(sizes) / _SOURCE_BYTES_PER_SHARD, 1)
        counts[split] = math.ceil(needed)
    return counts


def shard_of(measured: labelling.Measured, job: PreprocessJob) -> str:
    split = measured.segment.clip.split
    return f"{split}-{int(measured.segment.digest, 16) % job.shard_counts[split]:05d}"


def write_shard(shard: str, members: Iterable[labelling.Measured], job: PreprocessJob) -> None:
    """Labels segments and writes them as one shard, with one record in memory at a time."""
    classes, outcomes = models.recogniser_at(job.recogniser).classes, []
    with shard_writer(staged_shard(shard, job)) as append:
        for measured in sorted(members, key=lambda measured: measured.segment.order):
            if measured.choice is None or measured.rest is None:
                outcomes.append(Outcome(measured.segment))
                continue
            labelled, seen, found = labelling.label(measured, job)
            weights, chances = labelled.weights[labelled.valid], labelled.probabilities
            kept = Kept(
                shard=shard,
                entry=append(labelled),
                choice=measured.choice,
                valid_seconds=float(labelled.valid.mean()) * labelled.seconds,
                spans=labelled.spans,
                recognised=collections.Counter(seen),
                channel_peaks=np.percentile(weights, 95, axis=0).round(3).tolist(),
                confidences=[
                    confidence(span, chances, classes, labelled.audio_delay)
                    for span in labelled.spans
                ],
                found_spans=found,
                is_solved=not len(labelled.landmarks) or solver_share(measured.rest) == 1,
            )
            outcomes.append(Outcome(measured.segment, kept))
    storage.write(storage.join(job.staging, "outcomes", shard), msgspec.json.encode(outcomes))


def staged_shard(shard: str, job: PreprocessJob) -> str:
    return storage.join(job.staging, "shards", shard)


def staged_record(outcome: Outcome, job: PreprocessJob) -> record.Record:
    assert outcome.kept is not None
    folder, _, name = staged_shard(outcome.kept.shard, job).rpartition("/")
    class_count = len(models.recogniser_at(job.recogniser).classes)
    return reader.Split(folder, [Shard(name, [outcome.kept.entry])], class_count)[0]


def read_outcomes(job: PreprocessJob) -> list[Outcome]:
    folder = storage.join(job.staging, "outcomes")
    summaries = [name for name in storage.sizes_under(folder) if not name.startswith(".")]
    outcomes = [
        outcome
        for name in summaries
        for outcome in msgspec.json.decode(
            storage.read(storage.join(folder, name)), type=list[Outcome]
        )
    ]
    return sorted(outcomes, key=lambda outcome: outcome.segment.order)
