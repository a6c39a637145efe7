"""Which record each example comes from, and the Grain pipeline that makes batches.

An example depends only on the seed and its place in the run. So a run resumes from its step
number alone, and any number of hosts make the same batches, each reading only its own share.
"""

import dataclasses
import itertools
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence

import grain
import numpy as np
import threadpoolctl
from jaxtyping import Float

from emoanim.dataset.reader import Split
from emoanim.training import selection
from emoanim.training.examples import Example


class Mixture:
    """Draws records by their length, from sources by weight, with each source balanced."""

    def __init__(
        self,
        sources: Sequence[Split],
        weights: Sequence[float],
        speaker_balance: float,
        balance: Sequence[str] = (),
    ) -> None:
        self.records = [source.stored(index) for source in sources for index in range(len(source))]
        self.entries = [entry for source in sources for entry in source.entries]
        weights = weights or [sum(entry.seconds for entry in source.entries) for source in sources]
        chances = np.concatenate(
            [
                weight * selection.chances(source.entries, speaker_balance, balance)
                for source, weight in zip(sources, weights, strict=True)
            ]
        )
        self._cumulative = np.cumsum(chances) / max(chances.sum(), 1e-30)

    @property
    def chances(self) -> Float[np.ndarray, "records"]:
        return np.diff(self._cumulative, prepend=0)

    def draw(self, rng: np.random.Generator) -> int:
        number = int(np.searchsorted(self._cumulative, rng.random(), "right"))
        return min(number, len(self.records) - 1)

    def __getstate__(self) -> dict[str, object]:
        """A reader process gets no `entries`, which are most of the memory."""
        return {name: value for name, value in vars(self).items() if name != "entries"}


@dataclasses.dataclass(frozen=True, eq=False)
class BatchLoader:
    """Makes the batch of any step from the seed alone."""

    mixture: Mixture
    make: Callable[..., Example]  # From a `RecordView` and a random generator.
    batch_size: int
    seed: int

    def dataset(
        self, steps: range, threads: int = 0, processes: int = 0, rows: Sequence[int] | None = None
    ) -> grain.IterDataset:
        """Returns a Grain data set of these steps' batches.

        Args:
            threads: The number in each reader process.
            rows: The rows of each batch that this host needs, or None for all of them.
        """
        wanted = range(self.batch_size) if rows is None else rows

        def batch(step: int) -> Example:
            examples = [self._example(step, row) for row in wanted]
            return {name: np.stack([e[name] for e in examples]) for name in examples[0]}

        batches = grain.MapDataset.range(steps.start, steps.stop).map(batch)
        read = batches.to_iter_dataset(grain.ReadOptions(threads, prefetch_buffer_size=threads))
        options = grain.multiprocessing.MultiprocessingOptions(processes, per_worker_buffer_size=1)
        return read.mp_prefetch(options, _start_reader) if processes else read

    def batches(self, steps: range, threads: int = 0) -> Iterator[Example]:
        return iter(self.dataset(steps, threads))

    def examples(self) -> Iterator[Example]:
        """Yields the run's examples one by one, from its start."""
        return (self._example(*divmod(position, self.batch_size)) for position in itertools.count())

    def paths_at(self, step: int) -> list[str]:
        numbers = (self._draw(step, row)[0] for row in range(self.batch_size))
        return sorted({self.mixture.entries[number].path for number in numbers})

    def _example(self, step: int, row: int) -> Example:
        number, rng = self._draw(step, row)
        return self.make(self.mixture.records[number].view(), rng)

    def _draw(self, step: int, row: int) -> tuple[int, np.random.Generator]:
        rng = np.random.default_rng([self.seed, step, row])
        return self.mixture.draw(rng), rng


def _start_reader(*_: int) -> None:
    """Makes a reader survive the signal that asks for a last checkpoint, but end with the run."""
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_IGN)
    threadpoolctl.threadpool_limits(1)  # Each would otherwise start a BLAS thread for every core.

    def end_with_the_run() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_the_run, daemon=True).start()
