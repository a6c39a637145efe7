"""`clips.csv`: what became of every input."""

import collections
import itertools
import posixpath
import statistics
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from emoanim import storage, tables
from emoanim.corpus.review import KEPT
from emoanim.corpus.shards import Outcome
from emoanim.corpus.sources import Clip
from emoanim.timeline.spans import Span, lasting
from emoanim.timeline.vocabulary import NEUTRAL

UNSOLVED = "too little of the speaker's calm face was seen to solve the expression in full"


class ClipRow(NamedTuple):
    path: str
    status: str
    reason: str
    audio_delay_ms: int | None
    speaker: str
    split: str
    emotion: str
    recognised: str
    sync: float | None
    seconds: float
    usable_seconds: float
    timeline: str
    notes: str
    audio_track: int | None = None
    audio_channel: int | None = None
    confidence: float | None = None
    # What preprocessing chose. A cell that differs from its `found_` twin is a reviewer's.
    found_timeline: str = ""
    found_delay_ms: int | None = None
    found_split: str = ""
    sound: str = ""


def clip_rows(outcomes: Sequence[Outcome]) -> list[ClipRow]:
    by_clip = itertools.groupby(outcomes, lambda outcome: outcome.segment.clip.number)
    return [_row(list(group)) for _, group in by_clip]


def to_csv(rows: Sequence[ClipRow]) -> bytes:
    return tables.table_bytes(ClipRow._fields, rows)


def plan_csv(clips: Sequence[Clip]) -> bytes:
    """Returns the table of a dry run, with what is known without decoding anything."""

    def reason(clip: Clip) -> str:
        location = clip.source.location
        is_missing = not storage.is_remote(location) and not storage.exists(location)
        return clip.reason or ("can't be read: no such file" if is_missing else "")

    rows = [(c.path, c.speaker, c.emotion, c.split, reason(c), _found_split(c)) for c in clips]
    header = "path", "speaker", "emotion", "split", "reason", "found_split"
    return tables.table_bytes(header, rows)


def _found_split(clip: Clip) -> str:
    return "" if clip.is_split_stated else clip.split


def _row(outcomes: list[Outcome]) -> ClipRow:
    clip = outcomes[0].segment.clip
    kept = [outcome.kept for outcome in outcomes if outcome.kept]
    reasons = [outcome.segment.reason for outcome in outcomes if not outcome.kept]
    notes = [outcomes[0].segment.note, *(part.choice.note for part in kept)]
    if kept and all(part.choice.is_delay_doubtful for part in kept):
        notes.append("the delay rests on weak evidence")
    if clip.emotion != NEUTRAL and any(not part.is_solved for part in kept):
        notes.append(UNSOLVED)
    if kept and reasons:
        notes.append(f"skipped {len(reasons)} of {len(outcomes)} segments ({_commonest(reasons)})")
    seen = sum((collections.Counter(part.recognised) for part in kept), collections.Counter())
    scores = [part.choice.sync for part in kept if part.choice.sync is not None]
    labels = [label for outcome in outcomes for label in labels_of(outcome)]
    found = [
        _on_the_clips_clock(span, outcome)
        for outcome in outcomes
        for span in (outcome.kept.found_spans if outcome.kept else [])
    ]
    rated = [(sure, span.end - span.start) for span, sure in labels if sure is not None]
    seconds = sum(length for _, length in rated)
    delay = statistics.median(part.choice.delay for part in kept) if kept else clip.review.delay
    delay_ms = None if delay is None else round(1000 * delay)
    return ClipRow(
        path=clip.path,
        status="kept" if kept else "skipped",
        reason=KEPT * bool(clip.review.keep) if kept else _commonest(reasons),
        audio_delay_ms=delay_ms,
        speaker=clip.speaker,
        split=clip.split,
        emotion=clip.emotion,
        recognised=_commonest(seen.elements()) if kept else "",
        sync=round(statistics.median(scores), 3) if scores else None,
        seconds=outcomes[-1].segment.end,
        usable_seconds=round(sum(part.valid_seconds for part in kept), 2),
        timeline=_as_text(span for span, _ in labels) or clip.review.timeline or "",
        notes="; ".join(dict.fromkeys(filter(None, notes))),
        audio_track=clip.source.selection.track,
        audio_channel=clip.source.selection.channel,
        confidence=round(sum(sure * length for sure, length in rated) / seconds, 2)
        if seconds
        else None,
        found_timeline=_as_text(found),
        found_delay_ms=delay_ms if clip.review.delay is None else None,
        found_split=_found_split(clip),
        sound=_sound_path(clip),
    )


def _sound_path(clip: Clip) -> str:
    """Returns the path of the sound of a file of curves, from where the clip's path starts."""
    location, sound = clip.source.location, clip.source.sound or ""
    root = location.removesuffix(posixpath.normpath(clip.path))
    return sound.removeprefix(root) if root.endswith("/") else sound


def labels_of(outcome: Outcome) -> list[tuple[Span, float | None]]:
    """Returns a segment's spans in seconds of its whole clip, each with its confidence."""
    kept = outcome.kept
    pairs = itertools.zip_longest(kept.spans, kept.confidences) if kept else ()
    return [(_on_the_clips_clock(span, outcome), sure) for span, sure in pairs]


def label_at(outcome: Outcome, time: float) -> tuple[Span, float | None]:
    labels = labels_of(outcome)
    return next((label for label in labels if time < label[0].end), labels[-1])


def _on_the_clips_clock(span: Span, outcome: Outcome) -> Span:
    start, end = outcome.segment.start, outcome.segment.end
    return Span(min(start + span.start, end), min(start + span.end, end), span.strengths)


def _as_text(spans: Iterable[Span]) -> str:
    return ", ".join(map(str, lasting(spans)))


def _commonest(words: Iterable[str]) -> str:
    return collections.Counter(words).most_common(1)[0][0]
