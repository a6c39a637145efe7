"""Saving and restoring checkpoints.

Through Orbax, each host writes its own shards while training goes on. Once Orbax has committed
them, the first host exports a model into the same folder, so that a checkpoint loads with no
Orbax. That model's `model.json` comes last, and marks the checkpoint whole.
"""

import concurrent.futures
import contextlib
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

from emoanim import migrations, storage
from emoanim.errors import InputError, StoreError, writing_to
from emoanim.inference import lookup
from emoanim.model import store
from emoanim.training import sharding
from emoanim.training.step import TrainState

_MODEL, _OPTIMISER = "model", "optimiser"


class Checkpoints:
    """Keeps the start, the best and the latest `keep`. Every host must call each method."""

    def __init__(self, workdir: str, keep: int, mesh: Mesh) -> None:
        self._workdir, self._keep, self._mesh = workdir, keep, mesh
        self._is_first = jax.process_index() == 0
        if self._is_first:
            self._delete_unfinished()
        sharding.check_hosts_agree(0, "nothing")  # The others mustn't write until that is done.
        hosts = _alone() if _is_staged(workdir) else ocp.options.MultiprocessingOptions()
        handler = ocp.CompositeCheckpointHandler(
            composite_options=ocp.CompositeOptions(multiprocessing_options=hosts),
            **{
                name: ocp.PyTreeCheckpointHandler(multiprocessing_options=hosts)
                for name in (_MODEL, _OPTIMISER)
            },
        )
        self._orbax = ocp.AsyncCheckpointer(handler, multiprocessing_options=hosts)
        self._background = concurrent.futures.ThreadPoolExecutor(1)
        self._saving: concurrent.futures.Future[None] | None = None

    def save_start(self, model: store.StoredModel | None) -> None:
        """Saves the model that a new run starts from, if there is one, as step 0."""
        if self._is_first:
            self._delete(0)  # An earlier attempt may have left its own.
            if model:
                store.write_model(lookup.checkpoint_folder(self._workdir, 0), model)

    def save(self, state: TrainState, model: store.StoredModel) -> None:
        """Returns once the arrays are off the devices. A failure is raised by the next call.

        `model` needs no parameters, since it is exported with those of `state`.
        """
        self.wait()
        folder = target = lookup.checkpoint_folder(self._workdir, model.info.step)
        if _is_staged(self._workdir):
            state = sharding.gather(state, self._mesh)
            if not self._is_first:
                return
        with contextlib.ExitStack() as saving:
            saving.enter_context(
                writing_to(folder, ValueError)
            )  # As TensorStore reports a failure.
            if _is_staged(self._workdir):
                target = f"{saving.enter_context(tempfile.TemporaryDirectory())}/checkpoint"
            items = {
                _MODEL: ocp.args.PyTreeSave({"parameters": state.parameters}),
                _OPTIMISER: ocp.args.PyTreeSave(state.optimiser),
            }
            self._orbax.save(target, args=ocp.args.Composite(**items))
            self._saving = self._background.submit(self._finish, target, model, saving.pop_all())

    def wait(self) -> None:
        saving, self._saving = self._saving, None
        if saving:
            saving.result()

    def __enter__(self) -> "Checkpoints":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if not isinstance(error, jax.errors.JaxRuntimeError):  # A lost host would never finish.
            with self._background:
                self.wait()
                self._orbax.close()

    def _finish(self, saved: str, model: store.StoredModel, saving: contextlib.ExitStack) -> None:
        """Waits for Orbax, exports the model, and only then deletes older checkpoints."""
        with saving:
            self._orbax.wait_until_finished()
            if not self._is_first:
                return
            folder = lookup.checkpoint_folder(self._workdir, model.info.step)
            if saved != folder:
                storage.copy_folder(f"{saved}/{_OPTIMISER}", storage.join(folder, _OPTIMISER))
            arrays = _read_whole(storage.join(saved, _MODEL))
            store.write_model(folder, model.with_trainable(arrays["parameters"]))
            older = lookup.checkpoint_steps(self._workdir)[: -self._keep]
            for step in {*older} - {0, lookup.best_step(self._workdir)}:
                self._delete(step)

    def _delete(self, step: int) -> None:
        folder = lookup.checkpoint_folder(self._workdir, step)
        if storage.exists(marker := storage.join(folder, store.INFO_FILE)):
            storage.delete([marker])  # First, so that what remains is never taken for whole.
            storage.delete_folder(folder)

    def _delete_unfinished(self) -> None:
        folder = lookup.checkpoints_folder(self._workdir)
        whole = lookup.checkpoint_steps(self._workdir)
        for name in _folders_in(folder):
            if re.match(r"\d+(\.orbax|$)", name) and not (name.isdecimal() and int(name) in whole):
                storage.delete_folder(storage.join(folder, name))


def read_model(workdir: str, step: int) -> store.StoredModel:
    with _naming_damage(folder := lookup.checkpoint_folder(workdir, step)):
        return lookup.read_model(folder)


def restore(
    workdir: str, step: int, like: TrainState
) -> tuple[TrainState, Mapping[str, np.ndarray]]:
    """Returns the state and the model's constants. `like` has the shapes and shardings wanted."""
    folder, model = lookup.checkpoint_folder(workdir, step), read_model(workdir, step)
    places = sharding.of(like)
    with _naming_damage(folder), _readable(storage.join(folder, _OPTIMISER)) as location:
        stored = _rekeyed(like.optimiser, lambda p: migrations.stored_path(p, model.info.version))
        optimiser = _rekeyed(_read(location, stored), migrations.parameter_path)
        parameters = sharding.place(model.trainable, places.parameters)
    count = sharding.place(np.int32(step), places.step)
    return TrainState(count, parameters, optimiser), model.constants


@contextlib.contextmanager
def _naming_damage(folder: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, StoreError):  # These say nothing about the checkpoint.
        raise
    except Exception as error:  # Orbax passes on whatever its parsers raise.
        cause = str(error).partition("\n")[0][:300]
        raise InputError(
            f"can't resume from {folder}: {cause}\nIf this happens again, delete that folder, "
            "and the same command goes on without it."
        ) from None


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


def _alone() -> ocp.options.MultiprocessingOptions:
    """Makes Orbax wait for no other host."""
    host = jax.process_index()
    return ocp.options.MultiprocessingOptions(host, {host}, f"host{host}")


def _handler() -> ocp.PyTreeCheckpointHandler:
    return ocp.PyTreeCheckpointHandler(multiprocessing_options=_alone())


def _read_whole(location: str) -> Any:
    """Reads a stored tree into NumPy arrays."""
    tree = _handler().metadata(epath.Path(location)).tree
    return _read(location, jax.tree.map(lambda _: np.empty(0), tree))


def _read(location: str, like: Any) -> Any:
    def wanted(leaf: Any) -> ocp.RestoreArgs:
        if isinstance(leaf, np.ndarray):
            return ocp.RestoreArgs(restore_type=np.ndarray)
        return ocp.ArrayRestoreArgs(sharding=leaf.sharding, global_shape=leaf.shape)

    arguments = ocp.args.PyTreeRestore(like, jax.tree.map(wanted, like))
    return _handler().restore(epath.Path(location), args=arguments)
