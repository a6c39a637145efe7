"""The models that preprocessing uses: copied into the cache by the launcher, read by workers."""

import functools
import hashlib
from pathlib import Path

import msgspec

from emoanim import files, schema, storage
from emoanim.errors import InputError
from emoanim.labellers.image_recogniser import ImageRecogniser, ImageSettings
from emoanim.labellers.recogniser import Recogniser, ScoreRecogniser
from emoanim.labellers.sync_model import SyncModel
from emoanim.timeline.vocabulary import Vocabulary, fold

_ONNX = ".onnx"


def stage(data: bytes, suffix: str, cache: str) -> str:
    """Copies a model into the cache under its hash, so that workers can keep what they load."""
    location = storage.join(cache, "models", hashlib.sha256(data).hexdigest()[:16] + suffix)
    if not storage.exists(location) or storage.read(location) != data:
        storage.write(location, data)
    return location


def read_recogniser(path: Path, vocabulary: Vocabulary) -> tuple[bytes, str]:
    """Checks a recogniser, and returns it as one file's content and suffix."""
    data = files.read_bytes(path)
    if path.suffix.lower() != _ONNX:
        ScoreRecogniser.from_bytes(data, str(path))
        return data, ".safetensors"
    beside = path.with_suffix(".yaml")
    if not beside.exists():
        raise InputError(f"{path} needs {beside.name} beside it, with a line like 'classes: [...]'")
    settings = schema.convert(files.read_yaml(beside), ImageSettings, beside)
    classes = tuple(vocabulary.get(name) or fold(name) for name in settings.classes)
    settings = msgspec.structs.replace(settings, classes=classes)
    ImageRecogniser(data, settings, str(path))
    return msgspec.json.encode(settings) + b"\n" + data, _ONNX


@functools.cache
def recogniser_at(location: str) -> Recogniser:
    data = storage.read(location)
    if not location.endswith(_ONNX):
        return ScoreRecogniser.from_bytes(data, location)
    settings, _, model = data.partition(b"\n")
    return ImageRecogniser(model, msgspec.json.decode(settings, type=ImageSettings), location)


@functools.cache
def sync_model_at(location: str) -> SyncModel:
    return SyncModel.from_bytes(storage.read(location), location)
