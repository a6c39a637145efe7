"""Running an evaluation."""

import collections
import hashlib
import os
import warnings
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

import msgspec
from tqdm import tqdm

from emoanim import files
from emoanim.dataset import overlap
from emoanim.dataset.manifest import SPLITS, IndexEntry
from emoanim.dataset.reader import Dataset
from emoanim.errors import InputError, InputWarning
from emoanim.evaluation import candidates, expression, gate, held_out, report, results, scoring
from emoanim.evaluation.bootstrap import FEWEST_UNITS
from emoanim.evaluation.scoring import read_words
from emoanim.inference import lookup
from emoanim.inference.animator import Animator, load
from emoanim.inference.onnx_face import OnnxFace, is_onnx
from emoanim.tracking import landmarker_file

_Loaded = Animator | OnnxFace | Path  # The last is a folder of curves.


def evaluate(
    models: files.PathLike | Sequence[files.PathLike],
    data: files.PathLike,
    output: files.PathLike | None = None,
    *,
    split: str | None = None,
    speakers: str = "auto",
    words: files.PathLike | None = None,
    every_checkpoint: bool = False,
    video: bool = True,
    landmarker: files.PathLike | None = None,
    require: Sequence[str] = (),
    baseline: files.PathLike | None = None,
    metrics: Sequence[str] = (),
    margins: Mapping[str, float] | None = None,
) -> results.Results:
    """Scores models on a data set, beside a loudness baseline, a still face and the labels.

    Args:
        models: Workdirs, checkpoints, exported folders, ONNX files or folders of curves. Each is
            compared with the first.
        data: A data set from `emoanim preprocess`.
        output: A folder for `table.txt`, `results.json`, `report.html` and its videos.
        split: By default the first of "test", "validation" and "train" that the data has. From
            the first two, clips that any of the models trained on are left out.
        speakers: "new" leaves out the other clips of speakers who were trained on too, and "all"
            scores them. "auto" is "new", unless that leaves too few for a verdict.
        words: A CSV of word times, for lip closure.
        every_checkpoint: Score all the checkpoints of each workdir, not only the latest.
        video: Render side-by-side videos, and recognise the rendered emotions.
        landmarker: MediaPipe's model, for that recognition. It is never downloaded here.
        require: Thresholds such as "lip_sync>=0.7". Those missed are listed in `failures`.
        baseline: A model that goes first. Being worse by more than a margin is a failure too.
        metrics: Those to compare with the baseline. By default, all that have a better direction.
        margins: How much worse each metric may be, in its own unit and in place of its default.
    """
    listed = [models] if isinstance(models, str | os.PathLike) else models
    thresholds = [gate.Threshold.parse(text) for text in require]
    chosen = [metrics] if isinstance(metrics, str) else metrics
    conditions = gate.Gate(thresholds, baseline is not None, chosen, margins or {})
    if speakers not in held_out.SPEAKERS:
        raise InputError(f"speakers takes {', '.join(held_out.SPEAKERS)}, and not {speakers!r}")
    reference = None if baseline is None else os.fspath(baseline)
    names = _model_names([os.fspath(model) for model in listed], every_checkpoint, reference)
    dataset = Dataset(data)
    split = split or next((s for s in reversed(SPLITS) if dataset.manifest.splits.get(s)), "test")
    records = dataset.required_split(split)
    word_times = read_words(Path(words)) if words else {}
    if words and not word_times.keys() & {entry.path for entry in records.entries}:
        warnings.warn(f"{words} names no clip of the {split} split", InputWarning, stacklevel=2)
    tracker = _tracker_model(landmarker) if video else None
    loaded = {name: _load(location) for name, location in names.items()}
    trained_on = {name: _trained_on(model) for name, model in loaded.items()}
    records, shared = held_out.held_out(dataset, split, trained_on, speakers)
    paths = list(dict.fromkeys(entry.path for entry in records.entries))
    named = [_candidate(name, model, paths) for name, model in loaded.items()]
    compared = named + candidates.baselines()
    if output is not None:
        report.prepare_folder(Path(output))

    progress = tqdm(range(len(records)), "scoring", leave=False, unit="record", disable=None)
    read = (records.stored(number).light() for number in progress)
    clips = _by_clip(records.entries, scoring.score_all(compared, read, word_times))
    shown = {c.name: expression.emotions_shown(c.animator, tracker) for c in named if c.animator}
    summary = results.summarise(clips, split, list(names), shown)
    digest = hashlib.sha256(msgspec.json.encode(records.entries)).hexdigest()[:16]
    summary = msgspec.structs.replace(
        summary,
        is_held_out=split != "train",
        shared=shared,
        data=results.Origin(os.fspath(data), digest, revision=dataset.manifest.revision),
        origins={name: _origin(names[name], model) for name, model in loaded.items()},
        failures=list(conditions.failures(summary)),
    )
    if output is not None:
        report.write_report(summary, compared, records, Path(output), video)
    return summary


