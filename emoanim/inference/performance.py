"""Samples in, finished frames out: the one path that files and live streams share.

A `Performance` is one animation in progress. Its runner puts the samples through the network, and
`pull_together` then adds the generated motion, resamples to the frame rate, and applies the cues.
"""

import collections
import copy
import dataclasses
import math
import weakref
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from jaxtyping import Float

from emoanim import curves
from emoanim.audio.clock import FRAME_RATE, SAMPLES_PER_FRAME
from emoanim.audio.decode import Samples
from emoanim.audio.phones import Phone
from emoanim.face import blending, eyes, gestures, landmarks, mouth, shapes
from emoanim.face.acting import Actor, GeneratedActor, SteadyActor
from emoanim.face.head import HeadMotion
from emoanim.face.motion import FrameBatch, Motion, MotionState
from emoanim.face.prosody import track_prosody
from emoanim.face.visemes import Sharpener
from emoanim.inference.emotion_set import EmotionSet
from emoanim.inference.runners import CausalRunner, Runner
from emoanim.inference.style import Style
from emoanim.model.store import StoredModel
from emoanim.timeline.spans import EASE_SECONDS, Span, strengths_at

# Nods and brows are smoothed over the past, so they hear the sound this early to keep up with it.
_STRESS_LEAD_FRAMES = 3
_SPARE_FRAMES = 6  # Of silence after a sound, for that lead, the emotions' and interpolation.
_SKIPPED_AT_ONCE = 2000  # Frames. The search for each blink goes over all that it is given.
_Outputs = Float[np.ndarray, "frames outputs"]


