"""Whether the mouth makes each sound, in speech whose phones are timed."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from jaxtyping import Float

from emoanim.audio.clock import FRAME_RATE
from emoanim.audio.phones import Phone
from emoanim.face import mouth, shapes

_Weights = Float[np.ndarray, "frames 52"]
_Take = tuple[_Weights, Sequence[Phone]]  # At 50 frames a second.
_AH, _EE = "ɑ æ aɪ", "i u"
_NARROW_MM, _MARGIN_SECONDS = 5.0, 0.03
_ROUNDING = shapes.group("mouthPucker", "mouthFunnel") - 0.5 * shapes.group(
    "mouthSmile", "mouthStretch"
)


def articulation(takes: Iterable[_Take]) -> dict[str, float]:
    """Returns the articulation metrics over all the phones of `takes`, or NaN where none apply."""
    takes = list(takes)
    gap, jaw = mouth.LIP_GAP_MM, shapes.vector({"jawOpen": 1})
    each = functools.partial(_each, takes)
    widest_jaw = _of(np.median, each(_AH, jaw, max))
    return {
        "mbp_shut": _of(np.mean, each("m b p", gap, min, _MARGIN_SECONDS) <= mouth.SHUT_MM),
        "fv_narrow": _of(np.mean, each("f v", gap, min, _MARGIN_SECONDS) <= _NARROW_MM),
        "tdnks_open": _of(np.mean, each("t d n k s", gap, max) > mouth.SHUT_MM),
        "ah_over_ee": _share_above(each(_AH, gap, max), each(_EE, gap, max)),
        "oo_rounder": rounder(takes, "u w oʊ", "i ɪ eɪ"),
        "jaw_on_s": _of(np.median, each("s z", jaw, min)) / (widest_jaw or math.nan),
        "jaw_on_ah": widest_jaw,
    }


def rounder(takes: Sequence[_Take], these: str, those: str) -> float:
    """Returns the share of pairs in which one of `these` phones is rounder than one of `those`."""
    return _share_above(*(_each(takes, names, _ROUNDING, max) for names in (these, those)))


def during(
    rows: Float[np.ndarray, "frames *shapes"], start: float, end: float
) -> Float[np.ndarray, "some *shapes"]:
    return rows[max(math.ceil(start * FRAME_RATE), 0) : max(math.floor(end * FRAME_RATE) + 1, 0)]


def _each(
    takes: Sequence[_Take], names: str, curve: np.ndarray, pick: Callable, margin: float = 0
) -> Float[np.ndarray, "phones"]:
    """Returns a value for each of the named phones, picked from its frames' `weights @ curve`."""
    return np.array([
        pick(rows @ curve)
        for weights, phones in takes
        for phone, start, end in phones
        if phone in names.split()
        if len(rows := during(weights, start - margin, end + margin))
    ])  # fmt: skip


def _of(summary: Callable, values: np.ndarray) -> float:
    return float(summary(values)) if len(values) else math.nan


def _share_above(these: np.ndarray, those: np.ndarray) -> float:
    """Returns the share of all pairs in which the value from `these` is the greater."""
    beaten = np.searchsorted(np.sort(those), these)
    return _of(np.mean, beaten) / len(those) if len(those) else math.nan
