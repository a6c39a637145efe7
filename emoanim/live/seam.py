"""Easing from the face that the viewer last saw into what comes next."""

import dataclasses

import numpy as np

from emoanim.curves import smoothstep
from emoanim.errors import InputError
from emoanim.face import mouth, shapes
from emoanim.inference.chunk import Chunk
from emoanim.timeline.spans import EASE_SECONDS

KEPT_FRAMES = 18_000  # Five minutes at 60 a second, in 4 MB.
_WEIGHTS = len(shapes.NAMES)
_FRAME = np.dtype([("utterance", int), ("time", float), ("face", np.float32, _WEIGHTS + 3)])


class Seam:
    """Joins the frames of streams, replies and idle spells, so that the face never jumps.

    The step between two of them fades out, which leaves the movements of speech whole.
    """

    def __init__(self) -> None:
        self._ring = np.zeros(KEPT_FRAMES, _FRAME)
        self._oldest = self._count = 0  # The frames between these are in the ring.
        self._step, self._step_time = np.zeros(_WEIGHTS + 3, np.float32), -np.inf

    def eased(self, chunk: Chunk, utterance: int = 0) -> Chunk:
        """Takes every chunk in order. It eases one that starts at 0, or of another `utterance`."""
        if chunk.weights is None:
            raise InputError("a seam eases weights, and these frames hold landmarks")
        if not len(chunk):
            return chunk
        head = np.zeros((len(chunk), 3)) if chunk.head is None else chunk.head
        faces, last = np.hstack([chunk.weights, head]), self._ring[(self._count - 1) % KEPT_FRAMES]
        if self._count and (chunk.times[0] == 0 or utterance != last["utterance"]):
            self._step, self._step_time = last["face"] - faces[0], chunk.times[0]
        if chunk.times[0] < self._step_time + EASE_SECONDS:
            left = 1 - smoothstep((chunk.times[:, None] - self._step_time) / EASE_SECONDS)
            faces = faces + left * self._step
            faces[:, :_WEIGHTS] = mouth.without_folding(faces[:, :_WEIGHTS])
            weights, head = np.split(faces, [_WEIGHTS], axis=1)
            chunk = dataclasses.replace(
                chunk, weights=weights, head=None if chunk.head is None else head
            )
        places = np.arange(self._count, self._count + len(chunk)) % KEPT_FRAMES
        for name, values in ("utterance", utterance), ("time", chunk.times), ("face", faces):
            self._ring[name][places] = values
        self._count += len(chunk)
        self._oldest = max(self._oldest, self._count - KEPT_FRAMES)
        return chunk

    def rewind(self, seconds: float, utterance: int = 0) -> bool:
        """Forgets the frames after the one that showed `seconds` into `utterance`.

        Returns False, and forgets nothing, if that utterance has no frame so late.
        """
        places = np.arange(self._count - 1, self._oldest - 1, -1) % KEPT_FRAMES  # Newest first.
        own = np.flatnonzero(self._ring["utterance"][places] == utterance)
        times = self._ring["time"][places[own]]
        if not len(own) or times[0] < seconds:
            return False
        shown = own[times <= seconds + 1e-6]
        self.forget(int(shown[0] if len(shown) else own[-1]))
        return True

    def forget(self, count: int) -> None:
        """Forgets the last `count` frames, which were never shown. The oldest one stays."""
        self._count -= max(min(count, self._count - self._oldest - 1), 0)
