"""When a recording holds speech. This reads the whole clip, so it serves labels only."""

import numpy as np
from jaxtyping import Bool, Float

from emoanim.audio.clock import FRAME_RATE, SAMPLES_PER_FRAME


def loudness_db(samples: Float[np.ndarray, "samples"]) -> Float[np.ndarray, "frames"]:
    """Returns the level of each 20 ms frame, centred on its time."""
    padded = np.pad(samples, (SAMPLES_PER_FRAME // 2, SAMPLES_PER_FRAME))
    count = len(padded) // SAMPLES_PER_FRAME
    frames = padded[: count * SAMPLES_PER_FRAME].reshape(count, SAMPLES_PER_FRAME)
    return 10 * np.log10(frames.var(axis=1) + 1e-10)


def speaking(
    samples: Float[np.ndarray, "samples"], margin_seconds: float
) -> Bool[np.ndarray, "frames"]:
    """Marks the frames within `margin_seconds` of sound that stands clear of the noise floor."""
    level = loudness_db(np.diff(samples, prepend=samples[:1]))  # Differencing removes rumble.
    floor, peak = np.percentile(level, [5, 98])
    loud = level > max(floor + max(0.4 * (peak - floor), 6), peak - 35, -85)
    return widened(loud, margin_seconds)


def widened(marks: Bool[np.ndarray, "frames"], seconds: float) -> Bool[np.ndarray, "frames"]:
    margin = round(seconds * FRAME_RATE)
    return np.convolve(marks, np.ones(2 * margin + 1))[margin : margin + len(marks)] > 0
