"""How a speaker moves while talking: the sizes and rates that the rules of motion take."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec
import numpy as np

from emoanim.face.traits import MotionTraits
from emoanim.schema import Struct

# The columns of a frame's *moves*: the head's yaw, pitch and roll and the gaze's yaw and pitch in
# degrees, the brows' rise in weights, and the expression's change as a share of its size.
PARTS = {"head": slice(0, 3), "gaze": slice(3, 5), "brows": slice(5, 6), "expression": slice(6, 7)}
CHANNELS = 7
_Angles = tuple[float, float, float]


class Scaling(Struct, frozen=True):
    """How an emotion changes a speaker's habits. These replace the same fields of its manner."""

    energy: float
    range: float
    glances: float
    blinks: float


class Habits(Struct, frozen=True):
    """A speaker's motion in neutral speech. The defaults are model-authored."""

    drift: _Angles = (1.2, 0.7, 0.9)  # The deviation of the head's slowest motion.
    shift: _Angles = (5.0, 2.2, 3.4)  # The furthest posture that it shifts to.
    sway: _Angles = (1.7, 1.1, 1.1)  # The deviation of its quick motion in speech.
    nod: _Angles = (0.0, 5.0, 0.0)  # For each unit of stress.
    glance: tuple[float, float] = (4.2, 2.1)  # The furthest that the gaze moves to.
    glance_seconds: Annotated[float, msgspec.Meta(ge=0.2, le=60)] = 1.3  # From one to the next.
    brow_lift: float = 0.2  # For each unit of stress.
    brow_drift: float = 0.0
    wander: float = 0.18  # These two are those of `Acting`.
    swell: float = 0.35
    blinks_a_minute: Annotated[float, msgspec.Meta(ge=0.5, le=120)] = 18.75
    blink_seconds: Annotated[float, msgspec.Meta(ge=0.05, le=0.4)] = 0.16  # At least half shut.
    emotions: dict[str, Scaling] = {}  # noqa: RUF012

    def manner(self, emotion: str, prior: MotionTraits) -> MotionTraits:
        """Returns an emotion's manner, with whatever was measured in place of the prior's."""
        measured = self.emotions.get(emotion)
        return msgspec.structs.replace(prior, **msgspec.to_builtins(measured) or {})


class Score(Struct, frozen=True):
    """How far generated motion is from that of held-out records. Lower is better in both."""

    energy: float  # The energy score, which also sees whether motion follows the speech.
    speed: float  # The Wasserstein distance between the speeds, over the real mean speed.


class Motion(Struct, frozen=True):
    """What a model has learned of motion. The flow's parameters are among its constants."""

    minutes: float  # Of video.
    habits: Habits
    speakers: dict[str, Habits] = {}  # noqa: RUF012
    fitted: tuple[str, ...] = ()  # The parts whose habits were measured. Blinks always are.
    flow: tuple[str, ...] = ()  # The parts in which the flow beat the fitted rules.
    scores: dict[str, tuple[Score, Score]] = {}  # noqa: RUF012 (of the rules, and of the flow)

    def styled(self, shares: Mapping[str, float]) -> "Motion":
        """Returns the motion of a blend of speakers. What is left under 1 is the plain style."""
        habits = [self.habits, *(self.speakers.get(name, self.habits) for name in shares)]
        weights = [max(1 - sum(shares.values()), 0), *shares.values()]
        return msgspec.structs.replace(self, habits=blend(habits, weights), speakers={})


def blend(habits: Sequence[Habits], weights: Sequence[float]) -> Habits:
    """Returns a weighted mean. Each emotion's is over the speakers who showed it."""

    def mean(pairs: list[tuple[Any, float]]) -> Any:
        values, shares = zip(*pairs, strict=True)
        if not isinstance(values[0], dict):
            return np.average(values, axis=0, weights=shares).round(4).tolist()
        keys = dict.fromkeys(key for value in values for key in value)
        return {key: mean([(v[key], share) for v, share in pairs if key in v]) for key in keys}

    pairs = zip(map(msgspec.to_builtins, habits), weights, strict=True)
    return msgspec.convert(mean([pair for pair in pairs if pair[1]]), Habits)


def summary(motion: Motion | None) -> str:
    """Says where each part of a model's motion comes from."""
    if motion is None:
        return "the prior's rules"
    sources = {
        "the flow": motion.flow,
        "fitted rules": [*(part for part in motion.fitted if part not in motion.flow), "blinks"],
        "the prior's rules": [part for part in PARTS if part not in motion.fitted],
    }
    parts = "; ".join(f"{', '.join(of)} by {source}" for source, of in sources.items() if of)
    emotions = ", ".join(motion.habits.emotions) or "no emotion"
    return f"from {motion.minutes:g} minutes of video: {parts}. Measured for {emotions}"
