"""One sound's way through the model: 16 kHz samples in, and outputs at 50 a second."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float

from emoanim.audio import spectrum
from emoanim.audio.clock import FRAME_RATE, SAMPLES_PER_FRAME
from emoanim.audio.decode import Samples
from emoanim.model.config import CROSSFADE_FRAMES, ModelConfig
from emoanim.timeline.spans import EASE_LEAD_SECONDS

StrengthsAt = Callable[[np.ndarray], np.ndarray]


class Run:
    def __init__(self, width: int, lead_samples: int) -> None:
        # Silence comes before every sound, for as far back as the network sees.
        self._held = np.zeros(lead_samples, np.float32)
        self._ready = [np.zeros((0, width), np.float32)]

    def hear(self, samples: Samples) -> None:
        self._held = np.concatenate([self._held, samples])

    def settled(self) -> Float[np.ndarray, "frames outputs"]:
        """The outputs that no later sound can change, each given once."""
        self._catch_up()
        outputs = np.concatenate(self._ready)
        del self._ready[1:]
        self._held = self._held.copy()  # A view would keep all that was heard.
        return outputs

    def _catch_up(self) -> None:
        raise NotImplementedError


class Steps(Run):
    """Carries the network's memory from step to step, so that no frame is computed twice."""

    def __init__(
        self,
        step: Callable[[list["Steps"]], None],
        config: ModelConfig,
        width: int,
        strengths_at: StrengthsAt,
        size: int,
        memory: Float[np.ndarray, " memory"],
    ) -> None:
        super().__init__(width, config.frames_before * SAMPLES_PER_FRAME + spectrum.LEAD_SAMPLES)
        self.step, self._strengths_at, self._size, self._memory = step, strengths_at, size, memory
        self._next = -config.frames_before - config.delay_frames
        # A frame also waits for any change of emotion that could still ease into it.
        waiting = max(round(EASE_LEAD_SECONDS * FRAME_RATE) - config.delay_frames, 0)
        self._spare = spectrum.OVERLAP + waiting * SAMPLES_PER_FRAME

    @property
    def steps_due(self) -> int:
        return -(-self._frames_due // self._size)

    def inputs(self) -> tuple[Any, ...]:
        """For the next step: samples, strengths, memory, and how many of the frames are real."""
        samples = np.zeros(self._size * SAMPLES_PER_FRAME + spectrum.OVERLAP, np.float32)
        samples[: len(self._held)] = self._held[: len(samples)]
        strengths = self._strengths_at((self._next + np.arange(self._size)) / FRAME_RATE)
        return samples, strengths, self._memory, np.int32(min(self._frames_due, self._size))

    def advance(
        self, outputs: Float[np.ndarray, "frames outputs"], memory: Float[np.ndarray, " memory"]
    ) -> None:
        count = min(self._frames_due, self._size)
        self._ready.append(outputs[max(-self._next, 0) : count])
        self._held, self._next = self._held[count * SAMPLES_PER_FRAME :], self._next + count
        self._memory = memory

    @property
    def _frames_due(self) -> int:
        return max((len(self._held) - self._spare) // SAMPLES_PER_FRAME, 0)

    def _catch_up(self) -> None:
        while self._frames_due:
            self.step([self])


class Windows(Run):
    """Whisper's features depend on their whole window, so neighbours overlap and crossfade."""

    def __init__(
        self, window: Any, config: ModelConfig, width: int, strengths_at: StrengthsAt
    ) -> None:
        super().__init__(width, config.frames_before * SAMPLES_PER_FRAME)
        self._window, self._config, self._strengths_at = window, config, strengths_at
        self._start = -config.frames_before
        self._tail: np.ndarray | None = None

    def _catch_up(self) -> None:
        config, length = self._config, self._config.window_frames * SAMPLES_PER_FRAME
        fade = np.linspace(0, 1, CROSSFADE_FRAMES + 2, dtype=np.float32)[1:-1, None]
        while len(self._held) >= length:
            times = (self._start + np.arange(config.window_frames)) / FRAME_RATE
            outputs = self._window(self._held[None, :length], self._strengths_at(times)[None])
            kept = np.array(outputs)[0, config.frames_before : -config.frames_after]
            if self._tail is not None:
                kept[:CROSSFADE_FRAMES] += (1 - fade) * (self._tail - kept[:CROSSFADE_FRAMES])
            settled, self._tail = np.split(kept, [-CROSSFADE_FRAMES])
            self._ready.append(settled)
            self._held = self._held[len(settled) * SAMPLES_PER_FRAME :]
            self._start += len(settled)
