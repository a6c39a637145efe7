"""Everything that a run needs before it compiles, checked against its config."""

import collections
import dataclasses
import functools
import hashlib
import warnings
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from emoanim import __version__, assets
from emoanim.dataset.reader import Dataset
from emoanim.dataset.record import Record
from emoanim.errors import InputError, InputWarning, suggestion
from emoanim.evaluation.metrics import METRICS
from emoanim.face.acting import Acting
from emoanim.face.head import MotionTraits
from emoanim.face.poses import Pose, PoseFile, PoseLibrary, load_poses, read_pose_file
from emoanim.inference import lookup
from emoanim.inference.animator import load
from emoanim.labellers.probe import Probe
from emoanim.model import store
from emoanim.model.forward import Network
from emoanim.timeline.vocabulary import NEUTRAL, check_name
from emoanim.training.augment import read_noises
from emoanim.training.config import PROBE, SPEECH, TrainConfig, is_within
from emoanim.training.examples import ExampleMaker
from emoanim.training.sampling import BatchLoader, Mixture
from emoanim.training.speech import speech_sources
from emoanim.training.workdir import FORMAT_VERSION, RunInfo

_SCARCE_SECONDS = 5.0


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    """The inputs of a run: its data loaders, its emotions, and the model that it starts from."""

    info: RunInfo
    init: store.StoredModel | None
    traits: dict[str, MotionTraits]
    mixture: Mixture
    training: BatchLoader
    training_in_step: BatchLoader  # The same, with most of the augmentation left to the step.
    validation: BatchLoader
    has_validation_split: bool
    acting: Acting | None = None
    poses: dict[str, Pose] = dataclasses.field(default_factory=dict)
    probe: Probe | None = None  # What a model with probe features listens through.
    hears_hints: bool = False
    speakers: tuple[str, ...] = ()  # Those whose styles are learned.

    def evaluation_records(self) -> list[Record]:
        """Returns `log.evaluation_records` records, spread evenly over the validation set."""
        mixture, wanted = self.validation.mixture, self.info.config.log.evaluation_records
        count = len(mixture.entries)
        return [mixture[int(n)] for n in np.linspace(0, count - 1, min(wanted, count))]


