"""Scoring and comparing models."""

from emoanim.evaluation.evaluate import evaluate
from emoanim.evaluation.results import Results

__all__ = ["Results", "evaluate"]
