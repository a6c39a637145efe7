"""Samples in, finished frames out: the one path that files and live streams share."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from jaxtyping import Float

from emoanim import curves
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME
from emoanim.audio.decode import Samples
from emoanim.audio.phones import Phone
from emoanim.face import eyes, gestures, landmarks, mouth
from emoanim.face.acting import Actor, GeneratedActor, SteadyActor
from emoanim.face.blending import Overlay
from emoanim.face.life import Life
from emoanim.face.motion import COLUMNS, Motion
from emoanim.face.prosody import ProsodyTracker
from emoanim.face.visemes import Sharpener
from emoanim.inference.repertoire import Repertoire
from emoanim.inference.runs import Run
from emoanim.inference.style import Style
from emoanim.model.store import StoredModel
from emoanim.timeline.spans import EASE_SECONDS, Span, strengths_at

# Nods and brows are smoothed over the past, so they hear the sound this early to keep up with it.
_STRESS_LEAD_FRAMES = 3


@dataclasses.dataclass(frozen=True, eq=False)
class Chunk:
    """Some consecutive frames. The fields are those of `Animation`."""

    times: Float[np.ndarray, "frames"]
    weights: Float[np.ndarray, "frames 52"] | None
    head: Float[np.ndarray, "frames 3"] | None
    points: Float[np.ndarray, "frames 478 3"] | None

    def __len__(self) -> int:
        return len(self.times)

    @classmethod
    def join(cls, chunks: Sequence["Chunk"]) -> "Chunk":
        fields: list[Any] = [
            None if parts[0] is None else np.concatenate(parts)
            for parts in zip(*(vars(chunk).values() for chunk in chunks), strict=True)
        ]
        return cls(*fields)


@dataclasses.dataclass(frozen=True, eq=False)
class Direction:
    """What a performance is asked for, besides its emotions."""

    fps: Fraction
    seed: int
    style: Style
    rest: Float[np.ndarray, "52"]
    repertoire: Repertoire


class Performance:
    """`spans` and `cues` may be replaced between pushes. What lasts to `seconds` doesn't fade."""

    def __init__(
        self,
        model: StoredModel,
        start_model: Callable[..., Run],
        direction: Direction,
        spans: Sequence[Span],
        seconds: float,
        cues: Sequence[Span] = (),
        phones: Sequence[Phone] = (),
    ) -> None:
        self.spans, self.cues = spans, cues
        self.has_head = bool(direction.style.head) or gestures.moves_head(cues)
        self._model, self._direction, self._seconds = model, direction, seconds
        style, repertoire = direction.style, direction.repertoire
        # A second has the same emotions in silence, which the movements of speech are scaled from.
        self.runs = [start_model(self._model_inputs) for _ in range(1 + (style.lips != 1))]
        self._prosody, self._actor = ProsodyTracker(), _actor(model, direction)
        self._life = Life(repertoire.manners, direction.seed, style.brows)
        self._overlay = Overlay() if repertoire.is_laid_over.any() else None
        self._sharpener = None
        if phones:
            clock = np.arange((phones[-1][2] + 0.5) * FRAME_RATE) / FRAME_RATE
            self._sharpener = Sharpener(phones, clock, min(style.lips, 1))
        self._unused = np.zeros(0, np.float32)  # Samples, from the next inner frame's time.
        self._inner_count = self._count = 0
        self._last_inner: np.ndarray | None = None

    @property
    def earliest_needed(self) -> float:
        """A span that ends before this time can change no frame that is still to come."""
        return (
            self._inner_count - self._model.info.config.frames_before
        ) / FRAME_RATE - EASE_SECONDS

    def push(self, samples: Samples, at_most: float = math.inf) -> Chunk:
        self.hear(samples)
        return self.settled(at_most)

    def hear(self, samples: Samples) -> None:
        for run, heard in zip(self.runs, (samples, np.zeros_like(samples)), strict=False):
            run.hear(heard)
        if self._model.info.config.output != "landmarks":
            self._unused = np.concatenate([self._unused, samples])

    def settled(self, at_most: float = math.inf) -> Chunk:
        """The frames that what it has heard settles, up to a total of `at_most`."""
        inner = self._inner_frames()
        self._inner_count += len(inner)
        if self._last_inner is not None:
            inner = np.concatenate([self._last_inner, inner])
        self._last_inner = inner[-1:]
        fps, first = self._direction.fps, self._count
        settled = math.floor((self._inner_count - 1) * fps / FRAME_RATE) + 1
        self._count = int(max(min(settled, at_most), first))
        times = np.arange(first, self._count) * fps.denominator / fps.numerator
        clock = np.arange(self._inner_count - len(inner), self._inner_count) / FRAME_RATE
        return self._chunk(curves.resample(inner, clock, times) if len(times) else inner[:0], times)

    def end_at(self, seconds: float) -> None:
        """Tells it a length that wasn't known at the start, so that the last emotion holds."""
        self._seconds = seconds
        self.spans = [span for span in self.spans if span.start < seconds]
        self.cues = [cue for cue in self.cues if cue.start < seconds]

    def finish(self, seconds: Fraction) -> Chunk:
        """The rest of the frames of a sound that lasted `seconds`."""
        total = math.ceil(seconds * self._direction.fps)
        silence = np.zeros(SAMPLE_RATE // 5, np.float32)
        chunks = [self.push(silence, total)]
        while self._count < total:
            chunks.append(self.push(silence, total))
        return Chunk.join(chunks)

    def _strengths_at(self, times: np.ndarray) -> np.ndarray:
        emotions = tuple(self._direction.repertoire.synonyms)
        strengths = strengths_at(self.spans, emotions, times, self._seconds)
        return np.minimum(strengths * self._direction.style.expression, 1)

    def _model_inputs(self, times: np.ndarray) -> np.ndarray:
        strengths = self._strengths_at(times) * ~self._direction.repertoire.is_laid_over
        return strengths[:, : len(self._model.info.emotions)]

    def _inner_frames(self) -> Float[np.ndarray, "frames columns"]:
        """At 50 a second: the rows of a `Motion`, or else displacements."""
        outputs, *quiet = (run.settled() for run in self.runs)
        if quiet:
            outputs = quiet[0] + self._direction.style.lips * (outputs - quiet[0])
        if self._model.info.config.output == "landmarks":
            return outputs
        if len(outputs) == 0:
            return np.zeros((0, COLUMNS), np.float32)
        heard = self._unused[_STRESS_LEAD_FRAMES * SAMPLES_PER_FRAME :]
        length = len(outputs) * SAMPLES_PER_FRAME
        amplitude = heard[:length].reshape(len(outputs), -1).std(axis=1)
        self._unused = self._unused[length:]
        times = (self._inner_count + np.arange(len(outputs))) / FRAME_RATE
        weights = np.clip(outputs + self._direction.rest, 0, 1)
        if self._sharpener:
            weights = self._sharpener(weights, self._inner_count)
        prosody = self._prosody(mouth.lip_gap(weights), amplitude, times)
        strengths, repertoire = self._strengths_at(times), self._direction.repertoire
        if self._overlay:
            poses = (strengths * repertoire.is_laid_over) @ repertoire.poses
            weights = self._overlay(weights, poses)
        motion = Motion.still(weights)
        self._life(motion, strengths, prosody)
        self._actor(motion, strengths, prosody)
        return motion.rows()

    def _chunk(self, rows: np.ndarray, times: np.ndarray) -> Chunk:
        if self._model.info.config.output == "landmarks":
            moves = rows.reshape(len(rows), landmarks.COUNT, 3) * landmarks.DISPLACEMENT_UNIT_MM
            return Chunk(times, None, None, self._model.constants["rest_landmarks"] + moves)
        style, seed, motion = self._direction.style, self._direction.seed, Motion.from_rows(rows)
        weights, head = mouth.without_folding(motion.weights), style.head * motion.head
        if len(times):
            if self.cues and self.has_head:
                head += gestures.head_turns(self.cues, times, self._seconds)
            blinks = 0.0 if self._actor.blinks else style.blinks
            weights = eyes.with_living_eyes(
                weights, head, times, seed, blinks, style.gaze, motion.lids, motion.gaze
            )
            weights = gestures.with_cues(weights, self.cues, times, self._seconds)
        return Chunk(times, weights, head if self.has_head else None, None)


def _actor(model: StoredModel, direction: Direction) -> Actor:
    acting, style, repertoire = model.info.acting, direction.style, direction.repertoire
    if acting is None or style.acting == 0:
        return SteadyActor(repertoire.manners, direction.seed)
    return GeneratedActor(
        acting, repertoire.manners, repertoire.poses, direction.seed, style.acting, style.blinks
    )
