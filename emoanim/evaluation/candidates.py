"""What gets scored: models, ONNX files, folders of curves, two baselines, and the labels."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from emoanim import curves
from emoanim.audio import activity
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE
from emoanim.dataset.record import Record
from emoanim.errors import InputError
from emoanim.face import landmarks, mouth, shapes
from emoanim.inference.animation import Animation
from emoanim.inference.animator import Animator
from emoanim.inference.onnx_face import OnnxFace
from emoanim.inference.style import BARE
from emoanim.timeline.spans import Span

LABELS = "labels"
CURVE_ENDINGS = (".json", ".a2f.json", ".npz", ".csv", ".livelink.csv", ".npy")
_LOUDEST_GAP_MM = 14.0
_SEEDS = 0, 1


class Sample(NamedTuple):
    """One whole animation of a record, with its generated motion."""

    weights: np.ndarray
    head: np.ndarray | None


@dataclasses.dataclass(frozen=True, eq=False)
class Candidate:
    """Anything that can be scored: it predicts a face for each record."""

    name: str
    # Weights or points at 50 frames a second, for a record's sound and a timeline.
    predict: Callable[[Record, Sequence[Span]], np.ndarray]
    animator: Animator | None = None
    # Whole performances of a record, with any generated motion, each from another seed.
    samples: Callable[[Record], list[Sample]] = lambda _: []


def of_model(name: str, animator: Animator) -> Candidate:
    looks = {emotion: look.strength for emotion, look in animator.model.info.looks.items()}

    def animated(record: Record, spans: Sequence[Span], **options: Any) -> Animation:
        known = _timeline(record, spans, animator.emotions, looks)
        return animator.animate(
            record.audio, known, fps=FRAME_RATE, sample_rate=SAMPLE_RATE, **options
        )

    def samples(record: Record) -> list[Sample]:
        made = (animated(record, record.spans, seed=seed) for seed in _SEEDS)
        return [Sample(animation.values, animation.head) for animation in made]

    return Candidate(name, lambda *both: animated(*both, style=BARE).values, animator, samples)


def of_onnx(name: str, face: OnnxFace) -> Candidate:
    """The file's generated motion can't be turned off, so all of its scores include that."""
    facts, made = face.metadata, dict[tuple[Record, str, int], Sample]()

    def animated(record: Record, spans: Sequence[Span], seed: int = _SEEDS[0]) -> Sample:
        known = _timeline(record, spans, facts.emotions, facts.look_strengths)
        if (key := (record, repr([span for span in known if span.strengths]), seed)) not in made:
            if any(earlier is not record for earlier, *_ in made):
                made.clear()
            made[key] = Sample(*face.animate(record.samples, known, seed))
        return made[key]

    def samples(record: Record) -> list[Sample]:
        return [animated(record, record.spans, seed) for seed in _SEEDS]

    return Candidate(name, lambda *both: animated(*both).weights, samples=samples)


def _timeline(
    record: Record, spans: Sequence[Span], emotions: Sequence[str], looks: Mapping[str, float]
) -> list[Span]:
    """Returns the spans that a model can show. `looks` holds each `Look.strength` that it has."""

    def of_pose(emotion: str, strength: float) -> float:
        """A model that took a pose from video shows it whole at 1, whatever the data's strength."""
        return min(strength / looks[emotion], 1.0) if emotion in looks else strength

    return [
        Span(span.start, end, {name: of_pose(name, s) for name, s in span.strengths.items()})
        for span in spans
        if span.strengths.keys() <= set(emotions)
        and (end := min(span.end, record.seconds)) > span.start
    ]


def of_curves(name: str, folder: Path, paths: Iterable[str]) -> Candidate:
    """Makes a candidate of any tool's curves, in files that are named after the clips."""
    found = {path: _curves_file(folder, path) for path in paths}

    @functools.lru_cache(maxsize=1)  # A long clip's records follow one another.
    def whole(path: str) -> list[np.ndarray | None]:
        frames = Animation.load(found[path])
        clock = np.arange(math.ceil(frames.sound.seconds * FRAME_RATE)) / FRAME_RATE
        parts = frames.values, frames.head
        return [None if a is None else curves.resample(a, frames.times, clock) for a in parts]

    def sample(record: Record) -> Sample:
        first = round(record.start * FRAME_RATE)
        rows = np.arange(first, first + _frame_count(record))
        parts: Any = (a if a is None else a.take(rows, 0, mode="clip") for a in whole(record.path))
        return Sample(*parts)

    return Candidate(name, lambda record, _: sample(record).weights, samples=lambda r: [sample(r)])


def _curves_file(folder: Path, clip: str) -> Path:
    inner = PurePosixPath(clip.partition("://")[2] or clip).with_suffix("")
    stem = folder / inner.as_posix().lstrip("/")
    for ending in CURVE_ENDINGS:
        if (path := stem.with_name(stem.name + ending)).is_file():
            return path
    raise InputError(f"{folder} is no model, and has no curves for {clip}, such as {stem}.json")


def baselines() -> list[Candidate]:
    return [
        Candidate("loudness", _by_loudness),
        Candidate("still", _still),
        Candidate(
            LABELS, lambda record, _: _tracked(record).weights, samples=lambda r: [_tracked(r)]
        ),
    ]


def lip_gap(values: np.ndarray) -> np.ndarray:
    """Returns the lip gap in millimetres, from weights or from landmarks."""
    is_points = values.ndim == 3
    return landmarks.distance(values, landmarks.LIP_MIDDLES) if is_points else mouth.lip_gap(values)


def _frame_count(record: Record) -> int:
    return math.ceil(len(record.audio) * FRAME_RATE / SAMPLE_RATE)


def _still(record: Record, _: Sequence[Span]) -> np.ndarray:
    return np.zeros((_frame_count(record), len(shapes.NAMES)), np.float32)


def _by_loudness(record: Record, spans: Sequence[Span]) -> np.ndarray:
    """Predicts a jaw that follows the root of the sound's amplitude, smoothed over 100 ms."""
    level = np.pad(10 ** (activity.loudness_db(record.samples) / 40), 2, "edge")
    level = np.convolve(level, np.ones(5) / 5, "valid")[: _frame_count(record)]
    gap = _LOUDEST_GAP_MM * (level - level.min()) / max(np.ptp(level), 1e-9)
    return mouth.with_lip_gap(_still(record, spans)[: len(gap)], gap)


def _tracked(record: Record) -> Sample:
    clock, times = np.arange(_frame_count(record)) / FRAME_RATE, record.times[record.valid]
    parts = (a[record.valid].astype(np.float32) for a in (record.weights, record.head))
    return Sample(*(curves.resample(part, times, clock) for part in parts))
