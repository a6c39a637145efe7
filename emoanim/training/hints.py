"""What Whisper hears in each frame, as a target for a model that must hear it unaided.

Lips move in only a few ways, so their labels teach the sounds of speech slowly. These teach more.
"""

from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Float

from emoanim.audio import features
from emoanim.audio.clock import SAMPLES_PER_FRAME
from emoanim.audio.decode import Samples
from emoanim.dataset.record import Record
from emoanim.training.config import HINT_WIDTH

_WINDOW_FRAMES = 250
_FITTED_RECORDS = 48


class Hinter:
    """The main directions of Whisper's features over `records`, each scaled to unit variance."""

    def __init__(self, records: Sequence[Record]) -> None:
        weights = {**features.spectral_bases(), **features.pretrained_weights("whisper")}
        self._weights = jax.device_put(weights)
        self._extract = jax.jit(features.extract, static_argnums=0)
        chosen = records[:: -(-len(records) // _FITTED_RECORDS)]
        windows = np.concatenate([self._windows(record.samples) for record in chosen])
        # Whisper adds each frame's place in its window, which is nothing that can be heard.
        self._places = windows.sum(axis=0) / (len(windows) + 1)
        rows = (windows - self._places).reshape(-1, windows.shape[-1])
        scale = rows.std(axis=0)
        variances, directions = np.linalg.eigh(np.cov(rows / scale, rowvar=False))
        self._basis = (
            directions[:, -HINT_WIDTH:] / np.sqrt(variances[-HINT_WIDTH:]) / scale[:, None]
        )

    def __call__(self, record: Record) -> Float[np.ndarray, "frames 64"]:
        """`record` must have a frame every 20 ms."""
        rows = (self._windows(record.samples) - self._places) @ self._basis
        return rows.reshape(-1, HINT_WIDTH)[: len(record.times)].astype(np.float16)

    def _windows(self, piece: Samples) -> Float[np.ndarray, "windows frames features"]:
        """Less their mean, which holds the voice and the room."""
        length = _WINDOW_FRAMES * SAMPLES_PER_FRAME
        windows = np.resize(piece, (-(-len(piece) // length), 1, length))
        heard = np.concatenate([self._extract("whisper", self._weights, w) for w in windows])
        return np.asarray(heard - heard.mean(axis=(0, 1)))
