"""Running an evaluation."""

import collections
import hashlib
import os
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import msgspec
from tqdm import tqdm

from emoanim import files
from emoanim.dataset import overlap
from emoanim.dataset.manifest import SPLITS
from emoanim.dataset.reader import Dataset, Split
from emoanim.errors import InputError, InputWarning
from emoanim.evaluation import candidates, expression, gate, report, results, scoring
from emoanim.evaluation.scoring import read_words
from emoanim.inference import lookup
from emoanim.inference.animator import load
from emoanim.tracking import landmarker_file


def evaluate(
    models: files.PathLike | Sequence[files.PathLike],
    data: files.PathLike,
    output: files.PathLike | None = None,
    *,
    split: str | None = None,
    words: files.PathLike | None = None,
    every_checkpoint: bool = False,
    video: bool = True,
    landmarker: files.PathLike | None = None,
    require: Sequence[str] = (),
    baseline: files.PathLike | None = None,
) -> results.Results:
    """Scores models on a data set, beside a loudness baseline, a still face and the labels.

    Args:
        models: Workdirs, checkpoints, exported models or folders of curves. Each is compared with
            the first.
        data: A data set from `emoanim preprocess`.
        output: A folder for `table.txt`, `results.json`, `report.html` and its videos.
        split: By default the first of "test", "validation" and "train" that the data has. From
            the first two, clips that any of the models trained on are left out.
        words: A CSV of word times, for lip closure.
        every_checkpoint: Score all the checkpoints of each workdir, not only the latest.
        video: Render side-by-side videos, and recognise the rendered emotions.
        landmarker: MediaPipe's model, for that recognition. It is never downloaded here.
        require: Thresholds such as "lip_sync>=0.7". Those missed are listed in `failures`.
        baseline: A model that goes first. Being clearly worse in any metric is a failure too.
    """
    listed = [models] if isinstance(models, str | os.PathLike) else models
    thresholds = [gate.Threshold.parse(text) for text in require]
    reference = None if baseline is None else os.fspath(baseline)
    names = _model_names([os.fspath(model) for model in listed], every_checkpoint, reference)
    dataset = Dataset(data)
    split = split or next((s for s in reversed(SPLITS) if dataset.manifest.splits.get(s)), "test")
    records = dataset.required_split(split)
    word_times = read_words(Path(words)) if words else {}
    if words and not word_times.keys() & {entry.path for entry in records.entries}:
        warnings.warn(f"{words} names no clip of the {split} split", InputWarning, stacklevel=2)
    tracker = _tracker_model(landmarker) if video else None
    loaded = {name: load(at) for name, at in names.items() if not lookup.is_other_folder(at)}
    records, left_out = _held_out(dataset, split, [a.model.trained_on for a in loaded.values()])
    paths = dict.fromkeys(entry.path for entry in records.entries)
    named = [
        candidates.of_model(name, loaded[name])
        if name in loaded
        else candidates.of_curves(name, Path(model), paths)
        for name, model in names.items()
    ]
    compared = named + candidates.baselines()
    if output is not None:
        report.prepare_folder(Path(output))

    by_clip = collections.defaultdict(list)
    for record in tqdm(records, "scoring", leave=False, unit="record", disable=None):
        clip_words = word_times.get(record.path, [])
        by_clip[record.path, record.speaker].append(
            {c.name: scoring.score(c, record, clip_words) for c in compared}
        )
    emotions = collections.defaultdict[str, collections.Counter](collections.Counter)
    for entry in records.entries:
        emotions[entry.path].update(entry.emotion_seconds)
    clips = [
        results.ClipScores(
            path, speaker, emotions[path].most_common(1)[0][0], results.averaged(parts)
        )
        for (path, speaker), parts in by_clip.items()
    ]
    shown = {c.name: expression.emotions_shown(c.animator, tracker) for c in named if c.animator}
    summary = results.summarise(clips, split, list(names), shown)
    digest = hashlib.sha256(msgspec.json.encode(records.entries)).hexdigest()[:16]
    summary = msgspec.structs.replace(
        summary,
        is_held_out=split != "train",
        left_out=left_out,
        data=results.Origin(os.fspath(data), digest),
        origins={c.name: _origin(names[c.name], c) for c in named},
        failures=list(gate.failures(summary, thresholds, reference and next(iter(names)))),
    )
    if output is not None:
        report.write_report(summary, compared, records, Path(output), video)
    return summary


def _held_out(
    dataset: Dataset, split: str, trained_on: Sequence[overlap.Fingerprints]
) -> tuple[Split, int]:
    """Returns a split without the clips that were trained on, and how many those are."""
    if split == "train":
        return dataset.split(split), 0
    known = overlap.union(overlap.fingerprints(dataset.split("train").entries), *trained_on)
    (records,), count = overlap.without([dataset.split(split)], known)
    if not records:
        raise InputError(
            f"no clip of the {split} split is held out: all {count} are in the train split too, "
            "or a model trained on them. Name other data."
        )
    return records, count


def _origin(location: str, candidate: candidates.Candidate) -> results.Origin:
    if candidate.animator is None:
        return results.Origin(location)
    model = candidate.animator.model
    return results.Origin(location, model.digest, model.info.step)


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
