"""Checkpoints. Each is a model folder, with the optimiser's state beside it in Orbax's format.

The model's `model.json` is written last and marks the checkpoint whole, since object stores have no
rename. The first host writes everything, so hosts need to share the workdir only to resume.
"""

import tempfile
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from emoanim import storage
from emoanim.errors import InputError, StoreError, writing_to
from emoanim.model import store

_OPTIMISER = "optimiser"


def save(workdir: str, model: store.StoredModel, optimiser: Any, keep: int) -> None:
    folder = store.checkpoint_folder(workdir, model.info.step)
    with tempfile.TemporaryDirectory() as scratch, _checkpointer() as checkpointer:
        local = Path(scratch, _OPTIMISER)
        with writing_to(folder, ValueError):  # TensorStore's kind for a failed write.
            checkpointer.save(local, args=ocp.args.PyTreeSave(optimiser))
        storage.copy_folder(str(local), storage.join(folder, _OPTIMISER))
    store.write_model(folder, model)
    prune(workdir, keep)


def restore(workdir: str, step: int, like: Any) -> tuple[store.StoredModel, Any]:
    """The model, and the optimiser's state shaped `like` the given one, as NumPy arrays."""
    folder = store.checkpoint_folder(workdir, step)
    with tempfile.TemporaryDirectory() as scratch, _checkpointer() as checkpointer:
        storage.copy_folder(storage.join(folder, _OPTIMISER), scratch)
        as_numpy = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), like)
        try:
            optimiser = checkpointer.restore(scratch, args=ocp.args.PyTreeRestore(like, as_numpy))
            return store.read_model(folder), optimiser
        except (MemoryError, StoreError):  # These say nothing about the checkpoint.
            raise
        except Exception as error:  # Orbax passes on whatever its parsers raise.
            cause = str(error).partition("\n")[0][:200]
            raise InputError(
                f"can't resume from {folder}: {cause}\nIf this happens again, delete that folder, "
                "and the same command goes on from the checkpoint before it."
            ) from None


def prune(workdir: str, keep: int) -> None:
    """Leaves the best and the latest whole checkpoints."""
    kept = {*store.checkpoint_steps(workdir)[-keep:], store.best_step(workdir)}
    for step in set(store.checkpoint_steps(workdir, whole=False)) - kept:
        folder = store.checkpoint_folder(workdir, step)
        marker = storage.join(folder, store.INFO_FILE)
        if storage.exists(marker):
            storage.delete([marker])
        storage.delete_folder(folder)


def _checkpointer() -> ocp.Checkpointer:
    """One that works alone, and waits for no other host."""
    host = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(host, {host}, f"host{host}")
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)
