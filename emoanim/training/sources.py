"""The records that a run trains and validates on. No clip is among both."""

import dataclasses
import warnings
from collections.abc import Sequence
from pathlib import Path

import msgspec

from emoanim import assets, storage
from emoanim.dataset import overlap
from emoanim.dataset.manifest import IndexEntry, Snapshot
from emoanim.dataset.reader import Dataset, Split
from emoanim.errors import InputError, InputWarning
from emoanim.inference import lookup
from emoanim.labellers.probe import Probe
from emoanim.model.provenance import SHIPPED_TERMS, Provenance
from emoanim.model.store import StoredModel
from emoanim.training import selection
from emoanim.training.config import PROBE, TrainConfig
from emoanim.training.sampling import Mixture
from emoanim.training.speech import CachedSpeech, speech_sources

_THREADS, _REMOTE_THREADS = 2, 16
_LARGE_RECORD_BYTES = 1 << 20
_HELD_OUT = "validation", "test"


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Sources:
    training: Mixture
    validation: Mixture | None
    videos: list[Split]  # The part of `training` that has real faces.
    speakers: tuple[str, ...]  # Those of the data that the user named.
    probes: set[str]  # The digests of the probes whose output the records hold, or "" for none.
    provenance: Provenance  # The data, and the terms that come with its labels.
    datasets: list[Dataset]  # Those of --data, and then those of --speech.
    notes: list[str]  # What the filters and the balance did.
    # The records as they were named, by which a resumed run knows its data.
    training_index: bytes
    validation_index: bytes


def open_sources(
    config: TrainConfig,
    data: Sequence[str],
    speech: Sequence[Path],
    init: StoredModel | None,
    probe: Probe | None,
    snapshots: Sequence[Snapshot] | None = None,
) -> Sources:
    """Opens data sets and labels sounds.

    Args:
        probe: The one that the model listens through.
        snapshots: For a resumed run, its data sets as they were when it began.
    """
    if not (data or speech or init):
        raise InputError("name a data set with --data, or with `data` in Python")
    opened: list[Dataset] = []

    def open_dataset(location: str | Path, leave_out: Sequence[str] = ()) -> Dataset:
        as_of = None if snapshots is None else [*snapshots[len(opened) :], Snapshot()][0]
        opened.append(Dataset(location, leave_out, as_of))
        return opened[-1]

    datasets = [open_dataset(location, config.data.leave_out) for location in data]
    named, stated, notes = _selected(config, datasets)
    _check_sources(config, datasets, len(speech))
    is_hinted = bool(config.loss.hints or probe)
    probe = probe or (Probe.load(Path(config.data.probe)) if config.data.probe else None)
    teacher = None
    if speech:
        teacher = None if config.data.teacher == PROBE else lookup.read_model(config.data.teacher)
        named += speech_sources(speech, teacher, is_hinted, probe, open_dataset)

    held_out = [dataset.split(name) for dataset in datasets for name in _HELD_OUT]
    reserved = overlap.fingerprints(_entries(held_out))
    training = _without(named, reserved, "training, as also in a validation or test split")
    if named and not any(training):
        raise InputError("there is nothing to train on: every clip is in a held-out split too")
    weights = list(config.data.weights or (_seconds(split) for split in training))
    speakers = sorted({entry.speaker for entry in _entries(training)})
    revisions = [dataset.snapshot.revision for dataset in datasets] + [None] * len(speech)
    described = tuple(
        overlap.summary(str(location), split.entries, revision)
        for location, split, revision in zip([*data, *speech], training, revisions, strict=True)
    )
    terms = _terms(training, probe, teacher)
    practice = []
    can_rehearse = config.loss.parameters and config.model.output != "landmarks"
    if init and can_rehearse and (config.data.rehearsal or not named):
        practice = speech_sources([assets.PRACTICE_SPEECH], init, is_hinted, probe)
        share = config.data.rehearsal
        weights = [*weights, sum(weights) * share / (1 - share)] if named else [1.0]

    seen = init.trained_on if init else overlap.NONE
    validation = _without(stated, seen, "validation, as already trained on by `init`")
    if datasets and not any(validation) and config.log.validation_batches:
        _warn(
            "the data has no validation split that is held out, so the scores are of training "
            "clips, and no checkpoint is kept as the best"
        )
    balance = config.data.balance
    mixture = Mixture(training + practice, weights, config.data.speaker_balance, balance)
    if balance:
        shares = selection.drawn_shares(mixture.entries, mixture.chances, balance)
        notes.append(f"data.balance draws {shares}")
    for dataset in opened if snapshots is None else ():
        _warn_if_headerless(dataset)
    return Sources(
        training=mixture,
        # Every speaker counts the same here, since what matters is how it does on new voices.
        validation=Mixture(validation, (), 1.0) if any(validation) else None,
        videos=[
            s for s, w in zip(training[: len(data)], weights, strict=False) if w and not s.probe
        ],
        speakers=tuple(speakers),
        probes={split.probe for split in training + practice},
        provenance=Provenance(described, (), terms),
        datasets=opened,
        notes=notes,
        training_index=_index(named + practice),
        validation_index=b"[%b]" % b",".join(_index([split]) for split in stated),
    )


