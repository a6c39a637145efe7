"""Training the emotion recogniser on labelled stills, clips and renders."""

import collections
import dataclasses
import functools
import operator
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import optax
from jaxtyping import Float, Int

from emoanim.dataset.reader import Dataset
from emoanim.dataset.record import Record
from emoanim.errors import InputError
from emoanim.face import shapes
from emoanim.face.poses import load_poses
from emoanim.labellers import mlp, recogniser, solver, windows
from emoanim.labellers.fitting.linear import logistic_regression
from emoanim.labellers.fitting.loop import fit
from emoanim.labellers.fitting.renders import Variant
from emoanim.labellers.recogniser import ScoreRecogniser
from emoanim.labellers.subject import Subject
from emoanim.timeline.vocabulary import NEUTRAL, Vocabulary

_WIDTHS = (128, 64)
_STEPS = 6000
_STILLS_PER_BATCH, _FRAMES_PER_BATCH, _RENDERS_PER_BATCH = 232, 24, 32
_RENDERS_PER_CLASS = 2000
_RELATIVE_PENALTY = 0.05
_RENDERS_WEIGHT = 0.5  # In the relative model, against all of the clips.
_FOLDS = 4
_poses = functools.cache(load_poses)
_FERPLUS_UNUSED = ("contempt", "unknown", "not_a_face")


class Stills(NamedTuple):
    scores: Float[np.ndarray, "stills 52"]
    votes: Float[np.ndarray, "stills classes"]  # Each row sums to 1.
    classes: tuple[str, ...]


@dataclasses.dataclass(frozen=True, eq=False)
class LabelledClip:
    speaker: str
    emotion: str
    subject: Subject


class _Rows(NamedTuple):
    """Examples for the relative model. Rows of equal `groups` are held out together."""

    features: Float[np.ndarray, "rows features"]
    frame_logits: Float[np.ndarray, "rows classes"]
    labels: Int[np.ndarray, "rows"]
    groups: Int[np.ndarray, "rows"]


def read_stills(path: Path, split: str, vocabulary: Vocabulary) -> Stills:
    """Reads scores and votes in the layout that docs/recogniser.md describes."""
    try:
        with np.load(path, allow_pickle=False) as file:
            names, votes = file["vote_names"].tolist(), file["votes"].astype(np.float32)
            scores = shapes.by_name(file["blendshape_names"].tolist(), file["blendshapes"])
            in_split = file["split"] == split
    except (OSError, KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"can't read stills from {path}: {error}") from None
    used = [column for column, name in enumerate(names) if name not in _FERPLUS_UNUSED]
    rows = in_split & np.isin(votes.argmax(axis=1), used)
    votes = votes[rows][:, used]
    classes = tuple(vocabulary.get(names[column]) or names[column] for column in used)
    return Stills(scores[rows], votes / votes.sum(axis=1, keepdims=True), classes)


def subject_in(record: Record) -> Subject:
    """Returns a record's tracked face as copies, so that the rest of the record can be freed."""
    return Subject(
        audio=record.samples,
        times=record.times - record.audio_delay,
        valid=record.valid.copy(),
        scores=record.scores.astype(np.float32),
        head=0 * record.head,  # A record's landmarks already face forward.
        lip_gap=record.lip_gap.copy(),
        landmarks=record.landmarks.copy(),
        crops=record.crops[:0].copy(),
        portraits=[],
    )


def read_clips(dataset: Dataset, split: str) -> list[LabelledClip]:
    """Returns the clips with a known emotion, of speakers who show more than one.

    A speaker who shows only one would teach the recogniser their face, and not the emotion.
    """
    clips = [
        LabelledClip(
            record.speaker,
            record.known_emotion,
            # The recogniser reads only the sound's length.
            dataclasses.replace(
                subject_in(record), audio=np.broadcast_to(np.float32(0), record.audio.shape)
            ),
        )
        for record in dataset.split(split)
        if record.known_emotion
    ]
    shown = collections.Counter(speaker for speaker, _ in {(c.speaker, c.emotion) for c in clips})
    are_named = max(shown.values(), default=0) > 1
    return [clip for clip in clips if shown[clip.speaker] > 1 or not are_named]


