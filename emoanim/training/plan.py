"""Everything that a run needs before it compiles, checked against its config and its workdir."""

import collections
import dataclasses
import functools
import hashlib
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from emoanim import __version__, assets
from emoanim.dataset import overlap
from emoanim.dataset.manifest import IndexEntry
from emoanim.dataset.reader import Split
from emoanim.errors import InputError, InputWarning, suggestion
from emoanim.evaluation.metrics import METRICS
from emoanim.face import shapes
from emoanim.face.poses import Look, Pose, PoseLibrary, load_poses, read_pose_file
from emoanim.face.traits import Acting
from emoanim.inference import lookup
from emoanim.labellers.probe import Probe
from emoanim.model import store
from emoanim.model.forward import Network
from emoanim.timeline.vocabulary import NEUTRAL, check_name
from emoanim.training import checkpoints, looks, sources, workdir
from emoanim.training.augment import read_noises
from emoanim.training.config import PROBE, SPEECH, TrainConfig, is_within
from emoanim.training.examples import ExampleMaker
from emoanim.training.sampling import BatchLoader, Mixture
from emoanim.training.step import learning_rate
from emoanim.training.workdir import RunInfo

_SCARCE_SECONDS = 5.0


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    """The inputs of a run: its data loaders, and the model that it starts from."""

    info: RunInfo
    model: store.ModelInfo  # What every checkpoint says of itself, but for its step and scores.
    init: store.StoredModel | None
    training: BatchLoader
    validation: BatchLoader
    is_held_out: bool  # With no validation split, `validation` draws training clips.
    trained_on: overlap.Fingerprints  # Of this run's records, and those of the models before it.
    probe: Probe | None  # What a model with probe features uses as its front end.
    hears_hints: bool  # Every record holds that probe's output, so its encoder needn't run.
    reader_threads: int
    videos: Sequence[Split]  # The training records that have real faces.
    notes: Sequence[str]  # What the filters and the balance did.

    @property
    def training_in_step(self) -> BatchLoader:
        """The same examples, with most of their augmentation left to the train step."""
        make = functools.partial(self.training.make, defers_channel=True)
        return dataclasses.replace(self.training, make=make)

    def with_info(self, **changes: Any) -> "Plan":
        return dataclasses.replace(self, info=msgspec.structs.replace(self.info, **changes))


def make_plan(
    config: TrainConfig, data: Sequence[str], speech: Sequence[Path], folder: str | None = None
) -> Plan:
    """Opens a run's data, poses and starting model. `folder` is its workdir, if it may resume."""
    _check_best(config)
    _check_frozen_parts(config)
    before = workdir.resumable(folder) if folder else None
    default_poses = before.default_poses if before else read_pose_file(assets.POSES)
    library = load_poses(config.data.poses, default_poses)
    init = _starting_model(config, folder if before else None)
    probe, noises = _probe(config, init, folder if before else None), read_noises(config.data.noise)
    if noises and config.scale.reader_processes:
        noises.share()
    snapshots = before.snapshots if before else None
    opened = sources.open_sources(config, data, speech, init, probe, snapshots)

    emotions, poses = _emotions(config, library, init, opened.training.entries)
    added = tuple(name for name in emotions if init and name not in init.info.emotions)
    added = before.new_emotions if before else added
    speakers = opened.speakers if config.data.speaker_styles else ()
    hears_hints = bool(probe and opened.probes == {probe.digest})
    priors = dict(zip(emotions, poses, strict=True))
    seen = before.looks if before else _looks(config, opened.videos, priors, init)
    posed = priors | {name: shapes.vector(look.pose) for name, look in seen.items()}
    make = ExampleMaker(
        config,
        tuple(emotions),
        np.stack(list(posed.values())),
        _prior_emotions(posed, [*added, *seen] if init else added),
        noises,
        hears_hints,
        {name: row for row, name in enumerate(speakers)} or None,
        np.array([seen[name].strength if name in seen else 1 for name in emotions], np.float32),
    )
    info = RunInfo(
        version=workdir.FORMAT_VERSION,
        config=config,
        emotions=emotions,
        data_digest=hashlib.sha256(opened.training_index + poses.tobytes()).hexdigest(),
        default_poses=default_poses,
        validation_digest=hashlib.sha256(opened.validation_index).hexdigest(),
        data=tuple(map(str, [*data, *speech])),
        snapshots=tuple(dataset.snapshot for dataset in opened.datasets),
        emoanim_version=__version__,
        new_emotions=added,
        looks=seen,
    )
    acting, named_poses = stored_acting(config, library, init, seen)
    own = began = opened.provenance
    if init:  # A resumed run's `init` is its own first checkpoint, which names the parent already.
        began = init.info.provenance if before else init.as_parent(str(config.init))
    model = store.ModelInfo(
        store.FORMAT_VERSION,
        config.model,
        emotions,
        step=0,
        traits=(init.info.traits if init else {}) | library.traits,
        acting=acting,
        poses=named_poses,
        speakers=speakers,
        looks=seen,
        motion=init.info.motion if init else None,
        provenance=msgspec.structs.replace(began, data=own.data).with_terms(own.terms),
    )

    def loader(mixture: Mixture, is_training: bool, seed: int) -> BatchLoader:
        made = functools.partial(make, is_training=is_training)
        return BatchLoader(mixture, made, config.batch_size, seed)

    inherited = init.trained_on if init else overlap.NONE
    return Plan(
        info=_resumed(info, before, opened, folder) if before and folder else info,
        model=model,
        init=init,
        training=loader(opened.training, True, config.seed),
        validation=loader(opened.validation or opened.training, False, 0),
        is_held_out=opened.validation is not None,
        trained_on=overlap.union(inherited, overlap.fingerprints(opened.training.entries)),
        probe=probe,
        hears_hints=hears_hints,
        reader_threads=sources.reader_threads(config, data),
        videos=opened.videos,
        notes=opened.notes,
    )


