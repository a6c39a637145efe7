"""Whether the mouth makes each sound, in speech whose phones are timed."""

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

    def each(names: str, curve: np.ndarray, pick: Callable, margin: float = 0) -> np.ndarray:
        return np.array([
            pick(rows @ curve)
            for weights, phones in takes
            for phone, start, end in phones
            if phone in names.split()
            if len(rows := _during(weights, start - margin, end + margin))
        ])  # fmt: skip

    widest_jaw = _of(np.median, each(_AH, jaw, max))
    return {
        "mbp_shut": _of(np.mean, each("m b p", gap, min, _MARGIN_SECONDS) <= mouth.SHUT_MM),
        "fv_narrow": _of(np.mean, each("f v", gap, min, _MARGIN_SECONDS) <= _NARROW_MM),
        "tdnks_open": _of(np.mean, each("t d n k s", gap, max) > mouth.SHUT_MM),
        "ah_over_ee": _share_above(each(_AH, gap, max), each(_EE, gap, max)),
        "oo_rounder": _share_above(each("u w oʊ", _ROUNDING, max), each("i ɪ eɪ", _ROUNDING, max)),
        "jaw_on_s": _of(np.median, each("s z", jaw, min)) / (widest_jaw or math.nan),
        "jaw_on_ah": widest_jaw,
    }


def _during(weights: _Weights, start: float, end: float) -> Float[np.ndarray, "some 52"]:
    return weights[max(math.ceil(start * FRAME_RATE), 0) : max(math.floor(end * FRAME_RATE) + 1, 0)]


def _of(summary: Callable, values: np.ndarray) -> float:
    return float(summary(values)) if len(values) else math.nan


def _share_above(these: np.ndarray, those: np.ndarray) -> float:
    """Returns the share of all pairs in which the value from `these` is the greater."""
    beaten = np.searchsorted(np.sort(those), these)
    return _of(np.mean, beaten) / len(those) if len(those) else math.nan
