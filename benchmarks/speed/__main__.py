"""Prints the table of docs/benchmarks.md. `preprocess` and `sizing` need footage."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.speed import print_rows

PARTS = (
    "commands",
    "inference",
    "serving",
    "studio",
    "browser",
    "reading",
    "training",
    "preprocess",
    "sizing",
)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=PARTS)
    add("--repeats", type=int, default=3, help="of each command, whose median counts")
    add("--long-minutes", type=int, default=60, help="of the longest sound")
    add("--batch", type=int, default=16, help="sounds at once, for inference")
    add("--streams", type=int, nargs="+", default=[32, 64, 100])
    add("--churn-minutes", type=float, default=10, help="of clients coming and going")
    about = "a config, then settings like seed=1; may be repeated (default: footage)"
    add("--train", nargs="+", action="append", help=about)
    add("--peak-teraflops", type=float, help="one accelerator's, if emoanim doesn't know it")
    add("--footage", type=Path, help="a folder of clips at 25 fps, such as GRID's")
    add("--clips", type=int, default=400, help="how many of them to preprocess")
    add("--video-minutes", type=int, default=60, help="of the long video; 0 leaves it out")
    add("--face-minutes", type=int, default=5, help="how many of them show a face")
    args = parser.parse_args()
    print("| Measure | Result | Yardstick | Ratio |\n|---|--:|---|--:|", flush=True)
    for part in args.only:
        # A process for each, so that none inherits another's threads, memory or devices.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(print_rows, part, args).result()


if __name__ == "__main__":
    main()