@dataclasses.dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive frames of a stream or an excerpt. `len` gives their number.

    Attributes:
        times: Seconds from the start of the sound.
        weights: The ARKit blendshape weights from 0 to 1, or None from a model of landmarks.
        head: Yaw, pitch and roll in degrees, or None if the head doesn't move.
        points: MediaPipe's landmarks in millimetres, from a model of landmarks.
    """

    times: Float[np.ndarray, "frames"]
    weights: Float[np.ndarray, "frames 52"] | None
    head: Float[np.ndarray, "frames 3"] | None
    points: Float[np.ndarray, "frames 478 3"] | None

    def __len__(self) -> int:
        return len(self.times)

    def part(self, frames: slice) -> "Chunk":
        """Returns some of its frames."""
        fields: list[Any] = [None if rows is None else rows[frames] for rows in vars(self).values()]
        return Chunk(*fields)

    @classmethod
    def join(cls, chunks: Sequence["Chunk"]) -> "Chunk":
        """Returns the frames of `chunks`, one after another."""
        fields: list[Any] = [
            None if parts[0] is None else np.concatenate(parts)
            for parts in zip(*(vars(chunk).values() for chunk in chunks), strict=True)
        ]
        return cls(*fields)


@dataclasses.dataclass(frozen=True, eq=False)
class AnimationOptions:
    """The checked arguments of `animate` or `stream`, besides the sound and the timeline."""

    fps: Fraction
    seed: int
    style: Style
    rest: Float[np.ndarray, "52"]
    emotions: EmotionSet


class Performance:
    """One animation in progress. Its `spans` and `cues` may be replaced between calls.

    Args:
        start_runner: Makes a runner of the network, from a function that gives the emotions.
        seconds: The sound's length. A span that lasts that long doesn't fade at its end.
        state: To start in the middle of a sound, from `state_after`.
    """

    def __init__(
        self,
        model: StoredModel,
        start_runner: Callable[..., Runner],
        options: AnimationOptions,
        spans: Sequence[Span],
        seconds: float,
        cues: Sequence[Span] = (),
        phones: Sequence[Phone] = (),
        state: MotionState | None = None,
    ) -> None:
        self._state = copy.deepcopy(state) or MotionState(options.seed)
        self._first = first = self._state.frame
        self.spans, self.cues = spans, cues
        self.has_head = bool(options.style.head) or gestures.moves_head(cues)
        self._model, self._options, self._seconds = model, options, seconds
        self._gives_landmarks = model.info.config.output == "landmarks"
        # To scale the movements of speech, a second runner has the same emotions in silence.
        runner_count = 1 + (options.style.lips != 1)
        # Without a reference cycle, a dropped performance frees its caches at once. The lambda
        # is needed, since a method taken from the proxy would hold the performance itself.
        weak = weakref.proxy(self)
        self.runners = [
            start_runner(lambda times: weak._model_inputs(times)) for _ in range(runner_count)
        ]
        self._actor = _actor(model, options)
        self._head_motion = HeadMotion(options.emotions.traits, options.style.brows)
        self.sharpen(phones)
        self._unused = np.zeros(0, np.float32)  # Samples, from the time of the state's frame.
        self._given = math.ceil(first * options.fps / FRAME_RATE)  # Frames, at the options' rate.
        self._total: float = math.inf

    @property
    def earliest_needed(self) -> float:
        """A span that ends before this time can change no frame that is still to come."""
        frames_before = self._model.info.config.frames_before
        return (self._state.frame - frames_before) / FRAME_RATE - EASE_SECONDS

    @property
    def is_causal(self) -> bool:
        """Whether its network runs in steps, which it can share with other performances."""
        return isinstance(self.runners[0], CausalRunner)

    @property
    def steps_due(self) -> int:
        """How many steps of a causal network its samples are waiting for."""
        runner = self.runners[0]
        return runner.steps_due if isinstance(runner, CausalRunner) else 0

    def sharpen(self, phones: Sequence[Phone]) -> None:
        """Makes sure of these phones in the frames to come, in place of any earlier ones."""
        start = max(int(self.earliest_needed * FRAME_RATE), self._first)
        strength = min(self._options.style.lips, 1)
        self._sharpener = Sharpener(phones, start, strength) if phones else None

    def feed(self, samples: Samples) -> None:
        """Takes the next samples, at 16 kHz."""
        self.runners[0].feed(samples)
        for silent in self.runners[1:]:
            silent.feed(np.zeros_like(samples))
        if not self._gives_landmarks:
            self._unused = np.concatenate([self._unused, samples])

    def pull(self) -> Chunk:
        """Returns the new frames that no later sound can change."""
        return pull_together([self])[0]

    def end(self, seconds: Fraction) -> None:
        """Ends a sound that lasted `seconds`, so that the next `pull` gives all its last frames."""
        if self._seconds == math.inf:  # Only now can a stream's last emotion be told to hold.
            self._seconds = float(seconds)
            self.spans = [span for span in self.spans if span.start < self._seconds]
            self.cues = [cue for cue in self.cues if cue.start < self._seconds]
        self._total = math.ceil(seconds * self._options.fps)
        config = self._model.info.config
        waiting = config.frames_after
        if not config.is_causal:
            waiting = config.window_frames - config.frames_before
        self.feed(np.zeros((waiting + _SPARE_FRAMES) * SAMPLES_PER_FRAME, np.float32))

    def _strengths_at(self, times: np.ndarray) -> np.ndarray:
        strengths = strengths_at(self.spans, self._options.emotions.names, times, self._seconds)
        return np.minimum(strengths * self._options.style.expression, 1)

    def _model_inputs(self, times: np.ndarray) -> np.ndarray:
        strengths = self._strengths_at(times + self._first / FRAME_RATE)
        strengths = strengths * ~self._options.emotions.is_laid_over
        return strengths[:, : len(self._model.info.emotions)]

    def _network_outputs(self) -> _Outputs:
        outputs, *silent = (runner.pull() for runner in self.runners)
        if silent:
            outputs = silent[0] + self._options.style.lips * (outputs - silent[0])
        if self._gives_landmarks:
            return outputs
        weights = (outputs + self._options.rest).clip(0, 1)
        if self._sharpener and len(weights):
            return self._sharpener(weights, self._state.frame)
        return weights

    def _take_samples(self, count: int) -> Samples:
        """Returns the samples whose loudness the next `count` frames follow."""
        taken = _early_samples(self._unused, count)
        self._unused = self._unused[count * SAMPLES_PER_FRAME :]
        return taken

    def _take_times(self) -> Float[np.ndarray, "frames"]:
        """Returns the times of the frames, at the options' rate, that can now be made."""
        numerator, denominator = self._options.fps.as_integer_ratio()
        ready = (self._state.frame - 1) * numerator // (FRAME_RATE * denominator) + 1
        first, self._given = self._given, int(max(min(ready, self._total), self._given))
        return np.arange(first, self._given) * denominator / numerator

    def _no_frames(self) -> Chunk:
        if self._gives_landmarks:
            return Chunk(np.zeros(0), None, None, np.zeros((0, landmarks.COUNT, 3), np.float32))
        weights, head = (np.zeros((0, width), np.float32) for width in (len(shapes.NAMES), 3))
        return Chunk(np.zeros(0), weights, head if self.has_head else None, None)


def step_together(performances: Iterable[Performance]) -> None:
    """Runs one step of each causal network that has one due. Those of one model share a call."""
    by_model = collections.defaultdict(list)
    for runner in (runner for each in performances for runner in each.runners):
        if isinstance(runner, CausalRunner) and runner.steps_due:
            by_model[runner.step].append(runner)
    for step, runners in by_model.items():
        step(runners)


def pull_together(performances: Sequence[Performance]) -> list[Chunk]:
    """Returns each one's `pull()`. Those with the same emotions and style share one batch."""
    groups: dict[tuple, dict[Performance, np.ndarray]] = collections.defaultdict(dict)
    for each in performances:
        if len(outputs := each._network_outputs()):
            groups[each._options.emotions, each._options.style][each] = outputs
    chunks: dict[Performance, Chunk] = {}
    for group in groups.values():
        chunks |= _chunks(list(group), list(group.values()))
    return [chunks.get(each) or each._no_frames() for each in performances]


