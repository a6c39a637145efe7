"""How the lips are shaped for each phone. Model-authored, since the tracker can't tell b from w."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from emoanim.curves import smoothstep
from emoanim.face import mouth, poses, shapes

Phone = tuple[str, float, float]  # In the IPA, with its start and end in seconds.
SHAPES = shapes.group(
    "mouthPucker", "mouthFunnel", "mouthStretch", "mouthDimple", "mouthRoll", "mouthPress",
    "mouthShrugUpper", "mouthUpperUp", "mouthLowerDown",
)  # fmt: skip


@dataclasses.dataclass(frozen=True)
class _Viseme:
    letters: str
    pose: dict[str, float]
    # The lips take this long to reach the shape and to leave it, centred on the phone's edges.
    ease_seconds: float
    gap_mm: tuple[float, float] = (0.0, np.inf)  # The least and the most.
    is_consonant: bool = False


# Consonants come last, since they override the vowels around them.
_VISEMES = (
    _Viseme("ɪeɛæ", {"mouthStretch": 0.17, "mouthDimple": 0.15, "mouthLowerDown": 0.15}, 0.12),
    _Viseme("sz", {"mouthStretch": 0.1, "mouthLowerDown": 0.2, "mouthUpperUp": 0.12}, 0.1),
    _Viseme(
        "ij",
        {"mouthStretch": 0.38, "mouthDimple": 0.42, "mouthLowerDown": 0.3, "mouthUpperUp": 0.2},
        0.12,
    ),
    _Viseme("ɹɚɝ", {"mouthPucker": 0.3, "mouthFunnel": 0.12}, 0.14),
    _Viseme("ʃʒʂʐɕ", {"mouthFunnel": 0.35, "mouthPucker": 0.25, "mouthUpperUp": 0.15}, 0.14),
    _Viseme("oɔɒøœ", {"mouthPucker": 0.5, "mouthFunnel": 0.3}, 0.16, (0, 12)),
    _Viseme("ʊ", {"mouthPucker": 0.6, "mouthFunnel": 0.25}, 0.16, (0, 9)),
    _Viseme("uyʉ", {"mouthPucker": 0.85, "mouthFunnel": 0.32}, 0.16, (3, 6)),
    _Viseme("wʍɥ", {"mouthPucker": 0.9, "mouthFunnel": 0.3}, 0.14, (2.5, 4)),
    _Viseme(
        "fv",
        {"mouthRollLower": 0.85, "mouthUpperUp": 0.45, "mouthShrugUpper": 0.22},
        0.08,
        (2.8, 2.8),
        is_consonant=True,
    ),
    _Viseme("pbm", {"mouthPress": 0.3, "mouthRollLower": 0.15, "mouthRollUpper": 0.15}, 0.07,
            (0, 0), is_consonant=True),
)  # fmt: skip
_ROUNDING = shapes.group("mouthPucker")
_KEPT_ROUNDING = 0.5  # The b of "boot" is already half rounded.
_LEAD_SECONDS = 0.015  # Lips move before they are heard.


def articulated(
    weights: Float[np.ndarray, "frames 52"],
    times: Float[np.ndarray, "frames"],
    phones: Sequence[Phone],
) -> Float[np.ndarray, "frames 52"]:
    """Gives the lips each phone's shape. Their gap stays, except where the phone rules it out."""
    gap, result = mouth.lip_gap(weights), weights * ~SHAPES
    for viseme in _VISEMES:
        share = np.zeros(len(times), np.float32)
        for phone, start, end in phones:
            if not set(phone).isdisjoint(viseme.letters):
                inside = np.minimum(times + _LEAD_SECONDS - start, end - times - _LEAD_SECONDS)
                share = np.maximum(share, smoothstep(0.7 + inside / viseme.ease_seconds))
        replaced = SHAPES * (1 - viseme.is_consonant * _KEPT_ROUNDING * _ROUNDING)
        result += share[:, None] * (poses.read_pose(viseme.pose, "viseme") - replaced * result)
        gap += share * (np.clip(gap, *viseme.gap_mm) - gap)
    return mouth.with_lip_gap(result, gap)
