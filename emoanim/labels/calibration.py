"""From MediaPipe's scores to rig weights: subtract the resting face, then solve the expression."""

import dataclasses

import numpy as np
from jaxtyping import Float

from emoanim.audio import activity
from emoanim.audio.clock import FRAME_RATE
from emoanim.face import landmarks, mouth, shapes
from emoanim.labellers import solver
from emoanim.labellers.moments import Moments
from emoanim.labellers.subject import Subject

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
# The solver takes over between these amounts of rest, and of rest with the mouth shut.
_SOLVING_CALM_SECONDS, _SOLVING_SHUT_SECONDS = (0.3, 1.0), (0.02, 0.1)
_BLINK_PER_SQUINT = 0.35  # On the reference head, with the raised cheek that comes with a squint.
_BLINKS, _SQUINTS = shapes.group("eyeBlink"), shapes.group("eyeSquint")
_JAW = shapes.INDEX["jawOpen"]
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

    def weighted(self, weight: float) -> "RestingFace":
        """Returns the statistics as if the face had been calm for `weight` times as long."""
        scores, width, points = (
            part * weight for part in (self.scores, self.calm_width, self.landmarks)
        )
        return RestingFace(scores, width, self.any_width, points)


def observe_rest(subject: Subject, calm: Float[np.ndarray, "frames"], delay: float) -> RestingFace:
    """Measures a resting face. `calm` is each frame's probability of showing no emotion."""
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


def less_rest(
    scores: Float[np.ndarray, "frames 52"], rest: Float[np.ndarray, "52"]
) -> Float[np.ndarray, "frames 52"]:
    return np.clip((scores - rest) / np.maximum(1 - rest, 0.3), 0, 1)


def rig_weights(subject: Subject, resting: RestingFace) -> Float[np.ndarray, "frames 52"]:
    weights = less_rest(subject.scores, rest_scores(subject, resting))
    if len(subject.landmarks):  # A phone's take already holds rig weights.
        weights = _with_solved_expression(weights, subject, resting)
        weights = _with_tracked_mouth(weights, subject, resting)
    return (weights * subject.valid[:, None]).astype(np.float32)


def solver_share(resting: RestingFace) -> float:
    """Returns how far the solver is used, from 0 to 1. It needs to know the resting face."""
    calm = np.interp(resting.scores.seconds[_CLOSE], _SOLVING_CALM_SECONDS, (0, 1))
    shut = np.interp(resting.scores.seconds[_JAW], _SOLVING_SHUT_SECONDS, (0, 1))
    return float(min(calm, shut))


def _with_solved_expression(
    weights: Float[np.ndarray, "frames 52"], subject: Subject, resting: RestingFace
) -> Float[np.ndarray, "frames 52"]:
    """Blends in the solver's expression, as far as the speaker's resting face is known."""
    rest = resting.landmarks.mean().reshape(-1, 3), resting.scores.mean()
    solved = solver.shipped().expression(subject, *rest)
    change = np.zeros_like(weights)
    change[:, solver.SOLVED] = solver_share(resting) * (solved - weights[:, solver.SOLVED])
    # MediaPipe scores narrowed eyes as a blink, which would now narrow them twice.
    change[:, _BLINKS] = -_BLINK_PER_SQUINT * np.maximum(change[:, _SQUINTS], 0)
    return np.clip(weights + change, 0, 1)


def _with_tracked_mouth(
    weights: Float[np.ndarray, "frames 52"], subject: Subject, resting: RestingFace
) -> Float[np.ndarray, "frames 52"]:
    """Sets the lip gap from the landmarks, and the rounding, which MediaPipe hardly scores."""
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
