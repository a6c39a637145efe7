"""Prosody: when there is speech and when it is stressed, judged from the last two seconds alone."""

import dataclasses
import functools

import numpy as np
from jaxtyping import Float

from emoanim.audio.clock import FRAME_RATE
from emoanim.curves import smoothstep
from emoanim.face.motion import FrameBatch

HISTORY_FRAMES = 2 * FRAME_RATE
_Curve = Float[np.ndarray, "frames"]


@dataclasses.dataclass(frozen=True, eq=False)
class Prosody:
    """Curves at 50 frames a second. None depends on the recording's gain."""

    speaking: _Curve  # From 0 to 1, as the lips move.
    stress: _Curve  # 0 on an ordinary syllable, and about 0.5 on a strong one.
    busy: _Curve  # Speaking, over the last second or so.
    level: _Curve  # The sound's amplitude, as a share of its recent peak.
    pausing: _Curve  # 1 while the sound has been far under that peak for a fifth of a second.
    bursting: _Curve  # 1 while the sound keeps rising and falling, as in speech or a laugh.


def track_prosody(gap_mm: _Curve, amplitude: _Curve, batch: FrameBatch) -> Prosody:
    """Returns the prosody of a batch's frames, from their lip gap and their sound's amplitude."""
    rows = np.column_stack([gap_mm, amplitude]).astype(float)
    rows, new = batch.with_history("prosody", rows, HISTORY_FRAMES)
    gap, amplitude = rows.T
    movement = trailing(np.abs(np.append(0, gap[1:] - gap[:-1])), 0.4)
    speaking = smoothstep((movement - 0.08) / 0.3)
    prominence = trailing(amplitude, 0.16) / (trailing(amplitude, 1.4) + 1e-6)
    stress = trailing(smoothstep((prominence - 1.2) / 1.2) * speaking, 0.36)

    peak = recent_peak(amplitude, 1.0) + 1e-5
    level = amplitude / peak
    lately, floor = recent_peak(amplitude, 0.2), -recent_peak(-amplitude, 1.0)
    pausing = 1.0 * (lately < 0.2 * peak) * (peak > 1e-4)
    contrast = recent_peak(amplitude, 0.6) / (floor + 0.05 * peak)
    bursting = trailing(smoothstep((contrast - 2.5) / 3), 0.2)
    curves = speaking, stress, trailing(speaking, 1.2), trailing(level, 0.08), pausing, bursting
    return Prosody(*(curve[new] for curve in curves))


def trailing(values: _Curve, seconds: float) -> _Curve:
    """Smooths each value with those of the `seconds` before it."""
    return np.correlate(values, window(seconds), "full")[: len(values)]  # It is symmetric.


def recent_peak(values: _Curve, seconds: float) -> _Curve:
    """Returns the greatest value of the `seconds` up to each frame."""
    result, reach, length = values.copy(), 1, round(seconds * FRAME_RATE)
    while reach < length:  # The reach doubles. SciPy's filter would be slow to import.
        step = min(reach, length - reach)
        result[step:] = np.maximum(result[step:], result[:-step])
        reach += step
    return result


@functools.cache
def window(seconds: float) -> Float[np.ndarray, "_frames"]:
    """Returns a Hann window that adds up to 1."""
    values = np.hanning(max(round(seconds * FRAME_RATE), 1) + 2)[1:-1]
    return values / values.sum()
