"""Blinks and small eye movements, which are generated from the seed."""

import functools
import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from emoanim.curves import smoothstep
from emoanim.face import shapes
from emoanim.face.motion import FrameBatch
from emoanim.face.prosody import Prosody

_BLINK_EVERY_SECONDS = 3.4  # About 18 a minute, as in conversation.
_CLOSING_SECONDS, _SHUT_SECONDS, _OPENING_SECONDS = 0.08, 0.04, 0.16
_GLANCE_EVERY_SECONDS = 1.3
_SACCADE_SECONDS = 0.05
_GLANCE_SIZE = np.array([0.12, 0.06])  # Sideways and upward.
_WIDE_GLANCE = 0.1
FULL_LOOK_DEGREES = 35

_BLINK, _LIDS = shapes.group("eyeBlink"), shapes.group("eyeWide", "eyeSquint")
LOOKS = shapes.group("eyeLook")
_LOOKS_OF_LEFT_AND_UP = np.array([
    1.0 * shapes.group("eyeLookOutLeft", "eyeLookInRight")
    - shapes.group("eyeLookInLeft", "eyeLookOutRight"),
    1.0 * shapes.group("eyeLookUp") - shapes.group("eyeLookDown"),
])[:, LOOKS]  # fmt: skip


def with_eye_motion(
    weights: Float[np.ndarray, "frames 52"],
    head: Float[np.ndarray, "frames 3"],
    batch: FrameBatch,
    blinks: float,
    gaze: float,
    lids: Float[np.ndarray, "frames"] | float = 0.0,
    target: Float[np.ndarray, "frames 2"] | float = 0.0,
) -> Float[np.ndarray, "frames 52"]:
    """Sets the lids and the gaze, with blinks that follow the clock.

    `blinks` scales their rate, and `gaze` the size of the eyes' movements. `lids` is how far they
    are shut besides, and `target` the yaw and pitch of what the eyes rest on, in degrees.
    """
    result = weights.copy()
    open_share = ((1 - lids) * (1 - _clock_blinks(batch, blinks)))[:, None]
    result[:, _BLINK] = 1 - open_share
    # The lid shapes add up, so the others yield to a blink.
    result[:, _LIDS] *= open_share
    # The eyes stay on their target while the head turns.
    steadied = (head[:, :2] - target) * [-1, 1] / FULL_LOOK_DEGREES
    look = gaze * _gaze(batch.times, batch) + min(gaze, 1) * steadied
    result[:, LOOKS] = look_weights(look) * open_share
    return result


def look_weights(left_and_up: Float[np.ndarray, "frames 2"]) -> Float[np.ndarray, "frames 8"]:
    """Returns the weights of `LOOKS` that turn both eyes, where 1 is a full look."""
    return (left_and_up @ _LOOKS_OF_LEFT_AND_UP).clip(0, 1)


def timed_blinks(prosody: Prosody, batch: FrameBatch, rate: float) -> Float[np.ndarray, "frames"]:
    """Returns how far the lids are shut by blinks that wait for a pause or a wide glance.

    A blink comes anyway if neither does. `rate` scales how often they come.
    """
    times = batch.times
    if rate == 0:
        return np.zeros_like(times)
    for state in (state for state in batch.states if "blink" not in state.carried):
        first = _next_blink(state.seed, 1, -0.3 * _BLINK_EVERY_SECONDS / rate, rate)
        state.carried["blink"] = first._replace(last=-math.inf)
    result, is_wide = np.zeros_like(times), None
    while True:
        _, last, earliest, latest = batch.per_frame([s.carried["blink"] for s in batch.states]).T
        result = np.maximum(result, _lids(times - last))
        if not (times >= earliest).any():
            return result
        if is_wide is None:
            glance = _gaze(times + _SACCADE_SECONDS, batch) - _gaze(times, batch)
            is_wide = np.abs(glance[:, 0]) > _WIDE_GLANCE
        is_due = (prosody.pausing > 0) & (times >= earliest)
        # A glance is a weaker reason than a pause, so it counts only when a blink is nearly due.
        is_due |= (is_wide & (times >= (earliest + latest) / 2)) | (times >= latest)
        if not is_due.any():
            return result
        for state, own in zip(batch.states, batch.slices, strict=True):
            if is_due[own].any():
                time, number = times[own][is_due[own].argmax()], state.carried["blink"].number
                state.carried["blink"] = _next_blink(state.seed, number + 1, float(time), rate)


class _NextBlink(NamedTuple):
    number: int
    last: float  # When the one before it began, in seconds.
    earliest: float
    latest: float


def _next_blink(seed: int, number: int, last: float, rate: float) -> _NextBlink:
    seconds = _BLINK_EVERY_SECONDS / rate * (0.6 + 0.8 * float(_draw(seed, 2, number)[0]))
    return _NextBlink(number, last, last + 0.65 * seconds, last + 1.35 * seconds)


def _draws(slots: np.ndarray, batch: FrameBatch, purpose: int) -> Float[np.ndarray, "frames 3"]:
    """Returns three uniform numbers for each frame, fixed by its seed and its slot of time."""
    is_new = np.ones(len(slots), bool)
    is_new[1:] = (slots[1:] != slots[:-1]) | (batch.owners[1:] != batch.owners[:-1])
    keys = zip(batch.owners[is_new].tolist(), slots[is_new].tolist(), strict=True)
    draws = [_draw(batch.states[owner].seed, purpose, int(slot) + 1) for owner, slot in keys]
    return np.array(draws)[is_new.cumsum() - 1]


@functools.lru_cache(maxsize=4096)
def _draw(seed: int, purpose: int, slot: int) -> Float[np.ndarray, "3"]:
    return np.random.default_rng([seed, purpose, slot]).random(3)


def _clock_blinks(batch: FrameBatch, rate: float) -> Float[np.ndarray, "frames"]:
    if rate == 0:
        return np.zeros_like(batch.times)
    slots, offsets = np.divmod(batch.times * rate, _BLINK_EVERY_SECONDS)
    since = (offsets - (0.1 + 0.7 * _draws(slots, batch, 0)[:, 0]) * _BLINK_EVERY_SECONDS) / rate
    return _lids(since)


def _lids(since: Float[np.ndarray, "frames"]) -> Float[np.ndarray, "frames"]:
    """Returns how far one blink shuts the lids, by the seconds since it began."""
    opened = smoothstep((since - _CLOSING_SECONDS - _SHUT_SECONDS) / _OPENING_SECONDS)
    return smoothstep(since / _CLOSING_SECONDS) - opened


def _gaze(times: Float[np.ndarray, "frames"], batch: FrameBatch) -> Float[np.ndarray, "frames 2"]:
    slots, offsets = np.divmod(times, _GLANCE_EVERY_SECONDS)
    before, after = _draws(slots - 1, batch, 1), _draws(slots, batch, 1)
    moved = smoothstep((offsets - 0.9 * after[:, 2] * _GLANCE_EVERY_SECONDS) / _SACCADE_SECONDS)
    target = before[:, :2] + moved[:, None] * (after - before)[:, :2]
    return (2 * target - 1) * _GLANCE_SIZE
