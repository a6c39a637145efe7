"""Easing from the face that one utterance left into the start of the next."""

import dataclasses

import numpy as np

from emoanim.curves import smoothstep
from emoanim.face import mouth
from emoanim.inference.performance import Chunk
from emoanim.timeline.spans import EASE_SECONDS


class Seam:
    """The step between them fades out, which leaves the movements of speech whole."""

    def __init__(self) -> None:
        self._last: Chunk | None = None
        self._steps: dict[str, np.ndarray] = {}

    def eased(self, chunk: Chunk) -> Chunk:
        """Takes every chunk that has frames, in order. An utterance starts at time 0."""
        if chunk.times[0] == 0 and self._last is not None:
            self._steps = {
                name: getattr(self._last, name)[-1] - getattr(chunk, name)[0]
                for name in ("weights", "head")
                if getattr(chunk, name) is not None
            }
        if self._steps and chunk.times[0] < EASE_SECONDS:
            left = 1 - smoothstep(chunk.times[:, None] / EASE_SECONDS)
            rows = {name: getattr(chunk, name) + left * step for name, step in self._steps.items()}
            weights = mouth.without_folding(rows["weights"])
            chunk = dataclasses.replace(chunk, weights=weights, head=rows.get("head"))
        self._last = chunk
        return chunk
