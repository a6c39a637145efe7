"""Conditions that a model must meet, for failing a CI job when it doesn't."""

import dataclasses
import math
import operator
import re
from collections.abc import Iterator, Mapping, Sequence

from emoanim.errors import InputError, suggestion
from emoanim.evaluation.bootstrap import FEWEST_UNITS
from emoanim.evaluation.metrics import METRICS
from emoanim.evaluation.results import Comparison, Results, cell, interval

_RELATIONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


@dataclasses.dataclass(frozen=True)
class Threshold:
    metric: str
    relation: str
    value: float

    @classmethod
    def parse(cls, text: str) -> "Threshold":
        parts = re.fullmatch(r"\s*(\w+)\s*([<>]=?)\s*(-?\d*\.?\d+)\s*", text.lower())
        if parts is None:
            raise InputError(f"can't read {text[:60]!r}: a requirement looks like 'lip_sync>=0.7'")
        _check_name(parts[1])
        return cls(parts[1], parts[2], float(parts[3]))


@dataclasses.dataclass(frozen=True)
class Gate:
    thresholds: Sequence[Threshold]
    has_baseline: bool  # If so, it is the first of the results' models.
    metrics: Sequence[str]  # Those to compare with it. With none, all that have a margin.
    margins: Mapping[str, float]  # In place of the metrics' own.

    def __post_init__(self) -> None:
        for name in *self.metrics, *self.margins:
            _check_name(name)
            if not self.has_baseline:
                raise InputError("metrics and margins are for a comparison: name a --baseline")
            if not METRICS[name].better:
                raise InputError(f"{name} has no better direction. Bound it with --require.")
        for name, margin in self.margins.items():
            if not 0 <= margin < math.inf:
                raise InputError(f"the margin of {name} must be 0 or more, not {margin}")
            if self.metrics and name not in self.metrics:
                raise InputError(f"{name} has a margin, but isn't among the metrics to compare")

    def failures(self, results: Results) -> Iterator[str]:
        """Says how each model but the baseline falls short. What wasn't measured doesn't pass."""
        for model in results.models[self.has_baseline :]:
            for wanted in self.thresholds:
                estimate = results.overall[model].get(wanted.metric)
                if estimate is None:
                    yield f"{model} has no {wanted.metric} on this data"
                elif not _RELATIONS[wanted.relation](estimate.value, wanted.value):
                    found = f"{model} has {wanted.metric} {cell(wanted.metric, estimate.value)}"
                    yield f"{found}, and needs {wanted.relation} {wanted.value:g}"
            for pair in results.comparisons if self.has_baseline else ():
                if (pair.first, pair.second) == (results.models[0], model):
                    yield from self._regressions(pair)

    def _regressions(self, pair: Comparison) -> Iterator[str]:
        needed = {*(self.metrics or ["lip_sync"]), *self.margins}
        for name in self.metrics or (name for name, metric in METRICS.items() if metric.better):
            found, metric = pair.differences.get(name), METRICS[name]
            margin = self.margins.get(name, metric.margin)
            if found is None or found.count < FEWEST_UNITS:
                if name in needed:
                    yield f"too few clips have {name} to compare {pair.second} with {pair.first}"
            # The interval covers the choice of clips, and the margin covers the training seed.
            elif max(found.low * metric.better, found.high * metric.better) < -margin:
                yield (
                    f"{pair.second} is worse than {pair.first} in {name}: it differs by "
                    f"{interval(name, found)}, and the margin is {margin:g}"
                )


def _check_name(metric: str) -> None:
    if metric not in METRICS:
        raise InputError(f"there is no metric {metric!r}.{suggestion(metric, METRICS)}")
