"""What a reviewer decides in a corpus CSV, which may be an edited table of ours."""

import dataclasses
import math
import re
import warnings
from collections.abc import Mapping, Sequence

from emoanim import tables
from emoanim.dataset.manifest import Measures
from emoanim.errors import InputError, InputWarning
from emoanim.schema import Struct
from emoanim.timeline.entries import Entry, arranged
from emoanim.timeline.spans import Span
from emoanim.timeline.text import read_entries
from emoanim.timeline.vocabulary import Vocabulary, fold

DROPPED = "dropped: by its status in the corpus"
KEPT = "kept: by its status in the corpus"
FORGOTTEN = "forgotten: its speaker was removed with emoanim forget"
# The folded names of the columns of our tables that aren't a corpus's own.
DECISIONS = ("status", "audiodelayms", "timeline")
RESULTS = (
    "reason", "recognised", "seconds", "usableseconds", "notes", "foundtimeline", "founddelayms",
    "foundsplit", "foundspeakers", *map(tables.folded, Measures.__struct_fields__),
)  # fmt: skip
STRETCH_SECONDS = 30.0  # Clips are tracked in equal stretches of at most this length.
UNSTATED = -1.0  # In place of a strength that is to be measured.
_KEEPS = {"": None, "keep": True, "kept": True, "drop": False, "dropped": False, "skip": False}
_LONGEST_DELAY_MS = 10_000
_ROUNDING_SECONDS, _SLACK_SECONDS = 0.011, 0.1


class Review(Struct, frozen=True, omit_defaults=True):
    """A reviewer's decisions on a clip or a segment. None leaves a matter to preprocessing."""

    keep: bool | None = None  # True holds even if the voice seems to be another's.
    delay: float | None = None  # In seconds, and positive when the sound is late.
    timeline: str | None = None


UNREVIEWED = Review()


def read_review(cells: Mapping[str, str]) -> Review:
    """Reads a row's decisions. In our own table, a cell that is as we wrote it is no decision."""
    status, delay, timeline = (cells.get(column, "").casefold() for column in DECISIONS)
    is_our_table, reason = "recognised" in cells, cells.get("reason", "")
    if timeline == fold(cells.get("foundtimeline", "")):
        timeline = ""
    elif timeline and is_our_table and "foundtimeline" not in cells:
        note = (
            "the timelines aren't used, since without 'found_timeline' an edit can't be told from "
            "our own. To use them all, delete the column 'recognised'."
        )
        warnings.warn(note, InputWarning, stacklevel=1)
        timeline = ""
    if status == "skipped":  # With a reason of ours it is no decision, so the clip is tried again.
        status = "drop" if reason in ("", DROPPED, KEPT) else ""
    elif status == "kept" and is_our_table and not reason:
        status = ""
    if status not in _KEEPS:  # A corpus may have had such a column for its own purposes.
        note = f"the status {status[:40]!r} isn't used. It may be keep or drop."
        warnings.warn(note, InputWarning, stacklevel=1)
    seconds = _seconds(delay) if delay else None
    if seconds is not None and _is_our_delay(seconds, cells):
        seconds = None
    return Review(_KEEPS.get(status), seconds, timeline or None)


def _is_our_delay(seconds: float, cells: Mapping[str, str]) -> bool:
    if "founddelayms" in cells or "recognised" not in cells:
        return seconds == tables.number(cells.get("founddelayms", "")) / 1000
    # Without that column an edit can't be told. One number is safe to use for one segment only.
    return tables.number(cells.get("seconds", "")) > STRETCH_SECONDS


def timeline_entries(text: str, vocabulary: Vocabulary) -> tuple[Entry, ...]:
    """Reads and checks a reviewer's timeline. An emotion with no strength gets `UNSTATED`."""
    entries = tuple(
        dataclasses.replace(entry, strengths=dict.fromkeys(entry.strengths, UNSTATED))
        if len(entry.strengths) == 1 and not re.search(r"[^\W\d] ?: ?[\d.]", entry.text)
        else entry
        for entry in read_entries(text, vocabulary)
    )
    arranged(entries, 1e9)  # Refuses overlaps now, and not on a worker.
    return entries


def spans_within(entries: Sequence[Entry], seconds: float, start: float, end: float) -> list[Span]:
    """Returns a clip's timeline from `start` to `end`, timed from `start` and with no gaps."""
    with warnings.catch_warnings(action="ignore"):  # `runs_over` tells of what is cut.
        whole = arranged(entries, seconds)
    spans, reached = [], 0.0
    for span in (*whole, Span(math.inf, math.inf, {})):
        first, last = (min(max(time, start), end) - start for time in (span.start, span.end))
        for part in Span(reached, first, {}), Span(first, last, span.strengths):
            if part.end > reached + _ROUNDING_SECONDS:
                spans.append(Span(reached, part.end, part.strengths))
                reached = part.end
    return [*spans[:-1], Span(spans[-1].start, end - start, spans[-1].strengths)]


def runs_over(entries: Sequence[Entry], seconds: float) -> bool:
    with warnings.catch_warnings(record=True, action="always") as caught:
        arranged(entries, seconds + _SLACK_SECONDS)
    return bool(caught)


def _seconds(cell: str) -> float:
    text = cell.removesuffix("ms").replace("\N{MINUS SIGN}", "-").strip()
    if re.search(r"[.,]\d{3}$", text):  # 1,200 is either a second or a millisecond.
        raise InputError(f"audio_delay_ms of {cell[:40]!r} is unclear. Write it in digits alone.")
    if not abs(milliseconds := tables.number(text)) <= _LONGEST_DELAY_MS:
        raise InputError(
            f"audio_delay_ms must be a number within {_LONGEST_DELAY_MS} of 0, not {cell[:40]!r}"
        )
    return milliseconds / 1000
