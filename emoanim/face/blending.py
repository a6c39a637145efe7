"""Laying an expression over speech, so that the words can still be read from the lips."""

import numpy as np
from jaxtyping import Float

from emoanim.audio.clock import FRAME_RATE
from emoanim.curves import smoothstep
from emoanim.face import mouth, shapes
from emoanim.face.motion import FrameBatch
from emoanim.face.prosody import recent_peak, trailing

_Weights = Float[np.ndarray, "frames 52"]
_Curve = Float[np.ndarray, "frames"]
# A frame depends on this many frames before it.
HISTORY_FRAMES = FRAME_RATE // 5

_JAW, _ROLL_LOWER = shapes.INDEX["jawOpen"], shapes.INDEX["mouthRollLower"]
_SHRUG_LOWER, _PUCKER = shapes.INDEX["mouthShrugLower"], shapes.INDEX["mouthPucker"]
_ROUNDING = shapes.group("mouthPucker", "mouthFunnel")
SPREADING = shapes.group("mouthSmile", "mouthStretch", "mouthDimple")
_SMILE, _STRETCH = shapes.group("mouthSmile"), shapes.group("mouthStretch")
_BARING = shapes.group("mouthUpperUp", "mouthLowerDown")
_PARTING = _BARING | shapes.group("mouthShrugUpper", "mouthFunnel")
_PRESSING = shapes.group("mouthPress", "mouthRoll", "mouthShrugLower", "cheekPuff")
_SNEER = shapes.group("noseSneer")
# An open pose and an open vowel share the jaw, or together they would gape.
_JAW_KEPT = 0.45
_SPREAD_YIELDED = 0.7
_MOUTH = shapes.group("jaw", "mouth")


def overlay(speech: _Weights, pose: _Weights, batch: FrameBatch) -> _Weights:
    """Lays poses over a network's speech as its frames arrive, as training would have."""
    past_speech, new = batch.with_history("overlay speech", speech, FRAME_RATE)
    past_pose, _ = batch.with_history("overlay pose", pose, FRAME_RATE)
    if not pose.any():
        return speech
    # The pose yields as soon as the lips move, and outlasts a short pause.
    lips = past_speech[:, _MOUTH]
    moving = smoothstep((np.abs(np.diff(lips, axis=0, prepend=lips[:1])).sum(1) - 0.02) / 0.06)
    held = recent_peak(moving, 0.4)
    speaking = np.maximum(trailing(held, 0.06), trailing(held, 0.3))
    return with_expression(past_speech, speaking, past_pose)[new]


def with_expression(speech: _Weights, speaking: _Curve, pose: _Weights) -> _Weights:
    """Lays `pose` over `speech`. Where `speaking` is 1, the pose gives way to each sound.

    Merely adding them would keep the lips apart on m, b and p, open the jaw on s, and turn "oo"
    into a grin.
    """
    speech, pose = np.clip(speech, 0, 1), np.clip(pose, 0, 1)
    gap = mouth.lip_gap(speech)
    # This is 0 on m, b and p, and on f and v, whose lower lip is tucked under the teeth.
    parted = smoothstep((gap - 1.5) / 5) * (1 - smoothstep(speech[:, _ROLL_LOWER] / 0.6))
    dropped = parted * smoothstep((speech[:, _JAW] - 0.1) / 0.25)
    shut, spread = 1 - smoothstep(gap / 4), spread_kept(speech)

    kept = np.ones_like(pose)
    kept[:, _JAW] = _JAW_KEPT * dropped * spread
    kept[:, _PARTING] = (parted * spread)[:, None]
    kept[:, _PRESSING] = (1 - 0.6 * smoothstep(gap / 6))[:, None]
    kept[:, _ROUNDING] *= 1 - 0.5 * smoothstep(speech[:, SPREADING].sum(axis=1, keepdims=True))
    kept[:, _SNEER] = (1 - 0.3 * shut)[:, None]
    shaped = pose * (1 - speaking[:, None] * (1 - kept))
    shaped[:, SPREADING] *= spread[:, None]
    # On some rigs a sneer lifts the upper lip, so the lower one rises to meet it.
    meeting = 0.5 * speaking * shut * shaped[:, _SNEER].mean(axis=1)
    shaped[:, _SHRUG_LOWER] = np.maximum(shaped[:, _SHRUG_LOWER], meeting)

    # The stretch of "ee" pulls the corners down, and a smile is already wide enough.
    smile = shaped[:, _SMILE].mean(axis=1, keepdims=True)
    combined = shaped + speech * (1 - shaped) * (1 - smile * _STRETCH)
    # The lips purse against what is left of a smile, so that even a slight "oo" looks round.
    left = smile[:, 0] + shaped[:, _STRETCH].mean(axis=1)
    combined[:, _PUCKER] += left * smoothstep((speech[:, _ROUNDING].sum(axis=1) - 0.12) / 0.2)
    combined = np.minimum(combined, 1)
    wanted = gap + mouth.lip_gap(shaped) * (1 - speaking * (1 - parted))
    # A smile or a pout narrows the gap. Where the teeth should stay together, the lips make it up.
    lacking = np.maximum(wanted - combined @ mouth.LIP_GAP_MM, 0) * smoothstep(gap / 3)
    combined[:, _BARING] += (lacking * (1 - dropped) / mouth.LIP_GAP_MM[_BARING].sum())[:, None]
    return mouth.with_lip_gap(np.minimum(combined, 1), wanted)


def spread_kept(speech: _Weights) -> _Curve:
    """Returns the share of a smile that is left as the lips round. It recovers over 0.2 s."""
    rounded = smoothstep((speech[:, _ROUNDING].sum(axis=1) - 0.1) / 0.35)
    fading = np.arange(HISTORY_FRAMES, 0, -1, dtype=np.float32)
    lately = np.convolve(rounded, fading / fading.sum())[: len(rounded)]
    return 1 - _SPREAD_YIELDED * np.maximum(rounded, lately)
