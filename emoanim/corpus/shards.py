"""Writing labelled segments into staged shards, each with a summary of what became of them."""

import collections
from collections.abc import Iterable, Iterator, Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from emoanim import storage
from emoanim.corpus import labelling, models
from emoanim.corpus.job import PreprocessJob
from emoanim.corpus.segments import Segment
from emoanim.dataset.manifest import IndexEntry
from emoanim.dataset.writer import shard_writer
from emoanim.labels.calibration import solver_share
from emoanim.labels.emotion_spans import confidence
from emoanim.schema import Struct
from emoanim.timeline.spans import Span

_MOST_SEGMENTS, _MOST_SECONDS = 128, 1200  # In a shard. Twenty minutes are about 140 MB.


class Kept(Struct, frozen=True):
    """The summary of a segment that became a record."""

    entry: IndexEntry  # As it was staged. Only the data set's index says where it lies now.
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


def dealt(segments: Iterable[Segment]) -> Iterator[Segment]:
    """Gives each segment a shard. A clip's stay together, so that an edit rewrites few shards."""
    filled = collections.defaultdict[str, tuple[int, int, float]](lambda: (0, 0, 0.0))
    for segment in sorted(segments, key=lambda segment: segment.order):
        split = "skipped" if segment.reason else segment.split
        number, count, seconds = filled[split]
        if count >= _MOST_SEGMENTS or seconds >= _MOST_SECONDS:
            number, count, seconds = number + 1, 0, 0.0
        filled[split] = number, count + 1, seconds + segment.seconds
        yield replace(segment, shard=f"{split}-{number:07d}")


def write_shard(shard: str, members: Iterable[labelling.Measured], job: PreprocessJob) -> None:
    """Labels segments and writes them as one shard, with one record in memory at a time."""
    classes, outcomes = models.recogniser_at(job.recogniser).classes, []
    with shard_writer(storage.join(job.staging, "shards", shard)) as append:
        for measured in sorted(members, key=lambda measured: measured.segment.order):
            if measured.baseline is None:
                outcomes.append(Outcome(measured.segment))
                continue
            labelled, seen, found = labelling.label(measured, job)
            weights, chances = labelled.weights[labelled.valid], labelled.probabilities
            spans = labelled.spans
            sure = [confidence(span, chances, classes, labelled.audio_delay) for span in spans]
            measures = replace(measured.segment.measures, confidence=mean_confidence(spans, sure))
            kept = Kept(
                entry=replace(append(labelled), measures=measures),
                valid_seconds=round(float(labelled.valid.mean()) * labelled.seconds, 3),
                spans=spans,
                recognised=collections.Counter(seen),
                channel_peaks=np.percentile(weights, 95, axis=0).astype(float).round(3).tolist(),
                confidences=sure,
                found_spans=found,
                is_solved=not len(labelled.landmarks) or solver_share(measured.baseline.rest) == 1,
            )
            outcomes.append(Outcome(replace(measured.segment, measures=measures), kept))
    storage.write(storage.join(job.staging, "outcomes", shard), msgspec.json.encode(outcomes))


def mean_confidence(spans: Sequence[Span], confidences: Sequence[float | None]) -> float | None:
    pairs = zip(confidences, spans, strict=True)
    rated = [(sure, span.end - span.start) for sure, span in pairs if sure is not None]
    seconds = sum(length for _, length in rated)
    return round(sum(sure * length for sure, length in rated) / seconds, 2) if seconds else None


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