def _starting_model(config: TrainConfig, resumed: str | None) -> store.StoredModel | None:
    """Reads `init`. A resumed run reads its own earliest checkpoint, since `init` may be gone."""
    if not config.init:
        return None
    if resumed:
        return checkpoints.read_model(resumed, lookup.checkpoint_steps(resumed)[0])
    return lookup.read_model(config.init)


def _resumed(info: RunInfo, before: RunInfo, opened: sources.Sources, folder: str) -> RunInfo:
    rewritten = [dataset.location for dataset in opened.datasets if dataset.is_rewritten]
    workdir.check_same_data(folder, before, info, rewritten)
    sources.warn_if_grown(opened, folder)
    rescheduled = before.rescheduled
    if before.config.steps != info.config.steps:  # The learning rate goes on from where it was.
        done = workdir.last_step(folder)
        rescheduled = done, float(learning_rate(before.config, rescheduled)(done - 1))
    return msgspec.structs.replace(info, rescheduled=rescheduled, start_scores=before.start_scores)


def _emotions(
    config: TrainConfig,
    library: PoseLibrary,
    init: store.StoredModel | None,
    entries: Sequence[IndexEntry],
) -> tuple[dict[str, tuple[str, ...]], np.ndarray]:
    """Returns the emotions with their synonyms, in the order of the input, and their poses."""
    footage: dict[str, float] = collections.defaultdict(float)
    for entry in entries:
        for emotion, seconds in entry.emotion_seconds.items():
            footage[emotion] += seconds
    known = init.info.emotions if init else {}
    emotions = known | library.synonyms
    emotions |= dict.fromkeys(sorted(footage.keys() - {NEUTRAL, *emotions}), ())
    for name in emotions:
        check_name(name, "the data")
    if not emotions:
        raise InputError("there is no emotion to learn: no pose, and none in the data")
    poses = library.matrix(list(emotions))
    has_prior = config.data.prior and config.loss.parameters
    if lacking := [
        name
        for name, pose in zip(emotions, poses, strict=True)
        if footage[name] < _SCARCE_SECONDS and not (has_prior and pose.any())
    ]:
        warnings.warn(
            f"under {_SCARCE_SECONDS:g} s of footage and no pose in use for: {', '.join(lacking)}. "
            "The model won't learn them.",
            InputWarning,
            stacklevel=3,
        )
    return emotions, poses


def _looks(
    config: TrainConfig,
    videos: Sequence[Split],
    priors: Mapping[str, np.ndarray],
    init: store.StoredModel | None,
) -> dict[str, Look]:
    """Returns the poses that video has shown, in this run or before. A user's own poses stand."""
    if not config.loss.parameters:
        return {}
    own = load_poses([path for path in config.data.poses if path != "default"]).weights
    free = [name for name in priors if not (name in own and own[name].any())]
    earlier = {name: init.info.looks[name] for name in free if init and name in init.info.looks}
    poses = {**priors, **{name: shapes.vector(look.pose) for name, look in earlier.items()}}
    in_use = {name: poses[name] * bool(config.data.prior) for name in free}
    return looks.inherited(looks.measure(videos, in_use), earlier)


def _prior_emotions(poses: dict[str, np.ndarray], added: Sequence[str]) -> tuple[str, ...]:
    """Lists the emotions to draw from. In fine-tuning, the new come up as often as the old."""
    posed = [name for name, pose in poses.items() if pose.any()]
    new = [name for name in posed if name in added]
    return *posed, *new * max(len(posed) // max(len(new), 1) - 2, 0)


def stored_acting(
    config: TrainConfig,
    library: PoseLibrary,
    init: store.StoredModel | None,
    seen: Mapping[str, Look],
) -> tuple[Acting | None, dict[str, Pose]]:
    """Returns the acting that a model stores, and the learned poses that it varies."""
    acting = library.acting or (init.info.acting if init else None)
    poses = {name: look.pose for name, look in seen.items()}
    if acting and config.data.prior and config.loss.parameters:
        poses = (init.info.poses if init else {}) | library.named() | poses
    return acting if poses else None, poses


def _probe(
    config: TrainConfig, init: store.StoredModel | None, resumed: str | None
) -> Probe | None:
    if config.model.features != PROBE:
        return None
    owner = None if config.data.probe else init
    if resumed:  # The shipped probe may have changed since the run began.
        owner = checkpoints.read_model(resumed, workdir.last_step(resumed))
    if owner and config.model.encoder:
        return Probe.within(owner.constants, config.model.encoder)
    probe = Probe.load(Path(config.data.probe or assets.PROBE))
    if probe.encoder != config.model.encoder:
        raise InputError(
            "the probe was fitted to another encoder. Set "
            f"model.encoder.size={probe.encoder.size} model.encoder.layer={probe.encoder.layer}"
        )
    return probe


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
    if not config.optimiser.freeze:
        return
    paths = Network(config.model, emotion_count=1).shapes
    for part in config.optimiser.freeze:
        if part != SPEECH and not any(is_within(path, part) for path in paths):
            tops = ", ".join(sorted({SPEECH, *(path.partition("/")[0] for path in paths)}))
            raise InputError(
                f"optimiser.freeze: the network has no part {part!r}. There are: {tops}"
            )
