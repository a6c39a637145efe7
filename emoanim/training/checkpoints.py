"""Checkpoints, through Orbax's `CheckpointManager`.

Each host writes and reads its own shards, and training goes on while they are written. The first
host then exports a model into the same folder, so that a checkpoint loads with no Orbax. That
model's `model.json` comes last, and marks the checkpoint whole.
"""

import contextlib
import json
import operator
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath
from jax.sharding import Mesh
from orbax.checkpoint import checkpoint_managers as policies

from emoanim import migrations, storage
from emoanim.errors import InputError, StoreError, writing_to
from emoanim.inference import lookup
from emoanim.model import store
from emoanim.training import sharding
from emoanim.training.step import TrainState

_MODEL, _OPTIMISER = "model", "optimiser"
_Constants = Mapping[str, np.ndarray]


class Checkpoints:
    """Keeps the latest `keep` and the best. Every host must call each method, in the same order."""

    def __init__(self, workdir: str, keep: int, mesh: Mesh) -> None:
        self._workdir, self._mesh = workdir, mesh
        self._is_first = jax.process_index() == 0
        self._saving: store.ModelInfo | None = None
        self._scratch = tempfile.TemporaryDirectory()
        is_staged = _is_staged(workdir)
        self._root = self._scratch.name if is_staged else lookup.checkpoints_folder(workdir)
        if self._is_first:
            self._tidy()
        sharding.check_hosts_agree(0, "nothing")  # Only then may the others list the folder.
        rank = operator.itemgetter("rank")
        best = policies.BestN(get_metric_fn=rank, n=1, keep_checkpoints_without_metrics=False)
        options = ocp.CheckpointManagerOptions(
            step_format_fixed_length=lookup.STEP_DIGITS,
            preservation_policy=policies.AnyPreservationPolicy([policies.LatestN(keep), best]),
            best_fn=rank,  # Without it, Orbax wouldn't store the metrics for a resumed run.
            async_options=ocp.AsyncOptions(post_finalization_callback=self._export),
            multiprocessing_options=_alone() if is_staged else ocp.options.MultiprocessingOptions(),
            create=not is_staged,
            save_root_metadata=False,
        )
        self._manager = ocp.CheckpointManager(self._root, options=options)

    def save(self, state: TrainState, info: store.ModelInfo, constants: _Constants) -> None:
        """Returns once the arrays are off the devices. A failure is raised by the next call."""
        self.wait()
        if _is_staged(self._workdir):
            state = sharding.gather(state, self._mesh)
            if not self._is_first:
                return
        items = {
            _MODEL: ocp.args.PyTreeSave({"parameters": state.parameters, "constants": constants}),
            _OPTIMISER: ocp.args.PyTreeSave(state.optimiser),
        }
        self._saving = info
        with self._reporting():
            self._manager.save(
                info.step, args=ocp.args.Composite(**items), metrics=_metrics(info), force=True
            )

    def wait(self) -> None:
        with self._reporting():
            self._manager.wait_until_finished()
        if self._saving and _is_staged(self._workdir):
            for step in {*lookup.checkpoint_steps(self._workdir)} - {*self._manager.all_steps()}:
                folder = lookup.checkpoint_folder(self._workdir, step)
                storage.delete([storage.join(folder, store.INFO_FILE)])
                storage.delete_folder(folder)
        self._saving = None

    def __enter__(self) -> "Checkpoints":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if not isinstance(error, jax.errors.JaxRuntimeError):  # A lost host would never finish.
            with self._scratch:
                self.wait()
                self._manager.close()

    def _reporting(self) -> contextlib.AbstractContextManager[None]:
        step = self._saving.step if self._saving else 0
        # ValueError is TensorStore's kind for a failed write.
        return writing_to(lookup.checkpoint_folder(self._workdir, step), ValueError)

    def _export(self) -> None:
        """Writes the model folder. Orbax calls it on the first host, once every shard is saved."""
        assert self._saving is not None
        step = self._saving.step
        (folder,) = map(str, epath.Path(self._root).glob(f"{step:0{lookup.STEP_DIGITS}d}*"))
        arrays = _read_whole(storage.join(folder, _MODEL))
        if _is_staged(self._workdir):
            staged, folder = folder, lookup.checkpoint_folder(self._workdir, step)
            storage.copy_folder(storage.join(staged, _OPTIMISER), storage.join(folder, _OPTIMISER))
        store.write_model(folder, store.StoredModel.trained(self._saving, **arrays))

    def _tidy(self) -> None:
        """Deletes what was cut off, and shows Orbax the checkpoints that it didn't write here."""
        folder, whole = (
            lookup.checkpoints_folder(self._workdir),
            lookup.checkpoint_steps(self._workdir),
        )
        for name in _folders_in(folder):
            if re.match(r"\d+(\.orbax|$)", name) and not (name.isdecimal() and int(name) in whole):
                storage.delete_folder(storage.join(folder, name))
        for step in whole:
            own = storage.join(self._root, f"{step:0{lookup.STEP_DIGITS}d}")
            if not storage.exists(committed := storage.join(own, "commit_success.txt")):
                with contextlib.suppress(InputError):  # A damaged one is not the best.
                    info = store.read_info(lookup.checkpoint_folder(self._workdir, step))
                    if metrics := _metrics(info):
                        storage.write(f"{own}/metrics/metrics", json.dumps(metrics).encode())
                storage.write(committed, b"")


