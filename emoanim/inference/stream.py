"""Animating speech while it is being spoken."""

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from emoanim.audio import decode
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.errors import InputError
from emoanim.inference.performance import Chunk, Performance
from emoanim.inference.runs import Steps
from emoanim.timeline.spans import Span
from emoanim.timeline.text import parse_mix
from emoanim.timeline.vocabulary import Vocabulary

_BRIEFEST_SECONDS = 0.01


class Stream:
    """Made by `Animator.stream`. It gives the frames of the whole file, however that is cut up."""

    def __init__(self, performance: Performance, vocabulary: Vocabulary, sample_rate: int) -> None:
        self._performance, self._vocabulary, self._rate = performance, vocabulary, sample_rate
        self._resample = decode.Resampler(sample_rate, SAMPLE_RATE)
        self._seconds = Fraction(0)
        self._is_finished = False

    def push(self, audio: np.ndarray, emotion: str | None = None) -> Chunk:
        """Takes the next samples, and returns the frames that are now settled, perhaps none.

        Args:
            audio: Floats or signed integers, shaped [samples] or [samples, channels].
            emotion: Such as "happy" or "sad:0.6+angry:0.3". It holds from the start of `audio`
                until the next one, in place of the rest of the timeline.

        Raises:
            InputError: If an argument can't be used. The stream is then as it was.
        """
        hear(self, audio, emotion)
        return settled(self)

    def finish(self) -> Chunk:
        """Ends the sound, and returns the frames that were held back."""
        self._check_open()
        self._is_finished = True
        self._performance.end_at(float(self._seconds))
        last = self._performance.push(self._resample(None))
        return Chunk.join([last, self._performance.finish(self._seconds)])

    def _change_to(self, strengths: dict[str, float]) -> None:
        now, spans = float(self._seconds), self._performance.spans
        forgotten = self._performance.earliest_needed
        earlier = [
            Span(span.start, min(span.end, now), span.strengths)
            for span in spans
            if span.start < now and span.end > forgotten
        ]
        # A client that sends an emotion with every chunk shouldn't pile up spans.
        last = earlier[-1] if earlier and earlier[-1].end == now else None
        if last and (last.strengths == strengths or now - last.start < _BRIEFEST_SECONDS):
            now = earlier.pop().start
        self._performance.spans = [*earlier, Span(now, math.inf, strengths)]

    def _check_open(self) -> None:
        if self._is_finished:
            raise InputError("this stream has finished. Start another with stream().")


# A push in its parts, so that a server can run the network for many streams at once.


def hear(stream: Stream, audio: np.ndarray, emotion: str | None = None) -> None:
    stream._check_open()
    samples = decode.mono(audio)
    decode.check_range(samples, "the audio")
    if emotion is not None:
        stream._change_to(parse_mix(emotion, stream._vocabulary))
    stream._seconds += Fraction(len(samples), stream._rate)
    stream._performance.hear(stream._resample(samples))


def takes_steps(stream: Stream) -> bool:
    return isinstance(stream._performance.runs[0], Steps)


def steps_due(stream: Stream) -> int:
    return sum(run.steps_due for run in _due([stream])[:1])


def step_together(streams: Iterable[Stream]) -> None:
    """Takes one of the steps that are due for each. They must come from one `Animator`."""
    if runs := _due(streams):
        runs[0].step(runs)


def settled(stream: Stream) -> Chunk:
    return stream._performance.settled()


def _due(streams: Iterable[Stream]) -> list[Steps]:
    runs = (run for stream in streams for run in stream._performance.runs)
    return [run for run in runs if isinstance(run, Steps) and run.steps_due]
