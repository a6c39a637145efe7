"""The settings of a training run: a YAML file, or a shipped one by name, with overrides."""

import copy
import importlib.resources
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from emoanim import files, migrations, plugins, schema
from emoanim.dataset import columns
from emoanim.errors import InputError, suggestion
from emoanim.inference.lookup import read_model
from emoanim.model.config import Count, ModelConfig, Share
from emoanim.schema import Struct

FORMAT_VERSION = 1
HINT_WIDTH = 64
SPEECH, PROBE = "speech", "probe"
_FREE_OF_WEIGHTS = ("dropout", "context_frames", "window_frames")
Amount = Annotated[float, msgspec.Meta(ge=0, lt=1e30)]
Whole = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
_BelowOne = Annotated[float, msgspec.Meta(ge=0, lt=1)]


class DataConfig(Struct, frozen=True):
    """Which examples a run draws, and how their sound and labels are changed."""

    # The share of examples whose timeline is random and whose expression comes from `poses`.
    prior: Share = 0.75
    poses: tuple[str, ...] = ("default",)
    augment: bool = True
    # Scales every record's mouth toward one size. Otherwise a model guesses the size from the
    # voice, and wavers between sizes on a voice that it doesn't know. None is on, unless the
    # model learns speaker styles, of which the size is a part.
    even_amplitude: bool | None = None
    # Scales the labels' jaw, since a small model opens the mouth less than its labels do.
    jaw_gain: Annotated[float, msgspec.Meta(gt=0, le=3)] = 1.0
    # Off, video teaches only how far the lips part in speech, and --speech teaches their shape.
    tracked_lip_shapes: bool = True
    # Records whose paths match one of these patterns are left out.
    leave_out: tuple[str, ...] = ()
    # Conditions like "sync>0.4", all of which a record of --data must meet.
    where: tuple[str, ...] = ()
    # Columns of text, or conditions. Each combination of their values is drawn equally.
    balance: tuple[str, ...] = ()
    # 0 draws speakers by their length, and 1 draws them equally.
    speaker_balance: Share = 0.4
    # One for each --data, then one for each --speech. Left out, they go by their length.
    weights: tuple[Amount, ...] = ()
    # What labels the sounds of --speech: the probe with its rules, or a model.
    teacher: str = PROBE
    # With `init`, the share of examples that are shipped speech, labelled by that model. They
    # keep it from forgetting what the new data doesn't show, such as the lips' shapes.
    rehearsal: _BelowOne = 0.0
    # A file from train-probe, in place of the shipped one: for those sounds, and probe features.
    probe: str | None = None
    # Sounds with no voice, such as music. They are heard under speech and alone.
    noise: tuple[str, ...] = ()
    # For a model with long layers, the share of examples that skip them, as streams do.
    live: Share = 0.5
    # Learns an embedding for each of the records' speakers, which can be chosen when animating.
    speaker_styles: bool = False

    def __post_init__(self) -> None:
        for text in *self.where, *(term for term in self.balance if term not in columns.TEXTS):
            columns.parse(text)

    @property
    def evens_amplitude(self) -> bool:
        return not self.speaker_styles if self.even_amplitude is None else self.even_amplitude


class LossConfig(Struct, frozen=True):
    """The weight of each term of the loss. docs/method.md describes them."""

    parameters: Amount = 1.0
    video: Amount = 0.0
    # The extra cost of a missed lip closure or lip shape, which are brief and easily averaged away.
    closures: Amount = 0.0
    lip_shapes: Amount = 0.0
    # The gap between the lips and its changes, each against the error in the parameters.
    lip_gap: Amount = 1.0
    lip_velocity: Amount = 1.5
    # Feature distillation: the speech layers must predict the probe's output on labelled speech.
    hints: Amount = 0.0
    # The weights of your own terms, each by its import path, like "my_losses:smoothness".
    extra: dict[str, Amount] = {}  # noqa: RUF012

    def __hash__(self) -> int:  # A dict has none, and `jax.jit` needs one for a static argument.
        return hash(repr(self))


