"""How the body moves with the face: it breathes with the lips, follows the head, and laughs.

The motion is a causal filter of the curves alone, so saved curves and live streams get it too.
web/body.js has the same formulas, and a test holds the two equal.
"""

import math

import numpy as np
from jaxtyping import Float

from emoanim.curves import smoothstep
from emoanim.face import mouth, shapes

_FOLLOW_SECONDS = 0.45  # The torso lags the head by this long.
# Speech is told from a pause by the speed of the gap between the lips, in millimetres a second.
_SPEED_SECONDS, _STILL_SPEED, _SPEAKING_SPEED = 0.07, 12, 36
_INHALE_SECONDS, _EXHALE_SECONDS, _CHEST_SECONDS = 0.14, 1.3, 0.11
_CALM_SECONDS, _RESTART_SECONDS = 4.2, 0.05  # A calm breath, and how soon speech restarts it.
# The shoulders resonate with a laugh's pulses in the head's pitch, and hardly with a nod.
_PULSE_HERTZ, _RING_SECONDS, _NOD_SECONDS = 4.6, 0.16, 0.04


def postures(
    weights: Float[np.ndarray, "frames 52"], head: Float[np.ndarray, "frames 3"], fps: float
) -> Float[np.ndarray, "frames 8"]:
    """Returns the head's angles, the torso's lagged copy of them, the breath and the shake."""
    weights, seconds = np.nan_to_num(weights).clip(0, 1), 1 / fps
    cheeks = weights[:, shapes.group("cheekSquint")].mean(axis=1)
    torso = head[:1] + _smoothed(head - head[:1], seconds / _FOLLOW_SECONDS)
    shake = smoothstep((cheeks - 0.5) / 0.45) * np.tanh(_pulse(head[:, 1], seconds))
    return np.column_stack([head, torso, _breath(mouth.lip_gap(weights), seconds), shake])


def angles(postures: Float[np.ndarray, "frames 8"]) -> dict[str, Float[np.ndarray, "frames 3"]]:
    """Returns each bone's yaw, pitch and roll in the world, in degrees, by its name in VRM."""
    head, torso, breath, shake = np.split(postures, [3, 6, 7], axis=1)
    chest = torso * [0.3, 0.2, 0.25] + (0.5 * shake - 1.8 * breath) * [0, 1, 0]
    found = {
        "spine": torso * [0.15, 0.08, 0.1] + (0.15 * shake + 0.4 * breath) * [0, 1, 0],
        "chest": chest,
        "neck": 0.45 * head + torso * [0.15, 0.1, 0.12] + breath * [0, 0.8, 0],
        "head": head,
    }
    for side, up in ("left", [0, 0, 1]), ("right", [0, 0, -1]):
        found[f"{side}Shoulder"] = chest + (2.5 * breath + 3 * shake) * up
        # The arms hang, so they turn with the chest and don't lean with it.
        found[f"{side}UpperArm"] = found[f"{side}LowerArm"] = chest * [1, 0, 0] + 0.4 * breath * up
    return found


def _breath(gap_mm: Float[np.ndarray, "frames"], seconds: float) -> Float[np.ndarray, "frames"]:
    """Returns how full the chest is, from 0 to 1.

    Speech empties it slowly. A pause fills it quickly, and calm breaths follow if the pause lasts.
    """
    speed = np.abs(np.diff(gap_mm, prepend=gap_mm[:1])) / seconds
    speed = _smoothed(speed, seconds / _SPEED_SECONDS)
    speech = smoothstep((speed - _STILL_SPEED) / (_SPEAKING_SPEED - _STILL_SPEED))
    lungs, phase, levels = 0.0, 0.0, [0.0]
    for speaking in speech[1:].tolist():
        phase = (phase + seconds / _CALM_SECONDS) % 1
        phase *= math.exp(-speaking * seconds / _RESTART_SECONDS)
        calm = 0.65 + 0.35 * math.cos(2 * math.pi * phase)
        lungs += (calm - lungs) * (1 - math.exp((speaking - 1) * seconds / _INHALE_SECONDS))
        lungs *= math.exp(-speaking * seconds / _EXHALE_SECONDS)
        levels.append(lungs)
    return _smoothed(np.array(levels[: len(gap_mm)]), seconds / _CHEST_SECONDS)


def _pulse(pitch: Float[np.ndarray, "frames"], seconds: float) -> Float[np.ndarray, "frames"]:
    """Returns the part of the head's pitch that is near `_PULSE_HERTZ`, in about degrees."""
    quick = _high_passed(pitch, seconds / _NOD_SECONDS)
    ringing = seconds * complex(1 / _RING_SECONDS, 2 * math.pi * _PULSE_HERTZ)
    return 0.5 * _high_passed(quick, ringing).real


def _smoothed(values: np.ndarray, step: float | complex) -> np.ndarray:
    """A low-pass filter that starts from 0. A frame lasts `step` of its time constant."""
    kept = np.exp(-step)
    result = (1 - kept) * values
    for frame in range(1, len(result)):
        result[frame] += kept * result[frame - 1]
    return result


def _high_passed(values: Float[np.ndarray, "frames"], step: float | complex) -> np.ndarray:
    return _smoothed(np.diff(values, prepend=values[:1]), step) / step
