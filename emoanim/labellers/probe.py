"""The probe: linear maps from a frozen encoder to the lip gap, effort and phone of each frame.

An hour of video is enough to fit these, and too little for anything larger, which would learn its
speakers. Its output labels speech that has no video.
"""

import functools
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from emoanim import files, migrations, schema, tensors
from emoanim.audio import spectrum, whisper
from emoanim.audio.clock import SAMPLES_PER_FRAME
from emoanim.audio.decode import Samples
from emoanim.audio.encoder_config import EncoderConfig
from emoanim.audio.phones import PAUSE
from emoanim.audio.probe_features import encoded, read

FORMAT_VERSION = 1
WINDOW_FRAMES = 250
_LEAST_OVERLAP_FRAMES = 16


class ProbeHeader(schema.Struct, frozen=True):
    version: int
    encoder: EncoderConfig


class Probe:
    def __init__(self, arrays: Mapping[str, np.ndarray], encoder: EncoderConfig) -> None:
        self.arrays, self.encoder = arrays, encoder

    @classmethod
    def from_bytes(cls, data: bytes, source: object) -> "Probe":
        arrays, header = tensors.unpack_with_header(data, ProbeHeader, FORMAT_VERSION, source)
        return cls(arrays, header.encoder)

    @classmethod
    def load(cls, path: Path) -> "Probe":
        return cls.from_bytes(files.read_bytes(path), path)

    @classmethod
    def within(cls, constants: Mapping[str, np.ndarray], encoder: EncoderConfig) -> "Probe":
        """Returns the probe that a model keeps among its constants."""
        return cls({name: a for name, a in constants.items() if name.startswith("probe/")}, encoder)

    def to_bytes(self) -> bytes:
        return tensors.pack(self.arrays, ProbeHeader(FORMAT_VERSION, self.encoder))

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.to_bytes()).hexdigest()[:16]

    @property
    def classes(self) -> list[str]:
        """The sound that each of its probabilities stands for. The first is a pause."""
        codes = self.arrays.get("probe/classes")
        return [PAUSE, *(migrations.FIRST_SOUNDS if codes is None else map(chr, codes))]

    def __call__(
        self, samples: Samples, precision: str = "float32"
    ) -> Float[np.ndarray, "frames 66"]:
        heard, starts = listen(self.encoder, samples, precision)
        rows = np.concatenate([_read(self._on_device, window[None]) for window in heard])
        return joined(rows, starts)[: -(-len(samples) // SAMPLES_PER_FRAME)]

    @functools.cached_property
    def _on_device(self) -> Mapping[str, Array]:
        return jax.device_put(dict(self.arrays))


def listen(
    encoder: EncoderConfig, samples: Samples, precision: str = "float32"
) -> tuple[Float[np.ndarray, "windows 250 width"], list[int]]:
    """Encodes overlapping windows that cover the sound, and returns the first frame of each."""
    spare = max(-(-len(samples) // SAMPLES_PER_FRAME) - WINDOW_FRAMES, 0)
    count = 1 + -(-spare // (WINDOW_FRAMES - _LEAST_OVERLAP_FRAMES))
    starts = np.linspace(0, spare, count).round().astype(int).tolist()
    length = WINDOW_FRAMES * SAMPLES_PER_FRAME
    padded = np.pad(samples, (0, length))
    windows = (padded[None, start * SAMPLES_PER_FRAME :][:, :length] for start in starts)
    return np.concatenate([_compiled(encoder, precision)(window) for window in windows]), starts


def joined(
    windows: Float[np.ndarray, "windows 250 columns"], starts: list[int]
) -> Float[np.ndarray, "frames columns"]:
    """Fades each window into the next."""
    inward = np.minimum(np.arange(WINDOW_FRAMES), np.arange(WINDOW_FRAMES)[::-1])
    fade = (inward[:, None] + 1.0) ** 2
    sums = np.zeros((starts[-1] + WINDOW_FRAMES, windows.shape[-1] + 1))
    for rows, start in zip(windows, starts, strict=True):
        sums[start : start + WINDOW_FRAMES] += np.hstack([rows * fade, fade])
    return (sums[:, :-1] / sums[:, -1:]).astype(np.float32)


_read = jax.jit(read)


@functools.cache
def _compiled(config: EncoderConfig, precision: str) -> Any:
    """Only the layers' matrix products are in `precision`."""
    encoder = whisper.encoder(config)
    lowered = {
        name: array.astype(precision if name.startswith("layers") and array.ndim == 2 else "f")
        for name, array in encoder.load().items()
    }
    weights = jax.device_put({**lowered, "mel_filters": spectrum.mel_filters()})
    return functools.partial(jax.jit(functools.partial(encoded, encoder)), weights)
