"""Checked types for the commands' arguments, and flags that several of them have."""

import argparse
import math
import re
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


def add_selection(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that `channels.select` checks."""
    add = parser.add_argument
    add("--track", metavar="N", help="which audio track to hear, from 1 (default: the file's own)")
    add("--channel", metavar="N", help="left, right or a number from 1 (default: their mean)")


def add_speaker(parser: argparse.ArgumentParser) -> None:
    def name_and_share(text: str) -> tuple[str, float]:
        shared = re.fullmatch(r"(.+)=(\d*\.?\d+)", text)
        return (shared[1], float(shared[2])) if shared else (text, 1.0)

    parser.add_argument(
        "--speaker",
        metavar="NAME[=SHARE]",
        type=name_and_share,
        action="append",
        default=[],
        help="a style that the model has learned; give several to blend them",
    )
