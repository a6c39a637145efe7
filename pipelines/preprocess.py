"""One run of preprocessing: check its output and models, run the graph, publish the result."""

import collections
import contextlib
import dataclasses
import itertools
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from tqdm import tqdm

from emoanim import files, storage
from emoanim.corpus import (
    clip_table,
    detached,
    finishing,
    forgetting,
    inventory,
    ledger,
    models,
    planning,
    progress,
    publish,
    report,
    shards,
    sources,
    speakers,
)
from emoanim.corpus.job import PreprocessJob
from emoanim.corpus.planning import Plan
from emoanim.corpus.splits import DEFAULT_HELD_OUT
from emoanim.dataset import manifest
from emoanim.errors import InputError, InputWarning, RunError, suggestion
from emoanim.labellers.sync_model import SyncModel
from emoanim.locking import sole_writer
from emoanim.pipelines import graph
from emoanim.pipelines.interruption import run_to_its_end, submit
from emoanim.pipelines.options import BeamFlags
from emoanim.timeline.vocabulary import NEUTRAL, Vocabulary
from emoanim.tracking.landmarker_file import find_landmarker

_log = logging.getLogger("emoanim.preprocess")


@dataclasses.dataclass(frozen=True)
class Settings:
    """What to do with the clips. The command's flags hold the defaults."""

    output: str
    cache: str | None
    landmarker: Path | None
    recogniser: Path
    sync_model: Path | None
    use_known_labels: bool
    keep_crops: bool
    patience_seconds: float
    dry_run: bool
    beam_flags: Sequence[str]
    calibrate_curves: bool = True
    finds_language: bool = False
    relabel: bool = False
    detach: bool = False
    restart: bool = False


def preprocess(plan: Plan, vocabulary: Vocabulary, settings: Settings) -> None:
    flags = BeamFlags(settings.beam_flags)
    if settings.detach and not flags.is_dataflow:
        raise InputError("--detach needs --runner=DataflowRunner, since other jobs end with it")
    output = storage.absolute(settings.output)
    _describe(plan.clips, vocabulary, in_full=settings.dry_run)
    try:
        publish.check_output(output)
    except OSError as error:
        raise InputError(f"can't write to {settings.output}: {error.strerror}") from None
    chosen = _read_models(settings, plan.clips, vocabulary)
    if settings.dry_run:
        return
    with sole_writer(output), _without_staging(output):
        if not settings.restart:
            detached.check_none_waits(output)
        if inventory.read_tables(output) != plan.inventory.tables:
            raise InputError(f"{settings.output} changed while its clips were listed. Try again.")
        job = _prepare(settings, plan, chosen, flags.for_workers_storage)
        plan = _with_settled(plan, job, is_afresh=settings.relabel or plan.is_replacing)
        if flags.is_dataflow:  # Its job runs on if this process is killed.
            detached.note(output, job, plan)
        if plan.unsettled:
            _run(plan.unsettled, job, flags, settings.detach)
        if settings.detach:
            _log.info("when it has finished, run: emoanim preprocess --publish -o %s", output)
            return
        rows = _publish(finishing.by_clip(shards.read_outcomes(job), plan), plan, job)
    _summarise(rows, settings.output)


def publish_finished(location: str) -> None:
    """Publishes what a job has staged since its launcher left."""
    output = storage.absolute(location)
    submitted = detached.read(output)
    with sole_writer(output), _without_staging(output):
        try:
            made = finishing.by_clip(shards.read_outcomes(submitted.job), submitted.plan)
        except RunError:
            raise RunError(
                "the job hasn't finished, so nothing was published. Try again later. If it "
                "failed, run its command again with --restart, which reuses its tracks."
            ) from None
        rows = _publish(made, submitted.plan, submitted.job)
    _summarise(rows, location)


def _with_settled(plan: Plan, job: PreprocessJob, is_afresh: bool) -> Plan:
    """Finds the clips that can stay as they are, and tells the workers of their speakers."""
    before, splits = None if is_afresh else ledger.read(job.output), plan.inventory.splits
    made = before.made if before and before.recipe == job.recipe else []
    settled = ledger.settled(plan.clips, made, splits, job)
    segments = (outcome.segment for place in settled.values() for outcome in made[place].outcomes)
    drawn = planning.drawn_splits(plan.clips)
    earlier = speakers.Earlier(speakers.known(segments), plan.own_speakers, splits, drawn)
    storage.write(job.earlier, msgspec.json.encode(earlier))
    if settled:
        _log.info("%d clips haven't changed, so their records stay as they are", len(settled))
    return msgspec.structs.replace(plan, settled=settled)


@contextlib.contextmanager
def _without_staging(output: str) -> Iterator[None]:
    """Makes an error name the data set, and not a file in its staging folder."""
    try:
        yield
    except (OSError, RunError) as error:
        staged = re.escape(storage.join(output, publish.STAGING)) + r"[^:']*"
        raise RunError(re.sub(staged, lambda _: output, str(error))) from None


def _run(clips: Sequence[sources.Clip], job: PreprocessJob, flags: BeamFlags, detach: bool) -> None:
    # Every core gets a worker, so threads within one would only contend.
    for variable in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS":
        os.environ.setdefault(variable, "1")
    pipeline = flags.pipeline(len(clips))
    graph.build(pipeline, clips, job, flags.dask_partitions(len(clips)))
    if detach:
        submit(pipeline)
        return
    with progress.showing_progress(clips, job):
        run_to_its_end(pipeline)


