"""How like the real face a predicted emotion is.

Nobody can predict when a brow will move, so an error frame by frame favours a still face. These
measures compare the mean expression of each span, and a still face scores 0. A span's strength was
measured from the real face and gives its size away, so likeness is of the shape alone.
"""

import collections
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from emoanim.dataset.record import Record
from emoanim.face import shapes

_Face = Float[np.ndarray, " expressive"]
_TINY = 1e-9


class Felt(NamedTuple):
    """The mean of the expressive shapes during one span that isn't neutral."""

    emotion: str
    seconds: float
    predicted: _Face
    real: _Face


def felt_spans(predicted: Float[np.ndarray, "valid 52"], record: Record) -> list[Felt]:
    """Lists a record's spans of emotion. `predicted` is at the times of its valid frames."""
    times, real = record.times[record.valid], record.weights[record.valid].astype(np.float32)
    found = []
    for span in record.spans:
        if span.strengths and (inside := (times >= span.start) & (times < span.end)).any():
            faces = (part[inside].mean(axis=0)[shapes.EXPRESSIVE] for part in (predicted, real))
            found.append(Felt("+".join(span.strengths), span.end - span.start, *faces))
    return found


def match(spans: Sequence[Felt]) -> float:
    return _mean(spans, lambda span: _cosine(span.predicted, span.real))


def size(spans: Sequence[Felt]) -> float:
    """Returns the size of the predicted expression over the real one's."""
    real = _mean(spans, lambda span: math.hypot(*span.real))
    return _mean(spans, lambda span: math.hypot(*span.predicted)) / real if real else math.nan


def contrasts(records: Sequence[Sequence[Felt]]) -> list[float]:
    """Returns for each record how much better the right emotion fits than the others would.

    Real emotions have much in common, so one face for them all would match fairly well.
    """
    looks: dict[str, _Face] = collections.defaultdict(lambda: np.zeros(shapes.EXPRESSIVE.sum()))
    for span in (span for spans in records for span in spans):
        looks[span.emotion] += span.seconds * span.predicted

    def contrast(span: Felt) -> float:
        fits = {emotion: _cosine(look, span.real) for emotion, look in looks.items()}
        return fits.pop(span.emotion) - float(np.mean([*fits.values()]))

    return [_mean(spans, contrast) if len(looks) > 1 else math.nan for spans in records]


def _mean(spans: Sequence[Felt], measure: Callable[[Felt], float]) -> float:
    seconds = [span.seconds for span in spans]
    return float(np.average([*map(measure, spans)], weights=seconds)) if spans else math.nan


def _cosine(first: _Face, second: _Face) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + _TINY))
