"""Conditions that a model must meet, for failing a CI job when it doesn't."""

import dataclasses
import operator
import re
from collections.abc import Iterator, Sequence

from emoanim.errors import InputError, suggestion
from emoanim.evaluation.metrics import METRICS
from emoanim.evaluation.results import Results, cell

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
        if parts[1] not in METRICS:
            raise InputError(f"there is no metric {parts[1]!r}.{suggestion(parts[1], METRICS)}")
        return cls(parts[1], parts[2], float(parts[3]))


def failures(
    results: Results, thresholds: Sequence[Threshold], baseline: str | None
) -> Iterator[str]:
    """Says how each model but the baseline falls short. What wasn't measured doesn't pass."""
    for model in (model for model in results.models if model != baseline):
        for wanted in thresholds:
            estimate = results.overall[model].get(wanted.metric)
            if estimate is None:
                yield f"{model} has no {wanted.metric} on this data"
            elif not _RELATIONS[wanted.relation](estimate.value, wanted.value):
                found = f"{model} has {wanted.metric} {cell(wanted.metric, estimate.value)}"
                yield f"{found}, and needs {wanted.relation} {wanted.value:g}"
        for comparison in results.comparisons:
            if (comparison.first, comparison.second) == (baseline, model):
                if comparison.verdict("lip_sync") == "too few to tell":
                    yield f"there are too few clips to compare {model} with {baseline}"
                if worse := comparison.metrics_that_are("worse"):
                    yield f"{model} is worse than {baseline} in {', '.join(worse)}"
