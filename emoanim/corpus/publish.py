"""Turning staged shards into the data set. A half-written one has no index, so nothing reads it."""

import collections
import itertools
import re
import secrets
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import tensorflow_datasets as tfds

from emoanim import files, locking, storage
from emoanim.corpus import models, shards
from emoanim.corpus.inventory import Inventory, Pending
from emoanim.corpus.job import PreprocessJob
from emoanim.corpus.repeats import LISTED_TWICE
from emoanim.dataset import manifest, record
from emoanim.dataset.manifest import STAGING
from emoanim.errors import InputError, InputWarning, RunError, writing_to

_NAME = "emoanim"
_SHARD_NAME = re.compile(rf"{_NAME}-\w+\.tfrecord-\d+-of-\d+")
_FILM_NAME = re.compile(r"report-\d+\.mp4")
# Readers go by these two, so they are removed first and written last.
_MARKERS = ("dataset_info.json", manifest.FILE_NAME)


def check_output(output: str, is_speech: bool = False) -> None:
    """Refuses a folder whose files are someone else's, or the other kind of data set."""
    if (before := manifest.read_if_whole(output)) and bool(before.probe) != is_speech:
        kind = "labelled speech" if before.probe else "video"
        raise InputError(f"the output {output} holds a data set of {kind}. Name another folder.")
    is_ours = any(
        storage.exists(storage.join(output, name)) for name in (manifest.FILE_NAME, STAGING)
    )
    if storage.is_remote(output):
        is_ours = is_ours or bool(storage.sizes_under(storage.join(output, STAGING)))
        is_empty = is_ours or not storage.sizes_under(output)
    else:
        if Path(output).is_file():
            raise InputError(f"the output {output} is a file, and a data set is a folder")
        is_empty = all(path.name == locking.FILE_NAME for path in Path(output).glob("*"))
        is_ours = is_ours or Path(output, "cache", "tracks").is_dir()
    if not (is_ours or is_empty):
        raise InputError(f"the output {output} holds other files. Name a new or empty folder.")


def claim_output(output: str) -> str:
    """Marks the folder as a data set in the making, and returns a new staging folder in it.

    Whatever an interrupted run staged is deleted.
    """
    staging = storage.join(output, STAGING)
    if not storage.is_remote(output):
        files.make_folder(Path(staging))
    storage.write(storage.join(staging, "started"), b"\n")
    for run in {name.partition("/")[0] for name in storage.sizes_under(staging)} - {"started"}:
        storage.delete_folder(storage.join(staging, run))
    return storage.join(staging, secrets.token_hex(4))


def check_complete(outcomes: Sequence[shards.Outcome], clip_count: int) -> None:
    """Refuses to publish if the runner lost or repeated any work."""
    counts = collections.Counter(outcome.segment.clip.number for outcome in outcomes)
    if len(counts) != clip_count or any(
        counts[outcome.segment.clip.number] != outcome.segment.count for outcome in outcomes
    ):
        raise RunError(
            f"the runner reported on {len(counts)} of {clip_count} clips, or not on all their "
            "segments. Check that every worker can reach the output, and run it again."
        )


def check_none_lost(outcomes: Sequence[shards.Outcome], pending: Pending, output: str) -> None:
    """Refuses to publish without clips that can't be read today, as on an unmounted drive."""
    before = paths_in(output)
    were_kept = {
        number
        for number, known in enumerate(pending.clips)
        if known.is_kept or (pending.is_replacing and known.path in before)
    }
    skipped = [outcome.segment for outcome in outcomes if not outcome.kept]
    unread = {s.clip.number: s for s in skipped if s.reason.startswith("can't be read")}
    lost = [segment for number, segment in unread.items() if number in were_kept]
    is_emptied = len(skipped) == len(outcomes) and bool(before)
    if is_emptied or len(lost) > (len(were_kept) / 2 if pending.is_replacing else 0):
        storage.delete_folder(storage.join(output, STAGING))
        first = (lost or skipped)[0]
        cause = f"{len(lost)} of its clips can't be read" if lost else "no clip can be used"
        raise InputError(
            f"the data set in {output} was left as it was, since {cause}. The first is "
            f"{first.clip.path}: {first.reason}."
            + " Put the files back, or set their status to drop in its clips.csv."
            * bool(lost)
        )
    kept = {outcome.segment.clip.number for outcome in outcomes if outcome.kept}
    gone = {
        s.clip.number: s
        for s in skipped
        if s.clip.number in were_kept and s.clip.number not in kept and not s.clip.reason
    }
    if gone:
        first = next(iter(gone.values()))
        note = f"{len(gone)} clips of the old data set are skipped, such as {first.clip.path}"
        warnings.warn(f"{note}: {first.reason}", InputWarning, stacklevel=2)


