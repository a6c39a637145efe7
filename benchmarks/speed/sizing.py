"""The rates behind docs/cluster.md: what one more hour of 1080p costs to preprocess."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.speed import Row
from benchmarks.speed.preprocess import Cost, long_video, run_pipeline

_MINUTES = 1, 2  # The difference between two runs leaves out the cost of starting.


def rows(args: argparse.Namespace) -> Iterator[Row]:
    if args.footage is None:
        yield Row("Sizing", "needs --footage")
        return
    clips = sorted(args.footage.iterdir())
    with tempfile.TemporaryDirectory() as folder:
        short, long = (run_pipeline([long_video(clips, n, n, Path(folder))]) for n in _MINUTES)
    hour = Cost(*np.subtract(long, short) * 60 / np.ptp(_MINUTES))
    yield Row("Preprocessing an hour of 1080p", f"{hour.cpu_seconds / 3600:.2f} core-hours")
    yield Row("Its records", f"{hour.record_bytes / 1e9:.2f} GB")
    yield Row("Its cache", f"{hour.cache_bytes / 1e9:.2f} GB")
    yield Row("A worker with its tracker", f"{long.worker_bytes / 1e9:.2f} GB")
