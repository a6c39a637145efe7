"""Blinks and small eye movements, which depend only on the time, the seed and the head."""

import functools

import numpy as np
from jaxtyping import Float

from emoanim.curves import smoothstep
from emoanim.face import shapes

_BLINK_EVERY_SECONDS = 3.4  # About 18 a minute, as in conversation.
_CLOSING_SECONDS, _SHUT_SECONDS, _OPENING_SECONDS = 0.08, 0.04, 0.16
_GLANCE_EVERY_SECONDS = 1.3
_SACCADE_SECONDS = 0.05
_GLANCE_SIZE = np.array([0.12, 0.06])  # Sideways and upward.
FULL_LOOK_DEGREES = 35

_BLINK, _LIDS = shapes.group("eyeBlink"), shapes.group("eyeWide", "eyeSquint")
_LOOKS = shapes.group("eyeLook")
_LOOKS_OF_LEFT_AND_UP = np.array([
    1.0 * shapes.group("eyeLookOutLeft", "eyeLookInRight")
    - shapes.group("eyeLookInLeft", "eyeLookOutRight"),
    1.0 * shapes.group("eyeLookUp") - shapes.group("eyeLookDown"),
])[:, _LOOKS]  # fmt: skip


def with_living_eyes(
    weights: Float[np.ndarray, "frames 52"],
    head: Float[np.ndarray, "frames 3"],
    times: Float[np.ndarray, "frames"],
    seed: int,
    blinks: float,
    gaze: float,
) -> Float[np.ndarray, "frames 52"]:
    """`blinks` scales their rate, and `gaze` the size of the eyes' movements."""
    result = weights.copy()
    blink = _blinks(times, seed, blinks)[:, None]
    result[:, _BLINK] = blink
    # The lid shapes add up, so the others yield to a blink.
    result[:, _LIDS] *= 1 - blink
    # The eyes stay on the listener while the head turns.
    steadied = head[:, :2] * [-1, 1] / FULL_LOOK_DEGREES
    look = gaze * _gaze(times, seed) + min(gaze, 1) * steadied
    result[:, _LOOKS] = (look @ _LOOKS_OF_LEFT_AND_UP).clip(0, 1) * (1 - blink)
    return result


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
    opened = smoothstep((since - _CLOSING_SECONDS - _SHUT_SECONDS) / _OPENING_SECONDS)
    return smoothstep(since / _CLOSING_SECONDS) - opened


def _gaze(times: Float[np.ndarray, "frames"], seed: int) -> Float[np.ndarray, "frames 2"]:
    slots, offsets = np.divmod(times, _GLANCE_EVERY_SECONDS)
    before, after = _draws(slots - 1, seed, 1), _draws(slots, seed, 1)
    moved = smoothstep((offsets - 0.9 * after[:, 2] * _GLANCE_EVERY_SECONDS) / _SACCADE_SECONDS)
    target = before[:, :2] + moved[:, None] * (after - before)[:, :2]
    return (2 * target - 1) * _GLANCE_SIZE
