"""Which labels a rerun changed. An edit to one clip can change those of its speaker's others."""

import re
import warnings
from collections.abc import Sequence

from emoanim import tables
from emoanim.corpus.clip_table import ClipRow
from emoanim.corpus.inventory import CLIPS
from emoanim.errors import InputWarning

_NUMBER = re.compile(r"\d+\.?\d*")
_TOLERANCE = 0.1  # Of a strength, or of a second.
_NAMED = 3


def with_changes_noted(rows: Sequence[ClipRow], table: str) -> list[ClipRow]:
    """Compares `rows` with those of an earlier `clips.csv`, and warns of any that differ."""
    before, noted, changed = _timelines_in(table), [], []
    for row in rows:
        key = row.path, row.audio_track, row.audio_channel, row.start
        old = before.get(tuple(str(cell or "") for cell in key))
        if old and row.timeline and _differ(old, row.timeline):
            changed.append(row)
            notes = "; ".join(filter(None, [row.notes, f"the timeline was {old}"]))
            row = row._replace(notes=notes)
        noted.append(row)
    if changed:
        changed.sort(key=lambda row: row.split == "train")
        held_out = sum(row.split != "train" for row in changed)
        warnings.warn(
            f"the labels of {len(changed)} clips changed, {held_out} of them held out, such as "
            f"{', '.join(row.path for row in changed[:_NAMED])}. See the notes in {CLIPS}.",
            InputWarning,
            stacklevel=2,
        )
    return noted


def _timelines_in(table: str) -> dict[tuple[str, ...], str]:
    rows = tables.find_table(table, CLIPS, "path", {}) or []
    key = ("path", "audiotrack", "audiochannel", "start")
    return {
        tuple(tables.as_written(cells.get(column, "")) for column in key): cells.get("timeline", "")
        for _, cells in rows
    }


def _differ(old: str, new: str) -> bool:
    if _NUMBER.split(old) != _NUMBER.split(new):
        return True
    pairs = zip(_NUMBER.findall(old), _NUMBER.findall(new), strict=True)
    return any(abs(float(first) - float(second)) > _TOLERANCE for first, second in pairs)
