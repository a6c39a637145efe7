"""One animation in progress: its runner's frames, at the user's frame rate and with the cues."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from emoanim import curves
from emoanim.audio.clock import FRAME_RATE
from emoanim.face import gestures, landmarks, shapes
from emoanim.inference.chunk import Chunk
from emoanim.inference.runner import EagerRunner, Rows, Runner
from emoanim.inference.style import Style
from emoanim.timeline.spans import Span


class Performance:
    """Feed its `runner`, and then `pull` the frames. Its `cues` may be replaced between calls."""

    def __init__(self, runner: Runner, fps: Fraction, cues: Sequence[Span], style: Style) -> None:
        self.runner, self.cues = runner, cues
        self.has_head = bool(style.head) or gestures.moves_head(cues)
        self._source: Runner | EagerRunner = runner
        self._fps, self._gaze = fps, style.gaze
        self._made = runner.first  # The frames so far, at 50 a second.
        self._given = math.ceil(runner.first * fps / FRAME_RATE)  # And at `fps`.
        self._total: float = math.inf
        self._last: Rows | None = None

    def make_eager(self) -> None:
        """Makes `pull` give frames almost to the end of the sound so far, as a reply needs."""
        self._source = EagerRunner(self.runner)

    def end(self, seconds: Fraction) -> None:
        """Ends a sound that lasted `seconds`, so that the next `pull` gives all its last frames."""
        runner = self.runner
        if runner.seconds == math.inf:  # Only now can a stream's last emotion be told to hold.
            runner.seconds = float(seconds)
            runner.spans = [span for span in runner.spans if span.start < runner.seconds]
            self.cues = [cue for cue in self.cues if cue.start < runner.seconds]
        self._total = math.ceil(seconds * self._fps)
        runner.end(math.ceil((self._total - 1) / self._fps * FRAME_RATE) + 1)

    def pull(self) -> Chunk:
        """Returns the new frames that no later sound can change."""
        rows = self._source.pull()
        self._made += len(rows)
        if self._last is not None:  # A frame may fall between that row and the first new one.
            rows = np.concatenate([self._last, rows])
        self._last = rows[-1:].copy()

        numerator, denominator = self._fps.as_integer_ratio()
        ready = (self._made - 1) * numerator // (FRAME_RATE * denominator) + 1 if len(rows) else 0
        first, self._given = self._given, int(max(min(ready, self._total), self._given))
        times = np.arange(first, self._given) * denominator / numerator
        if not len(times):
            return self._chunk(times, rows[:0])
        known = np.arange(self._made - len(rows), self._made) / FRAME_RATE
        return self._chunk(times, curves.resample(rows, known, times))

    def _chunk(self, times: np.ndarray, rows: Rows) -> Chunk:
        weights, head = rows[:, :-3], rows[:, -3:]
        if weights.shape[1] != len(shapes.NAMES):
            return Chunk(times, None, None, weights.reshape(-1, landmarks.COUNT, 3))
        if self.cues and len(times):
            seconds = self.runner.seconds
            weights, head = gestures.with_cues(weights, head, self.cues, times, seconds, self._gaze)
        return Chunk(times, weights.copy(), head.copy() if self.has_head else None, None)
