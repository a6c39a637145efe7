"""`clips.csv`, `segments.csv` and `speakers.csv`: what became of every input, and who is in it."""

import collections
import itertools
import posixpath
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import astuple

from emoanim import storage, tables
from emoanim.corpus import speakers
from emoanim.corpus.ledger import Made
from emoanim.corpus.review import FORGOTTEN, KEPT
from emoanim.corpus.shards import Outcome, mean_confidence
from emoanim.corpus.sources import Clip
from emoanim.dataset.manifest import Measures
from emoanim.timeline.spans import Span, lasting
from emoanim.timeline.vocabulary import NEUTRAL

UNSOLVED = "too little of the speaker's calm face was seen to solve the expression in full"
_SEGMENT_COLUMNS = (
    "path", "start", "end", "status", "reason", "speaker", "split", "emotion", "timeline",
    "audio_delay_ms", "recognised", "usable_seconds", *Measures.__struct_fields__, "notes",
    "audio_track", "audio_channel", "found_timeline", "found_delay_ms", "found_split", "sound",
)  # fmt: skip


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
    found_speakers: str = ""
    start: float | None = None
    end: float | None = None


class SpeakerRow(NamedTuple):
    speaker: str
    name: str  # It is for the reviewer to fill in.
    split: str
    seconds: float
    segments: int
    clips: int
    resembles: str
    example: str


def clip_rows(made: Sequence[Made]) -> list[ClipRow]:
    return [_row(one.clip, one.outcomes) for one in made]


def to_csv(rows: Sequence[ClipRow]) -> bytes:
    return tables.table_bytes(ClipRow._fields, rows)


def segments_csv(made: Sequence[Made]) -> bytes:
    rows = []
    for outcome in (outcome for one in made for outcome in one.outcomes):
        if (segment := outcome.segment).end and segment.reason != FORGOTTEN:
            cells = _row(segment.clip, [outcome])._asdict()
            cells |= {"start": segment.start, "end": segment.end, "speaker": segment.speaker}
            cells |= zip(Measures.__struct_fields__, astuple(segment.measures), strict=True)
            rows.append([cells[name] for name in _SEGMENT_COLUMNS])
    return tables.table_bytes(_SEGMENT_COLUMNS, rows)


def speaker_rows(made: Sequence[Made], splits: Mapping[str, str]) -> list[SpeakerRow]:
    """Returns the speakers who have records, those with most footage first."""
    segments = [outcome.segment for one in made for outcome in one.outcomes]
    known, rows = speakers.known(segments), []
    groups = {name: group for group in speakers.alike(known) for name in group}
    for name, own in speakers.by_speaker(s for s in segments if not s.reason).items():
        others = [other for other in groups[name][:4] if other != name][:3]
        # Two people whom the user named are known to differ.
        others = [o for o in others if speakers.is_anonymous(o) or speakers.is_anonymous(name)]
        counts = len(own), len({segment.clip.number for segment in own})
        seconds, example = round(known[name].seconds, 1), own[0].clip.path
        rows.append(
            SpeakerRow(name, "", splits[name], seconds, *counts, "; ".join(others), example)
        )
    return sorted(rows, key=lambda row: (-row.seconds, row.speaker))


def plan_csv(clips: Sequence[Clip]) -> bytes:
    """Returns the table of a dry run, with what is known without decoding anything."""

    def reason(clip: Clip) -> str:
        location = clip.source.location
        is_missing = not storage.is_remote(location) and not storage.exists(location)
        return clip.reason or ("can't be read: no such file" if is_missing else "")

    rows = []
    for clip in clips:
        # A nameless clip has no split until its people have been found.
        split = clip.split * bool(clip.speaker or clip.is_split_stated)
        found, extent = split * (not clip.is_split_stated), clip.source.extent
        cells = clip.path, clip.speaker, clip.emotion, split, reason(clip), found
        rows.append((*cells, extent.start or None, extent.end))
    header = "path", "speaker", "emotion", "split", "reason", "found_split", "start", "end"
    return tables.table_bytes(header, rows)


def _row(clip: Clip, outcomes: Sequence[Outcome]) -> ClipRow:
    """Sums up some segments of a clip."""
    kept = [outcome.kept for outcome in outcomes if outcome.kept]
    used = [outcome.segment for outcome in outcomes if outcome.kept]
    choices = [segment.choice for segment in used if segment.choice]
    reasons = [outcome.segment.reason for outcome in outcomes if not outcome.kept]
    notes = [note for s in used or [outcomes[0].segment] for note in s.note.split("; ")]
    if kept and all(choice.is_delay_doubtful for choice in choices):
        notes.append("the delay rests on weak evidence")
    if clip.emotion != NEUTRAL and any(not part.is_solved for part in kept):
        notes.append(UNSOLVED)
    if kept and reasons:
        notes.append(f"skipped {len(reasons)} of {len(outcomes)} segments ({_commonest(reasons)})")
    seen = sum((collections.Counter(part.recognised) for part in kept), collections.Counter())
    scores = [choice.sync for choice in choices if choice.sync is not None]
    labels = [label for outcome in outcomes for label in labels_of(outcome)]
    spans = [span for span, _ in labels]
    # A timeline or a delay that a reviewer gave one segment isn't a decision about the whole clip.
    found = [
        _on_the_clips_clock(span, o)
        for o in outcomes
        if o.kept
        for span in (o.kept.found_spans if clip.timeline else o.kept.spans)
    ]
    delay = clip.review.delay
    if delay is None and choices:
        delay = statistics.median(choice.delay for choice in choices)
    delay_ms = None if delay is None else round(1000 * delay)
    split = _commonest(s.split for s in used) if used and not clip.is_split_stated else clip.split
    return ClipRow(
        path=clip.path,
        status="kept" if kept else "skipped",
        reason=KEPT * bool(clip.review.keep) if kept else _commonest(reasons),
        audio_delay_ms=delay_ms,
        speaker=clip.speaker,
        split=split,
        emotion=clip.emotion,
        recognised=_commonest(seen.elements()) if kept else "",
        sync=round(statistics.median(scores), 3) if scores else None,
        seconds=round(outcomes[0].segment.clip_seconds, 3),
        usable_seconds=round(sum(part.valid_seconds for part in kept), 2),
        timeline=_as_text(spans) or clip.review.timeline or "",
        notes="; ".join(dict.fromkeys(filter(None, notes))),
        audio_track=clip.source.selection.track,
        audio_channel=clip.source.selection.channel,
        confidence=mean_confidence(spans, [sure for _, sure in labels]),
        found_timeline=_as_text(found),
        found_delay_ms=delay_ms if clip.review.delay is None else None,
        found_split="" if clip.is_split_stated else split,
        sound=_sound_path(clip),
        found_speakers="; ".join(dict.fromkeys(segment.speaker for segment in used)),
        start=clip.source.extent.start or None,
        end=clip.source.extent.end,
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