class MotionConfig(Struct, frozen=True):
    """How a run on video learns its speakers' motion, before it trains the network."""

    hours: Amount = 4.0  # The most video that is read for it, and held in memory. 0 learns none.
    steps: Whole = 2000  # Of the flow. With 0, only the rules are fitted.


class OptimiserConfig(Struct, frozen=True):
    """The optimiser and its learning rate schedule."""

    # Muon orthogonalises the updates of the hidden matrices, and leaves the rest to AdamW.
    kind: Literal["adamw", "muon"] = "adamw"
    learning_rate: Amount = 2e-3
    warmup_steps: Whole = 50
    # After the warm-up the rate holds, and then decays over this share of the remaining steps.
    decay: Literal["cosine", "linear"] = "cosine"
    decay_share: Share = 1.0
    final_share: Share = 0.0  # Of the learning rate, at the last step.
    b1: _BelowOne = 0.9
    b2: _BelowOne = 0.98
    weight_decay: Amount = 0.05
    clip_norm: Amount = 1.0  # 0 turns it off.
    # Parts of the network, like "blocks/0", that aren't trained. "speech" names the speech layers.
    freeze: tuple[str, ...] = ()


def is_within(path: str, part: str) -> bool:
    return f"{path}/".startswith(f"{part.rstrip('/')}/")


class ScaleConfig(Struct, frozen=True):
    """How the work is spread over devices and readers. A run may resume with other values."""

    # Parameters are split over this many devices. The rest of the mesh is data-parallel.
    fsdp: Count = 1
    accumulate: Count = 1
    precision: Literal["float32", "bfloat16"] = "float32"
    # What the backward pass computes again: all of each layer, or all but its "products".
    rematerialise: bool | Literal["products"] = False
    scan_layers: bool = False  # Compiles one attention layer, and loops over them.
    # In each reader process, or in this one if there are none. None is 2, or 16 for a URL.
    reader_threads: Count | None = None
    reader_processes: Whole = 0
    # Where room, equaliser and noise are added. "auto" is the step, unless that runs on a CPU.
    augment_in: Literal["auto", "readers", "step"] = "auto"


class LogConfig(Struct, frozen=True):
    """Logging and checkpoints. A resumed run may change all but what picks the best checkpoint."""

    every: Count = 20
    checkpoint_every: Count = 500
    keep: Count = 2  # The latest checkpoints. The best is kept besides.
    validation_batches: Whole = 8
    # Validation records on which each checkpoint gets the metrics of `emoanim evaluate`.
    evaluation_records: Whole = 0
    best: str = "loss"  # What picks the best checkpoint: that, "lip_r", or one of those metrics.
    tensorboard: bool = False
    wandb: Literal["disabled", "offline", "online"] = "disabled"
    wandb_project: str = "emoanim"
    name: str | None = None  # Of the run, in wandb.
    profile: bool = False


class TrainConfig(Struct, frozen=True):
    """All the settings of a run."""

    version: int = FORMAT_VERSION
    steps: Count = 1000
    batch_size: Count = 16  # Over all devices and accumulation steps.
    seed: Whole = 0
    init: str | None = None  # A model to start from. It brings its own `model` settings.
    model: ModelConfig = ModelConfig()
    data: DataConfig = DataConfig()
    loss: LossConfig = LossConfig()
    motion: MotionConfig = MotionConfig()
    optimiser: OptimiserConfig = OptimiserConfig()
    scale: ScaleConfig = ScaleConfig()
    log: LogConfig = LogConfig()

    def __post_init__(self) -> None:
        if not self.loss.parameters and not self.loss.video:
            raise ValueError("loss.parameters and loss.video are both 0")
        if self.loss.video and self.model.output == "landmarks":
            raise ValueError("the video loss renders weights, so model.output can't be landmarks")
        if self.loss.hints and not (self.model.speech_layers and self.model.width > HINT_WIDTH):
            raise ValueError(f"loss.hints needs speech_layers, and a width over {HINT_WIDTH}")

    def freezes(self, path: str) -> bool:
        speech = "project", "convolve", *(f"blocks/{n}" for n in self.model.speech_blocks)
        parts = self.optimiser.freeze + (speech if SPEECH in self.optimiser.freeze else ())
        return any(is_within(path, part) for part in parts)


