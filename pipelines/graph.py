"""The Beam graph.

It is one straight chain, with no tagged outputs, side inputs or built-in sinks, because Beam's
Dask runner gets those silently wrong. Failures travel as values, and only references and speaker
statistics cross a shuffle.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import apache_beam as beam

from emoanim import storage
from emoanim.corpus import labelling, segments, shards
from emoanim.corpus.job import Job
from emoanim.corpus.sources import Clip


def build(pipeline: beam.Pipeline, clips: Sequence[Clip], job: Job, min_elements: int) -> None:
    # Dask never makes more partitions than there are inputs, so one long video needs company.
    inputs = [*clips, *[None] * (min_elements - len(clips))]
    (
        pipeline
        | "List" >> beam.Create(inputs)
        | "Plan" >> _step(_plan, job)
        | "Spread" >> beam.GroupByKey()
        | "Track" >> _step(_track, job)
        | "BySpeaker" >> beam.GroupByKey()
        | "Pool" >> _step(_pool, job)
        | "ByShard" >> beam.GroupByKey()
        | "Pack" >> _step(_pack, job)
    )


def _step(function: Callable[[Any, Job], list[tuple[str, Any]]], job: Job) -> beam.PTransform:
    def on_worker(element: Any) -> list:
        storage.configure(job.storage_flags)
        return function(element, job)

    return beam.FlatMap(on_worker).with_output_types(tuple[str, Any])


def _plan(clip: Clip | None, job: Job) -> list[tuple[str, Any]]:
    planned = segments.plan(clip, job) if clip else []
    return [(str(segment.order), segment) for segment in planned]


def _track(group: tuple[str, Iterable[segments.Segment]], job: Job) -> list[tuple[str, Any]]:
    return [
        (segment.clip.speaker_key, labelling.measure(segments.ensure_tracked(segment, job), job))
        for segment in group[1]
    ]


def _pool(group: tuple[str, Iterable[labelling.Measured]], job: Job) -> list[tuple[str, Any]]:
    return [(shards.shard_of(measured, job), measured) for measured in labelling.pool(group[1])]


def _pack(group: tuple[str, Iterable[labelling.Measured]], job: Job) -> list[tuple[str, Any]]:
    shards.write_shard(*group, job)
    return []
