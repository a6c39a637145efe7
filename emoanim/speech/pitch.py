"""Measuring and changing the pitch of speech, with the WORLD vocoder."""

import numpy as np
from jaxtyping import Float

from emoanim.audio.decode import Samples
from emoanim.errors import needs_extra

FRAME_SECONDS = 0.01
_LOWEST_HERTZ, _HIGHEST_HERTZ = 60.0, 600.0
_QUIET = 0.01  # Of the peak.
_STRIDE = 3  # Aperiodicity changes slowly and costs the most, so it is measured less often.
_NOISY = 0.99  # WORLD gives a frame with no pitch an aperiodicity of almost 1.


def track(samples: Samples, rate: int) -> Float[np.ndarray, "frames"]:
    """Returns each frame's pitch in hertz, or 0 where it has none."""
    with needs_extra("speech"):
        import pyworld

    sound, period = samples.astype(np.float64), 1000 * FRAME_SECONDS
    rough, times = pyworld.dio(
        sound, rate, _LOWEST_HERTZ, _HIGHEST_HERTZ, frame_period=period, speed=rate // 4000
    )
    return pyworld.stonemask(sound, rough, times, rate)


def changed(samples: Samples, rate: int, semitones: float, stretch: float) -> Samples:
    """Raises the pitch by `semitones`, and multiplies its range by `stretch`.

    Every sound keeps its time and its formants, and unvoiced consonants keep their own samples.
    """
    found = track(samples, rate)
    if not found.any():
        return samples
    import pyworld

    sound, times = samples.astype(np.float64), FRAME_SECONDS * np.arange(len(found))
    # The tracker loses a creaky voice, which would come out as a whisper. So its gaps are
    # bridged, and the aperiodicity decides what is voiced.
    octaves = np.interp(times, times[found > 0], np.log2(found[found > 0]))
    firsts = np.minimum((times * rate).astype(int), len(sound) - 1)
    peaks = np.maximum.reduceat(np.abs(sound), firsts)
    hertz = np.where(peaks > _QUIET * peaks.max(), 2**octaves, 0.0)
    coarse = pyworld.d4c(sound, hertz[::_STRIDE].copy(), times[::_STRIDE].copy(), rate)
    if not (is_periodic := coarse[:, 0] < _NOISY).any():
        return samples
    periodic = np.interp(times, times[::_STRIDE], is_periodic)
    is_voiced = periodic > np.where(found > 0, 0, 0.5)
    nearest = np.interp(times, times[::_STRIDE][is_periodic], np.arange(is_periodic.sum()))
    aperiodicity = coarse[is_periodic][nearest.round().astype(int)]
    envelope = pyworld.cheaptrick(sound, hertz, times, rate)
    middle = np.median(np.log2(found[found > 0]))
    wanted = 2 ** (middle + stretch * (octaves - middle) + semitones / 12)
    remade = pyworld.synthesize(wanted, envelope, aperiodicity, rate, 1000 * FRAME_SECONDS)
    remade = np.pad(remade, (0, len(sound)))[: len(sound)]
    voiced = np.interp(np.arange(len(sound)) / rate, times, is_voiced)
    remade *= np.std(voiced * sound) / max(np.std(voiced * remade), 1e-9)
    return (voiced * remade + (1 - voiced) * sound).astype(np.float32)
