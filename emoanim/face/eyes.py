"""Blinks and small eye movements, which are generated from the seed."""

import functools
import math

import numpy as np
from jaxtyping import Float

from emoanim.curves import smoothstep
from emoanim.face import shapes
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


def with_living_eyes(
    weights: Float[np.ndarray, "frames 52"],
    head: Float[np.ndarray, "frames 3"],
    times: Float[np.ndarray, "frames"],
    seed: int,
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
    open_share = ((1 - lids) * (1 - _blinks(times, seed, blinks)))[:, None]
    result[:, _BLINK] = 1 - open_share
    # The lid shapes add up, so the others yield to a blink.
    result[:, _LIDS] *= open_share
    # The eyes stay on their target while the head turns.
    steadied = (head[:, :2] - target) * [-1, 1] / FULL_LOOK_DEGREES
    look = gaze * _gaze(times, seed) + min(gaze, 1) * steadied
    result[:, LOOKS] = look_weights(look) * open_share
    return result


def look_weights(left_and_up: Float[np.ndarray, "frames 2"]) -> Float[np.ndarray, "frames 8"]:
    """The weights of `LOOKS` that turn both eyes, where 1 is a full look."""
    return (left_and_up @ _LOOKS_OF_LEFT_AND_UP).clip(0, 1)


class Blinker:
    """Blinks that wait for a pause or a wide glance, and come anyway if neither does."""

    def __init__(self, seed: int, rate: float) -> None:
        self._seed, self._rate = seed, rate
        self._count, self._last = 0, -math.inf
        self._wait_from(-0.3 * _BLINK_EVERY_SECONDS / max(rate, 1e-6))

    def __call__(self, prosody: Prosody) -> Float[np.ndarray, "frames"]:
        times = prosody.times
        result = _lids(times - self._last)
        if self._rate == 0 or times[-1] < self._earliest:
            return result
        glance = _gaze(times + _SACCADE_SECONDS, self._seed) - _gaze(times, self._seed)
        # A glance is a weaker reason than a pause, so it counts only when a blink is nearly due.
        is_wide = np.abs(glance[:, 0]) > _WIDE_GLANCE
        while True:
            is_due = (prosody.pausing > 0) & (times >= self._earliest)
            is_due |= is_wide & (times >= (self._earliest + self._latest) / 2)
            is_due |= times >= self._latest
            if not is_due.any():
                return result
            self._last = float(times[is_due.argmax()])
            self._wait_from(self._last)
            result = np.maximum(result, _lids(times - self._last))

    def _wait_from(self, time: float) -> None:
        self._count += 1
        seconds = _BLINK_EVERY_SECONDS / max(self._rate, 1e-6)
        seconds *= 0.6 + 0.8 * float(_draw(self._seed, 2, self._count)[0])
        self._earliest, self._latest = time + 0.65 * seconds, time + 1.35 * seconds


def _draws(slots: np.ndarray, seed: int, purpose: int) -> Float[np.ndarray, "frames 3"]:
    """Three uniform numbers for each frame, fixed by the slot of time that it falls in."""
    first, last = int(slots[0]), int(slots[-1])
    draws = np.array([_draw(seed, purpose, slot + 1) for slot in range(first, last + 1)])
    return draws[slots.astype(int) - first]


@functools.lru_cache(maxsize=4096)
def _draw(seed: int, purpose: int, slot: int) -> Float[np.ndarray, "3"]:
    return np.random.default_rng([seed, purpose, slot]).random(3)


def _blinks(
    times: Float[np.ndarray, "frames"], seed: int, rate: float
) -> Float[np.ndarray, "frames"]:
    if rate == 0:
        return np.zeros_like(times)
    slots, offsets = np.divmod(times * rate, _BLINK_EVERY_SECONDS)
    since = (offsets - (0.1 + 0.7 * _draws(slots, seed, 0)[:, 0]) * _BLINK_EVERY_SECONDS) / rate
    return _lids(since)


def _lids(since: Float[np.ndarray, "frames"]) -> Float[np.ndarray, "frames"]:
    """One blink, by the seconds since it began."""
    opened = smoothstep((since - _CLOSING_SECONDS - _SHUT_SECONDS) / _OPENING_SECONDS)
    return smoothstep(since / _CLOSING_SECONDS) - opened


def _gaze(times: Float[np.ndarray, "frames"], seed: int) -> Float[np.ndarray, "frames 2"]:
    slots, offsets = np.divmod(times, _GLANCE_EVERY_SECONDS)
    before, after = _draws(slots - 1, seed, 1), _draws(slots, seed, 1)
    moved = smoothstep((offsets - 0.9 * after[:, 2] * _GLANCE_EVERY_SECONDS) / _SACCADE_SECONDS)
    target = before[:, :2] + moved[:, None] * (after - before)[:, :2]
    return (2 * target - 1) * _GLANCE_SIZE