def train_recogniser(
    stills: Stills | None,
    clips: Sequence[LabelledClip],
    seed: int = 0,
    renders: Sequence[Variant] = (),
) -> ScoreRecogniser:
    """Trains both parts of a recogniser: the MLP on each frame, and the speaker-relative model."""
    named = [*(stills.classes if stills else ()), *sorted(clip.emotion for clip in clips)]
    classes = tuple(sorted(dict.fromkeys(named), key=lambda name: name != NEUTRAL))
    if len(classes) < 2:
        raise InputError(
            "a recogniser needs stills, or training clips of two or more known emotions"
        )
    pools = _frame_pools(stills, clips, classes)
    features = recogniser.frame_features(np.concatenate([scores for scores, _, _ in pools]))
    arrays = {"mean": features.mean(axis=0), "scale": features.std(axis=0) + 0.02}
    arrays["axes"] = solver.shipped().arrays["axes"]
    model = ScoreRecogniser(arrays, classes)
    shown = [_classes_shown(variant, classes) for variant in renders]
    if any((labels >= 0).any() for labels in shown):
        pools.append(_render_pool(renders, np.concatenate(shown), len(classes), seed))
    arrays |= _fit_frames(model, pools, seed)
    arrays |= _fit_relative(_clip_rows(model, clips), _render_rows(model, renders, shown))
    return model


def _classes_shown(variant: Variant, classes: tuple[str, ...]) -> Int[np.ndarray, "frames"]:
    """Returns the class whose shipped pose each frame clearly shows, or -1."""
    poses, faces = (
        (weights + weights[:, shapes.MIRROR])[:, shapes.EXPRESSIVE] / 2
        for weights in (_poses().matrix(classes), variant.weights)
    )
    sizes = np.linalg.norm(faces, axis=1)
    cosines = faces @ poses.T / (np.outer(sizes, np.linalg.norm(poses, axis=1)) + 1e-9)
    labels = np.where((cosines.max(axis=1) > 0.9) & (sizes > 0.8), cosines.argmax(axis=1), -1)
    return np.where((sizes < 0.1) & (classes[0] == NEUTRAL), 0, labels)


