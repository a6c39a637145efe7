"""Checked types for the commands' arguments."""

import argparse
import math
from collections.abc import Callable


def number(kind: type, lowest: float, highest: float = math.inf) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not lowest <= value <= highest or math.isinf(value):
            limits = (
                f"of {lowest} or more" if highest == math.inf else f"from {lowest} to {highest}"
            )
            what = "a whole number" if kind is int else "a number"
            raise argparse.ArgumentTypeError(f"must be {what} {limits}, not {text!r}")
        return value

    return parse
