"""A workdir's `run.json`: the settings that a run keeps, and the checks on resuming it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from emoanim import migrations, schema, storage
from emoanim.dataset.manifest import Snapshot
from emoanim.errors import InputError
from emoanim.face.poses import Look, PoseFile
from emoanim.inference import lookup
from emoanim.training.config import ConfigFile, TrainConfig, read_config_file, resolve

FORMAT_VERSION = 3
_MAY_CHANGE = ("steps", "scale.", "log.")
_DECIDE_THE_BEST = ("log.validation_batches", "log.evaluation_records", "log.best")


class RunInfo(schema.Struct, frozen=True):
    """The contents of `run.json`."""

    version: int
    config: TrainConfig
    emotions: dict[str, tuple[str, ...]]
    data_digest: str
    # The shipped poses as the run first saw them, since another release may change them.
    default_poses: PoseFile
    validation_digest: str | None = None
    data: tuple[str, ...] = ()  # Where it was read from, when the run was last started.
    snapshots: tuple[Snapshot, ...] = ()  # Each data set, as it was when the run began.
    emoanim_version: str | None = None
    # If `steps` has been changed: the step at which, and the learning rate until then.
    rescheduled: tuple[int, float] | None = None
    config_file: ConfigFile | None = None  # As it was when the run was last started.
    new_emotions: tuple[str, ...] = ()  # Those that the model `init` didn't have.
    start_scores: dict[str, float] = {}  # noqa: RUF012 (the validation scores at step 0)
    looks: dict[str, Look] = {}  # noqa: RUF012 (as they were measured when the run began)


def resumable(workdir: str) -> RunInfo | None:
    """Returns the run that the workdir holds, or None if it has saved no trained checkpoint."""
    location = storage.join(workdir, lookup.RUN_FILE)
    if storage.exists(location):
        # Other tools write a run.json too, so it must be read before anything is replaced.
        data = storage.read(location)
        info = schema.parse_json(data, RunInfo, FORMAT_VERSION, location, migrations.run_info)
        return info if last_step(workdir) else None
    is_file = not storage.is_remote(workdir) and Path(workdir).is_file()
    if is_file or any(not name.startswith(".") for name in storage.sizes_under(workdir)):
        raise InputError(f"the workdir {workdir} holds other files. Name a new or empty folder.")
    return None


def last_step(workdir: str) -> int:
    return max(lookup.checkpoint_steps(workdir), default=0)


def run_config(workdir: str, name: str, overrides: Sequence[str]) -> tuple[TrainConfig, ConfigFile]:
    """Returns the settings that a command gives the run in `workdir`, and its config file.

    A resumed run keeps its settings, except for `overrides` and what has been edited in its file.
    """
    file = read_config_file(name)
    if (before := resumable(workdir)) is None:
        return resolve(file, overrides), file
    config = resolve(file, overrides, before.config, _unchanged(file, before.config_file))
    old, new = (dict(_flattened(msgspec.to_builtins(c))) for c in (before.config, config))
    if changes := [
        f"{key} was {old.get(key)} and is now {new.get(key)}"
        for key in new | old
        if old.get(key) != new.get(key)
        and (key in _DECIDE_THE_BEST or not key.startswith(_MAY_CHANGE))
    ]:
        _refuse(workdir, "; ".join(changes))
    return config, file


def check_same_data(workdir: str, before: RunInfo, now: RunInfo, rewritten: Sequence[str]) -> None:
    """Refuses to resume on other data. `rewritten` are the data sets whose old shards changed."""
    is_same = (before.data_digest, before.emotions) == (now.data_digest, now.emotions)
    if is_same and before.validation_digest in (None, now.validation_digest):
        return
    if rewritten:
        raise InputError(
            f"the run in {workdir} can't go on, since {'validation' if is_same else 'training'} "
            f"records that it began on have been changed or removed in {', '.join(rewritten)}. "
            f"Give it a copy of the data as it was, or use a new workdir with init={workdir}. "
            "A model keeps what it learned of a person who was removed, so to be rid of that, "
            "leave out `init`."
        )
    if not is_same:
        _refuse(workdir, "the data or the poses differ")
    _refuse(workdir, "the validation clips differ, so its checkpoints couldn't be compared")


def _unchanged(file: ConfigFile, last: ConfigFile | None) -> dict[str, Any]:
    if file.is_shipped and (last is None or last.name == file.name):
        return file.settings  # If it differs, then a release has changed it, and not the user.
    return last.settings if last else {}


def _refuse(workdir: str, difference: str) -> NoReturn:
    raise InputError(
        f"the workdir {workdir} holds another run: {difference}. "
        f"Use a new workdir, with init={workdir} to build on this one."
    )


def _flattened(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
