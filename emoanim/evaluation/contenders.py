"""What gets scored: models, folders of curves, two baselines, and the labels themselves."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from emoanim import curves
from emoanim.audio import activity
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE
from emoanim.dataset.record import Record
from emoanim.errors import InputError
from emoanim.face import landmarks, mouth, shapes
from emoanim.inference.animation import Animation
from emoanim.inference.animator import Animator
from emoanim.inference.style import BARE
from emoanim.timeline.spans import Span

LABELS = "labels"
CURVE_ENDINGS = (".json", ".a2f.json", ".npz", ".csv", ".livelink.csv", ".npy")
_LOUDEST_GAP_MM = 14.0


@dataclasses.dataclass(frozen=True, eq=False)
class Contender:
    name: str
    # Weights or points at 50 frames a second, for a record's sound and a timeline.
    perform: Callable[[Record, Sequence[Span]], np.ndarray]
    animator: Animator | None = None


def of_model(name: str, animator: Animator) -> Contender:
    def perform(record: Record, spans: Sequence[Span]) -> np.ndarray:
        known = [
            Span(span.start, end, span.strengths)
            for span in spans
            if span.strengths.keys() <= set(animator.emotions)
            and (end := min(span.end, record.seconds)) > span.start
        ]
        return animator.animate(
            record.audio, known, fps=FRAME_RATE, sample_rate=SAMPLE_RATE, style=BARE
        ).values

    return Contender(name, perform, animator)


def of_curves(name: str, folder: Path, paths: Iterable[str]) -> Contender:
    """Any tool's curves, in a file for each clip that has the clip's path with another ending."""
    found = {path: _curves_file(folder, path) for path in paths}

    @functools.lru_cache(maxsize=1)  # A long clip's records follow one another.
    def whole(path: str) -> np.ndarray:
        frames = Animation.load(found[path])
        clock = np.arange(math.ceil(frames.sound.seconds * FRAME_RATE)) / FRAME_RATE
        return curves.resample(frames.values, frames.times, clock)

    def perform(record: Record, _: Sequence[Span]) -> np.ndarray:
        first = round(record.start * FRAME_RATE)
        rows = np.arange(first, first + _frame_count(record))
        return whole(record.path).take(rows, axis=0, mode="clip")

    return Contender(name, perform)


def _curves_file(folder: Path, clip: str) -> Path:
    stem = folder / PurePosixPath(clip.partition("://")[2] or clip).with_suffix(
        ""
    ).as_posix().lstrip("/")
    for ending in CURVE_ENDINGS:
        if (path := stem.with_name(stem.name + ending)).is_file():
            return path
    raise InputError(f"{folder} is no model, and has no curves for {clip}, such as {stem}.json")


def baselines() -> list[Contender]:
    return [
        Contender("loudness", _by_loudness),
        Contender("still", _still),
        Contender(LABELS, _labels),
    ]


def lip_gap(values: np.ndarray) -> np.ndarray:
    """Of weights, or of points."""
    is_points = values.ndim == 3
    return landmarks.distance(values, landmarks.LIP_MIDDLES) if is_points else mouth.lip_gap(values)


def _frame_count(record: Record) -> int:
    return math.ceil(len(record.audio) * FRAME_RATE / SAMPLE_RATE)


def _still(record: Record, _: Sequence[Span]) -> np.ndarray:
    return np.zeros((_frame_count(record), len(shapes.NAMES)), np.float32)


def _by_loudness(record: Record, spans: Sequence[Span]) -> np.ndarray:
    """The jaw follows the root of the sound's amplitude, smoothed over 100 ms."""
    level = np.pad(10 ** (activity.loudness_db(record.samples) / 40), 2, "edge")
    level = np.convolve(level, np.ones(5) / 5, "valid")[: _frame_count(record)]
    gap = _LOUDEST_GAP_MM * (level - level.min()) / max(np.ptp(level), 1e-9)
    return mouth.with_lip_gap(_still(record, spans)[: len(gap)], gap)


def _labels(record: Record, _: Sequence[Span]) -> np.ndarray:
    clock = np.arange(_frame_count(record)) / FRAME_RATE
    return curves.resample(
        record.weights[record.valid].astype(np.float32), record.times[record.valid], clock
    )
