"""Speed and memory, each beside a yardstick from the same run."""

import argparse
import importlib
from typing import NamedTuple


class Row(NamedTuple):
    measure: str
    result: str
    yardstick: str = ""
    ratio: str = ""

    def __str__(self) -> str:
        return f"| {' | '.join(self)} |"


def print_rows(part: str, args: argparse.Namespace) -> None:
    for row in importlib.import_module(f"benchmarks.speed.{part}").rows(args):
        print(row, flush=True)


def timed(measure: str, seconds: float, yardstick: str, its_seconds: float) -> Row:
    times = f"{seconds / its_seconds:.2f} times as long"
    return Row(measure, _duration(seconds), f"{yardstick}: {_duration(its_seconds)}", times)


def _duration(seconds: float) -> str:
    return f"{1000 * seconds:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
