"""What a stage of motion is: a pure function from a state and a block of frames to the next ones.

Frames come 50 a second. A stage must give the same frames however they are cut into blocks, so it
looks back only through `Clock.recent`, and takes its randomness only from `noise`.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from emoanim.audio.clock import FRAME_RATE

Curve = Float[Array, "frames"]


class Prosody(NamedTuple):
    """How the speech is delivered. No curve depends on the recording's gain."""

    speaking: Curve  # From 0 to 1, as the lips move.
    stress: Curve  # 0 on an ordinary syllable, and about 0.5 on a strong one.
    busy: Curve  # `speaking`, averaged over the last second or so.
    level: Curve  # The sound's amplitude, as a share of its recent peak.
    pausing: Curve  # 1 from about 0.1 to 0.9 s into a pause. `busy` tells of a longer one.
    bursting: Curve  # 1 while the sound keeps rising and falling, as in speech or a laugh.


class Frames(NamedTuple):
    """The face so far. Each stage returns it with some fields replaced."""

    weights: Float[Array, "frames outputs"]  # The 52 of ARKit.
    head: Float[Array, "frames 3"]  # Yaw, pitch and roll, in degrees.
    lids: Curve  # From 0 for open eyes to 1 for shut.
    gaze: Float[Array, "frames 2"]  # Yaw and pitch from the listener, in degrees.
    swell: Curve  # How far the expression is above its usual size, as a share of that.
    prosody: Prosody  # Zeros until the `prosody` stage has run.

    @classmethod
    def still(cls, weights: Float[Array, "frames outputs"]) -> "Frames":
        """Returns frames with these weights, a level head, and open eyes that look ahead."""
        flat, head = jnp.zeros(len(weights)), jnp.zeros((len(weights), 3))
        return cls(weights, head, flat, head[:, :2], flat, Prosody(*[flat] * len(Prosody._fields)))


class Scales(NamedTuple):
    """The fields of `emoanim.Style`, as traced scalars, so that a new style needs no compiling."""

    lips: Any
    expression: Any
    blinks: Any
    gaze: Any
    brows: Any
    head: Any
    acting: Any


@dataclasses.dataclass(frozen=True)
class Clock:
    """Where a block lies in its animation.

    Attributes:
        first: The number of its first frame. It is negative while the network warms up.
        count: How many of its frames are real. The others pad it to the compiled `size`.
    """

    first: Int[Array, ""]
    count: Int[Array, ""] | int
    size: int

    @property
    def frames(self) -> Int[Array, "frames"]:
        """Each frame's number. Periodic motion should use these, which stay exact for a year."""
        return jnp.maximum(self.first + jnp.arange(self.size), 0)

    @property
    def seconds(self) -> Curve:
        return self.frames / FRAME_RATE

    def recent(
        self, past: Float[Any, "past *channels"], rows: Float[Array, "frames *channels"]
    ) -> tuple[Float[Array, "past *channels"], Float[Array, "window frames *channels"]]:
        """Returns the next block's `past`, and a window for each row.

        `windows[-1]` is `rows`, `windows[-2]` holds the row before each, and so on for `len(past)`
        frames. Rows from before frame 0 are copies of frame 0.
        """
        reach, width = len(past), rows.size // self.size
        places = jnp.maximum(np.arange(reach + self.size), reach - self.first)
        joined = jnp.concatenate([past, rows]).take(places, axis=0, mode="clip")
        # Runs of one flat array are copied several times as fast as single rows.
        run_at = functools.partial(lax.dynamic_slice_in_dim, joined.ravel(), slice_size=rows.size)
        windows = jax.vmap(run_at)(width * np.arange(reach + 1)).reshape(-1, *rows.shape)
        return lax.dynamic_slice_in_dim(joined, self.count, reach), windows


class Context(NamedTuple):
    """What every stage may read about a block, and none may change.

    A caller that runs one stage alone may leave out what that doesn't read.
    """

    clock: Clock
    emotions: Any = None  # [frames, emotions]: eased strengths.
    amplitude: Any = None  # Of the sound, three frames early, since smoothing delays what follows.
    phones: Float[Array, "frames constraints"] | None = None  # From `visemes.constraints`.
    style: Any = None  # The `Scales`.
    seed: Any = None
    constants: Mapping[str, Any] = {}  # The model's arrays that aren't the network's parameters.


class Stage(NamedTuple):
    """One stage, in the manner of an Optax transformation.

    Attributes:
        state: The state before the first block: a tree of zeros, such as `history` gives.
        update: Takes the state, the frames and the context, and returns the next state and frames.
    """

    state: Any
    update: Callable[[Any, Frames, Context], tuple[Any, Frames]]


def stateless(function: Callable[[Frames, Context], Frames]) -> Stage:
    """Returns the stage of a function that needs no earlier frame."""
    return Stage((), lambda state, frames, context: (state, function(frames, context)))


def chain(*stages: Stage) -> Stage:
    """Returns the stage that runs `stages` one after another."""

    def update(states: tuple, frames: Frames, context: Context) -> tuple[tuple, Frames]:
        updated = []
        for stage, state in zip(stages, states, strict=True):
            state, frames = stage.update(state, frames, context)
            updated.append(state)
        return tuple(updated), frames

    return Stage(tuple(stage.state for stage in stages), update)


def history(seconds: float, *channels: int) -> Float[np.ndarray, "past ..."]:
    """Returns the first `past` for `Clock.recent`, whose windows will then last `seconds`."""
    return np.zeros((round(seconds * FRAME_RATE) - 1, *channels), np.float32)


def latest(windows: Float[Array, "window *rows"], seconds: float) -> Float[Array, "shorter *rows"]:
    """Returns the last `seconds` of each window."""
    return windows[-round(seconds * FRAME_RATE) :]


def smoothed(
    windows: Float[Array, "window *rows"],
    seconds: Float[Array, ""] | float | None = None,
    delay: float = 0.0,
) -> Float[Array, "*rows"]:
    """Returns the mean of each window, weighted by a Hann window.

    Args:
        seconds: The Hann window's length, if it is shorter than `windows`.
        delay: How many seconds before the present it ends.
    """
    xp = jnp if isinstance(seconds, Array) else np
    taps = len(windows) if seconds is None else xp.maximum(xp.round(seconds * FRAME_RATE), 1)
    ages = np.arange(len(windows), 0, -1) - round(delay * FRAME_RATE)
    hann = (ages > 0) * (ages <= taps) * xp.sin(np.pi * ages / (taps + 1)) ** 2
    return jnp.tensordot(hann / hann.sum(), windows, axes=1)


def computed_once(*curves: Curve) -> Float[Array, "curves frames"]:
    """Multiplies `curves` by the identity, which makes XLA store them.

    Otherwise, on a CPU, it computes a curve that scales the weights again for each of the 52.
    """
    return jnp.matmul(np.eye(len(curves), dtype=np.float32), jnp.stack(curves))
