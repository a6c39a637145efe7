"""Frame rates as exact fractions, so that long animations don't drift."""

import re
from fractions import Fraction

from emoanim.errors import InputError

FrameRate = int | float | str | Fraction
MAX_FPS = 1000


def parse_frame_rate(fps: FrameRate) -> Fraction:
    """Reads 24, "29.97" or "30000/1001". The last two are the same rate."""
    text = re.sub(r"\s|fps", "", str(fps).lower()).replace(",", ".")
    is_number = re.fullmatch(r"\d{1,9}(\.\d{0,20}|/0*[1-9]\d{0,8})?", text)
    if not is_number or not 1 <= Fraction(text) <= MAX_FPS:
        raise InputError(
            f"the frame rate must be from 1 to {MAX_FPS}, like 24, 29.97 or 30000/1001, not {fps!r}"
        )
    rate = Fraction(text)
    broadcast = Fraction(round(rate) * 1000, 1001)
    is_rounded_broadcast = round(rate) % 6 == 0 and abs(rate - broadcast) < 0.005
    return broadcast if is_rounded_broadcast else rate.limit_denominator(10_000)
