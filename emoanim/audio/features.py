"""Samples to one feature vector every 20 ms. Training the network changes nothing here."""

from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from emoanim import plugins
from emoanim.audio import hints, probe_features, spectrum, whisper
from emoanim.audio.clock import SAMPLES_PER_FRAME
from emoanim.audio.encoder_config import DEFAULT_ENCODER, AnyEncoder, CustomEncoder
from emoanim.errors import InputError

_CEPSTRA = 20
_ENCODED = "whisper", "custom"
WIDTHS = {
    "probe": hints.WIDTH,
    "levelled": 4 * spectrum.MEL_BANDS,
    "mel": 2 * spectrum.MEL_BANDS,
    "mfcc": 2 * _CEPSTRA,
}
# Levelled features measure mel bands against their recent past, to hide gain and microphone.
_DOUBLINGS = 6
PAST_FRAMES = 2**_DOUBLINGS - 1
_DECAY = 0.96  # A frame's weight halves in a third of a second.
_FAINTEST = 1e-5  # Of the recent level. Under it, recordings differ only in their noise.


def width(kind: str, encoder: AnyEncoder = DEFAULT_ENCODER) -> int:
    return _made(encoder).width if kind in _ENCODED else WIDTHS[kind]


def spectral_bases() -> dict[str, np.ndarray]:
    """Returns librosa's mel filter bank and the DCT of MFCCs, as matrices that a model stores."""
    import scipy.fft  # librosa's own MFCC is this, and its first import compiles for half a minute.

    cepstral = scipy.fft.dct(np.eye(spectrum.MEL_BANDS, dtype=np.float32), norm="ortho")
    return {"mel_filters": spectrum.mel_filters(), "cepstral": cepstral[:, :_CEPSTRA].copy()}


def pretrained_weights(kind: str, encoder: AnyEncoder = DEFAULT_ENCODER) -> dict[str, np.ndarray]:
    """Loads the encoder's weights, if these features need any. A model doesn't store them."""
    return _made(encoder).load() if kind in (*_ENCODED, "probe") else {}


def extract(
    kind: str,
    weights: Mapping[str, Array],
    samples: Float[Array, "batch samples"],
    encoder: AnyEncoder = DEFAULT_ENCODER,
) -> Float[Array, "batch frames features"]:
    """Computes features. `weights` holds the spectral bases, and any encoder and probe."""
    if kind in _ENCODED:
        made = _made(encoder)
        rows = made(weights, samples)
        if rows.shape != (
            wanted := (len(samples), samples.shape[1] // SAMPLES_PER_FRAME, made.width)
        ):
            raise InputError(f"the encoder gave the shape {rows.shape}, and must give {wanted}")
        return rows
    if kind == "probe":
        return probe_features.read(
            weights, probe_features.encoded(_made(encoder), weights, samples)
        )
    padded = jnp.pad(samples, [(0, 0), (spectrum.LEAD_SAMPLES, 0)])
    heard = padded[:, : samples.shape[1] + spectrum.OVERLAP]
    return spectral(kind, weights, heard, jnp.asarray(silent_past(kind, len(samples))))[0]


def silent_past(kind: str, batch: int) -> Float[np.ndarray, "batch past 80"]:
    """Returns the `past` that `spectral` starts a sound with."""
    frames = PAST_FRAMES if kind == "levelled" else 0
    return np.zeros((batch, frames, spectrum.MEL_BANDS), np.float32)


def spectral(
    kind: str,
    weights: Mapping[str, Array],
    samples: Float[Array, "batch samples"],
    past: Float[Array, "batch past 80"],
) -> tuple[Float[Array, "batch frames features"], Float[Array, "batch longer 80"]]:
    """Returns causal features, and `past` with these frames appended.

    `samples` start `spectrum.LEAD_SAMPLES` before the first frame's time.
    """
    power = spectrum.mel_power(samples, weights["mel_filters"])
    if kind == "levelled":
        return levelled(power, past)
    rows = spectrum.compressed(power, spectrum.DEEPEST_FLOOR)
    if kind == "mfcc":
        rows = rows @ weights["cepstral"]
    return rows.reshape(len(rows), -1, WIDTHS[kind]), past


def _made(config: AnyEncoder) -> whisper.Encoder:
    if not isinstance(config, CustomEncoder):
        return whisper.encoder(config)
    try:
        made = plugins.find(config.source)(**config.options)
    except TypeError as error:
        raise InputError(f"can't make {config.source} from its options: {error}") from None
    if not isinstance(made, whisper.Encoder):
        raise InputError(f"{config.source} is no encoder: it needs `width`, `load` and `__call__`")
    return made


def levelled(
    power: Float[Array, "batch hops 80"], past: Float[Array, "batch 63 80"]
) -> tuple[Float[Array, "batch frames 320"], Float[Array, "batch longer 80"]]:
    """Returns each band against the recent level of all bands and its own, and a longer `past`."""
    rows = power.reshape(len(power), -1, 2, spectrum.MEL_BANDS)
    joined = jnp.concatenate([past, rows.mean(axis=2)], axis=1)
    bands = _recent_mean(joined)[:, :, None] + spectrum.DEEPEST_FLOOR
    level = bands.mean(axis=-1, keepdims=True)
    shape = jnp.log(rows / level + _FAINTEST)
    contrast = jnp.sqrt(jnp.sqrt(rows / (bands + _FAINTEST * level)))
    return jnp.concatenate([shape, contrast], axis=2).reshape(*rows.shape[:2], -1), joined


def _recent_mean(rows: Float[Array, "batch longer 80"]) -> Float[Array, "batch frames 80"]:
    """Returns an exponential moving average. Unlike a running sum, it is the same in any chunks."""
    for reach in (2**doubling for doubling in range(_DOUBLINGS)):
        rows = rows[:, reach:] + _DECAY**reach * rows[:, :-reach]
    return rows * (1 - _DECAY)
