"""Oculus's 15 visemes, read off ARKit weights, for the characters and programs that use them."""

import numpy as np
from jaxtyping import Float

from emoanim.curves import smoothstep
from emoanim.face import mouth, presets, shapes

CONSONANTS = ("PP", "FF", "TH", "DD", "kk", "CH", "SS", "nn", "RR")
NAMES = ("sil", *CONSONANTS, "aa", "E", "I", "O", "U")
_VOWELS = [presets.NAMES.index(name) for name in ("aa", "ee", "ih", "oh", "ou")]


def consonants(weights: Float[np.ndarray, "frames 52"]) -> Float[np.ndarray, "frames 9"]:
    """Returns the strength of each of `CONSONANTS`. They add up to at most 1.

    Each is told by the shape that `visemes.py` gives its sound. From outside, n looks like d,
    so those two share one shape about equally.
    """

    def ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
        return smoothstep((values - start) / (end - start))

    def mean(prefix: str) -> np.ndarray:
        return weights[:, shapes.group(prefix)].mean(axis=1)

    gap, pucker, funnel = mouth.lip_gap(weights), mean("mouthPucker"), mean("mouthFunnel")
    parted, unrounded = ramp(gap, 1.5, 3.5), ramp(pucker, 0.55, 0.35)
    teeth_meet = parted * ramp(mean("jawOpen"), 0.1, 0.04) * unrounded
    plain = parted * ramp(pucker + mean("mouthDimple"), 0.35, 0.15)
    wanted = {  # Each takes its share of what those before it have left.
        "FF": ramp(mean("mouthRollLower") - mean("mouthRollUpper"), 0.15, 0.6),
        "PP": (1 - parted) * ramp(mean("mouthPress"), 0.03, 0.2),
        "TH": ramp(mean("tongueOut"), 0.05, 0.25),
        "CH": teeth_meet * ramp(funnel, 0.12, 0.3),
        "SS": teeth_meet * ramp(mean("mouthLowerDown"), 0.15, 0.4),
        "RR": 0.7 * parted * unrounded * ramp(pucker, 0.1, 0.25) * ramp(gap, 10, 7),
        "DD": 0.35 * plain * ramp(gap, 9, 6.5),
        "nn": 0.5 * plain * ramp(gap, 9, 6.5),
        "kk": 0.5 * plain * ramp(gap, 11, 8),
    }
    result, left = np.zeros((len(weights), len(CONSONANTS))), np.ones(len(weights))
    for name, strength in wanted.items():
        result[:, CONSONANTS.index(name)] = left * strength
        left = left * (1 - strength)
    return result


def from_weights(weights: Float[np.ndarray, "frames 52"]) -> Float[np.ndarray, "frames 15"]:
    """Returns the strength of each of `NAMES`. They add up to 1, since `sil` takes the rest."""
    first = consonants(weights)
    vowels = presets.from_weights(weights)[:, _VOWELS] * (1 - first.sum(axis=1, keepdims=True))
    spoken = np.hstack([first, vowels])
    return np.hstack([1 - spoken.sum(axis=1, keepdims=True), spoken]).clip(0, 1)
