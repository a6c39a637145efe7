"""The model folder: `weights.safetensors`, and `model.json`, whose presence marks it whole."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from emoanim import assets, files, schema, tensors
from emoanim.errors import InputError
from emoanim.model.config import ModelConfig

FORMAT_VERSION = 1
CHECKPOINTS = "checkpoints"
INFO_FILE = "model.json"
_WEIGHTS_FILE = "weights.safetensors"
DEFAULT_MODEL = assets.MODEL
_SHIPPED = {"default": DEFAULT_MODEL, "whisper": assets.MODEL}


class ModelInfo(schema.Struct, frozen=True):
    version: int
    config: ModelConfig
    emotions: dict[str, tuple[str, ...]]  # In the order of the model's input, with synonyms.
    step: int


@dataclasses.dataclass(frozen=True, eq=False)
class StoredModel:
    info: ModelInfo
    parameters: Mapping[str, np.ndarray]
    constants: Mapping[str, np.ndarray]  # Spectral bases and feature statistics.


def write_model(folder: Path, model: StoredModel) -> None:
    arrays = {f"parameters/{name}": array for name, array in model.parameters.items()}
    arrays |= {f"constants/{name}": array for name, array in model.constants.items()}
    files.make_folder(folder)
    files.write_bytes(folder / _WEIGHTS_FILE, tensors.pack(arrays))
    files.write_bytes(folder / INFO_FILE, schema.to_json(model.info))


def read_model(model: files.PathLike) -> StoredModel:
    """Reads a model folder, a workdir's latest checkpoint, or a shipped model by name."""
    folder = _locate(model)
    info_file, weights_file = folder / INFO_FILE, folder / _WEIGHTS_FILE
    info = schema.parse_json(files.read_text(info_file), ModelInfo, FORMAT_VERSION, info_file)
    arrays = tensors.unpack(files.read_bytes(weights_file), weights_file)
    parameters, constants = (
        {name.removeprefix(kind): array for name, array in arrays.items() if name.startswith(kind)}
        for kind in ("parameters/", "constants/")
    )
    return StoredModel(info, parameters, constants)


def whole_checkpoints(workdir: Path) -> list[Path]:
    """Oldest first."""
    folders = [file.parent for file in (workdir / CHECKPOINTS).glob(f"*/{INFO_FILE}")]
    return sorted((f for f in folders if f.name.isdecimal()), key=lambda folder: int(folder.name))


def _locate(model: files.PathLike) -> Path:
    folder = Path(model)
    if (folder / INFO_FILE).is_file():
        return folder
    if checkpoints := whole_checkpoints(folder):
        return checkpoints[-1]
    if str(model) in _SHIPPED:
        return _SHIPPED[str(model)]
    if not folder.exists():
        raise InputError(f"the model {model} does not exist")
    raise InputError(f"{model} is not a model: it has no {INFO_FILE} and no whole checkpoint")
