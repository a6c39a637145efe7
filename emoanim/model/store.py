"""The model folder: `weights.safetensors`, and `model.json`, whose presence marks it whole."""

import contextlib
import dataclasses
import hashlib
import os
import re
import warnings
from collections.abc import Mapping

import msgspec
import numpy as np

from emoanim import assets, files, schema, storage, tensors
from emoanim.errors import InputError, InputWarning
from emoanim.face.acting import Acting
from emoanim.face.life import Manner
from emoanim.face.poses import Pose
from emoanim.model.config import ModelConfig

FORMAT_VERSION = 2
INFO_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
RUN_FILE = "run.json"  # In a workdir, beside its checkpoints.
_CHECKPOINTS = "checkpoints"
_SHIPPED = {"default": assets.MODEL, "causal": assets.MODEL, "whisper": assets.WHISPER_MODEL}


class ModelInfo(schema.Struct, frozen=True):
    version: int
    config: ModelConfig
    emotions: dict[str, tuple[str, ...]]  # In the order of the model's input, with synonyms.
    step: int
    validation_loss: float | None = None
    manners: dict[str, Manner] = {}  # noqa: RUF012
    acting: Acting | None = None
    poses: dict[str, Pose] = {}  # noqa: RUF012 (those that it learned, which acting varies)
    score: float | None = None  # By `log.best`, where that isn't the loss. Higher is better.


@dataclasses.dataclass(frozen=True, eq=False)
class StoredModel:
    info: ModelInfo
    parameters: Mapping[str, np.ndarray]
    # Spectral bases, feature statistics and, for landmarks, the face that they displace.
    constants: Mapping[str, np.ndarray]

    @property
    def digest(self) -> str:
        arrays = tensors.pack({**self.parameters, **self.constants})
        return hashlib.sha256(schema.to_json(self.info) + arrays).hexdigest()[:16]

    @property
    def live(self) -> "StoredModel":
        """The same model with its short look-ahead, which is itself if it has only one."""
        config = self.info.config
        if not (config.is_causal and config.long_layers):
            return self
        long = tuple(f"blocks/{config.layers + n}/" for n in range(config.long_layers))
        kept = {path: array for path, array in self.parameters.items() if not path.startswith(long)}
        short = msgspec.structs.replace(config, long_layers=0)
        return StoredModel(msgspec.structs.replace(self.info, config=short), kept, self.constants)


def write_model(folder: str, model: StoredModel) -> None:
    arrays = {f"parameters/{name}": array for name, array in model.parameters.items()}
    arrays |= {f"constants/{name}": array for name, array in model.constants.items()}
    # Both are on the disk before either replaces an earlier model's, and the marker appears last.
    with storage.writing(storage.join(folder, INFO_FILE)) as marker:
        marker.write(schema.to_json(model.info))
        marker.flush()
        storage.write(storage.join(folder, WEIGHTS_FILE), tensors.pack(arrays))


def read_model(model: files.PathLike) -> StoredModel:
    """Reads a model folder, a workdir's latest, `/best` or `@STEP`, or a shipped model by name."""
    try:
        folder = locate(os.fspath(model))
        weights_file = storage.join(folder, WEIGHTS_FILE)
        info, arrays = read_info(folder), tensors.unpack(storage.read(weights_file), weights_file)
    except OSError as error:
        raise InputError(f"can't read {error.filename}: {error.strerror}") from None
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError(f"{weights_file} is damaged: it holds numbers that aren't finite")
    parameters, constants = (
        {name.removeprefix(kind): array for name, array in arrays.items() if name.startswith(kind)}
        for kind in ("parameters/", "constants/")
    )
    stored = StoredModel(info, parameters, constants)
    return stored.live if model == "causal" else stored


def read_info(folder: str) -> ModelInfo:
    location = storage.join(folder, INFO_FILE)
    return schema.parse_json(storage.read(location), ModelInfo, FORMAT_VERSION, location)


def checkpoint_folder(workdir: str, step: int) -> str:
    return storage.join(workdir, _CHECKPOINTS, f"{step:07d}")


def checkpoint_steps(workdir: str, whole: bool = True) -> list[int]:
    """In order. Unless `whole`, those that were cut off while being saved count too."""
    names = storage.sizes_under(storage.join(workdir, _CHECKPOINTS))
    pattern = r"(\d+)/" + (re.escape(INFO_FILE) if whole else ".*")
    return sorted({int(match[1]) for name in names if (match := re.fullmatch(pattern, name))})


def best_step(workdir: str) -> int | None:
    """The checkpoint with the best score, or else the least validation loss, if one has either."""
    losses = {}
    for step in checkpoint_steps(workdir):
        with contextlib.suppress(InputError):  # A damaged one is not the best.
            info = read_info(checkpoint_folder(workdir, step))
            if info.validation_loss is not None:
                losses[step] = info.validation_loss if info.score is None else -info.score
    return min(losses, key=losses.__getitem__, default=None)


def is_shipped(model: str) -> bool:
    return model in _SHIPPED


def is_other_folder(location: str) -> bool:
    """Whether this is a local folder that holds neither a model nor a run."""
    return not (is_shipped(location) or _holds_a_model(location)) and os.path.isdir(location)  # noqa: PTH112


def _holds_a_model(location: str) -> bool:
    return any(storage.exists(storage.join(location, name)) for name in (INFO_FILE, RUN_FILE))


def locate(model: str) -> str:
    if is_shipped(model):  # The shipped configs name them, and must mean the same in any folder.
        if _holds_a_model(model):
            note = f"{model} is the shipped model. For your own folder, write ./{model}"
            warnings.warn(note, InputWarning, stacklevel=2)
        return str(_SHIPPED[model])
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
    raise InputError(f"{model} is not a model: it has no {INFO_FILE} and no whole checkpoint")
