"""Laying an expression over speech, so that the words can still be read from the lips.

Training makes its examples with this in NumPy, and a stage of motion runs it in JAX.
"""

from typing import Any

import numpy as np
from jaxtyping import Float

from emoanim.curves import smoothstep
from emoanim.face import mouth, shapes

_Weights = Float[Any, "frames 52"]

_JAW, _ROLL_LOWER = shapes.INDEX["jawOpen"], shapes.INDEX["mouthRollLower"]
_ROUNDING = shapes.group("mouthPucker", "mouthFunnel")
_SPREADING = shapes.group("mouthSmile", "mouthStretch", "mouthDimple")
_SMILE, _STRETCH = shapes.group("mouthSmile"), shapes.group("mouthStretch")
_BARING = shapes.group("mouthUpperUp", "mouthLowerDown")
_PARTING = _BARING | shapes.group("mouthShrugUpper", "mouthFunnel")
_PRESSING = shapes.group("mouthPress", "mouthRoll", "mouthShrugLower", "cheekPuff")
_SNEER, _FROWN = shapes.group("noseSneer"), shapes.group("mouthFrown")
# An open pose and an open vowel share the jaw, or together they would gape.
_JAW_KEPT = 0.45
# The share of each of a pose's shapes that a full "oo" takes away. People say it with their cheeks
# still raised, so a smile gives up little, and the lips round less instead.
_YIELDED_TO_ROUNDING = (
    0.12 * _SMILE + 0.5 * (shapes.group("mouthDimple", "jawOpen") | _PARTING) + 0.7 * _STRETCH
).astype(np.float32)
# The share of each of speech's shapes that a full smile takes away. The stretch of "ee" would pull
# its corners down.
_YIELDED_TO_SMILE = (0.4 * _ROUNDING + _STRETCH).astype(np.float32)


def with_expression(speech: _Weights, speaking: Float[Any, "frames"], pose: _Weights) -> _Weights:
    """Lays `pose` over `speech`. Where `speaking` is 1, the pose gives way to each sound.

    Merely adding them would keep the lips apart on m, b and p, and open the jaw on s.
    """
    xp, speech, pose = speech.__array_namespace__(), speech.clip(0, 1), pose.clip(0, 1)
    # The curves from here on are columns, so that they scale whole rows of weights.
    rounded, speaking = smoothstep((_total(speech, _ROUNDING) - 0.1) / 0.8), speaking[:, None]
    gap = mouth.lip_gap(speech)[:, None]
    # This is 0 on m, b and p, and on f and v, whose lower lip is tucked under the teeth.
    parted = smoothstep((gap - 1.5) / 5) * (1 - smoothstep(speech[:, _ROLL_LOWER, None] / 0.6))
    dropped = parted * smoothstep((speech[:, _JAW, None] - 0.1) / 0.25)
    shut = 1 - smoothstep(gap / 4)

    kept = xp.ones_like(pose)
    for group, share in (
        (shapes.group("jawOpen"), _JAW_KEPT * dropped),
        (_PARTING, parted),
        (_PRESSING, 1 - 0.6 * smoothstep(gap / 6)),
        (_ROUNDING, 1 - 0.5 * smoothstep(_total(speech, _SPREADING))),
        (_SNEER, 1 - 0.3 * shut),
        (_FROWN, 1 - 0.35 * dropped),  # On a wide vowel, a full one would bare the gums.
    ):
        kept *= xp.where(group, share, 1)
    shaped = pose * (1 - speaking * (1 - kept)) * (1 - rounded * _YIELDED_TO_ROUNDING)
    # On some rigs a sneer lifts the upper lip, so the lower one rises to meet it.
    meeting = 0.25 * speaking * shut * _total(shaped, _SNEER)
    shaped = xp.maximum(shaped, meeting * shapes.group("mouthShrugLower"))

    smile = _total(shaped, _SMILE) / 2
    combined = shaped + speech * (1 - shaped) * (1 - smile * _YIELDED_TO_SMILE)
    wanted = gap + mouth.lip_gap(shaped)[:, None] * (1 - speaking * (1 - parted))
    # A smile or a pout narrows the gap. Where the teeth should stay together, the lips make it up.
    lacking = (wanted - combined @ mouth.LIP_GAP_MM[:, None]).clip(min=0) * smoothstep(gap / 3)
    combined += lacking * (1 - dropped) * (_BARING / mouth.LIP_GAP_MM[_BARING].sum())
    return mouth.with_lip_gap(combined.clip(max=1), wanted[:, 0]).astype(speech.dtype)


def _total(weights: _Weights, group: np.ndarray) -> Float[Any, "frames 1"]:
    return weights @ group[:, None].astype(np.float32)
