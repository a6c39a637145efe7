"""The jitted model, run over a sound of any length in pieces of one shape."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from emoanim.audio import features, spectrum
from emoanim.audio.clock import FRAME_RATE, SAMPLES_PER_FRAME
from emoanim.audio.decode import Samples
from emoanim.model.config import CROSSFADE_FRAMES, ModelConfig
from emoanim.model.forward import Network
from emoanim.model.store import StoredModel
from emoanim.model.transformer import empty_memory
from emoanim.timeline.spans import EASE_LEAD_SECONDS

StrengthsAt = Callable[[np.ndarray], np.ndarray]
_Outputs = Float[np.ndarray, "frames outputs"]


class Predictor:
    def __init__(self, model: StoredModel) -> None:
        self._config = config = model.info.config
        network = Network(config, len(model.info.emotions))
        network.check(model.parameters)
        frontend = {**model.constants, **features.pretrained_weights(config.features)}
        arrays = jax.device_put((dict(model.parameters), frontend))
        compiled = jax.jit(network.step if config.is_causal else network.__call__)
        self._function = lambda *inputs: compiled(*arrays, *inputs)
        self._nothing = np.zeros((0, len(model.parameters["head/bias"])), np.float32)

    def start(self, strengths_at: StrengthsAt, step_frames: int) -> Callable[[Samples], _Outputs]:
        """A function from the next 16 kHz samples to the outputs, at 50 a second, that they settle.

        A causal model is compiled once for each `step_frames`, which changes no result.
        """
        config = self._config
        run = (
            _Steps(self._function, config, strengths_at, step_frames)
            if config.is_causal
            else _Windows(self._function, config, strengths_at)
        )
        return lambda samples: np.concatenate([self._nothing, *run.push(samples)])


class _Steps:
    """Carries the network's memory from step to step, so that no frame is computed twice."""

    def __init__(
        self, step: Any, config: ModelConfig, strengths_at: StrengthsAt, size: int
    ) -> None:
        self._step, self._strengths_at, self._size = step, strengths_at, size
        self._memory = empty_memory(config, 1)
        # Silence comes before every sound, for as far back as the network sees.
        lead = config.frames_before * SAMPLES_PER_FRAME + features.LEAD_SAMPLES
        self._held = np.zeros(lead, np.float32)
        self._next = -config.frames_before - config.lookahead_frames
        # A frame also waits for any change of emotion that could still ease into it.
        waiting = max(round(EASE_LEAD_SECONDS * FRAME_RATE) - config.lookahead_frames, 0)
        self._spare = spectrum.OVERLAP + waiting * SAMPLES_PER_FRAME

    def push(self, samples: Samples) -> list[np.ndarray]:
        held, results = np.concatenate([self._held, samples]), []
        length = self._size * SAMPLES_PER_FRAME + spectrum.OVERLAP
        while (count := min((len(held) - self._spare) // SAMPLES_PER_FRAME, self._size)) > 0:
            padded = np.pad(held[:length], (0, max(length - len(held), 0)))
            strengths = self._strengths_at((self._next + np.arange(self._size)) / FRAME_RATE)
            outputs, self._memory = self._step(
                padded[None], strengths[None], self._memory, np.int32(count)
            )
            results.append(np.asarray(outputs)[0, max(-self._next, 0) : count])
            held, self._next = held[count * SAMPLES_PER_FRAME :], self._next + count
        self._held = held.copy()
        return results


class _Windows:
    """Whisper's features depend on their whole window, so neighbours overlap and crossfade."""

    def __init__(self, window: Any, config: ModelConfig, strengths_at: StrengthsAt) -> None:
        self._window, self._config, self._strengths_at = window, config, strengths_at
        self._held = np.zeros(config.frames_before * SAMPLES_PER_FRAME, np.float32)
        self._start = -config.frames_before
        self._tail: np.ndarray | None = None

    def push(self, samples: Samples) -> list[np.ndarray]:
        config, length = self._config, self._config.window_frames * SAMPLES_PER_FRAME
        fade = np.linspace(0, 1, CROSSFADE_FRAMES + 2, dtype=np.float32)[1:-1, None]
        held, results = np.concatenate([self._held, samples]), []
        while len(held) >= length:
            times = (self._start + np.arange(config.window_frames)) / FRAME_RATE
            outputs = np.array(self._window(held[None, :length], self._strengths_at(times)[None]))
            kept = outputs[0, config.frames_before : -config.frames_after]
            if self._tail is not None:
                kept[:CROSSFADE_FRAMES] += (1 - fade) * (self._tail - kept[:CROSSFADE_FRAMES])
            settled, self._tail = np.split(kept, [-CROSSFADE_FRAMES])
            results.append(settled)
            held, self._start = held[len(settled) * SAMPLES_PER_FRAME :], self._start + len(settled)
        self._held = held.copy()
        return results
