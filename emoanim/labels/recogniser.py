"""The emotion recogniser that reads MediaPipe's scores.

Two parts vote. A small network judges each frame by itself. A linear model judges how a window
differs from the speaker's own average, which is what shows subtle acting.
"""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
from jaxtyping import Bool, Float

from emoanim import schema, tensors
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.face import shapes
from emoanim.labels import windows
from emoanim.labels.moments import Moments
from emoanim.labels.subject import Subject

FORMAT_VERSION = 1
LAYERS = 3
_FRAME_VOTE = 0.5
# A speaker's average means something once there is enough of them, in more than one mood.
_TRUSTED_SECONDS = (8.0, 25.0)
_TRUSTED_RANGE = (0.2, 0.32)


@runtime_checkable
class Recogniser(Protocol):
    classes: tuple[str, ...]

    def observe(self, subject: Subject) -> Moments:
        """What it wants summed over all of a speaker's footage."""

    def probabilities(
        self, subject: Subject, speaker: Moments | None
    ) -> Float[np.ndarray, "windows classes"]:
        """Zeros where a window holds no face."""


class RecogniserHeader(schema.Struct, frozen=True):
    version: int
    classes: tuple[str, ...]


class ScoreRecogniser:
    def __init__(self, arrays: Mapping[str, np.ndarray], classes: tuple[str, ...]) -> None:
        self.arrays, self.classes = arrays, classes

    @classmethod
    def from_bytes(cls, data: bytes, source: str) -> "ScoreRecogniser":
        arrays, header = tensors.unpack_with_header(data, RecogniserHeader, FORMAT_VERSION, source)
        return cls(arrays, header.classes)

    def to_bytes(self) -> bytes:
        return tensors.pack(self.arrays, RecogniserHeader(FORMAT_VERSION, self.classes))

    def observe(self, subject: Subject) -> Moments:
        members = _members(subject)
        seconds = members.any(axis=1, keepdims=True) * windows.HOP_SECONDS
        return Moments.of(self.window_features(subject), seconds)

    def probabilities(
        self, subject: Subject, speaker: Moments | None
    ) -> Float[np.ndarray, "windows classes"]:
        members = _members(subject)
        logits = _FRAME_VOTE * windows.window_means(self.frame_logits(subject.scores), members)
        if speaker is not None:
            relative = self.window_features(subject) - speaker.mean()
            logits = logits + trust(speaker) * relative @ self.arrays["relative"]
        return softmax(logits) * members.any(axis=1, keepdims=True)

    def frame_logits(
        self, scores: Float[np.ndarray, "frames 52"]
    ) -> Float[np.ndarray, "frames classes"]:
        """The mean over the face and its mirror image."""
        views = (self.standardised(view) for view in (scores, scores[:, shapes.MIRROR]))
        return np.mean([frame_network(self.arrays, view) for view in views], axis=0)

    def standardised(
        self, scores: Float[np.ndarray, "frames 52"]
    ) -> Float[np.ndarray, "frames 104"]:
        return (frame_features(scores) - self.arrays["mean"]) / self.arrays["scale"]

    def window_features(self, subject: Subject) -> Float[np.ndarray, "windows 208"]:
        """Each feature's mean over the window, then its deviation."""
        members = _members(subject)
        features = self.standardised((subject.scores + subject.scores[:, shapes.MIRROR]) / 2)
        mean = windows.window_means(features, members)
        variance = windows.window_means(features**2, members) - mean**2
        return np.concatenate([mean, np.sqrt(np.maximum(variance, 0))], axis=1)


def frame_features(scores: Float[np.ndarray, "frames 52"]) -> Float[np.ndarray, "frames 104"]:
    """The logarithm matters: MediaPipe reports a sneer or a frown only in its smallest scores."""
    scores = scores.astype(np.float32)
    return np.concatenate([np.log(scores + 1e-6), scores], axis=1)


def frame_network(
    arrays: Mapping[str, Any], features: Float[Any, "frames 104"]
) -> Float[Any, "frames classes"]:
    """For NumPy and JAX arrays alike."""
    xp = features.__array_namespace__()
    x = features
    for layer in range(LAYERS):
        if layer:
            x = x * (1 + xp.tanh(0.85 * x)) / 2  # Close to GELU.
        x = x @ arrays[f"kernel{layer}"] + arrays[f"bias{layer}"]
    return x


def softmax(logits: Float[np.ndarray, "rows classes"]) -> Float[np.ndarray, "rows classes"]:
    return np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


def trust(speaker: Moments) -> float:
    by_length = np.interp(speaker.seconds[0], _TRUSTED_SECONDS, (0, 1))
    return float(by_length * np.interp(expressive_range(speaker), _TRUSTED_RANGE, (0, 1)))


def expressive_range(speaker: Moments) -> float:
    """How far a speaker's windows stray from their average, in the brows, eyes and smile."""
    of_means = speaker.deviation()[: 2 * len(shapes.NAMES)]
    return float(np.sqrt(np.mean(of_means[np.tile(shapes.EXPRESSIVE, 2)] ** 2)))


def _members(subject: Subject) -> Bool[np.ndarray, "windows frames"]:
    return windows.window_members(subject.times, len(subject.audio) / SAMPLE_RATE) & subject.valid