def shipped_configs() -> dict[str, Path]:
    folder = Path(str(importlib.resources.files("emoanim.configs")))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


class ConfigFile(Struct, frozen=True):
    """The settings that a config file states, before they are checked."""

    name: str
    is_shipped: bool
    settings: dict[str, Any]


def load_config(name: str, overrides: Sequence[str] = ()) -> TrainConfig:
    return resolve(read_config_file(name), overrides)


def read_config_file(name: str) -> ConfigFile:
    """Reads a config by its path or its shipped name."""
    shipped, is_own = shipped_configs(), Path(name).is_file()
    stem = name.removesuffix(".yaml")
    if not is_own and stem in migrations.FORMER_CONFIGS:
        current, *overrides = migrations.FORMER_CONFIGS[stem].split()
        settings = files.read_yaml(shipped[current])
        for override in overrides:
            _apply(override, settings)
        return ConfigFile(stem, True, settings)
    path = Path(name) if is_own else shipped.get(stem)
    if path is None:
        raise InputError(
            f"there is no config file {name}.{suggestion(name, shipped)} "
            f"The shipped ones are: {', '.join(shipped)}"
        )
    data = files.read_yaml(path)
    if not isinstance(data, dict):
        raise InputError(f"the config {name} holds no settings, such as 'steps: 1000'")
    schema.check_version(data, FORMAT_VERSION, name)
    return ConfigFile(name if is_own else path.stem, not is_own, data)


def resolve(
    file: ConfigFile,
    overrides: Sequence[str],
    kept: TrainConfig | None = None,
    unchanged: dict[str, Any] | None = None,
) -> TrainConfig:
    """Checks a file's settings, and allows the imports that they name.

    Args:
        overrides: Each is `key=value`, with dots in the key and YAML for the value.
        kept: A resumed run's settings, which stand wherever the others state nothing.
        unchanged: What the file stated when that run last started. Only edits since then count.
    """
    stated = copy.deepcopy(file.settings)
    data = _merged(
        msgspec.to_builtins(kept) or {}, _changed(unchanged or {}, copy.deepcopy(stated))
    )
    for override in overrides:
        _apply(override, stated)
        _apply(override, data)
    data = migrations.train_config(data)
    if not kept and isinstance(data.get("init"), str) and isinstance(data.get("model", {}), dict):
        data["model"] = _inherited(data["init"], data.get("model", {}), file.name)
    config = schema.convert(data, TrainConfig, f"the config {file.name}")
    # The user wrote these paths, which they didn't if `init` or a workdir brought them.
    own = [_at(stated, "model", "custom", "source"), *(_at(stated, "loss", "extra") or ())]
    plugins.allow_imports(*filter(None, own))
    for path in filter(None, [*own, *config.loss.extra]):
        plugins.find(path)
    return config


def _changed(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _changed(old[key], value) if {type(old.get(key)), type(value)} == {dict} else value
        for key, value in new.items()
        if key not in old or old[key] != value
    }


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


def _at(data: Any, *keys: str) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _inherited(init: str, own: dict[str, Any], name: str) -> dict[str, Any]:
    """Returns the model settings of `init`, with those of the config that its weights allow."""
    settings = msgspec.to_builtins(read_model(init).info.config)
    if clashes := [
        f"model.{key} is {own[key]} and not {value}"
        for key, value in settings.items()
        if key not in _FREE_OF_WEIGHTS and str(own.get(key, value)) != str(value)
    ]:
        raise InputError(
            f"the config {name} doesn't fit init={init}: {', '.join(clashes)}. "
            "Leave those settings out, as the config finetune does."
        )
    return settings | own


def _apply(override: str, data: Any) -> None:
    key, equals, value = override.removeprefix("--").partition("=")  # As wandb's sweeps pass it.
    if not equals or key.startswith("-"):
        raise InputError(
            f"can't read {override!r}: a setting looks like steps=500 or model.width=64"
        )
    *sections, name = key.strip().split(".")
    try:
        for section in sections:
            data = data.setdefault(section, {})
        data[name] = files.parse_yaml(value, f"the value of {key}")
    except (TypeError, AttributeError):
        raise InputError(f"can't set {override!r}: the key is malformed") from None
