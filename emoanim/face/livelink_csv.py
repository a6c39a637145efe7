"""The timecodes, labels and angles of the takes that Live Link Face records."""

import re

import numpy as np
from jaxtyping import Float

from emoanim import tables
from emoanim.errors import InputError
from emoanim.face import shapes

# From our yaw, pitch and roll: its yaw also grows to the left, but its pitch grows upward.
HEAD_SIGNS = np.array([1, -1, 1])
# A comma is a decimal one only where the cell then ends in another way.
_TIMECODE = re.compile(r'(\d+):(\d+):(\d+)[:;](\d+(?:\.\d+|,\d+(?=[;\t"]))?)')
_TIMECODE_RATES = (24, 25, 30, 50, 60)
_DAY_SECONDS = 86_400
_MISLABELLED = {"jawleft": "jawright", "mouthleft": "mouthright"}
_MISLABELLED |= {right: left for left, right in _MISLABELLED.items()}


def has_timecode(line: str) -> bool:
    return _TIMECODE.search(line) is not None


def columns_of(lines: list[str]) -> list[str]:
    """Returns the column of each of `shapes.NAMES`, in lower case. The app mislabels two pairs."""
    names = [name.lower() for name in shapes.NAMES]
    return [_MISLABELLED.get(name, name) for name in names] if _is_the_apps_own(lines) else names


def _is_the_apps_own(lines: list[str]) -> bool:
    """Tells the app's own takes from other programs', which label truly and start at time zero."""
    first = next(match for line in lines if (match := _TIMECODE.search(line)))
    header = next((name for name in map(tables.folded, lines) if "jawleft" in name), "")
    return "jawrightjawleft" in header and re.search("[1-9]", first[0]) is not None


def times_of(lines: list[str], rate: float | None = None) -> Float[np.ndarray, "lines"]:
    """Returns seconds from the timecodes, since the app drops rows, or NaN where a line has none.

    Unless it is given, the timecodes' `rate` is told from their highest frame.
    """
    fields = np.full((len(lines), 4), np.nan)
    for index, line in enumerate(lines):
        if match := _TIMECODE.search(line):
            fields[index] = [float(part.replace(",", ".")) for part in match.groups()]
    hours, minutes, seconds, frames = fields.T
    if np.isnan(frames).all():
        raise InputError("the take has no row with a timecode like 13:13:04:31.652")
    highest = np.nanmax(frames)
    rate = rate or next((usual for usual in _TIMECODE_RATES if highest < usual), np.ceil(highest))
    clock = hours * 3600 + minutes * 60 + seconds + frames / rate
    return (clock - clock[np.isfinite(clock)][0]) % _DAY_SECONDS
