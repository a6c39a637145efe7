"""Spans of emotion, and the eased strengths that they give each frame."""

from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Float

from emoanim.curves import smoothstep
from emoanim.schema import Struct
from emoanim.timeline.vocabulary import NEUTRAL

EASE_SECONDS = 0.3
# A change starts this much early, which is as far as a live stream looks ahead.
EASE_LEAD_SECONDS = 0.08


class Span(Struct, frozen=True):
    """One stretch of a timeline.

    Attributes:
        start: Seconds from the start of the sound.
        end: The same for its end.
        strengths: Each emotion's or cue's strength from 0 to 1, by name. Empty means neutral.
    """

    start: float
    end: float
    strengths: dict[str, float]

    @property
    def mix(self) -> str:
        return (
            "+".join(f"{name}:{round(value, 2):g}" for name, value in self.strengths.items())
            or NEUTRAL
        )

    def __str__(self) -> str:
        return f"{round(self.start, 2):.7g}-{round(self.end, 2):.7g} {self.mix}"


def lasting(spans: Iterable[Span]) -> list[Span]:
    """Leaves out the spans that round to nothing as text, and so wouldn't read back."""
    return [span for span in spans if round(span.end, 2) > round(span.start, 2)]


def as_text(spans: Sequence[Span]) -> str:
    """Writes spans one to a line, as text that reads back as a timeline."""
    return "".join(f"{span}\n" for span in lasting(spans)) or f"{NEUTRAL}\n"


def strengths_at(
    spans: Sequence[Span],
    emotions: Sequence[str],
    times: Float[np.ndarray, "frames"],
    seconds: float,
) -> Float[np.ndarray, "frames emotions"]:
    """Returns each emotion's eased strength at ascending `times`, in a sound of `seconds`.

    A span that touches either end of the sound holds there, and doesn't fade.
    """
    result = np.zeros((len(times), len(emotions)), np.float32)
    for span in spans:
        start = span.start if span.start > 0 else -np.inf
        end = span.end if span.end < seconds else np.inf
        if start - EASE_SECONDS > times[-1] or end + EASE_SECONDS < times[0]:
            continue
        row = [span.strengths.get(name, 0.0) for name in emotions]
        if start + EASE_SECONDS < times[0] and times[-1] < end - EASE_SECONDS:
            result += row
            continue
        rise, fall = (
            smoothstep((times - edge + EASE_LEAD_SECONDS) / EASE_SECONDS) for edge in (start, end)
        )
        result += np.outer(rise - fall, row)
    return result
