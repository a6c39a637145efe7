"""Entries as they were written, in any format, and the spans that they come to."""

import dataclasses
import itertools
import math
import warnings
from collections.abc import Sequence

from emoanim.errors import InputError, InputWarning
from emoanim.timeline.spans import Span

MAX_ENTRIES = 20_000
_ROUNDING_SECONDS = 0.01


@dataclasses.dataclass(frozen=True)
class Entry:
    """With no start it follows the one before, and with no length it lasts until the next.

    Entries with neither share the whole sound evenly.
    """

    text: str
    strengths: dict[str, float]
    start: float | None
    length: float | None

    def __post_init__(self) -> None:
        if self.length is not None and self.length <= 0:
            fault = "lasts no time" if self.start is None else "must end after it starts"
            raise InputError(f"the span {self.text!r} {fault}")


def check_count(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise InputError(f"the timeline has more than the limit of {MAX_ENTRIES} entries")


def arranged(entries: Sequence[Entry], seconds: float) -> list[Span]:
    """Ordered spans over a sound that lasts `seconds`."""
    check_count(len(entries))
    placed = sorted(zip(_placed(entries, seconds), entries, strict=True), key=lambda p: p[0].start)
    spans = [span for span, _ in placed]
    for index, ((earlier, first), (later, second)) in enumerate(itertools.pairwise(placed)):
        if earlier.end == math.inf and later.start > earlier.start:
            spans[index] = Span(earlier.start, later.start, earlier.strengths)
        elif later.start < earlier.end - 1e-6:
            raise InputError(f"the spans {first.text!r} and {second.text!r} overlap")
    last = max((time for s in spans for time in (s.start, s.end) if time < math.inf), default=0)
    if last > seconds + _ROUNDING_SECONDS:
        warnings.warn(
            f"the timeline runs to {last:g} s but the audio ends at {seconds:.2f} s; "
            "the rest is cut",
            InputWarning,
            stacklevel=2,
        )
    spans = [Span(s.start, min(s.end, seconds), s.strengths) for s in spans if s.start < seconds]
    # A rounded end is still the sound's end, where an emotion holds and doesn't fade.
    if spans and spans[-1].end > seconds - _ROUNDING_SECONDS:
        spans[-1] = Span(spans[-1].start, seconds, spans[-1].strengths)
    return spans


def _placed(entries: Sequence[Entry], seconds: float) -> list[Span]:
    bare = [entry for entry in entries if entry.start is None and entry.length is None]
    if bare and len(bare) < len(entries):
        raise InputError(f"{bare[0].text!r} has no time. Give every entry a time, or none.")
    if len(bare) > 1 and seconds == math.inf:
        raise InputError("a stream has no length to spread names over. Give each entry a time.")
    spans, end = [], 0.0
    for entry in entries:
        start = end if entry.start is None else entry.start
        if start == math.inf:
            raise InputError(f"{entry.text!r} has no start, and the entry before it no end")
        end = round(start + (entry.length or (seconds / len(bare) if bare else math.inf)), 9)
        spans.append(Span(start, end, entry.strengths))
    if bare:
        spans[-1] = Span(spans[-1].start, seconds, spans[-1].strengths)
    return spans
