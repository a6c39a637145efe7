"""Acting: how an expression arrives, peaks and lives on, which speech doesn't determine."""

import functools
from collections.abc import Sequence
from typing import Annotated, Protocol, runtime_checkable

import msgspec
import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from emoanim.audio.clock import FRAME_RATE
from emoanim.curves import smoothstep
from emoanim.face import eyes, laughter, mouth, shapes
from emoanim.face.head import MotionTraits
from emoanim.face.motion import FrameBatch, Motion
from emoanim.face.prosody import Prosody, window
from emoanim.schema import Struct

_Strengths = Float[np.ndarray, "frames emotions"]
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
_PEAK_SECONDS = 0.7  # It lasts this long, and then starts to settle.
_USUAL_STRESS = 0.1
# Which part each shape belongs to: the brows, the eyes and cheeks, or the mouth.
_PARTS = 1 * ~shapes.group("brow") + shapes.group("jaw", "mouth", "tongue")
_SIDES = np.sign(shapes.MIRROR - np.arange(len(shapes.NAMES))) * ~shapes.group("jaw")
# The other shapes of the mouth spell out words, so they are left alone during speech.
_FREE = shapes.EXPRESSIVE | shapes.group("mouthStretch", "mouthLeft", "mouthRight")


class Acting(Struct, frozen=True):
    """The settings of generated acting, which a model stores. Shares are of the expression."""

    wander: _Share = 0.18  # The deviation of its slow changes.
    swell: _Share = 0.35  # What it gains for each unit of stress.
    asymmetry: _Share = 0.14  # How much weaker one side is.
    lag_seconds: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.16  # From the brows to the mouth.
    settle_seconds: Annotated[float, msgspec.Meta(ge=0, le=5)] = 1.6  # From the peak to the hold.


@runtime_checkable
class Actor(Protocol):
    """Changes a batch of frames in place, at 50 a second.

    The result must not depend on how the frames are batched, so it keeps its state in the batch's.
    """

    @property
    def blinks(self) -> bool:
        """Whether it times the blinks itself. If not, they follow the clock."""

    def __call__(
        self, motion: Motion, strengths: _Strengths, prosody: Prosody, batch: FrameBatch
    ) -> None: ...


class SteadyActor:
    """Holds each expression as the network gives it, and only laughs."""

    blinks = False

    def __init__(self, traits: Sequence[MotionTraits]) -> None:
        self._laughs = np.array([t.laugh for t in traits])

    def __call__(
        self, motion: Motion, strengths: _Strengths, prosody: Prosody, batch: FrameBatch
    ) -> None:
        laughter.add_plain(motion, np.clip(strengths @ self._laughs, 0, 1), prosody, batch)


