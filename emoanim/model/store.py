"""A stored model: a folder with `weights.safetensors`, and `model.json`, which is written last."""

import dataclasses
import functools
import hashlib
import math
import zlib
from collections.abc import Iterable, Mapping

import msgspec
import numpy as np

from emoanim import migrations, schema, storage, tensors
from emoanim.errors import InputError, suggestion
from emoanim.face.habits import Motion
from emoanim.face.poses import Look, Pose
from emoanim.face.traits import Acting, MotionTraits
from emoanim.model.config import ModelConfig
from emoanim.model.provenance import Parent, Provenance, short_name

FORMAT_VERSION = 3
INFO_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
_TRAINED_ON = "trained_on"
SPEAKER_STYLES = "speakers/embedding"
# Styles start at 0 and each is seldom drawn, so unscaled they would learn slowly.
STYLE_GAIN = 10.0
Speaker = str | Mapping[str, float] | None


class ModelInfo(schema.Struct, frozen=True):
    """The contents of `model.json`."""

    version: int
    config: ModelConfig
    emotions: dict[str, tuple[str, ...]]  # In the order of the model's input, with synonyms.
    step: int
    validation_loss: float | None = None
    traits: dict[str, MotionTraits] = {}  # noqa: RUF012
    acting: Acting | None = None
    poses: dict[str, Pose] = {}  # noqa: RUF012 (those that it learned, which acting varies)
    score: float | None = None  # By `log.best`, where that isn't the loss. Higher is better.
    speakers: tuple[str, ...] = ()  # Those whose styles it has learned.
    looks: dict[str, Look] = {}  # noqa: RUF012 (those of `poses` that video showed)
    motion: Motion | None = None
    provenance: Provenance = Provenance()

    @property
    def rank(self) -> float | None:
        """The value that is highest for a run's best checkpoint, or None if it wasn't validated."""
        if self.score is not None or self.validation_loss is None:
            return self.score
        return -self.validation_loss


def _no_records() -> np.ndarray:
    return np.zeros((0, 2), np.uint64)


@dataclasses.dataclass(frozen=True, eq=False)
class StoredModel:
    """A model's settings and arrays, in NumPy."""

    info: ModelInfo
    parameters: Mapping[str, np.ndarray]
    # Spectral bases, feature statistics, any flow of motion, and the face that landmarks displace.
    constants: Mapping[str, np.ndarray]
    # What each speaker adds to the emotion's embedding. The network runs without them.
    styles: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    # Hashes of the records and speakers that it and the models before it trained on, if known.
    trained_on: np.ndarray = dataclasses.field(default_factory=_no_records)

    def with_trainable(self, parameters: Mapping[str, np.ndarray]) -> "StoredModel":
        """Returns the model with these parameters, among which are any speaker styles."""
        own = dict(parameters)
        styles = dict(zip(self.info.speakers, own.pop(SPEAKER_STYLES, ()), strict=False))
        return dataclasses.replace(self, parameters=own, styles=styles)

    @property
    def trainable(self) -> dict[str, np.ndarray]:
        """The parameters, with the styles among them."""
        table = {SPEAKER_STYLES: np.array([*self.styles.values()])} if self.styles else {}
        return {**self.parameters, **table}

    def styled(self, speaker: Speaker) -> "StoredModel":
        """Returns the model that speaks as one of its speakers, or as a weighted blend of them."""
        if not speaker:
            return self
        shares = {speaker: 1.0} if isinstance(speaker, str) else speaker
        if not self.styles:
            raise InputError(
                "this model has no speaker styles. Training's data.speaker_styles adds them."
            )
        for name, share in shares.items():
            if name not in self.styles:
                raise InputError(
                    f"the model has no speaker {name!r}.{suggestion(name, self.styles)} "
                    "`emoanim inspect` lists them."
                )
            if not 0 <= share < math.inf:
                raise InputError(f"the share of {name} must be a number of 0 or more, not {share}")
        total = max(sum(shares.values()), 1)  # What is left under 1 is the plain style's.
        shares = {name: share / total for name, share in shares.items()}
        style = sum(share * self.styles[name] for name, share in shares.items())
        # A style is added where this bias is, so the network needs no input for it.
        bias = {"emotion_out/bias": self.parameters["emotion_out/bias"] + STYLE_GAIN * style}
        info = msgspec.structs.replace(
            self.info, speakers=(), motion=self.info.motion and self.info.motion.styled(shares)
        )
        return dataclasses.replace(
            self, info=info, parameters={**self.parameters, **bias}, styles={}
        )

    @property
    def digest(self) -> str:
        """Changes with what the model does, and so not with the terms that an export adds."""
        arrays = tensors.pack({**self.parameters, **self.constants})
        info = msgspec.structs.replace(self.info, provenance=Provenance())
        return hashlib.sha256(schema.to_json(info) + arrays).hexdigest()[:16]

    def with_terms(self, terms: Iterable[str]) -> "StoredModel":
        provenance = self.info.provenance.with_terms(terms)
        info = msgspec.structs.replace(self.info, provenance=provenance)
        return dataclasses.replace(self, info=info)

    def as_parent(self, location: str) -> Provenance:
        """Returns what a run that starts from this model, read from `location`, inherits."""
        own = self.info.provenance
        parent = Parent(short_name(location), self.info.step, self.digest, own.data)
        unknown = f"Its ancestor {parent.name} doesn't record what it learned from, or its terms."
        return Provenance(
            (), (parent, *own.parents), (unknown,) if own == Provenance() else own.terms
        )

    @property
    def live(self) -> "StoredModel":
        """The same model with its short look-ahead, which is itself if it has only one."""
        config = self.info.config
        if not (config.is_causal and config.long_layers):
            return self
        long = tuple(f"blocks/{config.layers + n}/" for n in range(config.long_layers))
        kept = {path: array for path, array in self.parameters.items() if not path.startswith(long)}
        short = msgspec.structs.replace(config, long_layers=0)
        info = msgspec.structs.replace(self.info, config=short)
        return dataclasses.replace(self, info=info, parameters=kept)


