"""A workdir's `run.json`, and the checks that decide whether a command may resume its run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from emoanim import files, migrations, schema, storage
from emoanim.errors import InputError
from emoanim.face.poses import PoseFile
from emoanim.inference import lookup
from emoanim.training.config import TrainConfig

FORMAT_VERSION = 3
_MAY_CHANGE = ("steps", "scale.", "log.")
_DECIDE_THE_BEST = ("log.validation_batches", "log.evaluation_records", "log.best")


class RunInfo(schema.Struct, frozen=True):
    """The contents of `run.json`."""

    version: int
    config: TrainConfig
    emotions: dict[str, tuple[str, ...]]
    data_digest: str
    # The shipped library as the run first saw it, since another release may change it.
    default_poses: PoseFile | None = None
    validation_digest: str | None = None
    data: tuple[str, ...] = ()  # Where it was read from, when the run was last started.
    emoanim_version: str | None = None
    # If `steps` has been changed: the step at which, and the learning rate until then.
    rescheduled: tuple[int, float] | None = None


def check_config(workdir: str, config: TrainConfig) -> None:
    """Refuses a folder that holds something else, or a run with other settings."""
    if before := resumable(workdir):
        old, new = (dict(_flattened(msgspec.to_builtins(c))) for c in (before.config, config))
        if changes := [
            f"{key} was {old.get(key)} and is now {new.get(key)}"
            for key in new | old
            if old.get(key) != new.get(key)
            and (key in _DECIDE_THE_BEST or not key.startswith(_MAY_CHANGE))
        ]:
            _refuse(workdir, "; ".join(changes))


def default_poses(workdir: str) -> PoseFile | None:
    """Returns the shipped poses that the run began with, or None for a new run."""
    before = resumable(workdir)
    return before.default_poses if before else None


def starting_model(workdir: str, init: str) -> str:
    """Returns where to read `init` from: the workdir, if a release has replaced that model."""
    if not lookup.is_shipped(init) or not (before := resumable(workdir)):
        return init
    if before.config.init != init:
        return init
    now, then = lookup.read_model(init), lookup.read_model(workdir)
    has_its_layers = now.parameters.keys() == then.parameters.keys()
    return (
        init if has_its_layers and now.info.emotions.keys() <= before.emotions.keys() else workdir
    )


def claim(workdir: str, info: RunInfo) -> None:
    """Refuses a run on other data, which is known only once that has been read."""
    before = resumable(workdir) or info
    if (before.data_digest, before.emotions) != (info.data_digest, info.emotions):
        _refuse(workdir, "the data or the poses differ")
    if before.validation_digest not in (None, info.validation_digest):
        _refuse(workdir, "the validation clips differ, so its checkpoints couldn't be compared")
    if not storage.is_remote(workdir):
        files.make_folder(Path(workdir))


def resumable(workdir: str) -> RunInfo | None:
    """Returns the run that the workdir holds, or None if it has saved no checkpoint."""
    location = storage.join(workdir, lookup.RUN_FILE)
    if storage.exists(location):
        # Other tools write a run.json too, so it must be read before anything is replaced.
        data = storage.read(location)
        info = schema.parse_json(data, RunInfo, FORMAT_VERSION, location, migrations.run_info)
        return info if lookup.checkpoint_steps(workdir) else None
    is_file = not storage.is_remote(workdir) and Path(workdir).is_file()
    if is_file or any(not name.startswith(".") for name in storage.sizes_under(workdir)):
        raise InputError(f"the workdir {workdir} holds other files. Name a new or empty folder.")
    return None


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
