"""What is heard behind the speech in a segment."""

import numpy as np
import scipy
from jaxtyping import Float

from emoanim.audio import activity
from emoanim.audio.clock import SAMPLE_RATE

_WINDOW, _HOP = 2048, 1024
_BAND_HERTZ = (250, 3900)  # Above the hum of the mains.
_HELD_FRAMES = 3  # A fifth of a second.
_PEAK_DB, _AUDIBLE_DB = 9, 55
_PAUSE_PERCENT = 15


def snr_db(samples: Float[np.ndarray, "samples"]) -> float:
    """Returns how far the loud moments stand above the quiet ones."""
    quiet, loud = np.percentile(activity.loudness_db(samples), [5, 90])
    return round(min(float(loud - quiet), 60.0), 1)


def music(samples: Float[np.ndarray, "samples"]) -> float:
    """Returns the share of the speech's pauses in which an audible note is held."""
    if len(samples) < _WINDOW + _HELD_FRAMES * _HOP:
        return 0.0
    frames = np.lib.stride_tricks.sliding_window_view(samples, _WINDOW)[::_HOP]
    low, high = (hertz * _WINDOW // SAMPLE_RATE for hertz in _BAND_HERTZ)
    level = 20 * np.log10(np.abs(scipy.fft.rfft(frames * np.hanning(_WINDOW)))[:, low:high] + 1e-6)
    floor = np.maximum(
        scipy.ndimage.uniform_filter1d(level, 21) + _PEAK_DB,
        np.percentile(level, 99.9) - _AUDIBLE_DB,
    )
    is_held = scipy.ndimage.minimum_filter1d(level > floor, _HELD_FRAMES, axis=0)
    power = (10 ** (level / 10)).sum(axis=1)
    return round(
        float(is_held[power <= np.percentile(power, _PAUSE_PERCENT)].any(axis=1).mean()), 2
    )
