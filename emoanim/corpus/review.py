"""What a reviewer decides in a corpus CSV, which may be an edited `clips.csv`."""

import re
import warnings
from collections.abc import Mapping

from emoanim import tables
from emoanim.errors import InputError, InputWarning
from emoanim.schema import Struct

DROPPED = "dropped: by its status in the corpus"
# The folded names of the columns of `clips.csv` that aren't a corpus's own.
DECISIONS = ("status", "audiodelayms")
RESULTS = ("reason", "recognised", "sync", "seconds", "usableseconds", "timeline", "notes")
_KEEPS = {"": None, "keep": True, "kept": True, "drop": False, "dropped": False, "skip": False}
_LONGEST_DELAY_MS = 10_000


class Review(Struct, frozen=True):
    """None leaves the matter to preprocessing."""

    keep: bool | None = None  # True holds even if the voice seems to be another's.
    delay: float | None = None  # In seconds, and positive when the sound is late.


UNREVIEWED = Review()


def read_review(cells: Mapping[str, str]) -> Review:
    status, delay = (cells.get(column, "").casefold() for column in DECISIONS)
    if status == "skipped":  # With a reason of ours it is no decision, so the clip is tried again.
        status = "drop" if cells.get("reason", "") in ("", DROPPED) else ""
    if status not in _KEEPS:  # A corpus may have had such a column for its own purposes.
        note = f"the status {status[:40]!r} isn't used. It may be keep or drop."
        warnings.warn(note, InputWarning, stacklevel=1)
    return Review(_KEEPS.get(status), _seconds(delay) if delay else None)


def _seconds(cell: str) -> float:
    text = cell.removesuffix("ms").replace("\N{MINUS SIGN}", "-").strip()
    if re.search(r"[.,]\d{3}$", text):  # 1,200 is either a second or a millisecond.
        raise InputError(f"audio_delay_ms of {cell[:40]!r} is unclear. Write it in digits alone.")
    if not abs(milliseconds := tables.number(text)) <= _LONGEST_DELAY_MS:
        raise InputError(
            f"audio_delay_ms must be a number within {_LONGEST_DELAY_MS} of 0, not {cell[:40]!r}"
        )
    return milliseconds / 1000
