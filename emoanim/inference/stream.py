"""Animating speech while it is being spoken."""

import dataclasses
import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from emoanim.audio import decode
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.errors import InputError
from emoanim.face import gestures
from emoanim.inference.performance import Chunk, Performance
from emoanim.inference.runs import Steps
from emoanim.timeline.entries import arranged, is_only_cues
from emoanim.timeline.spans import Span
from emoanim.timeline.text import parse_mix, read_entries
from emoanim.timeline.vocabulary import Vocabulary

_BRIEFEST_SECONDS = 0.01
_MAX_CUES = 200


class Stream:
    """Made by `Animator.stream`. It gives the frames of the whole file, however that is cut up."""

    def __init__(self, performance: Performance, vocabulary: Vocabulary, sample_rate: int) -> None:
        self._performance, self._vocabulary, self._rate = performance, vocabulary, sample_rate
        self._resample = decode.Resampler(sample_rate, SAMPLE_RATE)
        self._seconds = Fraction(0)
        self._is_finished = False

    def push(self, audio: np.ndarray, emotion: str | None = None, cue: str | None = None) -> Chunk:
        """Takes the next samples, and returns the frames that are now settled, perhaps none.

        Args:
            audio: Floats or signed integers, shaped [samples] or [samples, channels].
            emotion: Such as "happy" or "sad:0.6+angry:0.3". It holds from the start of `audio`
                until the next one, in place of the rest of the timeline's emotions.
            cue: Such as "nod", "look left 2s" or "0.5-1 wink", timed from the start of `audio`.

        Raises:
            InputError: If an argument can't be used. The stream is then as it was.
        """
        hear(self, audio, emotion, cue)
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

    def _emotion(self, text: str) -> dict[str, float]:
        strengths = parse_mix(text, self._vocabulary)
        for name in strengths.keys() & self._vocabulary.cues.keys():
            raise InputError(f"{name!r} is a cue. Send it as one, apart from the emotion.")
        return strengths

    def _cues_with(self, text: str) -> list[Span]:
        """The cues that are still to show, and those of `text`, which starts now."""
        entries, kinds = read_entries(text, self._vocabulary), self._vocabulary.cues
        if not entries or not all(is_only_cues(entry.strengths, kinds) for entry in entries):
            raise InputError(f"{text[:60]!r} must be cues alone, like 'nod' or 'look left 2s'")
        timed = [e if e.length else dataclasses.replace(e, start=e.start or 0.0) for e in entries]
        now, performance = float(self._seconds), self._performance
        new = [
            Span(now + cue.start, now + cue.end, cue.strengths)
            for cue in arranged(timed, math.inf, kinds)
        ]
        if gestures.moves_head(new) and not performance.has_head:
            raise InputError("this stream has no head to move, since its head scale is 0")
        kept = [
            c for c in performance.cues if not gestures.has_ended(c, performance.earliest_needed)
        ]
        if len(kept + new) > _MAX_CUES:
            raise InputError(f"a stream holds at most {_MAX_CUES} cues that are still to show")
        return kept + new

    def _check_open(self) -> None:
        if self._is_finished:
            raise InputError("this stream has finished. Start another with stream().")


# A push in its parts, so that a server can run the network for many streams at once.


def hear(
    stream: Stream, audio: np.ndarray, emotion: str | None = None, cue: str | None = None
) -> None:
    stream._check_open()
    samples = decode.mono(audio)
    decode.check_range(samples, "the audio")
    cues = stream._performance.cues if cue is None else stream._cues_with(cue)
    if emotion is not None:
        stream._change_to(stream._emotion(emotion))
    stream._performance.cues = cues
    stream._seconds += Fraction(len(samples), stream._rate)
    stream._performance.hear(stream._resample(samples))


def takes_steps(stream: Stream) -> bool:
    return isinstance(stream._performance.runs[0], Steps)


def steps_due(stream: Stream) -> int:
    return sum(run.steps_due for run in _due([stream])[:1])


def step_together(streams: Iterable[Stream]) -> None:
    """Takes one of the steps that are due for each. Those of one network share a call."""
    runs = _due(streams)
    for step in {run.step for run in runs}:
        step([run for run in runs if run.step == step])


def settled(stream: Stream) -> Chunk:
    return stream._performance.settled()


def _due(streams: Iterable[Stream]) -> list[Steps]:
    runs = (run for stream in streams for run in stream._performance.runs)
    return [run for run in runs if isinstance(run, Steps) and run.steps_due]
