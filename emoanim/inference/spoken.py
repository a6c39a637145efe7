"""The timeline of spoken text, from its tags or from a timeline that is given beside it."""

import warnings
from collections.abc import Callable, Sequence

from emoanim.errors import InputWarning
from emoanim.timeline.directions import Act
from emoanim.timeline.entries import Entry, arranged, is_only_cues
from emoanim.timeline.reading import Timeline, read_timeline
from emoanim.timeline.spans import Span
from emoanim.timeline.vocabulary import Vocabulary

_ENDLESS = 1e9  # Seconds.


def emotion_at(
    timeline: Timeline, vocabulary: Vocabulary
) -> Callable[[float, float], dict[str, float]] | None:
    """Returns a timeline's emotion at a place in speech whose length isn't known yet.

    The place is given both in seconds and as a share of the text. That is for bare names, which are
    spread over the whole length. It returns None for a timeline with no emotions.
    """
    spans = read_timeline(timeline, vocabulary, _ENDLESS)
    spans = [span for span in spans if not is_only_cues(span.strengths, vocabulary.cues)]
    is_spread = bool(spans) and spans[-1].start > _ENDLESS / 10

    def at(seconds: float, share: float) -> dict[str, float]:
        time = share * _ENDLESS if is_spread else seconds
        return next((span.strengths for span in spans if span.start <= time < span.end), {})

    return at if spans else None


def tagged_spans(
    acts: Sequence[tuple[float, Act]], seconds: float, vocabulary: Vocabulary, has_timeline: bool
) -> list[Span]:
    """Returns timed tags as spans. An emotion holds until the next one."""
    timed = [(round(time, 3), act) for time, act in acts if round(time, 3) < seconds - 0.01]
    felt = {time: act for time, act in timed if not act.is_cue}  # The last at each time.
    if felt and has_timeline:
        note = "the face follows the timeline, and not the emotions of the text's stage directions"
        warnings.warn(note, InputWarning, stacklevel=3)
        felt = {}
    entries = [Entry("a tag", act.strengths, time, None) for time, act in felt.items()]
    entries += [Entry("a tag", act.strengths, at, act.seconds) for at, act in timed if act.is_cue]
    return arranged(entries, seconds, vocabulary.cues)
