"""The settings of generated motion, as pose files give them and models store them."""

from typing import Annotated

import msgspec

from emoanim.schema import Struct

_Degrees = Annotated[float, msgspec.Meta(ge=-30, le=30)]
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class MotionTraits(Struct, frozen=True):
    """How an emotion moves the head and the eyes at full strength: a pose file's `manner`."""

    yaw: _Degrees = 0.0
    pitch: _Degrees = 0.0
    roll: _Degrees = 0.0
    energy: Annotated[float, msgspec.Meta(ge=0, le=3)] = 1.0  # Scales the sway and the nods.
    bounce: Annotated[float, msgspec.Meta(ge=0, le=5)] = 0.0  # Degrees of a quick bob of the head.
    laugh: _Share = 0.0
    tremble: _Share = 0.0  # Of the lower lip and the chin.
    fade: _Share = 0.25  # How much of its peak the expression loses as it settles.
    lids: _Share = 0.0  # How far the upper lids droop.
    gaze_yaw: _Degrees = 0.0  # Where the eyes rest, from the listener, with the head's signs.
    gaze_pitch: _Degrees = 0.0
    glances: Annotated[float, msgspec.Meta(ge=0, le=4)] = 1.0  # Scales them. 0 is a stare.
    range: Annotated[float, msgspec.Meta(ge=0, le=3)] | None = None  # Scales slow head motion.
    blinks: Annotated[float, msgspec.Meta(ge=0, le=3)] = 1.0  # Scales their rate.

    @property
    def scales(self) -> tuple[float, float, float]:
        """`energy`, `range` and `glances`."""
        # Energy quickens the head more than it widens its range, which would turn the face away.
        return (
            self.energy,
            min(self.energy, 1.2) if self.range is None else self.range,
            self.glances,
        )


class Acting(Struct, frozen=True):
    """How every expression changes while it is held. Shares are of the expression's size."""

    wander: _Share = 0.18  # The deviation of its slow changes.
    swell: _Share = 0.35  # What it gains for each unit of stress.
    asymmetry: _Share = 0.14  # How much weaker one side is.
    lag_seconds: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.16  # From the brows to the mouth.
    settle_seconds: Annotated[float, msgspec.Meta(ge=0, le=5)] = 1.6  # From the peak to the hold.