def state_after(
    amplitude: Float[np.ndarray, "frames"], model: StoredModel, options: AnimationOptions
) -> MotionState:
    """Returns the state from which a performance can start after these `amplitudes` of its sound.

    Only the blinks need it: each waits on the one before and on pauses, so no recent sound decides
    when the next is due.
    """
    state, actor = MotionState(options.seed), _actor(model, options)
    for first in range(0, len(amplitude), _SKIPPED_AT_ONCE):
        part = amplitude[first : first + _SKIPPED_AT_ONCE]
        batch = FrameBatch.advance([state], [len(part)])
        still = Motion.still(np.zeros((len(part), len(shapes.NAMES)), np.float32))
        neutral = np.zeros((len(part), len(options.emotions.names)), np.float32)
        actor(still, neutral, track_prosody(np.zeros(len(part)), part, batch), batch)
    return state


def amplitudes(samples: Samples, count: int) -> Float[np.ndarray, "frames"]:
    """Returns the amplitude that prosody follows, for the first `count` frames of `samples`."""
    return _amplitude(_early_samples(samples, count))


def _early_samples(samples: Samples, count: int) -> Samples:
    return samples[_STRESS_LEAD_FRAMES * SAMPLES_PER_FRAME :][: count * SAMPLES_PER_FRAME]


def _amplitude(samples: Samples) -> Float[np.ndarray, "frames"]:
    return samples.reshape(-1, SAMPLES_PER_FRAME).std(axis=1)


def _chunks(group: list[Performance], outputs: list[np.ndarray]) -> dict[Performance, Chunk]:
    """Turns the network's outputs, at 50 a second, into each one's frames at its own rate."""
    batch = FrameBatch.advance([each._state for each in group], [len(rows) for rows in outputs])
    rows = np.concatenate(outputs)
    if not group[0]._gives_landmarks:
        rows = _with_generated_motion(group, rows, batch)
    # A frame may fall between the last row of the batch before and the first of this one.
    rows, places = batch.with_history("resampling", rows, 1)
    offsets = {
        each: places[own.stop - 1] - (each._state.frame - 1)
        for each, own in zip(group, batch.slices, strict=True)
    }
    times = {each: due for each in group if len(due := each._take_times())}
    if not times:
        return {}
    states, counts = [each._state for each in times], [len(due) for due in times.values()]
    batch = FrameBatch(states, counts, np.concatenate(list(times.values())))
    at = batch.times * FRAME_RATE + batch.per_frame([offsets[each] for each in times])
    rows = curves.resample(rows, np.arange(float(len(rows))), at)
    finish = _landmark_chunks if group[0]._gives_landmarks else _with_eyes_and_cues
    return dict(zip(times, finish(list(times), rows, batch), strict=True))


def _with_generated_motion(
    group: list[Performance], weights: Float[np.ndarray, "frames 52"], batch: FrameBatch
) -> Float[np.ndarray, "frames columns"]:
    """Adds the user's own poses, the head's motion and the acting, as the rows of a `Motion`."""
    lead, parts = group[0], list(zip(group, batch.slices, strict=True))
    samples = np.concatenate([each._take_samples(own.stop - own.start) for each, own in parts])
    strengths = np.concatenate([each._strengths_at(batch.times[own]) for each, own in parts])
    prosody = track_prosody(mouth.lip_gap(weights), _amplitude(samples), batch)
    if (emotions := lead._options.emotions).is_laid_over.any():
        poses = (strengths * emotions.is_laid_over) @ emotions.poses
        weights = blending.overlay(weights, poses, batch)
    motion = Motion.still(weights)
    lead._head_motion(motion, strengths, prosody, batch)
    lead._actor(motion, strengths, prosody, batch)
    return motion.rows()


def _with_eyes_and_cues(
    group: list[Performance], rows: Float[np.ndarray, "frames columns"], batch: FrameBatch
) -> list[Chunk]:
    style, motion = group[0]._options.style, Motion.from_rows(rows)
    weights, head = mouth.without_folding(motion.weights), style.head * motion.head
    parts = list(zip(group, batch.slices, strict=True))
    for each, own in parts:
        if each.cues and each.has_head:
            head[own] += gestures.head_turns(each.cues, batch.times[own], each._seconds)
    blinks = 0.0 if group[0]._actor.blinks else style.blinks
    weights = eyes.with_eye_motion(
        weights, head, batch, blinks, style.gaze, motion.lids, motion.gaze
    )
    return [
        Chunk(
            batch.times[own],
            gestures.with_cues(weights[own], each.cues, batch.times[own], each._seconds),
            head[own] if each.has_head else None,
            None,
        )
        for each, own in parts
    ]


def _landmark_chunks(group: list[Performance], rows: _Outputs, batch: FrameBatch) -> list[Chunk]:
    moves = rows.reshape(len(rows), landmarks.COUNT, 3) * landmarks.DISPLACEMENT_UNIT_MM
    points = group[0]._model.constants["rest_landmarks"] + moves
    return [Chunk(batch.times[own], None, None, points[own]) for own in batch.slices]


def _actor(model: StoredModel, options: AnimationOptions) -> Actor:
    acting, style, emotions = model.info.acting, options.style, options.emotions
    if acting is None or style.acting == 0:
        return SteadyActor(emotions.traits)
    return GeneratedActor(acting, emotions.traits, emotions.poses, style.acting, style.blinks)