def _render_pool(
    renders: Sequence[Variant], labels: Int[np.ndarray, "frames"], class_count: int, seed: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Samples the same number of rendered frames from each class."""
    rng, scores = np.random.default_rng(seed), np.concatenate([one.scores for one in renders])
    by_class = (np.flatnonzero(labels == label) for label in np.unique(labels[labels >= 0]))
    rows = np.concatenate([rng.choice(rows, _RENDERS_PER_CLASS) for rows in by_class])
    return scores[rows], np.eye(class_count, dtype=np.float32)[labels[rows]], _RENDERS_PER_BATCH


def _frame_pools(
    stills: Stills | None, clips: Sequence[LabelledClip], classes: tuple[str, ...]
) -> list[tuple[np.ndarray, np.ndarray, int]]:
    """Returns each source's scores and targets, with how many of them go into a batch."""
    one_hot = np.eye(len(classes), dtype=np.float32)
    pools = []
    if stills:
        columns = one_hot[[classes.index(name) for name in stills.classes]]
        pools.append((stills.scores, stills.votes @ columns, _STILLS_PER_BATCH))
    if clips:
        scores = [clip.subject.scores[clip.subject.valid] for clip in clips]
        labels = np.repeat([classes.index(clip.emotion) for clip in clips], list(map(len, scores)))
        count = _FRAMES_PER_BATCH if stills else _STILLS_PER_BATCH
        pools.append((np.concatenate(scores), one_hot[labels], count))
    return pools


def _fit_frames(
    model: ScoreRecogniser, pools: list[tuple[np.ndarray, np.ndarray, int]], seed: int
) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(seed)
    features, targets, batches, offset = [], [], [], 0
    for scores, target, count in pools:
        features += [model.standardised(view) for view in (scores, scores[:, shapes.MIRROR])]
        targets += [target, target]
        batches.append(offset + rng.integers(2 * len(scores), size=(_STEPS, count)))
        offset += 2 * len(scores)
    parameters = mlp.initial_parameters((features[0].shape[1], *_WIDTHS, len(model.classes)), rng)
    inputs, wanted = np.concatenate(features), np.concatenate(targets)

    def loss(parameters: dict, batch: tuple) -> jax.Array:
        return optax.softmax_cross_entropy(mlp.apply_mlp(parameters, batch[0]), batch[1]).mean()

    optimiser = optax.adamw(optax.cosine_decay_schedule(4e-3, _STEPS), weight_decay=0.2)
    drawn = ((inputs[rows], wanted[rows]) for rows in np.concatenate(batches, axis=1))
    return fit(loss, parameters, optimiser, drawn, _STEPS)[0]


def _clip_rows(model: ScoreRecogniser, clips: Sequence[LabelledClip]) -> _Rows:
    """Returns a row for each window that shows a face, less its speaker's baseline."""
    parts = []
    for number, name in enumerate(sorted({clip.speaker for clip in clips})):
        own = [clip for clip in clips if clip.speaker == name]
        speaker = functools.reduce(operator.add, (model.observe(clip.subject) for clip in own))
        for clip in own:
            members = recogniser.window_frames(clip.subject)
            logits = windows.window_means(model.frame_logits(clip.subject.scores), members)
            features, seen = model.relative_features(clip.subject, speaker), members.any(axis=1)
            labels = np.full(seen.sum(), model.classes.index(clip.emotion))
            parts.append(_Rows(features[seen], logits[seen], labels, 0 * labels + number))
    return _joined(parts, model)


def _render_rows(
    model: ScoreRecogniser, renders: Sequence[Variant], shown: Sequence[np.ndarray]
) -> _Rows:
    """Returns a row for each rendered frame, as a window with its speaker's usual variation."""
    parts = []
    for variant, labels in zip(renders, shown, strict=True):
        if (used := labels >= 0).any():
            means = model.pose_features(variant.scores[used], variant.landmarks[used])
            logits = model.frame_logits(variant.scores[used])
            means -= np.average(means, axis=0, weights=model.baseline_weights(logits)[:, 0])
            parts.append(_Rows(np.hstack([means, 0 * means]), logits, labels[used], labels[used]))
    return _joined(parts, model)


def _joined(parts: Sequence[_Rows], model: ScoreRecogniser) -> _Rows:
    width = 2 * (len(model.arrays["mean"]) + model.arrays["axes"].shape[1])
    none = np.zeros(0, int)
    empty = _Rows(np.zeros((0, width)), np.zeros((0, len(model.classes))), none, none)
    return _Rows(*map(np.concatenate, zip(empty, *parts, strict=True)))


def _fit_relative(clips: _Rows, renders: _Rows) -> dict[str, np.ndarray]:
    """Fits a logistic regression, and calibrates its temperature on held-out speakers."""
    class_count, labels = clips.frame_logits.shape[1], np.append(clips.labels, renders.labels)
    features = np.concatenate([clips.features, renders.features])
    # A class that nothing shows gets no vote from here, for or against.
    shown, targets = np.unique(labels, return_inverse=True)
    counts = np.bincount(renders.labels)
    of_renders = _RENDERS_WEIGHT / (np.count_nonzero(counts) * counts[renders.labels])

    def fitted(used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        kernel = np.zeros((features.shape[1], class_count), np.float32)
        bias = np.zeros(class_count, np.float32)
        if len(shown):
            weights = np.append(used / max(used.sum(), 1), of_renders)
            kernel[:, shown], bias[shown] = logistic_regression(
                features, np.eye(len(shown))[targets], weights, _RELATIVE_PENALTY
            )
        return kernel, bias

    # With nothing to learn from, the frames keep their whole vote.
    sharpness = 1.0 if len(shown) else recogniser.FRAME_VOTE / recogniser.TRUSTED_FRAME_VOTE
    if len(folds := np.unique(clips.groups % _FOLDS)) > 1:
        logits = recogniser.TRUSTED_FRAME_VOTE * clips.frame_logits
        for out in (clips.groups % _FOLDS == fold for fold in folds):
            kernel, bias = fitted(~out)
            logits[out] += clips.features[out] @ kernel + bias
        tried, rows = np.geomspace(0.25, 4, 41), np.arange(len(logits))
        chances = [mlp.softmax(value * logits)[rows, clips.labels] for value in tried]
        sharpness = tried[np.log(chances).mean(axis=1).argmax()]
    kernel, bias = fitted(np.ones(len(clips.labels), bool))
    return {"relative": kernel, "relative_bias": bias, "sharpness": np.array(sharpness, np.float32)}
