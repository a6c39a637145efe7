"""One run of preprocessing: check its output and models, run the graph, publish the result."""

import collections
import contextlib
import dataclasses
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from emoanim import files, storage
from emoanim.corpus import (
    changes,
    clip_table,
    detached,
    doubts,
    inventory,
    models,
    progress,
    publish,
    report,
    shards,
    sources,
)
from emoanim.corpus.job import PreprocessJob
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
    detach: bool = False
    restart: bool = False


def preprocess(
    clips: Sequence[sources.Clip],
    pending: inventory.Pending,
    vocabulary: Vocabulary,
    settings: Settings,
) -> None:
    flags = BeamFlags(settings.beam_flags)
    if settings.detach and not flags.is_dataflow:
        raise InputError("--detach needs --runner=DataflowRunner, since other jobs end with it")
    output = storage.absolute(settings.output)
    _describe(clips, vocabulary, in_full=settings.dry_run)
    try:
        publish.check_output(output)
    except OSError as error:
        raise InputError(f"can't write to {settings.output}: {error.strerror}") from None
    chosen = _read_models(settings, clips, vocabulary)
    if settings.dry_run:
        return
    with sole_writer(output), _without_staging(output):
        if not settings.restart:
            detached.check_none_waits(output)
        if inventory.read_table(output) != pending.table:
            raise InputError(f"{settings.output} changed while its clips were listed. Try again.")
        job = _prepare(settings, clips, chosen, flags.for_workers_storage)
        if flags.is_dataflow:  # Its job runs on if this process is killed.
            detached.note(output, job, pending)
        _run(clips, job, flags, settings.detach)
        if settings.detach:
            _log.info("when it has finished, run: emoanim preprocess --publish -o %s", output)
            return
        rows = _publish(shards.read_outcomes(job), pending, job, output)
    _summarise(rows, settings.output)


def publish_finished(location: str) -> None:
    """Publishes what a job has staged since its launcher left."""
    output = storage.absolute(location)
    submitted = detached.read(output)
    with sole_writer(output), _without_staging(output):
        outcomes = shards.read_outcomes(submitted.job)
        try:
            publish.check_complete(outcomes, len(submitted.pending.clips))
        except RunError:
            raise RunError(
                "the job hasn't finished, so nothing was published. Try again later. If it "
                "failed, run its command again with --restart, which reuses its tracks."
            ) from None
        rows = _publish(outcomes, submitted.pending, submitted.job, output)
    _summarise(rows, location)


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


def _publish(
    outcomes: Sequence[shards.Outcome], pending: inventory.Pending, job: PreprocessJob, output: str
) -> list[clip_table.ClipRow]:
    publish.check_complete(outcomes, len(pending.clips))
    publish.check_none_lost(outcomes, pending, output)
    rows = changes.with_changes_noted(clip_table.clip_rows(outcomes), pending.table)
    _log.info(
        "tracked %d of %d segments; the rest were cached or skipped", *progress.count_segments(job)
    )
    films = doubts.films(outcomes, rows, job)
    extras = {film.name: film.content for film in films} | {
        report.FILE_NAME: report.report_html(outcomes, rows, job, films)
    }
    if inventory.read_table(output) == pending.table:
        table = clip_table.to_csv(rows).decode()
        extras[inventory.TABLE_NAME] = table.encode()
    else:
        table = pending.table
        _warn(
            f"{inventory.TABLE_NAME} was edited during the run, so it was left as it is. "
            f"To apply those edits and update it, run: emoanim preprocess -o {output}"
        )
    if pending.is_table_edited:  # It may hold remarks, in cells that are written anew.
        extras[inventory.EDITED_TABLE_NAME] = pending.table.encode()
    extras[inventory.FILE_NAME] = publish.inventory_json(pending, outcomes, table)
    publish.publish(outcomes, extras, output, job)
    return rows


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
    needs_tracker = any(not clip.source.sound and not clip.reason for clip in clips)
    is_read = settings.landmarker if settings.dry_run else needs_tracker
    landmarker = files.read_bytes(find_landmarker(settings.landmarker)) if is_read else None
    return _Models(landmarker, recogniser, sync_model)


def _prepare(
    settings: Settings,
    clips: Sequence[sources.Clip],
    chosen: _Models,
    storage_flags: tuple[str, ...],
) -> PreprocessJob:
    """Claims the output, and puts the models where workers will look."""
    landmarker, recogniser, sync_model = chosen
    output = storage.absolute(settings.output)
    cache = storage.absolute(settings.cache or storage.join(output, "cache"))
    staging = publish.claim_output(output)
    return PreprocessJob(
        cache=cache,
        staging=staging,
        landmarker=models.stage(landmarker, ".task", cache) if landmarker else "",
        recogniser=models.stage(*recogniser, cache),
        sync_model=models.stage(sync_model, ".safetensors", cache) if sync_model else None,
        shard_counts=shards.count_shards(clips),
        use_known_labels=settings.use_known_labels,
        keep_crops=settings.keep_crops,
        patience_seconds=settings.patience_seconds,
        storage_flags=storage_flags,
        calibrate_curves=settings.calibrate_curves,
    )


def _describe(clips: Sequence[sources.Clip], vocabulary: Vocabulary, in_full: bool) -> None:
    known = (NEUTRAL, *vocabulary.emotions)
    for emotion in sorted({clip.emotion for clip in clips} - {"", *known}):
        _warn(f"{emotion!r} is kept as an emotion of your own.{suggestion(emotion, known)}")
    by_split = collections.Counter("left out" if clip.reason else clip.split for clip in clips)
    _log.info(
        "%d clips, %s, %d named speakers: %s",
        len(clips),
        tqdm.format_sizeof(sum(clip.size_bytes for clip in clips), "B"),
        len({clip.speaker for clip in clips} - {""}),
        ", ".join(f"{count} {split}" for split, count in by_split.most_common()),
    )
    unnamed = [c for c in clips if not (c.speaker or c.is_split_stated or c.reason)]
    if unnamed:
        _log.info(
            "%d clips name no speaker and may show the same people, so all of them go to %s. To "
            "hold speakers out, and to recognise emotions better, fill in the speaker column of "
            "%s and run this again, or use --layout.",
            len(unnamed),
            unnamed[0].split,
            inventory.TABLE_NAME,
        )
    if in_full:
        sys.stdout.buffer.write(clip_table.plan_csv(clips))  # A corpus is UTF-8 in any locale.


def _summarise(rows: Sequence[clip_table.ClipRow], output: str) -> None:
    reasons = collections.Counter(row.reason.split(":")[0] for row in rows if row.status != "kept")
    kept = len(rows) - reasons.total()
    usable = report.duration(sum(row.usable_seconds for row in rows))
    _log.info("kept %d of %d clips, with %s of usable face", kept, len(rows), usable)
    for reason, count in reasons.most_common():
        _log.info("  skipped %d: %s", count, reason)
    if unsolved := sum(clip_table.UNSOLVED in row.notes for row in rows):
        _warn(
            f"in {unsolved} clips, {clip_table.UNSOLVED}, so frowns and sneers are understated. "
            "Name their speakers, and give each a clip that is labelled neutral."
        )
    _log.info("wrote %s; see its %s and %s", output, report.FILE_NAME, inventory.TABLE_NAME)
    if not kept:
        raise InputError("no clip could be used, so the data set is empty")


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=3)
