"""The emotion recogniser that reads MediaPipe's scores and landmarks.

Two parts vote. A small network judges each frame by itself. A linear model judges how a window
differs from the speaker's own baseline, which is what shows subtle acting.
"""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable

import numpy as np
from jaxtyping import Bool, Float

from emoanim import migrations, schema, tensors
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.face import shapes
from emoanim.labellers import windows
from emoanim.labellers.mlp import apply_mlp, softmax
from emoanim.labellers.moments import Moments
from emoanim.labellers.subject import Subject
from emoanim.timeline.vocabulary import NEUTRAL

FORMAT_VERSION = 2
# The weight of the per-frame network's logits, without a trusted baseline and with one.
FRAME_VOTE, TRUSTED_FRAME_VOTE = 0.5, 0.05
# A baseline is trusted once there is this much footage of the speaker, with this much variety.
_TRUSTED_SECONDS = (8.0, 25.0)
_TRUSTED_RANGE = (0.2, 0.32)
_CALM_FLOOR = 0.02  # So that a speaker who is never calm still has a baseline.


@runtime_checkable
class Recogniser(Protocol):
    classes: tuple[str, ...]

    def observe(self, subject: Subject) -> Moments:
        """Returns the statistics that it needs summed over all of a speaker's footage."""

    def probabilities(
        self, subject: Subject, speaker: Moments | None
    ) -> Float[np.ndarray, "windows classes"]:
        """Returns each window's probabilities, which are zeros where it holds no face."""


class RecogniserHeader(schema.Struct, frozen=True):
    version: int
    classes: tuple[str, ...]


class ScoreRecogniser:
    def __init__(self, arrays: Mapping[str, np.ndarray], classes: tuple[str, ...]) -> None:
        self.arrays, self.classes = arrays, classes

    @classmethod
    def from_bytes(cls, data: bytes, source: str) -> "ScoreRecogniser":
        arrays, header = tensors.unpack_with_header(data, RecogniserHeader, FORMAT_VERSION, source)
        return cls(migrations.recogniser(arrays, header.version), header.classes)

    def to_bytes(self) -> bytes:
        return tensors.pack(self.arrays, RecogniserHeader(FORMAT_VERSION, self.classes))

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
            both = relative + self.arrays["relative_bias"] + TRUSTED_FRAME_VOTE * of_frames
            logits = logits + trust(speaker) * (self.arrays["sharpness"] * both - logits)
        return softmax(logits) * members.any(axis=1, keepdims=True)

    def calm_chance(self, part: Moments, speaker: Moments) -> float:
        """Returns the probability that `part` of a speaker's footage is neutral."""
        if NEUTRAL not in self.classes:
            return 1.0
        width = len(self.arrays["relative"])
        relative = (part.mean()[:width] - speaker.mean()[width:]) * (part.seconds[:width] > 0)
        logits = relative @ self.arrays["relative"] + self.arrays["relative_bias"]
        chances = softmax(trust(speaker) * self.arrays["sharpness"] * logits[None])[0]
        return float(chances[self.classes.index(NEUTRAL)])

    def baseline_weights(
        self, logits: Float[np.ndarray, "rows classes"]
    ) -> Float[np.ndarray, "rows 1"]:
        """Returns each window's weight in the speaker's baseline, which calm windows dominate."""
        if NEUTRAL not in self.classes:
            return np.ones((len(logits), 1))
        calm = softmax(logits)[:, [self.classes.index(NEUTRAL)]]
        return np.sqrt(calm + self.arrays.get("calm_floor", _CALM_FLOOR))

    def relative_features(
        self, subject: Subject, speaker: Moments
    ) -> Float[np.ndarray, "windows features"]:
        """Returns each window's features, less the speaker's baseline."""
        features = self.window_features(subject)
        return (features - speaker.mean()[-features.shape[1] :]) * self._measured(subject)

    def _measured(self, subject: Subject) -> Bool[np.ndarray, "features"]:
        """Marks the features that a subject has. A file of curves has no landmarks."""
        of_scores = np.ones(len(self.arrays["mean"]), bool)
        count = self.arrays["axes"].shape[1]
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


def trust(speaker: Moments) -> float:
    """Returns how far a speaker's baseline can be relied on, from 0 to 1."""
    by_length = np.interp(speaker.seconds[0], _TRUSTED_SECONDS, (0, 1))
    return float(by_length * np.interp(expressive_range(speaker), _TRUSTED_RANGE, (0, 1)))


def expressive_range(speaker: Moments) -> float:
    """Returns how far a speaker's brows, eyes and smile stray from their average."""
    of_means = speaker.deviation()[: 2 * len(shapes.NAMES)]
    return float(np.sqrt(np.mean(of_means[np.tile(shapes.EXPRESSIVE, 2)] ** 2)))


def window_frames(subject: Subject) -> Bool[np.ndarray, "windows frames"]:
    """Marks the valid frames of each window."""
    return windows.window_members(subject.times, len(subject.audio) / SAMPLE_RATE) & subject.valid
