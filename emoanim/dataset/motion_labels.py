"""Labels of motion, derived from a record as it is read, so that any data set of video has them."""

import math
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int
from scipy.ndimage import gaussian_filter1d, median_filter
from scipy.signal import find_peaks

from emoanim import curves
from emoanim.audio.clock import FRAME_RATE, SAMPLES_PER_FRAME
from emoanim.dataset.record import Record
from emoanim.face import eyes, shapes
from emoanim.face.habits import CHANNELS, PARTS
from emoanim.inference import blocks, step
from emoanim.motion import prosody
from emoanim.motion.stage import Clock, Context, Frames, Prosody

_Weights = Float[np.ndarray, "frames 52"]
_Stretches = Int[np.ndarray, "frames"]
_LONGEST_GAP_SECONDS, _CUT_DEGREES, _SHORTEST_FRAMES = 0.2, 3.0, 25
_JITTER_FRAMES = 1.5  # The deviation of the Gaussian filter that removes it.
_LEAST_BLINK, _BLINK_FRAMES = 0.25, (2, 25)  # MediaPipe scores shut eyes at only about 0.65.
GLANCE_DEGREES = 3.0
_GAZE_FRAMES = 13  # Of a median filter, which keeps glances and removes the tracker's flicker.
_LEAST_EXPRESSION = 0.4  # The tracker's error is much of any weaker one.
_RAISED = shapes.group("browInnerUp", "browOuterUp")
_PADDED_FRAMES = 1600  # More than a record holds, so that `heard` compiles once.


class MotionLabels(NamedTuple):
    """Motion at 50 frames a second, on the sound's clock.

    Attributes:
        moves: The columns of `habits.PARTS`, about their mean in each stretch, or NaN if unknown.
        stretches: Numbers each run of frames with no cut, gap or change of emotion. -1 is unseen.
        blinks: At the peak of each blink, the seconds for which it is half shut. Elsewhere 0.
    """

    moves: Float[np.ndarray, "frames 7"]
    stretches: _Stretches
    blinks: Float[np.ndarray, "frames"]

    @property
    def minutes(self) -> float:
        return float((self.stretches >= 0).sum() / FRAME_RATE / 60)

    def changes(self, values: Float[Any, "frames columns"], lag: int) -> np.ndarray:
        """Returns the change over `lag` frames, or NaN where those aren't in one stretch."""
        result = np.full(values.shape, np.nan, np.float32)
        is_within = (self.stretches[lag:] == self.stretches[:-lag]) & (self.stretches[lag:] >= 0)
        result[lag:][is_within] = (values[lag:] - values[:-lag])[is_within]
        return result

    def glances(self) -> Int[np.ndarray, "glances"]:
        """Returns the frames at which the gaze has moved quickly."""
        moved = np.linalg.norm(self.changes(self.moves[:, PARTS["gaze"]], 6), axis=1)
        return find_peaks(np.nan_to_num(moved), GLANCE_DEGREES, distance=10)[0]


def has_motion(record: Record) -> bool:
    """Labelled speech and files of curves have no head, and so teach no motion."""
    return bool(record.head.any())


def of_record(record: Record) -> MotionLabels:
    # Subtracting the resting face clips the gaze near it, so the gaze is taken as it was tracked.
    weights = at_frames(record, np.where(eyes.LOOKS, record.scores, record.weights))
    return of_curves(weights, at_frames(record, record.head), _stretches(record))


def of_curves(
    weights: _Weights, head: Float[np.ndarray, "frames 3"], stretches: _Stretches
) -> MotionLabels:
    """Labels any animation in the same way as a record, so that the two can be compared."""
    moves = np.full((len(weights), CHANNELS), np.nan, np.float32)
    blinks = np.zeros(len(weights), np.float32)
    for number in np.unique(stretches[stretches >= 0]):
        rows = stretches == number
        blinks[rows], is_blinking = _blinks(weights[rows])
        turns = gaussian_filter1d(head[rows], _JITTER_FRAMES, axis=0, mode="nearest")
        face = gaussian_filter1d(_face(weights[rows]), 2 * _JITTER_FRAMES, axis=0, mode="nearest")
        found = np.hstack([turns, _gaze(weights[rows], turns, is_blinking), face])
        moves[rows] = found - found.mean(axis=0)  # The mean holds the camera's offset.
    return MotionLabels(moves, stretches, blinks)


def at_frames(record: Record, values: Float[np.ndarray, "tracked columns"]) -> np.ndarray:
    """Resamples one of a record's arrays to 50 frames a second."""
    seen = values[record.valid].astype(np.float32)
    return curves.resample(seen, record.times[record.valid], _clock(record))