def paths_in(output: str) -> set[str]:
    """Returns the paths of the records at `output`, if it holds a data set."""
    index = manifest.read_if_whole(output)
    return {entry.path for _, entry in index.entries()} if index else set()


def inventory_json(pending: Pending, outcomes: Sequence[shards.Outcome], table: str) -> bytes:
    """Returns the inventory of the data set that `outcomes` make, whose `clips.csv` is `table`."""
    clips = []
    for number, group in itertools.groupby(outcomes, lambda outcome: outcome.segment.clip.number):
        parts = list(group)
        segment, is_kept = parts[0].segment, any(outcome.kept for outcome in parts)
        # A mistyped path is forgotten, or its row would stay for ever.
        if is_kept or not segment.reason.startswith((LISTED_TWICE, "can't be read")):
            known, clip = pending.clips[number], segment.clip
            clips.append(
                msgspec.structs.replace(
                    known,
                    size_bytes=clip.size_bytes or known.size_bytes,
                    fingerprint=segment.fingerprint or known.fingerprint,
                    split=clip.split,
                    is_kept=is_kept,
                )
            )
    return msgspec.json.encode(Inventory(clips, table, pending.flags))


def publish(
    outcomes: Sequence[shards.Outcome], extras: Mapping[str, bytes], output: str, job: PreprocessJob
) -> None:
    """Replaces the data set at `output`. `extras` are further files, by name."""
    staged: dict[str, list[manifest.IndexEntry]] = collections.defaultdict(list)
    for outcome in outcomes:
        if outcome.kept:
            staged[outcome.kept.shard].append(outcome.kept.entry)
    classes = models.recogniser_at(job.recogniser).classes
    index = manifest.Manifest(manifest.VIDEO_VERSION, classes, job.keep_crops, {})
    replace(output, job.staging, staged, index, extras)


def replace(
    output: str,
    staging: str,
    staged: Mapping[str, list[manifest.IndexEntry]],
    index: manifest.Manifest,
    extras: Mapping[str, bytes],
) -> None:
    """Moves the `staged` shards, whose names start with their splits, into place and `index`."""
    splits: dict[str, list[manifest.Shard]] = collections.defaultdict(list)
    moves = {}
    for split in manifest.SPLITS:
        names = sorted(name for name in staged if name.startswith(split))
        for number, name in enumerate(names):
            moves[name] = f"{_NAME}-{split}.tfrecord-{number:05d}-of-{len(names):05d}"
            splits[split].append(manifest.Shard(moves[name], staged[name]))
    index = msgspec.structs.replace(index, splits=dict(splits))
    with writing_to(output):
        metadata = _tfds_metadata(index)
    contents = {**extras, **metadata, manifest.FILE_NAME: msgspec.json.encode(index)}

    # Whatever needs room is written before anything of the old data set is removed.
    for name, content in contents.items():
        storage.write(storage.join(staging, name), content)
    markers = [storage.join(output, name) for name in reversed(_MARKERS)]
    storage.delete(list(filter(storage.exists, markers)))
    old = (
        n for n in storage.names_in(output) if _SHARD_NAME.fullmatch(n) or _FILM_NAME.fullmatch(n)
    )
    storage.delete([storage.join(output, name) for name in old])
    for name, final_name in moves.items():
        storage.move(storage.join(staging, "shards", name), storage.join(output, final_name))
    for name in sorted(contents, key=lambda name: name in _MARKERS):
        storage.move(storage.join(staging, name), storage.join(output, name))
    storage.delete_folder(storage.join(output, STAGING))


def _tfds_metadata(index: manifest.Manifest) -> dict[str, bytes]:
    if not index.splits:
        return {}
    infos = [
        tfds.core.SplitInfo(
            name,
            [len(shard.records) for shard in split],
            sum(entry.size for shard in split for entry in shard.records),
        )
        for name, split in index.splits.items()
    ]
    with tempfile.TemporaryDirectory() as folder:
        # TFDS reads the shards' names alone, so empty stand-ins serve.
        for split in index.splits.values():
            for shard in split:
                Path(folder, shard.name).touch()
        tfds.folder_dataset.write_metadata(
            data_dir=folder,
            features=record.tfds_features(len(index.classes), bool(index.probe)),
            split_infos=infos,
            version=f"{index.version}.0.0",
            description="Speech with facial animation labels, made by "
            f"`emoanim {'label' if index.probe else 'preprocess'}`.",
            check_data=False,
        )
        return {path.name: path.read_bytes() for path in Path(folder).glob("*.json")}
