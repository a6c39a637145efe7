"""Finding the model that a user names: a shipped one, a folder, or a workdir's checkpoint."""

import contextlib
import os
import re
import warnings

from emoanim import assets, files, storage
from emoanim.errors import InputError, InputWarning
from emoanim.model.provenance import SHIPPED_TERMS
from emoanim.model.store import INFO_FILE, StoredModel, read_folder, read_info

RUN_FILE = "run.json"  # In a workdir, beside its checkpoints.
STEP_DIGITS = 7
_CHECKPOINTS = "checkpoints"
SHIPPED = {"default": assets.MODEL, "causal": assets.MODEL, "whisper": assets.WHISPER_MODEL}


def read_model(model: files.PathLike) -> StoredModel:
    """Reads a model folder, a workdir's latest, `/best` or `@STEP`, or a shipped model by name."""
    try:
        stored = read_folder(folder := locate(os.fspath(model)))
    except OSError as error:
        raise InputError(f"can't read {error.filename}: {error.strerror}") from None
    if os.path.realpath(folder) in map(os.path.realpath, SHIPPED.values()):
        stored = stored.with_terms([SHIPPED_TERMS])
    return stored.live if model == "causal" else stored


def checkpoints_folder(workdir: str) -> str:
    return storage.join(workdir, _CHECKPOINTS)


def checkpoint_folder(workdir: str, step: int) -> str:
    return storage.join(checkpoints_folder(workdir), f"{step:0{STEP_DIGITS}d}")


def checkpoint_steps(workdir: str, whole: bool = True) -> list[int]:
    """Lists the saved steps in order. Unless `whole`, half-written checkpoints count too."""
    names = storage.sizes_under(checkpoints_folder(workdir))
    pattern = r"(\d+)/" + (re.escape(INFO_FILE) if whole else ".*")
    return sorted({int(match[1]) for name in names if (match := re.fullmatch(pattern, name))})


def best_step(workdir: str) -> int | None:
    """Returns the step with the best score, or else the least validation loss, if there is one."""
    ranks = {}
    for step in checkpoint_steps(workdir):
        with contextlib.suppress(InputError):  # A damaged one is not the best.
            if (rank := read_info(checkpoint_folder(workdir, step)).rank) is not None:
                ranks[step] = rank
    return max(reversed(ranks), key=ranks.__getitem__, default=None)


def is_shipped(model: str) -> bool:
    return model in SHIPPED


def is_other_folder(location: str) -> bool:
    """Tells whether this is a local folder that holds neither a model nor a run."""
    return not (is_shipped(location) or _holds_a_model(location)) and os.path.isdir(location)  # noqa: PTH112


def _holds_a_model(location: str) -> bool:
    return any(storage.exists(storage.join(location, name)) for name in (INFO_FILE, RUN_FILE))


def locate(model: str) -> str:
    """Returns the folder of the model that a name stands for."""
    if is_shipped(model):  # The shipped configs name them, and must mean the same in any folder.
        if _holds_a_model(model):
            note = f"{model} is the shipped model. For your own folder, write ./{model}"
            warnings.warn(note, InputWarning, stacklevel=2)
        return str(SHIPPED[model])
    if storage.exists(storage.join(model, INFO_FILE)):
        return model
    if steps := checkpoint_steps(model):
        return checkpoint_folder(model, steps[-1])
    workdir, _, name = model.rstrip("/").rpartition("/")
    if name == "best" and workdir and checkpoint_steps(workdir):
        if (step := best_step(workdir)) is None:
            raise InputError(f"{workdir} has no best checkpoint: it had no validation split")
        return checkpoint_folder(workdir, step)
    workdir, _, name = model.rpartition("@")
    if workdir and (steps := checkpoint_steps(workdir)):
        if not name.isdecimal() or int(name[:20]) not in steps:
            raise InputError(f"{workdir} has no checkpoint at step {name}. It has {steps}.")
        return checkpoint_folder(workdir, int(name[:20]))
    if not storage.is_remote(model) and not storage.exists(model):
        raise InputError(f"the model {model} does not exist")
    if model.lower().endswith(".onnx"):
        raise InputError(
            f"only evaluate and inspect read an ONNX file. Name what {model} came from."
        )
    raise InputError(f"{model} is not a model: it has no {INFO_FILE} and no whole checkpoint")