def heard(weights: _Weights, samples: Float[np.ndarray, "samples"]) -> Prosody:
    """Returns the prosody that the stages of motion would find for this face and this sound."""
    frames = math.ceil(len(weights) / _PADDED_FRAMES) * _PADDED_FRAMES
    length = (frames + blocks.STRESS_LEAD_FRAMES) * SAMPLES_PER_FRAME
    amplitude = step.amplitude(np.pad(samples, (0, length - len(samples))), frames)
    found = _prosody(np.pad(weights, ((0, frames - len(weights)), (0, 0))), amplitude, 0)
    return jax.tree.map(lambda curve: np.asarray(curve)[: len(weights)], found)


@jax.jit
def _prosody(weights: Any, amplitude: Any, first: Any) -> Prosody:
    stage = prosody.prosody()
    context = Context(Clock(first, len(weights), len(weights)), amplitude=amplitude)
    return stage.update(stage.state, Frames.still(weights), context)[1].prosody


def _clock(record: Record) -> Float[np.ndarray, "frames"]:
    return np.arange(math.ceil(len(record.audio) / SAMPLES_PER_FRAME)) / FRAME_RATE


def _stretches(record: Record) -> _Stretches:
    clock, times = _clock(record), record.times[record.valid]
    steps = np.linalg.norm(np.diff(record.head[record.valid].astype(np.float32), axis=0), axis=1)
    # A head can't reach its speed in one frame, so a step far above its neighbours is a cut.
    around = np.pad(steps, 1)
    is_cut = steps > _CUT_DEGREES + around[:-2] + around[2:]
    is_broken = np.r_[True, is_cut | (np.diff(times) > _LONGEST_GAP_SECONDS), True]
    is_seen = ~is_broken[np.searchsorted(times, clock, "right")]
    spans = np.searchsorted([span.start for span in record.spans], clock, "right")
    shots = np.cumsum(is_broken)[np.searchsorted(times, clock, "right")]
    numbers = np.cumsum(np.r_[0, (np.diff(shots) != 0) | (np.diff(spans) != 0)])
    is_long = np.bincount(numbers, is_seen)[numbers] >= _SHORTEST_FRAMES
    return np.where(is_seen & is_long, numbers, -1)


def _blinks(weights: _Weights) -> tuple[np.ndarray, np.ndarray]:
    """Returns the blinks, and marks the frames in which one hides the gaze."""
    lids = weights[:, shapes.group("eyeBlink")].mean(axis=1)
    peaks, found = find_peaks(lids, prominence=_LEAST_BLINK, width=_BLINK_FRAMES, wlen=61)
    blinks, is_blinking = np.zeros(len(lids)), np.zeros(len(lids), bool)
    blinks[peaks] = found["widths"] / FRAME_RATE
    for first, last, width in zip(
        found["left_ips"], found["right_ips"], found["widths"], strict=True
    ):
        is_blinking[max(int(first - 1 - width / 3), 0) : int(last + 2 + width)] = True
    return blinks, is_blinking


def _gaze(
    weights: _Weights, head: Float[np.ndarray, "frames 3"], is_blinking: np.ndarray
) -> Float[np.ndarray, "frames 2"]:
    """Returns where the eyes look in the room: their turn in the head, plus the head's own."""
    is_open = ~is_blinking | is_blinking.all()
    look, turn = eyes.look_degrees(weights), head[:, :2]
    # The tracker's scale for the eyes differs between faces. A ridge regression toward 1 finds it.
    by_eyes, by_head = (np.diff(curve[is_open][::10], axis=0) for curve in (look, turn))
    gain = (100 - (by_eyes * by_head).sum(axis=0)) / (100 + (by_head**2).sum(axis=0))
    gaze = median_filter(
        (look + gain.clip(0.5, 2) * turn)[is_open], (_GAZE_FRAMES, 1), mode="nearest"
    )
    return curves.resample(gaze, 1.0 * np.flatnonzero(is_open), 1.0 * np.arange(len(look)))


def _face(weights: _Weights) -> Float[np.ndarray, "frames 2"]:
    """Returns the brows' rise, and the size of the rest of the expression against its mean."""
    look = weights.mean(axis=0) * (shapes.EXPRESSIVE & ~shapes.group("brow"))
    power = look @ look if look @ look > _LEAST_EXPRESSION**2 else np.nan
    return np.column_stack([weights[:, _RAISED].mean(axis=1), weights @ look / power])