class GeneratedActor:
    """Scales the part of each frame that is owed to a pose, by rules.

    Args:
        poses: Each emotion's pose. One that was learned from footage has zeros, and is left as is.
        scale: Of the acting, where 1 is as `acting` says.
        blinks: Scales their rate. Under 1, the lids also droop less.
    """

    blinks = True

    def __init__(
        self,
        acting: Acting,
        traits: Sequence[MotionTraits],
        poses: Float[np.ndarray, "emotions 52"],
        scale: float,
        blinks: float,
    ) -> None:
        self._acting, self._poses, self._scale = acting, poses, scale
        self._holds = 1 - np.minimum(scale * np.array([t.fade for t in traits]), 0.8)
        self._traits = np.array([[t.laugh, t.lids, t.gaze_yaw, t.gaze_pitch] for t in traits])
        self._traits[:, 1:] *= min(scale, 1)
        self._blink_rate, self._lid_share = blinks, min(blinks, 1)
        self._filters = _filters(scale * acting.lag_seconds, acting.settle_seconds)

    def __call__(
        self, motion: Motion, strengths: _Strengths, prosody: Prosody, batch: FrameBatch
    ) -> None:
        reach = len(self._filters) - 1
        recent, new = batch.with_history("acting", strengths, reach)
        felt = np.flatnonzero(recent.any(axis=0))
        if len(felt):
            windows = sliding_window_view(recent[:, felt], reach + 1, axis=0)
            filtered = windows[new - reach] @ self._filters
            acted = self._acted(felt, filtered[..., :3], filtered[..., 3], prosody, batch)
            motion.weights = _rescaled(motion.weights, strengths @ self._poses, acted, prosody)
            traits = filtered[..., 1] @ self._traits[felt]
            motion.lids += np.minimum(traits[:, 1], 1)
            motion.gaze += traits[:, 2:]
        laughter.add_acted(motion, np.clip(strengths @ self._traits[:, 0], 0, 1), prosody, batch)
        blinks = eyes.timed_blinks(prosody, batch, self._blink_rate)
        motion.lids = 1 - (1 - self._lid_share * motion.lids) * (1 - blinks)

    def _acted(
        self,
        felt: np.ndarray,
        arrived: Float[np.ndarray, "frames felt 3"],
        settled: Float[np.ndarray, "frames felt"],
        prosody: Prosody,
        batch: FrameBatch,
    ) -> Float[np.ndarray, "frames 52"]:
        """Returns the poses of the `felt` emotions, as strong as each part should be now."""
        acting, times, busy = self._acting, batch.times, prosody.busy[:, None]
        wander = batch.noise(3, 0.12, 0.5, channels=4)
        # The parts move mostly together, and the bound keeps a face from going blank.
        wander = 1.4 * np.tanh(wander[:, :1] + 0.5 * wander[:, 1:]) * (0.6 + 0.4 * busy)
        swell = acting.swell * (prosody.stress[:, None] - _USUAL_STRESS * busy)
        living = np.clip(1 + self._scale * (acting.wander * wander + swell), 0.3, 2)
        hold = self._holds[felt, None] * living[:, None]

        # An expression that is there from the first frame still has its peak to come.
        begun = smoothstep((times - _PEAK_SECONDS) / max(acting.settle_seconds, 1e-6))
        fresh = np.maximum(arrived - (settled * begun[:, None])[..., None], 0)
        fresh *= smoothstep(times / 0.3)[:, None, None]
        by_part = arrived * hold + fresh * (1 - hold)
        acted = (by_part[..., _PARTS] * self._poses[felt]).sum(axis=1)
        lean = np.tanh(3 * batch.noise(4, 0.03, 0.15, channels=1)) * _SIDES
        return acted * (1 - min(self._scale * acting.asymmetry, 1) * np.maximum(lean, 0))


def _rescaled(
    weights: Float[np.ndarray, "frames 52"],
    pose: Float[np.ndarray, "frames 52"],
    acted: Float[np.ndarray, "frames 52"],
    prosody: Prosody,
) -> Float[np.ndarray, "frames 52"]:
    """Turns what `weights` show of `pose` into as much of `acted`. Words keep their lip gap."""
    shown = (np.minimum(weights, pose) + 0.02) / (pose + 0.02)  # Less where it gave way to a word.
    speaking = prosody.speaking[:, None]
    change = np.where(_FREE, acted - pose, np.minimum(acted - pose, 0) * (1 - speaking))
    result = np.clip(weights + shown * change, 0, 1)
    before, after = mouth.lip_gap(weights), mouth.lip_gap(result)
    return mouth.with_lip_gap(result, before + (1 - speaking[:, 0]) * np.minimum(after - before, 0))


@functools.cache
def _filters(lag_seconds: float, settle_seconds: float) -> Float[np.ndarray, "_frames 4"]:
    """Returns FIR filters, oldest frame first, for each part's arrival and for the settling."""
    delay = np.zeros(round(_PEAK_SECONDS * FRAME_RATE))
    windows = [window(lag * lag_seconds) for lag in (0, 1, 2)]
    windows.append(np.append(window(settle_seconds), delay))
    length = max(map(len, windows))
    return np.column_stack([np.pad(values, (length - len(values), 0)) for values in windows])
