"""Samples to one feature vector every 20 ms. Nothing here is trained."""

from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from emoanim.audio import spectrum, whisper

_CEPSTRA = 20
WIDTHS = {"mel": 2 * spectrum.MEL_BANDS, "mfcc": 2 * _CEPSTRA, "whisper": whisper.WIDTH}


def spectral_bases() -> dict[str, np.ndarray]:
    """librosa's filter bank and cepstral transform, as matrices that a model stores."""
    import librosa

    cepstral = librosa.feature.mfcc(S=np.eye(spectrum.MEL_BANDS, dtype=np.float32), n_mfcc=_CEPSTRA)
    return {"mel_filters": spectrum.mel_filters(), "cepstral": np.ascontiguousarray(cepstral.T)}


def pretrained_weights(kind: str) -> dict[str, np.ndarray]:
    """What `kind` needs besides its bases, and a model does not store."""
    return whisper.load_weights() if kind == "whisper" else {}


def extract(
    kind: str, weights: Mapping[str, Array], samples: Float[Array, "batch samples"]
) -> Float[Array, "batch frames features"]:
    """`weights` holds the spectral bases and any pretrained weights."""
    if kind == "whisper":
        return whisper.encode(weights, spectrum.log_mel(samples, weights["mel_filters"]))
    padded = jnp.pad(samples, [(0, 0), (spectrum.LEAD_SAMPLES, 0)])
    return spectral(kind, weights, padded[:, : samples.shape[1] + spectrum.OVERLAP])


def spectral(
    kind: str, weights: Mapping[str, Array], samples: Float[Array, "batch samples"]
) -> Float[Array, "batch frames features"]:
    """`samples` start `spectrum.LEAD_SAMPLES` before the first frame's time."""
    rows = spectrum.unpadded_log_mel(samples, weights["mel_filters"], spectrum.DEEPEST_FLOOR)
    if kind == "mfcc":
        rows = rows @ weights["cepstral"]
    return rows.reshape(len(rows), -1, WIDTHS[kind])
