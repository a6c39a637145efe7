"""Training's input alone, with augmentation on, from one reader process and from several."""

import argparse
import itertools
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.generated import generate
from benchmarks.speed import Row
from emoanim.audio.clock import FRAME_RATE
from emoanim.machine import core_count
from emoanim.training.config import load_config
from emoanim.training.plan import make_plan
from emoanim.training.sampling import BatchLoader

_WARM_UP_BATCHES, _TIMED_BATCHES = 10, 80  # For each reader.


def rows(args: argparse.Namespace) -> Iterator[Row]:
    config = load_config("default", ["loss.hints=0"])
    seconds = config.batch_size * config.model.window_frames / FRAME_RATE

    def rate(source: BatchLoader, processes: int) -> float:
        warm, timed = processes * _WARM_UP_BATCHES, processes * _TIMED_BATCHES
        batches = iter(source.dataset(range(2 * timed), processes=processes))
        sum(1 for _ in itertools.islice(batches, warm))
        started = time.perf_counter()
        count = sum(1 for _ in itertools.islice(batches, timed))
        elapsed = time.perf_counter() - started
        batches.close()
        return count * seconds / elapsed

    with tempfile.TemporaryDirectory() as scratch:
        plan = make_plan(config, [str(generate(Path(scratch), seconds=30.0))], [])
        for where, source in ("readers", plan.training), ("step", plan.training_in_step):
            one, all_cores = rate(source, 1), rate(source, core_count())
            yield Row(
                f"Input from {core_count()} reader processes, augmented in the {where}",
                f"{all_cores:,.0f} s of sound a second",
                f"One process: {one:,.0f}",
                f"{all_cores / one:.2f} times as fast",
            )
