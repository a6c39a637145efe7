"""The parts of VRM's moods, for drawn characters whose artists made a shape for each.

web/controls.js has the same formulas, and a test holds the two equal.
"""

import numpy as np
from jaxtyping import Float

from emoanim.curves import smoothstep
from emoanim.face import presets, shapes

# Each part's mood. `happy` is the sum of a plain smile, and a beaming one that shuts the eyes.
PARTS = {
    "relaxed": "happy",
    "beaming": "happy",
    "angryEyes": "angry",
    "sadEyes": "sad",
    "surprisedEyes": "surprised",
}
NAMES = (*presets.MOODS, *PARTS)
_LEAST_BEAM = 0.25  # Of a smile whose eyes are open.


def parts(weights: Float[np.ndarray, "frames 52"]) -> Float[np.ndarray, "frames 5"]:
    """Returns each of `PARTS`. A mood's eyes give way to a blink, or the lids would cross."""
    found = dict(zip(presets.NAMES, presets.from_weights(weights).T, strict=True))
    squint, wide = (weights[:, shapes.group(n)].mean(axis=1) for n in ("eyeSquint", "eyeWide"))
    shut = np.minimum(found["blink"] + smoothstep((squint - 0.15) / 0.35), 1)
    beam = shut + (1 - shut) * _LEAST_BEAM * np.maximum(1 - 2 * wide, 0)
    eyes = [found[mood] * (1 - found["blink"]) for mood in ("angry", "sad", "surprised")]
    return np.column_stack([found["happy"] * (1 - beam), found["happy"] * beam, *eyes])
