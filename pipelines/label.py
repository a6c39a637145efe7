"""One run of labelling speech: deal the recordings into shards, label them, publish the result."""

import logging
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import apache_beam as beam
import msgspec

from emoanim import storage
from emoanim.audio import whisper
from emoanim.corpus import journal, models, publish, speech_shards
from emoanim.corpus.recordings import Recording
from emoanim.corpus.speech_shards import SpeechJob, Written
from emoanim.corpus.teaching import Teacher
from emoanim.dataset import manifest
from emoanim.errors import InputError, InputWarning, RunError
from emoanim.inference import lookup
from emoanim.labellers.probe import Probe
from emoanim.locking import sole_writer
from emoanim.model import store
from emoanim.pipelines.interruption import run_to_its_end
from emoanim.pipelines.options import BeamFlags

_log = logging.getLogger("emoanim.label")


def label(
    recordings: Sequence[Recording],
    output: str,
    probe_file: Path,
    teacher: str | None,
    cache: str | None,
    precision: str,
    flags: BeamFlags,
    replace: bool,
) -> None:
    probe, model = Probe.load(probe_file), lookup.read_model(teacher) if teacher else None
    Teacher(probe, model)  # Refuses a model that is no teacher.
    journal.recover(output)
    publish.check_output(output, is_speech=True)
    to_keep = set() if replace else publish.paths_in(output)
    if unlisted := to_keep - {recording.path for recording in recordings}:
        raise InputError(
            f"{output} holds {len(unlisted)} recordings that no input names, such as "
            f"{min(unlisted)}. Name its inputs too, or drop those recordings with --replace."
        )
    whisper.encoder(probe.encoder).load()  # Once, and so that a failure isn't blamed on each file.
    shards = speech_shards.deal(recordings)
    _log.info("labelling %d files, in %d shards", len(recordings), len(shards))

    with sole_writer(output):
        staging = publish.claim_output(output)
        cache = storage.absolute(cache or storage.join(output, "cache"))
        staged_probe = models.stage(probe.to_bytes(), ".safetensors", cache)
        staged_model = storage.join(staging, "teacher") if model else None
        job = SpeechJob(cache, staging, staged_probe, staged_model, precision, flags.for_storage)
        if model and staged_model:
            store.write_model(staged_model, model)
        for name, members in shards.items():
            storage.write(storage.join(staging, "recordings", name), msgspec.json.encode(members))
        pipeline = flags.pipeline(len(shards))
        _build(pipeline, list(shards), job)
        run_to_its_end(pipeline)
        _publish({name: _outcome(name, job) for name in shards}, output, probe, job, to_keep)


def _build(pipeline: beam.Pipeline, shards: list[str], job: SpeechJob) -> None:
    def on_worker(group: tuple[str, Iterable[Any]]) -> list:
        storage.configure(job.storage_flags)
        speech_shards.stage_shard(group[0], job)
        return []

    (
        pipeline
        | "List" >> beam.Create([(name, 0) for name in shards])
        | "Spread" >> beam.GroupByKey()
        | "Label" >> beam.FlatMap(on_worker)
    )


def _outcome(shard: str, job: SpeechJob) -> Written:
    location = storage.join(job.staging, "outcomes", shard)
    if not storage.exists(location):
        raise RunError(
            f"the runner didn't report on the shard {shard}. Check that every worker can reach "
            "the output, and run it again."
        )
    return msgspec.json.decode(storage.read(location), type=Written)


def _publish(
    outcomes: dict[str, Written], output: str, probe: Probe, job: SpeechJob, to_keep: set[str]
) -> None:
    failures = [failure for written in outcomes.values() for failure in written.failures]
    staged = {name: written.entries for name, written in outcomes.items() if written.entries}
    entries = [entry for shard in staged.values() for entry in shard]
    # A drive that isn't mounted must not cost the data set that was made from it.
    paths = {entry.path for entry in entries}
    if failures and (len(failures) > len(paths) or to_keep - paths):
        storage.delete_folder(storage.join(output, publish.STAGING))
        which = "most files" if len(failures) > len(paths) else "files that the data set holds"
        raise InputError(f"{which} can't be used, so nothing was written. One is {failures[0]}")
    for failure in failures:
        warnings.warn(f"skipped {failure}", InputWarning, stacklevel=2)
    index = manifest.Manifest(manifest.FORMAT_VERSION, (), False, {}, probe.digest)
    publish.update(output, job.staging, staged, index)
    seconds = sum(entry.seconds for entry in entries)
    aligned = sum(written.aligned_seconds for written in outcomes.values())
    about = "wrote %s: %.1f minutes of speech, %.0f%% of it with timed phones"
    _log.info(about, output, seconds / 60, 100 * aligned / seconds)