def make_plan(
    config: TrainConfig,
    data: Sequence[str],
    speech: Sequence[Path],
    default_poses: PoseFile | None = None,
    init_location: str | None = None,
) -> Plan:
    """Opens a run's data, poses and starting model, and checks them against `config`.

    Args:
        default_poses: The shipped poses as a resumed run first saw them.
        init_location: Where to read `config.init` from, if that is elsewhere.
    """
    if not data and not speech:
        speech = [assets.PRACTICE_SPEECH]  # A new pose needs only some speech to lie over.
    datasets = [Dataset(location, config.data.leave_out) for location in data]
    sources = [dataset.required_split("train") for dataset in datasets]
    _check_sources(config, datasets, len(speech))
    _check_best(config)
    if config.optimiser.freeze:
        _check_frozen_parts(config)
    default_poses = default_poses or read_pose_file(assets.POSES)
    library = load_poses(config.data.poses, default_poses)
    init = lookup.read_model(init_location or config.init) if config.init else None
    probe, noises = _probe(config, init), read_noises(config.data.noise)
    if noises and config.scale.reader_processes:
        noises.share()
    if speech:
        teacher = None if config.data.teacher == PROBE else load(config.data.teacher)
        labelling_probe = probe or (
            Probe.load(Path(config.data.probe)) if config.data.probe else None
        )
        sources += speech_sources(
            speech, teacher, bool(config.loss.hints or probe), labelling_probe
        )
    hears_hints = bool(probe and all(source.probe == probe.digest for source in sources))
    mixture = Mixture(sources, config.data.weights, config.data.speaker_balance)

    footage: dict[str, float] = collections.defaultdict(float)
    for entry in mixture.entries:
        for emotion, seconds in entry.emotion_seconds.items():
            footage[emotion] += seconds
    # A model that is fine-tuned keeps its emotions, in their order.
    emotions = dict(init.info.emotions if init else {}) | library.synonyms
    emotions |= dict.fromkeys(sorted(footage.keys() - {NEUTRAL, *emotions}), ())
    for name in emotions:
        check_name(name, "the data")
    if not emotions:
        raise InputError("there is no emotion to learn: no pose, and none in the data")
    poses = library.matrix(list(emotions))
    _warn_of_emotions(config, dict(zip(emotions, poses, strict=True)), footage)

    posed = [name for name, pose in zip(emotions, poses, strict=True) if pose.any()]
    # In fine-tuning, the new poses together come up as often as the old.
    new = [name for name in posed if init and name not in init.info.emotions]
    repeats = max(len(posed) // max(len(new), 1) - 2, 0)
    speakers = sorted({e.speaker for e in mixture.entries}) if config.data.speaker_styles else []
    rows = {name: row for row, name in enumerate(speakers)} or None
    make = ExampleMaker(
        config, tuple(emotions), poses, (*posed, *new * repeats), noises, hears_hints, rows
    )
    training = functools.partial(make, is_training=True)
    held_out = [split for dataset in datasets if len(split := dataset.split("validation"))]
    if datasets and not held_out and config.log.validation_batches:
        warnings.warn(
            "the data has no validation split, so the validation scores are of training clips, "
            "and no checkpoint is kept as the best",
            InputWarning,
            stacklevel=2,
        )
    digest = hashlib.sha256(msgspec.json.encode(mixture.entries) + poses.tobytes()).hexdigest()
    validation_entries = msgspec.json.encode([split.entries for split in held_out])
    info = RunInfo(
        FORMAT_VERSION,
        config,
        emotions,
        digest,
        default_poses,
        hashlib.sha256(validation_entries).hexdigest(),
        tuple(map(str, [*data, *speech])),
        __version__,
    )
    return Plan(
        info,
        init,
        (init.info.traits if init else {}) | library.traits,
        mixture,
        BatchLoader(mixture, training, config.batch_size, config.seed),
        BatchLoader(
            mixture,
            functools.partial(training, defers_channel=True),
            config.batch_size,
            config.seed,
        ),
        # Every speaker counts the same here, since what matters is how it does on new voices.
        BatchLoader(
            Mixture(held_out, (), 1.0) if held_out else mixture,
            functools.partial(make, is_training=False),
            config.batch_size,
            seed=0,
        ),
        bool(held_out),
        *stored_acting(config, library, init),
        probe,
        hears_hints,
        tuple(speakers),
    )


def stored_acting(
    config: TrainConfig, library: PoseLibrary, init: store.StoredModel | None
) -> tuple[Acting | None, dict[str, Pose]]:
    """Returns the acting that a model stores, and the poses that it varies.

    A model that learns its emotions from footage alone has the footage's acting, and gets none.
    """
    acting = library.acting or (init.info.acting if init else None)
    if not (acting and config.data.prior and config.loss.parameters):
        return None, {}
    return acting, (init.info.poses if init else {}) | library.named()


def _probe(config: TrainConfig, init: store.StoredModel | None) -> Probe | None:
    if config.model.features != PROBE:
        return None
    if init and config.model.encoder:
        return Probe.within(init.constants, config.model.encoder)
    probe = Probe.load(Path(config.data.probe or assets.PROBE))
    if probe.encoder != config.model.encoder:
        raise InputError(
            "the probe was fitted to another encoder. Set "
            f"model.encoder.size={probe.encoder.size} model.encoder.layer={probe.encoder.layer}"
        )
    return probe


def _check_sources(config: TrainConfig, datasets: Sequence[Dataset], speech_count: int) -> None:
    weights, source_count = config.data.weights, len(datasets) + speech_count
    videos = [dataset for dataset in datasets if not dataset.manifest.probe]
    if config.loss.hints and len(videos) == source_count:
        raise InputError("loss.hints needs sounds to hear: name them with --speech")
    if weights and (len(weights) != source_count or not any(weights)):
        raise InputError(f"data.weights needs {source_count} numbers, one a source, not all 0")
    if config.data.leave_out and not any(dataset.left_out for dataset in datasets):
        warnings.warn("data.leave_out matches no path in the data", InputWarning, stacklevel=3)
    for dataset in datasets:
        if not dataset.split("train"):
            raise InputError(f"data.leave_out leaves nothing of {dataset.location} to train on")
        if config.loss.video and dataset in videos and not dataset.manifest.has_crops:
            raise InputError(
                f"the video loss needs pictures, and {dataset.location} has none. "
                "Preprocess it again with --crops."
            )
    if not videos and (config.loss.video or config.model.output == "landmarks"):
        raise InputError("the video loss and landmarks need video: name a data set with --data")
    if config.loss.video and config.loss.parameters and config.data.prior == 1:
        raise InputError("data.prior is 1, which leaves the video loss no real examples")


def _check_best(config: TrainConfig) -> None:
    best, own = config.log.best, ["loss", "lip_r"]
    known = own + [name for name, metric in METRICS.items() if metric.better]
    if best not in known:
        raise InputError(
            f"log.best can't be {best!r}.{suggestion(best, known)} It takes {', '.join(known)}."
        )
    if best not in own and not config.log.evaluation_records:
        raise InputError(
            f"log.best={best} needs records to measure it on: set log.evaluation_records"
        )


def _check_frozen_parts(config: TrainConfig) -> None:
    paths = Network(config.model, emotion_count=1).shapes
    for part in config.optimiser.freeze:
        if part != SPEECH and not any(is_within(path, part) for path in paths):
            tops = ", ".join(sorted({SPEECH, *(path.partition("/")[0] for path in paths)}))
            raise InputError(
                f"optimiser.freeze: the network has no part {part!r}. There are: {tops}"
            )


def _warn_of_emotions(
    config: TrainConfig, poses: dict[str, np.ndarray], footage: dict[str, float]
) -> None:
    has_prior = config.data.prior and config.loss.parameters
    lacking = [
        name
        for name, pose in poses.items()
        if footage[name] < _SCARCE_SECONDS and not (has_prior and pose.any())
    ]
    if lacking:
        warnings.warn(
            f"under {_SCARCE_SECONDS:g} s of footage and no pose in use for: {', '.join(lacking)}. "
            "The model won't learn them.",
            InputWarning,
            stacklevel=3,
        )