class _Header(schema.Struct, frozen=True):
    crc32: int | None = None


def _crc32(arrays: Mapping[str, np.ndarray]) -> int:
    return functools.reduce(
        lambda crc, name: zlib.crc32(arrays[name].tobytes(), crc), sorted(arrays), 0
    )


def write_model(folder: str, model: StoredModel) -> None:
    arrays = {f"parameters/{name}": array for name, array in model.trainable.items()}
    arrays |= {f"constants/{name}": array for name, array in model.constants.items()}
    arrays[_TRAINED_ON] = model.trained_on
    # Both are on the disk before either replaces an earlier model's, and the marker appears last.
    with storage.writing(storage.join(folder, INFO_FILE)) as marker:
        marker.write(schema.to_json(msgspec.structs.replace(model.info, version=FORMAT_VERSION)))
        marker.flush()
        storage.write(
            storage.join(folder, WEIGHTS_FILE), tensors.pack(arrays, _Header(_crc32(arrays)))
        )


def read_folder(folder: str) -> StoredModel:
    weights_file = storage.join(folder, WEIGHTS_FILE)
    info = read_info(folder)
    data = storage.read(weights_file)
    stored, header = tensors.unpack_with_header(data, _Header, 1, weights_file)
    if header.crc32 not in (None, _crc32(stored)):
        raise InputError(f"{weights_file} is damaged: its checksum doesn't match")
    arrays = {migrations.parameter_path(name): array for name, array in stored.items()}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError(f"{weights_file} is damaged: it holds numbers that aren't finite")
    parameters, constants = (
        {name.removeprefix(kind): array for name, array in arrays.items() if name.startswith(kind)}
        for kind in ("parameters/", "constants/")
    )
    trained_on = arrays.get(_TRAINED_ON, _no_records())
    return StoredModel(info, {}, constants, trained_on=trained_on).with_trainable(parameters)


def read_info(folder: str) -> ModelInfo:
    location = storage.join(folder, INFO_FILE)
    data = storage.read(location)
    return schema.parse_json(data, ModelInfo, FORMAT_VERSION, location, migrations.model_info)
