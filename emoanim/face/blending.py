"""Laying an expression over speech, so that the words can still be read from the lips.

Training makes its examples with this in NumPy, and a stage of motion runs it in JAX.
"""

from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from emoanim.audio.clock import FRAME_RATE
from emoanim.curves import smoothstep
from emoanim.face import mouth, shapes

_Weights = Float[Any, "frames 52"]
_Curve = Float[Any, "frames"]
RECOVERY_SECONDS = 0.2  # Of a smile, after the lips have rounded.
_RECOVERY = np.arange(1, round(RECOVERY_SECONDS * FRAME_RATE) + 1, dtype=np.float32)

_JAW, _ROLL_LOWER = shapes.INDEX["jawOpen"], shapes.INDEX["mouthRollLower"]
_ROUNDING = shapes.group("mouthPucker", "mouthFunnel")
_SPREADING = shapes.group("mouthSmile", "mouthStretch", "mouthDimple")
_SMILE, _STRETCH = shapes.group("mouthSmile"), shapes.group("mouthStretch")
_BARING = shapes.group("mouthUpperUp", "mouthLowerDown")
_PARTING = _BARING | shapes.group("mouthShrugUpper", "mouthFunnel")
_PRESSING = shapes.group("mouthPress", "mouthRoll", "mouthShrugLower", "cheekPuff")
_SNEER = shapes.group("noseSneer")
# An open pose and an open vowel share the jaw, or together they would gape.
_JAW_KEPT = 0.45
_SPREAD_YIELDED = 0.7


def with_expression(
    speech: _Weights,
    speaking: _Curve,
    pose: _Weights,
    recent_rounding: Float[Any, "window frames"] | None = None,
) -> _Weights:
    """Lays `pose` over `speech`. Where `speaking` is 1, the pose gives way to each sound.

    Merely adding them would keep the lips apart on m, b and p, open the jaw on s, and turn "oo"
    into a grin.

    Args:
        recent_rounding: `rounding` over the `RECOVERY_SECONDS` up to each frame. Give it where
            `speech` follows earlier frames.
    """
    xp, speech, pose = speech.__array_namespace__(), speech.clip(0, 1), pose.clip(0, 1)
    if recent_rounding is None:
        padded = np.pad(rounding(speech), (len(_RECOVERY) - 1, 0))
        recent_rounding = sliding_window_view(padded, len(speech))
    rounded = xp.maximum(recent_rounding[-1], (_RECOVERY / _RECOVERY.sum()) @ recent_rounding)
    # The curves from here on are columns, so that they scale whole rows of weights.
    spread, speaking = 1 - _SPREAD_YIELDED * rounded[:, None], speaking[:, None]
    gap = mouth.lip_gap(speech)[:, None]
    # This is 0 on m, b and p, and on f and v, whose lower lip is tucked under the teeth.
    parted = smoothstep((gap - 1.5) / 5) * (1 - smoothstep(speech[:, _ROLL_LOWER, None] / 0.6))
    dropped = parted * smoothstep((speech[:, _JAW, None] - 0.1) / 0.25)
    shut = 1 - smoothstep(gap / 4)

    kept = xp.ones_like(pose)
    for group, share in (
        (shapes.group("jawOpen"), _JAW_KEPT * dropped * spread),
        (_PARTING, parted * spread),
        (_PRESSING, 1 - 0.6 * smoothstep(gap / 6)),
        (_ROUNDING, 1 - 0.5 * smoothstep(_total(speech, _SPREADING))),
        (_SNEER, 1 - 0.3 * shut),
    ):
        kept *= xp.where(group, share, 1)
    shaped = pose * (1 - speaking * (1 - kept)) * xp.where(_SPREADING, spread, 1)
    # On some rigs a sneer lifts the upper lip, so the lower one rises to meet it.
    meeting = 0.25 * speaking * shut * _total(shaped, _SNEER)
    shaped = xp.maximum(shaped, meeting * shapes.group("mouthShrugLower"))

    # The stretch of "ee" pulls the corners down, and a smile is already wide enough.
    smile = _total(shaped, _SMILE) / 2
    combined = shaped + speech * (1 - shaped) * (1 - smile * _STRETCH)
    # The lips purse against what is left of a smile, so that even a slight "oo" looks round.
    left = smile + _total(shaped, _STRETCH) / 2
    pursing = left * smoothstep((_total(speech, _ROUNDING) - 0.12) / 0.2)
    combined = (combined + pursing * shapes.group("mouthPucker")).clip(max=1)
    wanted = gap + mouth.lip_gap(shaped)[:, None] * (1 - speaking * (1 - parted))
    # A smile or a pout narrows the gap. Where the teeth should stay together, the lips make it up.
    lacking = (wanted - combined @ mouth.LIP_GAP_MM[:, None]).clip(min=0) * smoothstep(gap / 3)
    combined += lacking * (1 - dropped) * (_BARING / mouth.LIP_GAP_MM[_BARING].sum())
    return mouth.with_lip_gap(combined.clip(max=1), wanted[:, 0]).astype(speech.dtype)


def rounding(speech: _Weights) -> _Curve:
    """Returns how far the lips are rounded for a sound such as "oo", from 0 to 1."""
    return smoothstep((_total(speech, _ROUNDING)[:, 0] - 0.1) / 0.35)


def _total(weights: _Weights, group: np.ndarray) -> Float[Any, "frames 1"]:
    return weights @ group[:, None].astype(np.float32)
