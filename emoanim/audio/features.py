"""Samples to one feature vector every 20 ms. Training the network changes nothing here."""

from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from emoanim.audio import hints, levelling, probe, spectrum, whisper
from emoanim.audio.encoder_config import EncoderConfig

_CEPSTRA = 20
WIDTHS = {
    "whisper": whisper.WIDTH,
    "probe": hints.WIDTH,
    "levelled": 4 * spectrum.MEL_BANDS,
    "mel": 2 * spectrum.MEL_BANDS,
    "mfcc": 2 * _CEPSTRA,
}


def width(kind: str, encoder: EncoderConfig | None = None) -> int:
    return whisper.encoder(encoder).width if kind == "whisper" else WIDTHS[kind]


def spectral_bases() -> dict[str, np.ndarray]:
    """librosa's filter bank and cepstral transform, as matrices that a model stores."""
    import scipy.fft  # librosa's own MFCC is this, and its first import compiles for half a minute.

    cepstral = scipy.fft.dct(np.eye(spectrum.MEL_BANDS, dtype=np.float32), norm="ortho")
    return {"mel_filters": spectrum.mel_filters(), "cepstral": cepstral[:, :_CEPSTRA].copy()}


def pretrained_weights(kind: str, encoder: EncoderConfig | None = None) -> dict[str, np.ndarray]:
    """What `kind` needs besides its bases, and a model does not store."""
    return whisper.encoder(encoder).load() if kind in ("whisper", "probe") else {}


def extract(
    kind: str,
    weights: Mapping[str, Array],
    samples: Float[Array, "batch samples"],
    encoder: EncoderConfig | None = None,
) -> Float[Array, "batch frames features"]:
    """`weights` holds the spectral bases, and any pretrained weights and probe."""
    if kind == "whisper":
        return whisper.encoder(encoder)(weights, samples)
    if kind == "probe":
        return probe.read(weights, probe.encoded(whisper.encoder(encoder), weights, samples))
    padded = jnp.pad(samples, [(0, 0), (spectrum.LEAD_SAMPLES, 0)])
    heard = padded[:, : samples.shape[1] + spectrum.OVERLAP]
    return spectral(kind, weights, heard, jnp.asarray(silent_past(kind, len(samples))))[0]


def silent_past(kind: str, batch: int) -> Float[np.ndarray, "batch past 80"]:
    """What `spectral` remembers of the time before a sound."""
    frames = levelling.PAST_FRAMES if kind == "levelled" else 0
    return np.zeros((batch, frames, spectrum.MEL_BANDS), np.float32)


def spectral(
    kind: str,
    weights: Mapping[str, Array],
    samples: Float[Array, "batch samples"],
    past: Float[Array, "batch past 80"],
) -> tuple[Float[Array, "batch frames features"], Float[Array, "batch longer 80"]]:
    """`samples` start `spectrum.LEAD_SAMPLES` before the first frame's time. Extends `past`."""
    power = spectrum.mel_power(samples, weights["mel_filters"])
    if kind == "levelled":
        return levelling.levelled(power, past)
    rows = spectrum.compressed(power, spectrum.DEEPEST_FLOOR)
    if kind == "mfcc":
        rows = rows @ weights["cepstral"]
    return rows.reshape(len(rows), -1, WIDTHS[kind]), past
