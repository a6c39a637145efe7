"""Training the emotion recogniser on labelled stills and clips."""

import collections
import dataclasses
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Float

from emoanim.dataset.reader import Dataset
from emoanim.errors import InputError
from emoanim.face import shapes
from emoanim.labels import recogniser
from emoanim.labels.recogniser import ScoreRecogniser
from emoanim.labels.subject import Subject
from emoanim.timeline.vocabulary import NEUTRAL, Vocabulary

_WIDTHS = (128, 64)
_STEPS = 6000
_STILLS_PER_BATCH, _FRAMES_PER_BATCH = 232, 24
_RELATIVE_PENALTY = 0.03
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


def read_clips(dataset: Dataset, split: str) -> list[LabelledClip]:
    """The clips with a known emotion, of speakers who show more than one.

    A speaker who shows only one would teach the recogniser their face, and not the emotion.
    """
    clips = [
        LabelledClip(
            record.speaker,
            record.known_emotion,
            Subject(
                # The recogniser reads only the sound's length.
                audio=np.broadcast_to(np.float32(0), record.audio.shape),
                times=record.times - record.audio_delay,
                valid=record.valid.copy(),
                scores=record.scores.astype(np.float32),
                head=record.head.copy(),
                lip_gap=record.lip_gap.copy(),
                landmarks=record.landmarks[:0].copy(),
                crops=record.crops[:0].copy(),
                portraits=[],
            ),
        )
        for record in dataset.split(split)
        if record.known_emotion
    ]
    shown = collections.Counter(speaker for speaker, _ in {(c.speaker, c.emotion) for c in clips})
    are_named = max(shown.values(), default=0) > 1
    return [clip for clip in clips if shown[clip.speaker] > 1 or not are_named]


def train_recogniser(
    stills: Stills | None, clips: Sequence[LabelledClip], seed: int = 0
) -> ScoreRecogniser:
    named = [*(stills.classes if stills else ()), *sorted(clip.emotion for clip in clips)]
    classes = tuple(sorted(dict.fromkeys(named), key=lambda name: name != NEUTRAL))
    if len(classes) < 2:
        raise InputError(
            "a recogniser needs stills, or training clips of two or more known emotions"
        )
    pools = _frame_pools(stills, clips, classes)
    features = recogniser.frame_features(np.concatenate([scores for scores, _, _ in pools]))
    arrays = {"mean": features.mean(axis=0), "scale": features.std(axis=0) + 0.02}
    model = ScoreRecogniser(arrays, classes)
    arrays |= _fit_frames(model, pools, seed)
    arrays["relative"] = _fit_relative(model, clips)
    return model


def _frame_pools(
    stills: Stills | None, clips: Sequence[LabelledClip], classes: tuple[str, ...]
) -> list[tuple[np.ndarray, np.ndarray, int]]:
    """Scores and targets from each source, with how many of them a batch takes."""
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
    sizes = (features[0].shape[1], *_WIDTHS, len(model.classes))
    parameters = {}
    for layer in range(recogniser.LAYERS):
        kernel = rng.normal(0, sizes[layer] ** -0.5, sizes[layer : layer + 2])
        parameters[f"kernel{layer}"] = kernel.astype(np.float32)
        parameters[f"bias{layer}"] = np.zeros(sizes[layer + 1], np.float32)
    data = (np.concatenate(features), np.concatenate(targets), np.concatenate(batches, axis=1))
    return jax.device_get(_descend(parameters, *data))


@jax.jit
def _descend(parameters: dict, features: jax.Array, targets: jax.Array, batches: jax.Array) -> dict:
    optimiser = optax.adamw(optax.cosine_decay_schedule(4e-3, _STEPS), weight_decay=0.2)

    def loss(parameters: dict, rows: jax.Array) -> jax.Array:
        logits = recogniser.frame_network(parameters, features[rows])
        return optax.softmax_cross_entropy(logits, targets[rows]).mean()

    def step(carry: tuple, rows: jax.Array) -> tuple:
        parameters, state = carry
        updates, state = optimiser.update(jax.grad(loss)(parameters, rows), state, parameters)
        return (optax.apply_updates(parameters, updates), state), None

    return jax.lax.scan(step, (parameters, optimiser.init(parameters)), batches)[0][0]


def _fit_relative(model: ScoreRecogniser, clips: Sequence[LabelledClip]) -> np.ndarray:
    """Logistic regression on each window less its speaker's mean."""
    width = 2 * len(model.arrays["mean"])
    if not clips:
        return np.zeros((width, len(model.classes)), np.float32)
    by_clip = [model.window_features(clip.subject) for clip in clips]
    speakers, labels = (
        np.repeat(column, list(map(len, by_clip)))
        for column in ([c.speaker for c in clips], [model.classes.index(c.emotion) for c in clips])
    )
    features = np.concatenate(by_clip)
    seen = features.any(axis=1)
    features, speakers, labels = features[seen], speakers[seen], labels[seen]
    for speaker in np.unique(speakers):
        features[speakers == speaker] -= features[speakers == speaker].mean(axis=0)
    # A class that no clip shows gets no vote from here, for or against.
    shown, labels = np.unique(labels, return_inverse=True)
    kernel = np.zeros((width, len(model.classes)), np.float32)
    kernel[:, shown] = _regress(
        features.astype(np.float32), np.eye(len(shown), dtype=np.float32)[labels]
    )
    return kernel


@jax.jit
def _regress(features: jax.Array, targets: jax.Array) -> jax.Array:
    optimiser = optax.adam(optax.cosine_decay_schedule(0.03, 500))

    def loss(kernel: jax.Array) -> jax.Array:
        fit = optax.softmax_cross_entropy(features @ kernel, targets).mean()
        return fit + _RELATIVE_PENALTY / 2 * (kernel**2).sum()

    def step(_: jax.Array, carry: tuple) -> tuple:
        updates, state = optimiser.update(jax.grad(loss)(carry[0]), carry[1])
        return carry[0] + updates, state

    kernel = jnp.zeros((features.shape[1], targets.shape[1]))
    return jax.lax.fori_loop(0, 500, step, (kernel, optimiser.init(kernel)))[0]
