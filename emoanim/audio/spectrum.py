"""The log-mel spectrogram, for NumPy and JAX arrays alike, with Whisper's settings."""

import functools
from typing import Any

import numpy as np
from jaxtyping import Float

from emoanim.audio.clock import SAMPLE_RATE, SAMPLES_PER_FRAME

MEL_BANDS = 80
_WINDOW = 400
_HOP = SAMPLES_PER_FRAME // 2
# A spectral frame holds the rows at its own time and 10 ms before, so it ends 12.5 ms after it.
LEAD_SAMPLES = 360
OVERLAP = _WINDOW - _HOP
# Whisper floors each clip under its loudest bin. A fixed floor keeps every frame local.
_WHISPER_FLOOR = 1e-7
# Under the noise of 16 bits, so that the quietest recording keeps its shape.
DEEPEST_FLOOR = 1e-10


def mel_filters() -> Float[np.ndarray, "201 80"]:
    """Returns librosa's mel filter bank. Models store it, so that inference needs no librosa."""
    import librosa

    bank = librosa.filters.mel(sr=SAMPLE_RATE, n_fft=_WINDOW, n_mels=MEL_BANDS)
    return np.ascontiguousarray(bank.T)


def log_mel(
    samples: Float[Any, "*batch samples"], filters: Float[Any, "201 80"]
) -> Float[Any, "*batch hops 80"]:
    """Returns one row every 10 ms, centred on its time and scaled to about -1 to 1."""
    return compressed(centred_mel_power(samples, filters), _WHISPER_FLOOR)


def centred_mel_power(
    samples: Float[Any, "*batch samples"], filters: Float[Any, "201 80"], padding: str = "constant"
) -> Float[Any, "*batch hops 80"]:
    xp = samples.__array_namespace__()
    margins = (_WINDOW // 2, OVERLAP - _WINDOW // 2)
    return mel_power(xp.pad(samples, [(0, 0)] * (samples.ndim - 1) + [margins], padding), filters)


def compressed(power: Float[Any, "*rows 80"], floor: float) -> Float[Any, "*rows 80"]:
    xp = power.__array_namespace__()
    return xp.log10(xp.maximum(power, floor)) / 4 + 1


def mel_power(
    samples: Float[Any, "*batch samples"], filters: Float[Any, "201 80"]
) -> Float[Any, "*batch hops 80"]:
    """Returns the mel power every 10 ms. The windows need `OVERLAP` samples more than the hops."""
    xp = samples.__array_namespace__()
    hops = (samples.shape[-1] - OVERLAP) // _HOP
    padded = xp.pad(samples, [(0, 0)] * (samples.ndim - 1) + [(0, _HOP)])
    # Three shifted views make the overlapping windows, with no gather.
    blocks = padded[..., : (hops + 2) * _HOP].reshape(*samples.shape[:-1], hops + 2, _HOP)
    windows = xp.concatenate([blocks[..., i : hops + i, :] for i in range(3)], axis=-1)
    # The DFT is two products, since XLA's FFT can't be sharded and may deadlock on a CPU. The
    # window is symmetric and starts at 0, so folding it about its middle halves the work.
    rising = windows[..., 1 : _WINDOW // 2 + 1]
    falling = xp.flip(windows[..., _WINDOW // 2 : _WINDOW], axis=-1)
    # An accelerator's usual precision would bury quiet bands under the loud ones.
    matmul = np.matmul if xp is np else functools.partial(xp.matmul, precision="highest")
    cosines, sines = _dft()
    power = matmul(rising + falling, cosines) ** 2 + matmul(rising - falling, sines) ** 2
    return matmul(power, filters)


@functools.cache
def _dft() -> Float[np.ndarray, "2 200 201"]:
    """Returns the DFT matrices under the first half of a Hann window, whose middle counts twice."""
    places = np.arange(1, _WINDOW // 2 + 1)[:, None]
    hann = np.hanning(_WINDOW + 1)[places] / (1 + (places == _WINDOW // 2))
    angles = 2 * np.pi * places * np.arange(_WINDOW // 2 + 1) / _WINDOW
    return (hann * np.array([np.cos(angles), np.sin(angles)])).astype(np.float32)
