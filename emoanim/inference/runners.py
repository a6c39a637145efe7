"""Runners, which put one sound through the network: 16 kHz samples in, 50 outputs a second out."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float

from emoanim.audio import spectrum
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME
from emoanim.audio.decode import Samples
from emoanim.model.config import CROSSFADE_FRAMES, ModelConfig
from emoanim.timeline.spans import EASE_LEAD_SECONDS

StrengthsAt = Callable[[np.ndarray], np.ndarray]
_HELD_FRAMES = 4  # An emotion at the start of the next sound eases into these.
_FADE = np.linspace(1, 0, 7, dtype=np.float32)[1:-1, None]
_SILENCE = np.zeros(SAMPLE_RATE // 5, np.float32)


class Runner:
    """Holds the samples that the network has yet to see, and the outputs that it has given."""

    def __init__(self, width: int, lead_samples: int) -> None:
        # Silence comes before every sound, for as far back as the network sees.
        self._held = np.zeros(lead_samples, np.float32)
        self._ready = [np.zeros((0, width), np.float32)]

    def feed(self, samples: Samples) -> None:
        self._held = np.concatenate([self._held, samples])

    def pull(self) -> Float[np.ndarray, "frames outputs"]:
        """Runs the network, and returns the new outputs that no later sound can change."""
        self._catch_up()
        outputs = np.concatenate(self._ready)
        del self._ready[1:]
        self._held = self._held.copy()  # A view would keep all that was heard.
        return outputs

    def _catch_up(self) -> None:
        raise NotImplementedError


class CausalRunner(Runner):
    """Carries a causal network's cache from step to step, so that no frame is computed twice."""

    def __init__(
        self,
        step: Callable[[list["CausalRunner"]], None],
        config: ModelConfig,
        width: int,
        strengths_at: StrengthsAt,
        size: int,
        cache: Float[np.ndarray, " cache"],
    ) -> None:
        super().__init__(width, config.frames_before * SAMPLES_PER_FRAME + spectrum.LEAD_SAMPLES)
        self.step, self._strengths_at, self._size, self._cache = step, strengths_at, size, cache
        self._next = -config.frames_before - config.delay_frames
        # A frame also waits for any change of emotion that could still ease into it.
        waiting = max(round(EASE_LEAD_SECONDS * FRAME_RATE) - config.delay_frames, 0)
        self._spare = spectrum.OVERLAP + waiting * SAMPLES_PER_FRAME

    @property
    def steps_due(self) -> int:
        return -(-self._frames_due // self._size)

    def inputs(self) -> tuple[Any, ...]:
        """Returns the next step's samples, strengths and cache, and how many frames are real."""
        samples = np.zeros(self._size * SAMPLES_PER_FRAME + spectrum.OVERLAP, np.float32)
        samples[: len(self._held)] = self._held[: len(samples)]
        strengths = self._strengths_at((self._next + np.arange(self._size)) / FRAME_RATE)
        return samples, strengths, self._cache, np.int32(min(self._frames_due, self._size))

    def advance(
        self, outputs: Float[np.ndarray, "frames outputs"], cache: Float[np.ndarray, " cache"]
    ) -> None:
        count = min(self._frames_due, self._size)
        self._ready.append(outputs[max(-self._next, 0) : count])
        self._held, self._next = self._held[count * SAMPLES_PER_FRAME :], self._next + count
        self._cache = cache

    @property
    def _frames_due(self) -> int:
        return max((len(self._held) - self._spare) // SAMPLES_PER_FRAME, 0)

    def _catch_up(self) -> None:
        while self._frames_due:
            self.step([self])


class WindowedRunner(Runner):
    """Runs overlapping windows and crossfades them, since Whisper's features see a whole window."""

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


class EagerRunner(Runner):
    """Gives outputs almost to the end of what it has heard, by guessing that silence follows.

    The long look-ahead would otherwise hold back a clause's last words until the next clause.
    The guess is made on a copy, and fades into the true outputs during the pause.
    """

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._sample_count = self._sure_count = self._given_count = 0
        self._guessed: np.ndarray | None = None

    def feed(self, samples: Samples) -> None:
        self._runner.feed(samples)
        self._sample_count += len(samples)

    def pull(self) -> Float[np.ndarray, "frames outputs"]:
        parts, first = [self._runner.pull()], self._sure_count
        self._sure_count += len(parts[0])
        end = max(self._sample_count // SAMPLES_PER_FRAME - _HELD_FRAMES, self._sure_count)
        # A shallow copy will do: once pulled, a runner replaces its arrays and never changes them.
        guess = copy.copy(self._runner)
        while first + sum(map(len, parts)) < end + len(_FADE):
            guess.feed(_SILENCE)
            parts.append(guess.pull())
        outputs, count = np.concatenate(parts)[self._given_count - first :], end - self._given_count
        if self._guessed is not None:
            outputs[: len(_FADE)] += _FADE * (self._guessed - outputs[: len(_FADE)])
        self._guessed, self._given_count = outputs[count : count + len(_FADE)].copy(), end
        return outputs[:count]
