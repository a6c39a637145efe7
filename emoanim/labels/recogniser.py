"""The emotion recogniser that reads MediaPipe's scores and landmarks.

Two parts vote. A small network judges each frame by itself. A linear model judges how a window
differs from the speaker's own baseline, which is what shows subtle acting.
"""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable

import numpy as np
from jaxtyping import Bool, Float

from emoanim import schema, tensors
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.face import shapes
from emoanim.labels import windows
from emoanim.labels.mlp import apply_mlp
from emoanim.labels.moments import Moments
from emoanim.labels.subject import Subject
from emoanim.timeline.vocabulary import NEUTRAL

FORMAT_VERSION = 2  # Version 1 has no `axes`: it reads no landmarks.
# How much the frames count with no baseline to trust, and with one. They miss subtle acting.
FRAME_VOTE, TRUSTED_FRAME_VOTE = 0.5, 0.05
# A speaker's average means something once there is enough of them, in more than one mood.
_TRUSTED_SECONDS = (8.0, 25.0)
_TRUSTED_RANGE = (0.2, 0.32)


@runtime_checkable
class Recogniser(Protocol):
    classes: tuple[str, ...]

    def observe(self, subject: Subject) -> Moments:
        """Returns the statistics that it needs summed over all of a speaker's footage."""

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
        self.version = FORMAT_VERSION if "axes" in arrays else 1

    @classmethod
    def from_bytes(cls, data: bytes, source: str) -> "ScoreRecogniser":
        arrays, header = tensors.unpack_with_header(data, RecogniserHeader, FORMAT_VERSION, source)
        return cls(arrays, header.classes)

    def to_bytes(self) -> bytes:
        return tensors.pack(self.arrays, RecogniserHeader(self.version, self.classes))

    def observe(self, subject: Subject) -> Moments:
        """Returns the features' moments twice: plain, and weighted for the baseline."""
        members, features = window_frames(subject), self.window_features(subject)
        seconds = members.any(axis=1, keepdims=True) * windows.HOP_SECONDS * self._measured(subject)
        logits = windows.window_means(self.frame_logits(subject.scores), members)
        weights = np.hstack([seconds, seconds * self.baseline_weights(logits)])
        return Moments.of(np.tile(features, 2), weights)

    def probabilities(
        self, subject: Subject, speaker: Moments | None
    ) -> Float[np.ndarray, "windows classes"]:
        members = window_frames(subject)
        of_frames = windows.window_means(self.frame_logits(subject.scores), members)
        logits = FRAME_VOTE * of_frames
        if speaker is not None:
            relative = self.relative_features(subject, speaker) @ self.arrays["relative"]
            if self.version == 1:
                logits = logits + trust(speaker) * relative
            else:
                both = relative + self.arrays["relative_bias"] + TRUSTED_FRAME_VOTE * of_frames
                logits = logits + trust(speaker) * (self.arrays["sharpness"] * both - logits)
        return softmax(logits) * members.any(axis=1, keepdims=True)

    def calm_chance(self, part: Moments, speaker: Moments) -> float:
        """Returns the probability that `part` of a speaker's footage is neutral."""
        if self.version == 1 or NEUTRAL not in self.classes:
            return 1.0
        width = len(self.arrays["relative"])
        relative = (part.mean()[:width] - speaker.mean()[width:]) * (part.seconds[:width] > 0)
        logits = relative @ self.arrays["relative"] + self.arrays["relative_bias"]
        chances = softmax(trust(speaker) * self.arrays["sharpness"] * logits[None])[0]
        return float(chances[self.classes.index(NEUTRAL)])

    def baseline_weights(
        self, logits: Float[np.ndarray, "rows classes"]
    ) -> Float[np.ndarray, "rows 1"]:
        """Weights calm faces more, or a smiler's calm would look like the opposite of joy."""
        if self.version == 1 or NEUTRAL not in self.classes:
            return np.ones((len(logits), 1))
        return np.sqrt(softmax(logits)[:, [self.classes.index(NEUTRAL)]] + 0.02)

    def relative_features(
        self, subject: Subject, speaker: Moments
    ) -> Float[np.ndarray, "windows features"]:
        """Returns each window's features, less the speaker's baseline."""
        features = self.window_features(subject)
        return (features - speaker.mean()[-features.shape[1] :]) * self._measured(subject)

    def _measured(self, subject: Subject) -> Bool[np.ndarray, "features"]:
        """Marks the features that a subject has. A file of curves has no landmarks."""
        of_scores = np.ones(len(self.arrays["mean"]), bool)
        count = self.arrays["axes"].shape[1] if self.version > 1 else 0
        return np.tile(np.append(of_scores, np.full(count, len(subject.landmarks) > 0)), 2)

    def frame_logits(
        self, scores: Float[np.ndarray, "frames 52"]
    ) -> Float[np.ndarray, "frames classes"]:
        """Returns each frame's logits, as the mean over the face and its mirror image."""
        views = (self.standardised(view) for view in (scores, scores[:, shapes.MIRROR]))
        return np.mean([apply_mlp(self.arrays, view) for view in views], axis=0)

    def standardised(
        self, scores: Float[np.ndarray, "frames 52"]
    ) -> Float[np.ndarray, "frames 104"]:
        return (frame_features(scores) - self.arrays["mean"]) / self.arrays["scale"]

    def pose_features(
        self, scores: Float[np.ndarray, "frames 52"], points: Float[np.ndarray, "tracked 478 3"]
    ) -> Float[np.ndarray, "frames features"]:
        """Returns the scores of both sides together, then the landmarks' PCA components."""
        features = self.standardised((scores + scores[:, shapes.MIRROR]) / 2)
        if self.version == 1:
            return features
        axes = self.arrays["axes"]
        shape = np.zeros((len(scores), axes.shape[1]))
        shape[: len(points)] = points.reshape(-1, len(axes)) @ axes
        return np.hstack([features, shape])

    def window_features(self, subject: Subject) -> Float[np.ndarray, "windows features"]:
        """Returns each feature's mean over each window, then its standard deviation."""
        members = window_frames(subject)
        features = self.pose_features(subject.scores, subject.level_landmarks)
        mean = windows.window_means(features, members)
        variance = windows.window_means(features**2, members) - mean**2
        return np.concatenate([mean, np.sqrt(np.maximum(variance, 0))], axis=1)


def frame_features(scores: Float[np.ndarray, "frames 52"]) -> Float[np.ndarray, "frames 104"]:
    """Returns the scores with their logarithms, since a sneer or a frown scores very low."""
    scores = scores.astype(np.float32)
    return np.concatenate([np.log(scores + 1e-6), scores], axis=1)


def softmax(logits: Float[np.ndarray, "rows classes"]) -> Float[np.ndarray, "rows classes"]:
    return np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


def trust(speaker: Moments) -> float:
    by_length = np.interp(speaker.seconds[0], _TRUSTED_SECONDS, (0, 1))
    return float(by_length * np.interp(expressive_range(speaker), _TRUSTED_RANGE, (0, 1)))


def expressive_range(speaker: Moments) -> float:
    """Returns how far a speaker's brows, eyes and smile stray from their average."""
    of_means = speaker.deviation()[: 2 * len(shapes.NAMES)]
    return float(np.sqrt(np.mean(of_means[np.tile(shapes.EXPRESSIVE, 2)] ** 2)))


def window_frames(subject: Subject) -> Bool[np.ndarray, "windows frames"]:
    """Marks the valid frames of each window."""
    return windows.window_members(subject.times, len(subject.audio) / SAMPLE_RATE) & subject.valid
