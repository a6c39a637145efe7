"""A small fixed network that guesses how open the lips are from sound alone.

It runs in NumPy, so that pipeline workers need neither JAX nor a download.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float

from emoanim import schema, tensors
from emoanim.audio import spectrum
from emoanim.audio.clock import FRAME_RATE, SAMPLES_PER_FRAME

FORMAT_VERSION = 1
DILATIONS = (1, 2, 4, 8, 1)


class SyncHeader(schema.Struct, frozen=True):
    version: int
    # The delay that it finds in clips known to be in sync, which is taken off its answers.
    bias_seconds: float


class SyncModel:
    def __init__(self, arrays: Mapping[str, np.ndarray], header: SyncHeader) -> None:
        self.arrays, self.header = arrays, header

    @classmethod
    def from_bytes(cls, data: bytes, source: str) -> "SyncModel":
        return cls(*tensors.unpack_with_header(data, SyncHeader, FORMAT_VERSION, source))

    def to_bytes(self) -> bytes:
        return tensors.pack(self.arrays, self.header)

    def openness(
        self, samples: Float[np.ndarray, "samples"]
    ) -> tuple[Float[np.ndarray, "frames"], Float[np.ndarray, "frames"]]:
        """Returns times, and the guess at each."""
        padded = np.pad(samples, (0, -len(samples) % SAMPLES_PER_FRAME))
        level = 0.5 / max(float(np.abs(samples).max()), 1e-4)
        mel = spectrum.log_mel(padded * level, self.arrays["mel_filters"])
        values = forward(self.arrays, mel[None])[0]
        return np.arange(len(values)) / FRAME_RATE + self.header.bias_seconds, values


def openness_of(lip_gap_mm: Float[np.ndarray, "*frames"]) -> Float[np.ndarray, "*frames"]:
    """Returns the root of the lip gap, which stresses the closures that sound gives away."""
    return np.sqrt(lip_gap_mm + 1)


def forward(
    arrays: Mapping[str, Any], mel: Float[Any, "batch hops 80"]
) -> Float[Any, "batch frames"]:
    """Runs residual dilated convolutions, for NumPy and JAX arrays alike."""
    xp = mel.__array_namespace__()
    mel = mel - mel.mean(axis=1, keepdims=True)  # Takes out the microphone and the room.
    x = mel.reshape(len(mel), -1, 2 * spectrum.MEL_BANDS) @ arrays["in"]
    frames = x.shape[1]
    for layer, step in enumerate(DILATIONS):
        padded = xp.pad(xp.maximum(x + arrays[f"bias{layer}"], 0), [(0, 0), (step, step), (0, 0)])
        taps = xp.concatenate([padded[:, i * step : i * step + frames] for i in range(3)], axis=-1)
        x = x + taps @ arrays[f"kernel{layer}"]
    return xp.maximum(x, 0) @ arrays["out"]
