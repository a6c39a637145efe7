"""Turning staged shards into the data set. A half-written one has no index, so nothing reads it."""

import itertools
import re
import secrets
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import msgspec
import tensorflow_datasets as tfds

from emoanim import files, locking, storage
from emoanim.corpus import journal
from emoanim.dataset import manifest, record
from emoanim.dataset.manifest import STAGING, IndexEntry, Manifest, Shard
from emoanim.errors import InputError, writing_to

_NAME = "emoanim"
# A shard's name doesn't hold their number, as TFDS's usually do, so adding one renames no other.
_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_INDEX}"
_SHARD_NAME = re.compile(rf"{_NAME}-\w+\.tfrecord-\d+(-of-\d+)?")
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


def paths_in(output: str) -> set[str]:
    """Returns the paths of the records at `output`, if it holds a data set."""
    index = manifest.read_if_whole(output)
    return {entry.path for _, entry in index.entries()} if index else set()


def update(
    output: str,
    staging: str,
    staged: Mapping[str, list[IndexEntry]],
    index: Manifest,
    stays: Callable[[IndexEntry], bool] = lambda _: False,
    extras: Callable[[int], Mapping[str, bytes | None]] = lambda _: {},
) -> None:
    """Adds the `staged` shards, whose names start with their splits, to the records that stay.

    Only the shards that lose a record are written again.

    Args:
        index: The data set's description, without its shards.
        extras: Gives further files by name, for the data set's new revision. None is a file that
            is staged already.
    """
    before = manifest.read_if_whole(output) or msgspec.structs.replace(index, splits={})
    is_changed = bool(staged) or not all(stays(entry) for _, entry in before.entries())
    revision, splits, moves = before.revision + is_changed, dict[str, list[Shard]](), {}
    for split in manifest.SPLITS:
        old = [_thinned(s, stays, output, staging, revision) for s in before.splits.get(split, [])]
        new = [
            Shard(storage.join(staging, "shards", name), staged[name], revision)
            for name in sorted(staged)
            if name.startswith(split)
        ]
        for number, shard in enumerate(_in_slots(old, new)):
            moves[shard.name] = name = f"{_NAME}-{split}.tfrecord-{number:05d}"
            splits.setdefault(split, []).append(msgspec.structs.replace(shard, name=name))
    index = msgspec.structs.replace(
        index, version=manifest.FORMAT_VERSION, splits=splits, revision=revision
    )
    with writing_to(output):
        metadata = _tfds_metadata(index)
    contents = {**extras(revision), **metadata, manifest.FILE_NAME: msgspec.json.encode(index)}

    # Whatever needs room is written before anything of the old data set is removed.
    for name, content in contents.items():
        if content is not None:
            storage.write(storage.join(staging, name), content)
    moves |= {storage.join(staging, n): n for n in sorted(contents, key=lambda n: n in _MARKERS)}
    moves = {source.removeprefix(f"{output}/"): name for source, name in moves.items()}
    deletes = [n for n in storage.names_in(output) if _SHARD_NAME.fullmatch(n) and n not in moves]
    held = [shard.name for shard in itertools.chain(*before.splits.values())]
    # While shards are only added, the old index stays true, and a run that reads it goes on.
    if any(moves.get(name) != name for name in held) or not held:
        deletes = [*reversed(_MARKERS), *deletes]
    journal.commit(output, deletes, {old: new for old, new in moves.items() if old != new})


def _thinned(
    shard: Shard, stays: Callable[[IndexEntry], bool], output: str, staging: str, revision: int
) -> Shard | None:
    """Returns a shard with only the records that stay, under the location of its file."""
    location, kept = storage.join(output, shard.name), list(filter(stays, shard.records))
    if not kept:
        return None
    if len(kept) == len(shard.records):
        return msgspec.structs.replace(shard, name=location)
    copy, entries, offset = storage.join(staging, "thinned", shard.name), [], 0
    with storage.writing(copy) as file:
        for entry in kept:
            entries.append(msgspec.structs.replace(entry, offset=offset))
            offset += file.write(storage.read_range(location, entry.offset, entry.size))
    if offset != sum(entry.size for entry in kept):
        raise InputError(f"{location} has been cut short. Run preprocess with --relabel.")
    return Shard(copy, entries, revision)


def _in_slots(old: Sequence[Shard | None], new: Sequence[Shard]) -> list[Shard]:
    """Numbers shards without a gap, as TFDS needs, and moves as few old ones as it can."""
    count = sum(shard is not None for shard in old) + len(new)
    spare = itertools.chain(new, filter(None, old[count:]))
    return [shard or next(spare) for shard in [*old, *[None] * count][:count]]


def _tfds_metadata(index: Manifest) -> dict[str, bytes]:
    if not index.splits:
        return {}
    infos = [
        tfds.core.SplitInfo(
            name,
            [len(shard.records) for shard in split],
            sum(entry.size for shard in split for entry in shard.records),
            tfds.core.ShardedFileTemplate(data_dir=".", template=_TEMPLATE),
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
            filename_template=_TEMPLATE,
            check_data=False,
        )
        return {path.name: path.read_bytes() for path in Path(folder).glob("*.json")}
