"""Feeding one sound to the face's step, a block at a time: samples in, 50 frames a second out."""

import collections
import copy
import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from emoanim.audio.clock import FRAME_RATE, SAMPLES_PER_FRAME
from emoanim.audio.decode import Samples
from emoanim.audio.phones import Phone
from emoanim.face import visemes
from emoanim.inference.blocks import Block, Blocking
from emoanim.inference.style import Style
from emoanim.timeline.spans import EASE_SECONDS, Span, strengths_at

Rows = Float[np.ndarray, "frames columns"]  # The weights or landmarks, and then the head's angles.
# Streams that step together are padded to one of these counts, and each is compiled once.
BATCH_SIZES = (1, 4, 16)
_PHONES_MARGIN_FRAMES = 25  # More than a phone reaches, as its shape blends with its neighbours'.


@dataclasses.dataclass(frozen=True, eq=False)
class Direction:
    """What stays the same through one animation."""

    emotions: tuple[str, ...]
    seed: int
    style: Style
    rest: Float[np.ndarray, "52"]


class Runner:
    """Holds one animation's state, and the samples that the step has yet to take.

    It replaces its arrays and never changes them, so `copy.copy` gives a runner of its own.

    Attributes:
        spans: The emotions, which may be replaced for the time after the samples so far.
        seconds: The sound's length, if it is known. A span that lasts that long doesn't fade.
        first: The frame at which its sound starts. Only frame 0 is preceded by a warm-up.
    """

    def __init__(
        self,
        predictor: Any,
        blocking: Blocking,
        direction: Direction,
        spans: Sequence[Span] = (),
        seconds: float = math.inf,
        first: int = 0,
    ) -> None:
        self.predictor, self.blocking, self._direction = predictor, blocking, direction
        self.spans, self.seconds, self.first = spans, seconds, first
        self._fixed = predictor.fixed_inputs(direction.style, direction.seed, direction.rest)
        self._state = predictor.first_state()
        self._next, self._stop = first or -blocking.warm_up_frames, math.inf
        silence = blocking.samples_before + (first - self._next) * SAMPLES_PER_FRAME
        self._held = np.zeros(silence, np.float32)
        self._phones, self._phones_from = np.zeros((0, visemes.CONSTRAINTS), np.float32), 0
        self._warm_key: tuple = ()
        self._ready: tuple[tuple[Any, slice], ...] = ()

    @property
    def earliest_needed(self) -> float:
        """A span that ends before this time can change no frame that is still to come."""
        return (self._next - self.blocking.emotions_before) / FRAME_RATE - EASE_SECONDS

    @property
    def frames_heard(self) -> int:
        """How many whole frames of sound it has been fed, counted from frame 0."""
        return self._next + (len(self._held) - self.blocking.samples_before) // SAMPLES_PER_FRAME

    @property
    def steps_due(self) -> int:
        return -(-self._frames_due // self.blocking.frames)

    def feed(self, samples: Samples) -> None:
        """Takes the next samples, at 16 kHz."""
        self._held = np.concatenate([self._held, samples], dtype=np.float32)

    def set_phones(self, phones: Sequence[Phone]) -> None:
        """Enforces these phones in the frames to come, in place of any earlier ones."""
        self._phones_from = max(self._next - _PHONES_MARGIN_FRAMES, 0)
        stop = phones[-1][2] * FRAME_RATE + _PHONES_MARGIN_FRAMES if phones else 0
        times = np.arange(self._phones_from, stop) / FRAME_RATE
        strength = min(self._direction.style.lips, 1)
        self._phones = (
            visemes.constraints(phones, times, strength) if len(times) else self._phones[:0]
        )

    def end(self, stop: int) -> None:
        """Makes every frame before number `stop` due, with silence after the samples so far."""
        self._stop = stop

    def inputs(self) -> tuple[Any, Block]:
        """Returns the state and the block of the next step."""
        if self._next == -self.blocking.warm_up_frames and self.blocking.silent_frames:
            self._skip_warm_up()
        shape, first = self.blocking, self._next
        times = np.arange(
            first - shape.emotions_before, first + shape.frames + shape.emotions_after
        )
        block = Block(
            _padded(self._held, 0, shape.samples),
            strengths_at(self.spans, self._direction.emotions, times / FRAME_RATE, self.seconds),
            _padded(self._phones, first - self._phones_from, shape.frames),
            np.int32(first),
            np.int32(min(self._frames_due, shape.frames)),
            *self._fixed,
        )
        return self._state, block

    def advance(self, block: Block, state: Any, *fields: Any) -> None:
        """Takes the results of the step on `block`."""
        count = int(block.count)
        self._ready += ((fields, slice(max(-self._next, 0), count)),)
        self._move_on(state, count)
        if (
            self._warm_key
            and self._next == self.blocking.silent_frames - self.blocking.warm_up_frames
        ):
            self.predictor.keep_warm_state(self._warm_key, state)

    def catch_up(self) -> None:
        """Starts every step that is due. They run in the background until `pull` needs them."""
        while self._frames_due:
            state, block = self.inputs()
            self.advance(block, *self.predictor.step([(state, block)])[0])

    def pull(self) -> Rows:
        """Returns the new frames that no later sound can change."""
        self.catch_up()
        parts = [np.concatenate(fields, axis=1)[real] for fields, real in self._ready]
        self._ready, self._held = (), self._held.copy()  # A view would keep all that was heard.
        return np.concatenate([np.zeros((0, self.predictor.face.outputs + 3), np.float32), *parts])

    def _move_on(self, state: Any, frames: int) -> None:
        self._state, self._next = state, self._next + frames
        self._held = self._held[frames * SAMPLES_PER_FRAME :]

    def _skip_warm_up(self) -> None:
        """Takes the warmed state of an earlier stream that opened with the same emotions."""
        opening = strengths_at(self.spans, self._direction.emotions, np.array([-1.0]), self.seconds)
        self._warm_key = self.blocking, self._direction.style.expression, opening.tobytes()
        if (state := self.predictor.warm_states.get(self._warm_key)) is not None:
            self._move_on(state, self.blocking.silent_frames)

    @property
    def _frames_due(self) -> int:
        if self._stop != math.inf:
            return max(int(self._stop) - self._next, 0)
        shape = self.blocking
        spare = len(self._held) - shape.samples_before - shape.samples_after
        due = max(spare // SAMPLES_PER_FRAME, 0)
        return due - due % shape.frames if shape.is_rigid else due


def step_together(runners: Iterable[Runner]) -> dict[Runner, Exception]:
    """Runs one step of each runner that has one due, in batches. Returns those that failed."""
    groups, failures = collections.defaultdict(list), dict[Runner, Exception]()
    for runner in runners:
        if runner.steps_due:
            groups[runner.predictor, runner.blocking].append(runner)
    for group in groups.values():
        while group:  # Two small batches cost less than a large one that is half padding.
            size = BATCH_SIZES[-1] if 2 * len(group) > BATCH_SIZES[-1] else BATCH_SIZES[-2]
            failures |= _step_batch(group[:size])
            del group[:size]
    return failures


def _step_batch(runners: Sequence[Runner]) -> dict[Runner, Exception]:
    try:
        inputs = [runner.inputs() for runner in runners]
        results = [[*map(np.asarray, parts)] for parts in runners[0].predictor.step(inputs)]
    except Exception as error:
        if len(runners) == 1:
            return {runners[0]: error}
        # One of them is at fault, and the others mustn't fail with it.
        return {each: e for runner in runners for each, e in _step_batch([runner]).items()}
    for runner, (_, block), result in zip(runners, inputs, results, strict=True):
        runner.advance(block, *result)
    return {}


def _padded(rows: np.ndarray, start: int, length: int) -> np.ndarray:
    """Returns `length` rows from `start`, with zeros wherever `rows` has none."""
    part = rows[max(start, 0) : max(start + length, 0)]
    if len(part) == length:
        return part
    result = np.zeros((length, *rows.shape[1:]), np.float32)
    if len(part):
        result[max(-start, 0) :][: len(part)] = part
    return result


class EagerRunner:
    """Pulls a runner's frames almost to the end of its sound, by assuming that silence follows.

    The long look-ahead would otherwise hold back a clause's last words until the next clause.
    A copy of the runner hears the silence, and its frames fade into the true ones in the pause.
    """

    _HELD_FRAMES = 4  # An emotion at the start of the next sound eases into these.
    _FADE_OUT = np.linspace(1, 0, 7, dtype=np.float32)[1:-1, None]

    def __init__(self, runner: Runner) -> None:
        self._runner, self._sure, self._given = runner, 0, 0  # Counts of frames.
        self._guessed: Rows | None = None

    def pull(self) -> Rows:
        first, sure, fade = self._sure, self._runner.pull(), len(self._FADE_OUT)
        self._sure += len(sure)
        stop = max(self._runner.frames_heard - self._HELD_FRAMES, self._sure, self._given)
        guess = copy.copy(self._runner)
        guess.end(stop + fade)
        rows = np.concatenate([sure, guess.pull()])[self._given - first :]
        count = stop - self._given
        if self._guessed is not None:
            rows[:fade] += self._FADE_OUT * (self._guessed - rows[:fade])
        self._guessed, self._given = rows[count:].copy(), stop
        return rows[:count]