def _load(location: str) -> _Loaded:
    if is_onnx(location):
        return OnnxFace(Path(location))
    return Path(location) if lookup.is_other_folder(location) else load(location)


def _trained_on(model: _Loaded) -> overlap.Fingerprints:
    if isinstance(model, Path):
        return overlap.NONE
    return model.model.trained_on if isinstance(model, Animator) else model.trained_on


def _candidate(name: str, model: _Loaded, clips: Sequence[str]) -> candidates.Candidate:
    if isinstance(model, Path):
        return candidates.of_curves(name, model, clips)
    if isinstance(model, OnnxFace):
        return candidates.of_onnx(name, model)
    return candidates.of_model(name, model)


def _origin(location: str, model: _Loaded) -> results.Origin:
    if isinstance(model, Path):
        return results.Origin(location)
    if isinstance(model, OnnxFace):
        return results.Origin(
            location, model.digest, model.metadata.step, model.metadata.provenance
        )
    stored = model.model
    return results.Origin(location, stored.digest, stored.info.step, stored.info.provenance)


def _by_clip(
    entries: Sequence[IndexEntry], scores: Sequence[results.Scores]
) -> list[results.ClipScores]:
    """Averages each speaker's records in each clip, unless a few long clips are all there is."""
    clips = {(entry.path, entry.speaker) for entry in entries}
    is_by_record = len(clips) < FEWEST_UNITS <= len(entries)
    groups = collections.defaultdict(list)
    for number, entry in enumerate(entries):
        groups[entry.path, entry.speaker, number if is_by_record else 0].append(number)
    rows = []
    for (path, speaker, _), numbers in groups.items():
        seconds = collections.Counter[str]()
        for number in numbers:
            seconds.update(entries[number].emotion_seconds)
        means = results.averaged([scores[number] for number in numbers])
        start = entries[numbers[0]].start if is_by_record else None
        rows.append(results.ClipScores(path, speaker, seconds.most_common(1)[0][0], means, start))
    return rows


def _model_names(models: list[str], every_checkpoint: bool, first: str | None) -> dict[str, str]:
    """Returns each model's location, by the name that it has in the results."""
    if not models:
        raise InputError("name at least one model")
    taken = {baseline.name for baseline in candidates.baselines()}
    names = {}
    for number, model in enumerate([first, *models]):
        if model is None:
            continue
        steps = lookup.checkpoint_steps(model) if every_checkpoint and number else []
        found = {f"{model}@{step}": lookup.checkpoint_folder(model, step) for step in steps}
        for name, location in (found or {model: model}).items():
            while name in taken:
                name += "'"
            taken.add(name)
            names[name] = location
    return names


def _tracker_model(given: files.PathLike | None) -> Path | None:
    path = Path(given) if given else None
    if find_spec("mediapipe") and landmarker_file.is_at_hand(path):
        return landmarker_file.find_landmarker(path)
    warnings.warn(
        "rendered emotions aren't recognised: that needs the 'preprocess' extra and --landmarker",
        InputWarning,
        stacklevel=3,
    )
    return None
