"""A timeline's entries as they were written, and their conversion to timed spans."""

import dataclasses
import itertools
import math
import warnings
from collections.abc import Mapping, Sequence

from emoanim.errors import InputError, InputWarning
from emoanim.timeline.spans import Span
from emoanim.timeline.vocabulary import NEUTRAL, CueKind

MAX_ENTRIES = 20_000
_ROUNDING_SECONDS = 0.01


@dataclasses.dataclass(frozen=True)
class Entry:
    """One entry of a timeline. `strengths` may name cues as well as emotions.

    With no start, it begins where the previous entry ends. With no length, it lasts until the next
    one starts. Entries with neither share the whole sound evenly.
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


def arranged(
    entries: Sequence[Entry], seconds: float, cues: Mapping[str, CueKind] | None = None
) -> list[Span]:
    """Returns the emotions' spans in order, and then the cues', for a sound of `seconds`."""
    check_count(len(entries))
    kinds, apart, in_turn = cues or {}, [], list[Entry]()
    for entry in entries:
        is_cue = is_only_cues(entry.strengths, kinds)
        if is_cue and entry.start is not None:
            apart.append(
                (Span(entry.start, round(entry.start + (entry.length or 0), 9), {}), entry)
            )
        elif in_turn and _share_a_turn(in_turn[-1], entry, kinds):
            strengths = {NEUTRAL: 1.0} | in_turn[-1].strengths | entry.strengths
            in_turn[-1] = dataclasses.replace(in_turn[-1], strengths=strengths)
        else:
            in_turn.append(entry)
    placed = list(zip(_placed(in_turn, seconds), in_turn, strict=True))
    felt = [
        (Span(span.start, span.end, emotions_of(entry.strengths, kinds)), entry)
        for span, entry in placed
        if not is_only_cues(entry.strengths, kinds)
    ]
    return _emotion_spans(felt, seconds) + _cue_spans(placed + apart, seconds, kinds)


def is_only_cues(strengths: Mapping[str, float], cues: Mapping[str, CueKind]) -> bool:
    return bool(strengths) and strengths.keys() <= cues.keys()


def emotions_of(strengths: Mapping[str, float], cues: Mapping[str, CueKind]) -> dict[str, float]:
    return {
        name: value for name, value in strengths.items() if name != NEUTRAL and name not in cues
    }


def _share_a_turn(earlier: Entry, later: Entry, cues: Mapping[str, CueKind]) -> bool:
    """Tells whether two bare names are a cue and an emotion, which then happen together."""
    is_bare = earlier.start is earlier.length is later.start is later.length is None
    return is_bare and is_only_cues(later.strengths, cues) != is_only_cues(earlier.strengths, cues)


def _cue_spans(
    placed: Sequence[tuple[Span, Entry]], seconds: float, cues: Mapping[str, CueKind]
) -> list[Span]:
    spans = []
    for span, entry in placed:
        for name in (name for name in entry.strengths if name in cues):
            has_end = entry.length is not None or (entry.start is None and cues[name].is_held)
            end = span.end if has_end else round(span.start + cues[name].seconds, 9)
            strength = {name: entry.strengths[name]}
            spans.append(Span(span.start, end if end < math.inf else seconds, strength))
    if late := next((span for span in spans if span.start >= seconds), None):
        note = f"the cue '{late}' comes after the audio ends at {seconds:.2f} s, and is left out"
        warnings.warn(note, InputWarning, stacklevel=3)
    return sorted((span for span in spans if span.start < seconds), key=lambda span: span.start)


def _emotion_spans(placed: list[tuple[Span, Entry]], seconds: float) -> list[Span]:
    placed = sorted(placed, key=lambda pair: pair[0].start)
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
    # An end that was rounded down counts as the sound's end, so that the emotion doesn't fade.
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