def _publish(fresh: list[ledger.Made], plan: Plan, job: PreprocessJob) -> list[clip_table.ClipRow]:
    before = ledger.read(job.output) if plan.settled else None
    if plan.settled and not before:
        raise RunError(f"{job.output} changed while the job ran. Run it again.")
    old = [before.made[place].as_number(n) for n, place in plan.settled.items()] if before else []
    made = sorted(fresh + old, key=lambda one: one.clip.number)
    forgetting.delete_tracks(job.forgotten, job.cache)  # Remaking a shared clip brought them back.
    finishing.check_none_lost(made, plan, job.output)
    tracked = progress.count_stretches(job)
    _log.info("tracked %d of %d stretches; the rest were cached or skipped", *tracked)
    classes = models.recogniser_at(job.recogniser).classes
    return finishing.write(
        made,
        {one.clip.number for one in fresh},
        plan.inventory,
        recipe=job.recipe,
        index=manifest.Manifest(manifest.FORMAT_VERSION, classes, job.keep_crops, {}),
        output=job.output,
        staging=job.staging,
        edited_tables=plan.edited_tables,
    )


class _Models(NamedTuple):
    landmarker: bytes | None
    recogniser: tuple[bytes, str]  # With its suffix.
    sync_model: bytes | None


def _read_models(
    settings: Settings, clips: Sequence[sources.Clip], vocabulary: Vocabulary
) -> _Models:
    """Checks the models. A dry run downloads none."""
    recogniser = models.read_recogniser(settings.recogniser, vocabulary)
    sync_model = files.read_bytes(settings.sync_model) if settings.sync_model else None
    if sync_model is not None:
        SyncModel.from_bytes(sync_model, str(settings.sync_model))
    if settings.finds_language and not settings.dry_run:
        from emoanim.labellers import dictation  # It imports JAX.

        dictation.language_heard(np.zeros(1, np.float32))  # So a failed download isn't a worker's.
    needs_tracker = any(not clip.source.sound and not clip.reason for clip in clips)
    is_read = settings.landmarker if settings.dry_run else needs_tracker
    landmarker = files.read_bytes(find_landmarker(settings.landmarker)) if is_read else None
    return _Models(landmarker, recogniser, sync_model)


def _prepare(
    settings: Settings, plan: Plan, chosen: _Models, storage_flags: tuple[str, ...]
) -> PreprocessJob:
    """Claims the output, and puts the models where workers will look."""
    landmarker, recogniser, sync_model = chosen
    output = storage.absolute(settings.output)
    cache = storage.absolute(settings.cache or storage.join(output, "cache"))
    staging = publish.claim_output(output)
    for other, part in itertools.product({*plan.other_caches} - {cache}, ("probes", "tracks")):
        storage.copy_folder(storage.join(other, part), storage.join(cache, part))
    return PreprocessJob(
        cache=cache,
        staging=staging,
        landmarker=models.stage(landmarker, ".task", cache) if landmarker else "",
        recogniser=models.stage(*recogniser, cache),
        sync_model=models.stage(sync_model, ".safetensors", cache) if sync_model else None,
        use_known_labels=settings.use_known_labels,
        keep_crops=settings.keep_crops,
        patience_seconds=settings.patience_seconds,
        storage_flags=storage_flags,
        calibrate_curves=settings.calibrate_curves,
        finds_language=settings.finds_language,
        held_out=plan.inventory.flags.get("held_out", DEFAULT_HELD_OUT),
        output=output,
        forgotten=plan.inventory.forgotten,
    )


def _describe(clips: Sequence[sources.Clip], vocabulary: Vocabulary, in_full: bool) -> None:
    known = (NEUTRAL, *vocabulary.emotions)
    for emotion in sorted({clip.emotion for clip in clips} - {"", *known}):
        _warn(f"{emotion!r} is kept as an emotion of your own.{suggestion(emotion, known)}")
    by_split = collections.Counter(map(_destination, clips))
    _log.info(
        "%d clips, %s, %d named speakers: %s",
        len(clips),
        tqdm.format_sizeof(sum(clip.size_bytes for clip in clips), "B"),
        len({clip.speaker for clip in clips} - {""}),
        ", ".join(f"{count} {split}" for split, count in by_split.most_common()),
    )
    if in_full:
        sys.stdout.buffer.write(clip_table.plan_csv(clips))  # A corpus is UTF-8 in any locale.


def _destination(clip: sources.Clip) -> str:
    if clip.reason:
        return "left out"
    is_decided = clip.speaker or clip.is_split_stated or clip.source.sound
    return clip.split if is_decided else "whose speakers are to be found"


def _summarise(rows: Sequence[clip_table.ClipRow], output: str) -> None:
    reasons = collections.Counter(row.reason.split(":")[0] for row in rows if row.status != "kept")
    kept = len(rows) - reasons.total()
    usable = report.duration(sum(row.usable_seconds for row in rows))
    people = len({name for row in rows for name in row.found_speakers.split("; ")} - {""})
    about = "kept %d of %d clips, with %s of usable face, from %d speakers"
    _log.info(about, kept, len(rows), usable, people)
    for reason, count in reasons.most_common():
        _log.info("  skipped %d: %s", count, reason)
    if unsolved := sum(clip_table.UNSOLVED in row.notes for row in rows):
        _warn(
            f"in {unsolved} clips, {clip_table.UNSOLVED}, so frowns and sneers are understated. "
            "Give each speaker a clip that is labelled neutral."
        )
    _log.info("wrote %s; see its %s, %s", output, report.FILE_NAME, ", ".join(inventory.TABLES))
    if not kept:
        raise InputError("no clip could be used, so the data set is empty")


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=3)
