"""The Beam graph.

It is one straight chain, with no tagged outputs, side inputs or built-in sinks, because Beam's
Dask runner gets those silently wrong. Failures travel as values, and only references and speaker
statistics cross a shuffle.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import apache_beam as beam
import msgspec

from emoanim import storage
from emoanim.corpus import cutting, labelling, segments, shards, speakers
from emoanim.corpus.job import PreprocessJob
from emoanim.corpus.sources import Clip

_MAX_INPUTS = 10_000


def build(
    pipeline: beam.Pipeline, clips: Sequence[Clip], job: PreprocessJob, min_elements: int
) -> None:
    (
        pipeline
        | "List" >> beam.Create(_stage_clips(clips, job, min_elements))
        | "Plan" >> _step(_plan, job)
        | "Spread" >> beam.GroupByKey()
        | "Track" >> _step(_track, job)
        | "Gather" >> beam.GroupByKey()
        | "Identify" >> _step(_identify, job)
        | "SpreadAgain" >> beam.GroupByKey()
        | "Measure" >> _step(_measure, job)
        | "BySpeaker" >> beam.GroupByKey()
        | "Pool" >> _step(_pool, job)
        | "ByShard" >> beam.GroupByKey()
        | "Pack" >> _step(_pack, job)
    )


def _stage_clips(
    clips: Sequence[Clip], job: PreprocessJob, min_elements: int
) -> list[tuple[int, int]]:
    """Deals the clips into lists in one file, and returns the offset and size of each.

    What `Create` is given becomes part of the job's graph, whose size Dataflow limits.
    """
    # Dask never makes more partitions than there are inputs, so one long video needs company.
    count = max(min(len(clips), _MAX_INPUTS), min_elements)
    places, offset = [], 0
    with storage.writing(job.clips) as file:
        for first in range(count):
            encoded = msgspec.json.encode(clips[first::count])
            file.write(encoded)
            places.append((offset, len(encoded)))
            offset += len(encoded)
    return places


def _step(
    function: Callable[[Any, PreprocessJob], list[tuple[str, Any]]], job: PreprocessJob
) -> beam.PTransform:
    def on_worker(element: Any) -> list:
        storage.configure(job.storage_flags)
        return function(element, job)

    return beam.FlatMap(on_worker).with_output_types(tuple[str, Any])


def _plan(place: tuple[int, int], job: PreprocessJob) -> list[tuple[str, Any]]:
    clips = msgspec.json.decode(storage.read_range(job.clips, *place), type=list[Clip])
    return [(str(segment.order), segment) for clip in clips for segment in segments.plan(clip, job)]


def _track(
    group: tuple[str, Iterable[segments.Segment]], job: PreprocessJob
) -> list[tuple[str, Any]]:
    tracked = (segments.ensure_tracked(stretch, job) for stretch in group[1])
    return [("everyone", turn) for stretch in tracked for turn in cutting.cut(stretch, job)]


def _identify(
    group: tuple[str, Iterable[segments.Segment]], job: PreprocessJob
) -> list[tuple[str, Any]]:
    """The one step that sees the whole corpus, as a small signature of each segment."""
    dealt = shards.dealt(speakers.identify(group[1], job))
    return [(f"{turn.clip.number} {turn.track_start}", turn) for turn in dealt]


def _measure(
    group: tuple[str, Iterable[segments.Segment]], job: PreprocessJob
) -> list[tuple[str, Any]]:
    return [(turn.speaker or group[0], labelling.measure(turn, job)) for turn in group[1]]


def _pool(
    group: tuple[str, Iterable[labelling.Measured]], job: PreprocessJob
) -> list[tuple[str, Any]]:
    return [(measured.segment.shard, measured) for measured in labelling.pool(group[1], job)]


def _pack(
    group: tuple[str, Iterable[labelling.Measured]], job: PreprocessJob
) -> list[tuple[str, Any]]:
    shard, members = group[0], list(group[1])
    shards.write_shard(shard, members, job)
    for measured in members:  # For a runner's own console. The data set's figures don't use them.
        reason = measured.segment.reason.partition(":")[0]
        for name in ["skipped", f"skipped: {reason}"] if reason else ["kept"]:
            beam.metrics.Metrics.counter("emoanim segments", name).inc()
    return []