def warn_if_grown(sources: Sources, workdir: str) -> None:
    """Tells of the records that a resumed run goes on without."""
    for dataset in sources.datasets:
        if count := sum(map(len, dataset.added.values())):
            _warn(
                f"{dataset.location} has {count} more records than at revision "
                f"{dataset.snapshot.revision}, on which the run began, and it goes on without "
                f"them. To take them in, train in a new workdir with init={workdir}."
            )
    held_out = [e for d in sources.datasets for name in _HELD_OUT for e in d.added.get(name, ())]
    entries = sources.training.entries if held_out else []
    if count := overlap.is_among(entries, overlap.fingerprints(held_out)).sum():
        _warn(
            f"{count} of the run's records have since been added to a validation or test split. "
            "It goes on training on them, and `emoanim evaluate` will leave them out."
        )


def reader_threads(config: TrainConfig, data: Sequence[str]) -> int:
    """An object store needs more threads, since each mostly waits for it."""
    is_remote = any(map(storage.is_remote, data))
    return config.scale.reader_threads or (_REMOTE_THREADS if is_remote else _THREADS)


def _selected(
    config: TrainConfig, datasets: Sequence[Dataset]
) -> tuple[list[Split], list[Split], list[str]]:
    """Returns the train and validation splits that meet `data.where`, and what that left out."""
    where, notes = config.data.where, []
    training = [dataset.required_split("train") for dataset in datasets]
    validation = [dataset.split("validation") for dataset in datasets]
    selection.check_columns(_entries(training), "data.where", where)
    selection.check_columns(_entries(training), "data.balance", config.data.balance)
    for number, dataset in enumerate(datasets if where else ()):
        for name, splits in ("train", training), ("validation", validation):
            if splits[number]:
                splits[number], counts = selection.filtered(splits[number], where)
                notes.append(f"in the {name} split of {dataset.location}, data.where {counts}")
            if not training[number]:
                raise InputError(notes[-1])
    return training, list(filter(None, validation)), notes


def _warn_if_headerless(dataset: Dataset) -> None:
    entries = dataset.split("train").entries
    if count := sum(not e.header_size and e.size > _LARGE_RECORD_BYTES for e in entries):
        _warn(
            f"{count} long records of {dataset.location} are from an earlier release, so each is "
            "read whole for every example. If the input is slow, make it again in a new folder."
        )


def _terms(
    splits: Sequence[Split], probe: Probe | None, teacher: StoredModel | None
) -> tuple[str, ...]:
    """A model inherits the terms of those that label its speech, or that it listens through."""
    probes = {split.probe for split in splits if split.probe} | {probe.digest if probe else ""}
    is_shipped = any(probes) and Probe.load(assets.PROBE).digest in probes
    return (SHIPPED_TERMS,) * is_shipped + (teacher.info.provenance.terms if teacher else ())


def _without(splits: Sequence[Split], known: overlap.Fingerprints, reason: str) -> list[Split]:
    kept, count = overlap.without(splits, known)
    if count:
        _warn(f"{count} of the clips {'is' if count == 1 else 'are'} left out of {reason}")
    return kept


def _entries(splits: Sequence[Split]) -> list[IndexEntry]:
    return [entry for split in splits for entry in split.entries]


def _index(splits: Sequence[Split]) -> bytes:
    """Returns what identifies the records, as JSON. Runs keep its digest, so it mustn't change."""

    def identity(entry: IndexEntry, is_cached: bool) -> dict[str, object]:
        if is_cached:  # These are labelled again whenever the cache or its format changes.
            content: dict[str, object] = {"offset": 0, "size": 0}
        elif entry.header_size:
            content = {"checksum": entry.checksum, "measures": entry.measures}
        else:
            content = {"offset": entry.offset, "size": entry.size}
        fields = "path", "speaker", "seconds", "emotion_seconds"
        return content | {name: getattr(entry, name) for name in fields}

    known = (identity(e, isinstance(s, CachedSpeech)) for s in splits for e in s.entries)
    return b"[%b]" % b",".join(map(msgspec.json.encode, known))


def _seconds(split: Split) -> float:
    return sum(entry.seconds for entry in split.entries)


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=4)


def _check_sources(config: TrainConfig, datasets: Sequence[Dataset], speech_count: int) -> None:
    weights, source_count = config.data.weights, len(datasets) + speech_count or 1
    videos = [dataset for dataset in datasets if not dataset.manifest.probe]
    if config.loss.hints and videos and len(videos) == source_count:
        raise InputError("loss.hints needs sounds to hear: name them with --speech")
    if weights and (len(weights) != source_count or not any(weights)):
        raise InputError(f"data.weights needs {source_count} numbers, one a source, not all 0")
    if config.data.leave_out and not any(dataset.left_out for dataset in datasets):
        _warn("data.leave_out matches no path in the data")
    for dataset in datasets:
        if config.loss.video and dataset in videos and not dataset.manifest.has_crops:
            raise InputError(
                f"the video loss needs pictures, and {dataset.location} has none. "
                "Preprocess it again with --crops."
            )
    if not videos and (config.loss.video or config.model.output == "landmarks"):
        raise InputError("the video loss and landmarks need video: name a data set with --data")
    if config.loss.video and config.loss.parameters and config.data.prior == 1:
        raise InputError("data.prior is 1, which leaves the video loss no real examples")
