"""Laughter: bouts that shake the jaw, the cheeks and the head, and give way to words."""

import numpy as np
from jaxtyping import Float

from emoanim.curves import smoothstep
from emoanim.face import mouth, shapes
from emoanim.face.motion import FrameBatch, Motion
from emoanim.face.prosody import Prosody, trailing

_Curve = Float[np.ndarray, "frames"]
_PULSE_HERTZ, _PLAIN_BOUT_SECONDS, _BOUT_SECONDS = 4.6, 1.7, 2.6
_BREATH_SHARE = 0.27  # Of each bout, at its end.
_SWELL_SECONDS, _HISTORY_FRAMES = 0.5, 25
_SHAKEN = shapes.group("cheekSquint", "eyeSquint", "browInnerUp")
_SLACKENED = _SHAKEN | shapes.group("mouthSmile", "mouthDimple")
_RAISED = shapes.group("browInnerUp", "browOuterUp")
_ROUNDING = shapes.group("mouthPucker", "mouthFunnel")
_WIDEST_MM = 24.0
_JAW = shapes.INDEX["jawOpen"]


def add_plain(motion: Motion, laugh: _Curve, prosody: Prosody, batch: FrameBatch) -> None:
    """Adds even bouts by the clock, for a model that doesn't act. `laugh` is from 0 to 1."""
    if not laugh.any():
        return
    uneven = batch.times + 0.06 * _unevenness(batch)[:, 0]
    progress, pulse = uneven / _PLAIN_BOUT_SECONDS % 1, _pulse(uneven)
    bout = smoothstep(progress / 0.08) * (1 - 0.35 * progress) * smoothstep(6 - 6 * progress)
    motion.head[:, 1] += laugh * (2 - 4 * bout - 2.2 * bout * pulse)
    slack = laugh * (1 - bout * (0.25 + 0.75 * pulse))
    gap = mouth.lip_gap(motion.weights) * (1 - slack * (0.8 - 0.65 * prosody.speaking))
    motion.weights[:, _SHAKEN] *= 1 - 0.25 * slack[:, None]
    _set_gap(motion, gap, laugh)


def add_acted(motion: Motion, laugh: _Curve, prosody: Prosody, batch: FrameBatch) -> None:
    """Adds laughter that follows the sound's bursts, or else comes in bouts and breaths."""
    heard = prosody.bursting
    burst = smoothstep((prosody.level - 0.1) / 0.7)
    bursts, new = batch.with_history("laughter", burst, _HISTORY_FRAMES)
    if not laugh.any():
        return
    swell = trailing(bursts, _SWELL_SECONDS)[new]
    bout, pulse, breath = _bouts(batch)
    bout = laugh * (bout + heard * (smoothstep(swell / 0.65) - bout))
    pulse = pulse + heard * (burst - pulse)
    breath = laugh * (breath + heard * (1 - smoothstep(swell / 0.15) - breath))

    weights, quiet = motion.weights, 1 - prosody.speaking
    # Among words, only an open, unrounded vowel can take a wider jaw.
    is_open = smoothstep((weights[:, _JAW] - 0.15) / 0.15)
    is_open *= 1 - smoothstep(weights[:, _ROUNDING].sum(axis=1) / 0.4)
    shake = pulse * (0.3 + 0.3 * heard)  # The jaw stays down between pulses, or teeth chatter.
    gap = mouth.lip_gap(weights) * (1 - 0.45 * quiet * laugh)
    widening = bout * (8 * quiet + (8 + 4 * quiet) * shake) + 2 * quiet * breath
    gap += is_open * np.minimum(widening, np.maximum(_WIDEST_MM - gap, 0))
    weights[:, _SLACKENED] *= 1 - (0.2 * breath + 0.1 * bout * (1 - pulse))[:, None]
    weights[:, _RAISED] += 0.25 * breath[:, None] * (1 - weights[:, _RAISED])
    _set_gap(motion, gap, laugh)
    motion.lids += (1 - motion.lids) * bout * (0.3 + 0.55 * quiet)
    motion.head[:, 1] += bout * (2 * pulse - 3) - 2 * breath + 2 * laugh


def _bouts(batch: FrameBatch) -> tuple[_Curve, _Curve, _Curve]:
    """Bouts of uneven length, the pulses within them, and the breaths between them."""
    times, unevenness = batch.times, _unevenness(batch)
    progress = (times + 0.2 * unevenness[:, 1]) / _BOUT_SECONDS % 1
    breath = np.sin(np.pi * np.maximum(1 - (1 - progress) / _BREATH_SHARE, 0)) ** 2
    ending = smoothstep((1.08 - _BREATH_SHARE - progress) / 0.2)
    bout = smoothstep(progress / 0.08) * (1 - 0.3 * progress) * ending
    bout *= smoothstep(times / 0.3)  # A line doesn't open with its eyes shut.
    return bout, _pulse(times + 0.06 * unevenness[:, 0]), breath


def _unevenness(batch: FrameBatch) -> Float[np.ndarray, "frames 3"]:
    return batch.noise(2, 0.1, 0.4)


def _pulse(times: _Curve) -> _Curve:
    return 0.5 - 0.5 * np.cos(2 * np.pi * _PULSE_HERTZ * times)


def _set_gap(motion: Motion, gap_mm: _Curve, laugh: _Curve) -> None:
    changed = mouth.with_lip_gap(motion.weights, gap_mm)
    motion.weights = np.where(laugh[:, None] > 0, changed, motion.weights)
