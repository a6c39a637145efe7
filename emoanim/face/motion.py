"""The data that the stages of generated motion share: a batch of frames, and each stream's state.

A stage costs about the same for five frames as for five hundred, because its time goes into
calling NumPy. A server therefore lays the new frames of all its streams end to end, and runs each
stage once. A file is a batch of one.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from emoanim.audio.clock import FRAME_RATE
from emoanim.face import shapes

_SHAPES = len(shapes.NAMES)


@dataclasses.dataclass(eq=False)
class Motion:
    """Frames of a face. Each stage changes them in place."""

    weights: Float[np.ndarray, "frames 52"]
    head: Float[np.ndarray, "frames 3"]  # Yaw, pitch and roll, in degrees.
    lids: Float[np.ndarray, "frames"]  # From 0 for open eyes to 1 for shut.
    gaze: Float[np.ndarray, "frames 2"]  # Yaw and pitch from the listener, in degrees.

    @classmethod
    def still(cls, weights: Float[np.ndarray, "frames 52"]) -> "Motion":
        count = len(weights)
        return cls(weights, np.zeros((count, 3)), np.zeros(count), np.zeros((count, 2)))

    @classmethod
    def from_rows(cls, rows: Float[np.ndarray, "frames columns"]) -> "Motion":
        rest = rows[:, _SHAPES:]
        return cls(rows[:, :_SHAPES].copy(), rest[:, :3].copy(), rest[:, 3], rest[:, 4:].copy())

    def rows(self) -> Float[np.ndarray, "frames columns"]:
        """Returns all the fields side by side, so that they can be resampled at once."""
        return np.column_stack([self.weights, self.head, self.lids, self.gaze]).astype(np.float32)


@dataclasses.dataclass(eq=False)
class MotionState:
    """What one animation carries from each batch of its frames to the next."""

    seed: int
    frame: int = 0  # The number of its next frame, at 50 a second.
    carried: dict[str, Any] = dataclasses.field(default_factory=dict)  # By a name for each stage.


class FrameBatch:
    """Frames of one or more animations, laid end to end. Each has at least one frame in it.

    Attributes:
        states: One for each animation.
        times: Each frame's time in its own animation, in seconds.
        owners: Each frame's place in `states`.
    """

    def __init__(
        self,
        states: Sequence[MotionState],
        counts: Sequence[int],
        times: Float[np.ndarray, "frames"],
    ) -> None:
        self.states, self.times = states, times
        self.owners = np.arange(len(states)).repeat(counts)
        ends = np.cumsum(counts).tolist()
        self.slices = [slice(end - count, end) for end, count in zip(ends, counts, strict=True)]

    @classmethod
    def advance(cls, states: Sequence[MotionState], counts: Sequence[int]) -> "FrameBatch":
        """Returns the next frames of each animation, and moves its state past them."""
        frames = []
        for state, count in zip(states, counts, strict=True):
            frames.append(np.arange(state.frame, state.frame + count))
            state.frame += count
        return cls(states, counts, np.concatenate(frames) / FRAME_RATE)

    def per_frame(self, values: Sequence[Any]) -> np.ndarray:
        """Repeats each animation's value for each of its frames."""
        return np.array(values)[self.owners]

    def with_history(
        self, name: str, rows: Float[np.ndarray, "frames *channels"], length: int
    ) -> tuple[Float[np.ndarray, "longer *channels"], Int[np.ndarray, "frames"]]:
        """Puts each animation's previous `length` rows before its new ones.

        A causal filter that reaches back no further then gives the same result however the frames
        are batched. An animation's first row stands in for the time before it began.

        Returns:
            The longer rows, and the places of the new ones among them.
        """
        parts: list[np.ndarray] = []
        for state, own in zip(self.states, self.slices, strict=True):
            past = state.carried.get(name)
            parts += rows[own][:1].repeat(length, axis=0) if past is None else past, rows[own]
        longer = np.concatenate(parts)
        for number, (state, own) in enumerate(zip(self.states, self.slices, strict=True)):
            start = own.stop + number * length
            state.carried[name] = longer[start : start + length].copy()
        return longer, np.arange(len(rows)) + length * (self.owners + 1)

    def noise(
        self, purpose: int, slowest: float, fastest: float, channels: int = 3
    ) -> Float[np.ndarray, "frames channels"]:
        """Returns smooth noise with a deviation near 1, between two frequencies in hertz.

        It depends only on the time, each animation's seed and the `purpose`.
        """
        waves = [_sine_waves(s.seed, purpose, slowest, fastest, channels) for s in self.states]
        hertz, phases = self.per_frame(waves).swapaxes(0, 1)
        turns = self.times[:, None, None] * hertz + phases
        return np.sin(2 * np.pi * turns).sum(axis=-1) / 2**0.5


@functools.lru_cache(maxsize=4096)
def _sine_waves(
    seed: int, purpose: int, slowest: float, fastest: float, channels: int
) -> Float[np.ndarray, "2 channels 4"]:
    """The frequencies and the phases of four waves for each channel."""
    rng = np.random.default_rng([seed, purpose])
    hertz = np.geomspace(slowest, fastest, 4) * rng.uniform(0.85, 1.15, (channels, 4))
    return np.array([hertz, rng.random((channels, 4))])
