"""From MediaPipe's scores to rig weights: less the speaker's rest, with the mouth corrected."""

import dataclasses

import numpy as np
from jaxtyping import Float

from emoanim.audio import activity
from emoanim.audio.clock import FRAME_RATE
from emoanim.face import landmarks, mouth, shapes
from emoanim.labels.moments import Moments
from emoanim.labels.subject import Subject

# MediaPipe's mean scores on the neutral faces of FER+'s training split, made symmetric.
_POPULATION_REST = sum(
    shapes.group(prefix) * value
    for prefix, value in {
        "browDown": 0.09, "browInnerUp": 0.19, "browOuterUp": 0.24, "eyeBlink": 0.12,
        "eyeLookDown": 0.16, "eyeLookIn": 0.16, "eyeLookOut": 0.17, "eyeLookUp": 0.17,
        "eyeSquint": 0.27, "eyeWide": 0.02, "jawOpen": 0.03, "mouthFrown": 0.04,
        "mouthLowerDown": 0.02, "mouthPress": 0.04, "mouthPucker": 0.22, "mouthRoll": 0.04,
        "mouthShrug": 0.05, "mouthSmile": 0.02, "mouthStretch": 0.02,
    }.items()
)  # fmt: skip
_POPULATION_SECONDS = 0.3
_SPEECH_FRAME_WEIGHT = 0.2  # Some speakers are never silent, so speech counts a little too.
_SHUT_BELOW_MM = 2.5
_TOUCHING_LIPS_MM = 0.3  # What the tracker reports for lips that touch.
# A dropped jaw narrows the mouth by this much per millimetre of gap, with no rounding.
_NARROWING_BY_JAW = 0.22
_TYPICAL_WIDTH_DEVIATION_MM = 2.5
_PUCKER, _FUNNEL, _CLOSE = (shapes.INDEX[f"mouth{name}"] for name in ("Pucker", "Funnel", "Close"))


@dataclasses.dataclass(frozen=True, eq=False)
class RestingFace:
    """What has been seen of a speaker at rest."""

    scores: Moments
    calm_width: Moments
    any_width: Moments
    landmarks: Moments  # Facing forward, flattened, with the mouth shut.

    def __add__(self, other: "RestingFace") -> "RestingFace":
        return RestingFace(
            self.scores + other.scores,
            self.calm_width + other.calm_width,
            self.any_width + other.any_width,
            self.landmarks + other.landmarks,
        )


def observe_rest(subject: Subject, calm: Float[np.ndarray, "frames"], delay: float) -> RestingFace:
    """`calm` is the chance, in each frame, that the face shows no emotion."""
    speaking = activity.speaking(subject.audio, 0.1)
    frames = np.clip((subject.times + delay) * FRAME_RATE, 0, len(speaking) - 1).astype(int)
    seen = subject.valid * subject.frame_seconds
    weight = seen * calm**2 * np.where(speaking[frames], _SPEECH_FRAME_WEIGHT, 1)
    # The shapes that open the mouth are at rest only when it is shut.
    is_shut = (subject.lip_gap < _SHUT_BELOW_MM)[:, None]
    width = _mouth_width(subject)[:, None]
    tracked = len(subject.landmarks)
    # The small second term stands in for a speaker who is never calm with their mouth shut.
    shape_weight = weight[:, None] * is_shut + 1e-3 * seen[:, None] / (1 + subject.lip_gap[:, None])
    return RestingFace(
        Moments.of(subject.scores, weight[:, None] * (is_shut | ~mouth.OPENERS)),
        Moments.of(width, weight[:, None] * bool(tracked)),
        Moments.of(width, seen[:, None] * bool(tracked)),
        Moments.of(
            subject.level_landmarks.reshape(-1, 3 * landmarks.COUNT), shape_weight[:tracked]
        ),
    )


def rest_scores(subject: Subject, resting: RestingFace) -> Float[np.ndarray, "52"]:
    is_tracked = len(subject.landmarks) > 0
    return resting.scores.mean(_POPULATION_REST * is_tracked, _POPULATION_SECONDS)


def rig_weights(subject: Subject, resting: RestingFace) -> Float[np.ndarray, "frames 52"]:
    rest = rest_scores(subject, resting)
    weights = np.clip((subject.scores - rest) / np.maximum(1 - rest, 0.3), 0, 1)
    if len(subject.landmarks):  # A phone's take already holds rig weights.
        weights = _with_tracked_mouth(weights, subject, resting)
    return (weights * subject.valid[:, None]).astype(np.float32)


def _with_tracked_mouth(
    weights: Float[np.ndarray, "frames 52"], subject: Subject, resting: RestingFace
) -> Float[np.ndarray, "frames 52"]:
    """MediaPipe scarcely scores rounding, so it is read from the mouth's width instead."""
    rest_width = resting.calm_width.mean(resting.any_width.mean(), _POPULATION_SECONDS)
    reach = 3 * np.clip(resting.calm_width.deviation(_TYPICAL_WIDTH_DEVIATION_MM, 1.0), 1.5, 4)
    narrowing = (rest_width - _mouth_width(subject)) / reach
    rounding, spreading = np.clip(narrowing, 0, 1), np.clip(-narrowing, 0, 1)
    smile = weights[:, shapes.group("mouthSmile")].mean(axis=1)
    stretch = shapes.group("mouthStretch")

    weights = weights.copy()
    weights[:, _PUCKER] = 0.8 * rounding
    weights[:, _FUNNEL] = 0.4 * rounding
    weights[:, _CLOSE] = 0
    unexplained = spreading * np.clip(1 - 3 * smile, 0, 1)
    weights[:, stretch] = np.maximum(weights[:, stretch], 0.3 * unexplained[:, None])
    return mouth.with_lip_gap(weights, np.maximum(subject.lip_gap - _TOUCHING_LIPS_MM, 0))


def _mouth_width(subject: Subject) -> Float[np.ndarray, "frames"]:
    if len(subject.landmarks) == 0:
        return np.zeros(len(subject.times))
    width = landmarks.distance(subject.landmarks, landmarks.MOUTH_CORNERS)
    return width + _NARROWING_BY_JAW * subject.lip_gap