def restore(workdir: str, step: int, like: TrainState) -> tuple[TrainState, _Constants]:
    """Returns the state and the model's constants. `like` has the shapes and shardings wanted."""
    folder = lookup.checkpoint_folder(workdir, step)
    shardings = jax.tree.map(lambda array: array.sharding, like)
    try:
        model = lookup.read_model(folder)
        with _readable(storage.join(folder, _OPTIMISER)) as location:
            optimiser = _read_optimiser(location, like.optimiser, model.info.version)
        parameters = sharding.place(model.trainable, shardings.parameters)
        constants = model.constants
    except (MemoryError, StoreError):  # These say nothing about the checkpoint.
        raise
    except Exception as error:  # Orbax passes on whatever its parsers raise.
        cause = str(error).partition("\n")[0][:200]
        raise InputError(
            f"can't resume from {folder}: {cause}\nIf this happens again, delete that folder, "
            "and the same command goes on from the checkpoint before it."
        ) from None
    count = sharding.place(np.int32(step), shardings.step)
    return TrainState(count, parameters, optimiser), constants


def _read_optimiser(location: str, like: Any, model_version: int) -> Any:
    stored = _rekeyed(like, lambda path: migrations.stored_path(path, model_version))
    return _rekeyed(_read(location, stored), migrations.parameter_path)


def _rekeyed(tree: Any, rename: Callable[[str], str]) -> Any:
    """Renames the keys of every dictionary in `tree`."""

    def visit(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        return {rename(key): _rekeyed(value, rename) for key, value in node.items()}

    return jax.tree.map(visit, tree, is_leaf=lambda node: isinstance(node, dict))


def _is_staged(location: str) -> bool:
    """Tells whether checkpoints go through a local folder, since Orbax can't write to S3."""
    return storage.is_remote(location) and not location.startswith("gs://")


@contextlib.contextmanager
def _readable(location: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        if _is_staged(location):
            storage.copy_folder(location, scratch)
        yield scratch if _is_staged(location) else location


def _folders_in(folder: str) -> set[str]:
    if storage.is_remote(folder):
        return {name.partition("/")[0] for name in storage.sizes_under(folder)}
    return {path.name for path in Path(folder).glob("*/")}


def _metrics(info: store.ModelInfo) -> dict[str, float] | None:
    return None if info.rank is None else {"rank": info.rank}


def _alone() -> ocp.options.MultiprocessingOptions:
    """Makes Orbax wait for no other host."""
    host = jax.process_index()
    return ocp.options.MultiprocessingOptions(host, {host}, f"host{host}")


def _handler() -> ocp.PyTreeCheckpointHandler:
    return ocp.PyTreeCheckpointHandler(multiprocessing_options=_alone())


def _stored(location: str) -> Any:
    """Returns a tree with the structure of what is stored, whose leaves ask for NumPy arrays."""
    return jax.tree.map(lambda _: np.empty(0), _handler().metadata(epath.Path(location)).tree)


def _read_whole(location: str) -> Any:
    return _read(location, _stored(location))


def _read(location: str, like: Any) -> Any:
    def wanted(leaf: Any) -> ocp.RestoreArgs:
        if isinstance(leaf, np.ndarray):
            return ocp.RestoreArgs(restore_type=np.ndarray)
        return ocp.ArrayRestoreArgs(sharding=leaf.sharding, global_shape=leaf.shape)

    arguments = ocp.args.PyTreeRestore(like, jax.tree.map(wanted, like))
    return _handler().restore(epath.Path(location), args=arguments)
