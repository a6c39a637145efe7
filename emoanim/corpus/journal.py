"""Putting a data set's new files in place, in a way that the next command can finish."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from emoanim import files, schema, storage
from emoanim.dataset.manifest import STAGING
from emoanim.locking import sole_writer

_VERSION = 1


class _Journal(schema.Struct, frozen=True):
    """What is left to do, in order. Paths are from the data set's folder."""

    deletes: list[str]
    moves: dict[str, str]
    version: int = _VERSION


def commit(output: str, deletes: Sequence[str], moves: Mapping[str, str]) -> None:
    """Deletes some files of `output`, then moves others, and removes its staging folder."""
    if deletes:
        storage.write(_location(output), msgspec.json.encode(_Journal([*deletes], {**moves})))
        storage.delete([storage.join(output, name) for name in deletes])
    # A moved file may take a deleted one's name, so the deletes mustn't be done again.
    storage.write(_location(output), msgspec.json.encode(_Journal([], {**moves})))
    for source, target in moves.items():
        if not storage.is_remote(output):
            files.make_folder(Path(output, target).parent)
        storage.move(storage.join(output, source), storage.join(output, target))
    storage.delete_folder(storage.join(output, STAGING))


def recover(output: str) -> None:
    """Finishes a `commit` that was interrupted, if there was one."""
    if storage.exists(location := _location(output)):
        with sole_writer(output):
            left = schema.parse_json(storage.read(location), _Journal, _VERSION, location)
            moves = {a: b for a, b in left.moves.items() if storage.exists(storage.join(output, a))}
            commit(output, left.deletes, moves)


def _location(output: str) -> str:
    return storage.join(output, STAGING, "journal.json")
