"""VRM's vowels, moods and glances, read off ARKit weights, for characters that have no more."""

import numpy as np
from jaxtyping import Float

from emoanim.curves import smoothstep
from emoanim.face import mouth, shapes

VOWELS = ("aa", "ih", "ou", "ee", "oh")
MOODS = ("happy", "angry", "sad", "surprised")
BLINKS = ("blink", "blinkLeft", "blinkRight")
LOOKS = ("lookUp", "lookDown", "lookLeft", "lookRight")
NAMES = VOWELS + MOODS + BLINKS + LOOKS
WIDE_MM, _PARTED_MM = 17.0, 3.0
# Neutral speech stirs the brows and lips a little, which is no mood.
_MOOD_DEAD_ZONE = 0.2


def from_weights(weights: Float[np.ndarray, "frames 52"]) -> Float[np.ndarray, "frames 16"]:
    """Returns each of `NAMES`. The vowels add up to at most 1, and are 0 when the lips meet."""

    def mean(*prefixes: str) -> np.ndarray:
        return weights[:, shapes.group(*prefixes)].mean(axis=1)

    gap = mouth.lip_gap(weights)
    wide, parted = np.minimum(gap / WIDE_MM, 1), smoothstep(gap / _PARTED_MM)
    rounded = np.minimum(mean("mouthPucker") + mean("mouthFunnel"), 1)
    spread = np.minimum(2.5 * mean("mouthStretch", "mouthDimple"), 1) * (1 - rounded)
    narrow = parted * (1 - wide)
    inner, down, frown = mean("browInnerUp"), mean("browDown"), mean("mouthFrown")
    # A smile's cheeks stay up while its lips round for a sound.
    cheeks = mean("cheekSquint") - frown - mean("noseSneer")
    raised = np.maximum(inner, mean("browOuterUp"))
    values = {
        "aa": wide * (1 - rounded - spread),
        "ih": 0.6 * narrow * spread,
        "ou": narrow * rounded,
        "ee": wide * spread,
        "oh": wide * rounded,
        "happy": np.maximum(mean("mouthSmile"), cheeks),
        "angry": np.maximum(down * (1 - inner), 0.7 * mean("noseSneer")),
        "sad": np.minimum(inner, 1.3 * frown),
        "surprised": np.minimum(raised, 1.5 * mean("eyeWide")) * (1 - frown),
        "blink": mean("eyeBlink"),
        "blinkLeft": mean("eyeBlinkLeft"),
        "blinkRight": mean("eyeBlinkRight"),
        "lookUp": mean("eyeLookUp"),
        "lookDown": mean("eyeLookDown"),
        "lookLeft": mean("eyeLookOutLeft", "eyeLookInRight"),
        "lookRight": mean("eyeLookInLeft", "eyeLookOutRight"),
    }
    values |= {name: (values[name] - _MOOD_DEAD_ZONE) / (1 - _MOOD_DEAD_ZONE) for name in MOODS}
    return np.clip(np.column_stack([values[name] for name in NAMES]), 0, 1)
