"""Animating speech while it is being spoken."""

import dataclasses
import math
from fractions import Fraction

import numpy as np

from emoanim.audio import decode
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.errors import InputError
from emoanim.face import gestures
from emoanim.inference.chunk import Chunk
from emoanim.inference.performance import Performance
from emoanim.timeline.entries import arranged, is_only_cues
from emoanim.timeline.spans import Span
from emoanim.timeline.text import parse_mix, read_entries
from emoanim.timeline.vocabulary import Vocabulary

_BRIEFEST_SECONDS = 0.01
_MAX_CUES = 200
_NO_SAMPLES = np.zeros(0, np.float32)


class Stream:
    """A live animation, made by `Animator.stream`.

    Its frames are those of the whole sound at the same look-ahead, however that is cut into pieces.
    """

    def __init__(self, performance: Performance, vocabulary: Vocabulary, sample_rate: int) -> None:
        self.performance, self._vocabulary, self._rate = performance, vocabulary, sample_rate
        self._resample = decode.Resampler(sample_rate, SAMPLE_RATE)
        self._sample_count = 0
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
        self.feed(audio, emotion, cue)
        return self.pull()

    def feed(
        self, audio: np.ndarray | None = None, emotion: str | None = None, cue: str | None = None
    ) -> None:
        """Takes what `push` does, and leaves the work for a later `pull` or `push`."""
        self._check_open()
        samples = _NO_SAMPLES if audio is None else decode.mono(audio)
        decode.check_range(samples, "the audio")
        cues = self.performance.cues if cue is None else self._cues_with(cue)
        if emotion is not None:
            self._change_to(self._emotion(emotion))
        self.performance.cues = cues
        if len(samples):  # So a cue alone may come while another thread takes a step.
            self._sample_count += len(samples)
            self.performance.runner.feed(self._resample(samples))

    def pull(self) -> Chunk:
        """Returns the new frames that the sound so far has settled, perhaps none."""
        return self.performance.pull()

    def finish(self) -> Chunk:
        """Ends the sound, and returns the frames that were held back for the look-ahead."""
        self.end()
        return self.pull()

    def end(self) -> None:
        """Ends the sound as `finish` does, and leaves the work for a later `pull`."""
        self._check_open()
        self._is_finished = True
        self.performance.runner.feed(self._resample(None))
        self.performance.end(Fraction(self._sample_count, self._rate))

    @property
    def _seconds(self) -> float:
        return self._sample_count / self._rate

    def _change_to(self, strengths: dict[str, float]) -> None:
        now, spans = self._seconds, self.performance.runner.spans
        forgotten = self.performance.runner.earliest_needed
        earlier = [
            Span(span.start, min(span.end, now), span.strengths)
            for span in spans
            if span.start < now and span.end > forgotten
        ]
        # A client that sends an emotion with every chunk shouldn't pile up spans.
        last = earlier[-1] if earlier and earlier[-1].end == now else None
        if last and (last.strengths == strengths or now - last.start < _BRIEFEST_SECONDS):
            now = earlier.pop().start
        self.performance.runner.spans = [*earlier, Span(now, math.inf, strengths)]

    def _emotion(self, text: str) -> dict[str, float]:
        strengths = parse_mix(text, self._vocabulary)
        for name in strengths.keys() & self._vocabulary.cues.keys():
            raise InputError(f"{name!r} is a cue. Send it as one, apart from the emotion.")
        return strengths

    def _cues_with(self, text: str) -> list[Span]:
        """Returns the cues that are still to show, with those of `text`, which starts now."""
        entries, kinds = read_entries(text, self._vocabulary), self._vocabulary.cues
        if not entries or not all(is_only_cues(entry.strengths, kinds) for entry in entries):
            raise InputError(f"{text[:60]!r} must be cues alone, like 'nod' or 'look left 2s'")
        timed = [e if e.length else dataclasses.replace(e, start=e.start or 0.0) for e in entries]
        now, performance = self._seconds, self.performance
        new = [
            Span(now + cue.start, now + cue.end, cue.strengths)
            for cue in arranged(timed, math.inf, kinds)
        ]
        if gestures.moves_head(new) and not performance.has_head:
            raise InputError("this stream has no head to move, since its head scale is 0")
        kept = [
            c
            for c in performance.cues
            if not gestures.has_ended(c, performance.runner.earliest_needed)
        ]
        if len(kept + new) > _MAX_CUES:
            raise InputError(f"a stream holds at most {_MAX_CUES} cues that are still to show")
        return kept + new

    def _check_open(self) -> None:
        if self._is_finished:
            raise InputError("this stream has finished. Start another with stream().")
