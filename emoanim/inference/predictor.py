"""The jitted model, run over a sound of any length in windows of one shape."""

import itertools
from collections.abc import Callable, Iterable, Iterator

import jax
import numpy as np
from jaxtyping import Array, Float

from emoanim.audio import features
from emoanim.audio.clock import FRAME_RATE, SAMPLES_PER_FRAME
from emoanim.audio.decode import Samples
from emoanim.errors import InputError
from emoanim.model.config import CROSSFADE_FRAMES
from emoanim.model.forward import Arrays, Network
from emoanim.model.store import StoredModel


class Predictor:
    def __init__(self, model: StoredModel) -> None:
        self._config = config = model.info.config
        network = Network(config, len(model.info.emotions))
        stored_shapes = {path: array.shape for path, array in model.parameters.items()}
        if stored_shapes != {path: leaf.shape for path, leaf in network.shapes.items()}:
            raise InputError("the model's weights don't match the settings in its model.json")
        frontend = {**model.constants, **features.pretrained_weights(config.features)}
        self._arrays = jax.device_put((dict(model.parameters), frontend))

        def window(parameters: Arrays, frontend: Arrays, samples: Array, strengths: Array) -> Array:
            outputs = network(parameters, frontend, samples[None], strengths[None])
            return outputs[0, config.frames_before : -config.frames_after]

        self._width = len(model.parameters["head/bias"])
        self._window = jax.jit(window)

    def __call__(
        self,
        chunks: Iterable[Samples],
        frame_count: int,
        strengths_at: Callable[[np.ndarray], np.ndarray],
    ) -> Float[np.ndarray, "frames outputs"]:
        """Outputs at 50 frames a second, from 16 kHz `chunks` and strengths by time.

        Neighbouring windows are crossfaded. That hides the seams of Whisper's features, and
        changes nothing for spectral ones, where the windows agree.
        """
        config = self._config
        kept = config.window_frames - config.frames_before - config.frames_after
        hop = kept - CROSSFADE_FRAMES
        fade = np.linspace(0, 1, CROSSFADE_FRAMES + 2, dtype=np.float32)[1:-1, None]
        result = np.zeros((frame_count + kept, self._width), np.float32)
        windows = _windows(chunks, config.frames_before, config.window_frames, hop)
        for start, samples in zip(range(0, frame_count, hop), windows, strict=False):
            times = (start - config.frames_before + np.arange(config.window_frames)) / FRAME_RATE
            outputs = np.array(self._window(*self._arrays, samples, strengths_at(times)))
            if start:
                earlier = result[start : start + CROSSFADE_FRAMES]
                outputs[:CROSSFADE_FRAMES] = earlier + fade * (outputs[:CROSSFADE_FRAMES] - earlier)
            result[start : start + kept] = outputs
        return result[:frame_count]


def _windows(chunks: Iterable[Samples], lead: int, length: int, hop: int) -> Iterator[Samples]:
    """Endless windows, measured in frames, of the sound with silence before and after it."""
    lead, length, hop = (frames * SAMPLES_PER_FRAME for frames in (lead, length, hop))
    pieces, held = [np.zeros(lead, np.float32)], lead
    for chunk in itertools.chain(chunks, itertools.repeat(np.zeros(length, np.float32))):
        pieces.append(chunk)
        held += len(chunk)
        while held >= length:
            joined = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
            yield joined[:length]
            pieces, held = [joined[hop:]], held - hop
