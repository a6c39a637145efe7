"""Which record each example comes from, and the Grain pipeline that makes batches.

An example depends only on the seed and its place in the run. So a run resumes from its step
number alone, and any number of hosts make the same batches, each reading only its own share.
"""

import collections
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, runtime_checkable

import grain
import jax
import numpy as np
from jaxtyping import Float

from emoanim.dataset.manifest import IndexEntry
from emoanim.dataset.record import Record
from emoanim.training.examples import Example


@runtime_checkable
class Source(Protocol):
    entries: list[IndexEntry]

    def __getitem__(self, index: int) -> Record: ...


class Mixture:
    """Draws records by their length, from sources by weight, with speakers partly balanced."""

    def __init__(
        self, sources: Sequence[Source], weights: Sequence[float], speaker_balance: float
    ) -> None:
        self._places = [
            (source, index) for source in sources for index in range(len(source.entries))
        ]
        self.entries = [source.entries[index] for source, index in self._places]
        weights = weights or [sum(entry.seconds for entry in source.entries) for source in sources]
        chances = np.concatenate(
            [
                w * _chances(s.entries, speaker_balance)
                for s, w in zip(sources, weights, strict=True)
            ]
        )
        self._cumulative = np.cumsum(chances) / max(chances.sum(), 1e-30)

    def draw(self, rng: np.random.Generator) -> int:
        return min(
            int(np.searchsorted(self._cumulative, rng.random(), "right")), len(self.entries) - 1
        )

    def __getitem__(self, number: int) -> Record:
        source, index = self._places[number]
        return source[index]


class Batches:
    def __init__(
        self,
        mixture: Mixture,
        make: Callable[[Record, np.random.Generator], Example],
        batch_size: int,
        seed: int,
    ) -> None:
        self._mixture, self._make, self._batch_size, self._seed = mixture, make, batch_size, seed

    def batches(self, steps: range, threads: int = 0) -> Iterator[Example]:
        """This host's rows of each step's batch."""
        host, share = jax.process_index(), self._batch_size // jax.process_count()

        def example(position: int) -> Example:
            step, row = divmod(position, share)
            return self._example(step, host * share + row)

        positions = grain.MapDataset.range(steps.start * share, steps.stop * share)
        options = grain.ReadOptions(threads, prefetch_buffer_size=2 * threads)
        return iter(positions.map(example).batch(share).to_iter_dataset(options))

    def examples(self) -> Iterator[Example]:
        """The run's examples one by one, from its start."""
        return (
            self._example(*divmod(position, self._batch_size)) for position in itertools.count()
        )

    def paths_at(self, step: int) -> list[str]:
        numbers = (self._draw(step, row)[0] for row in range(self._batch_size))
        return sorted({self._mixture.entries[number].path for number in numbers})

    def _example(self, step: int, row: int) -> Example:
        number, rng = self._draw(step, row)
        return self._make(self._mixture[number], rng)

    def _draw(self, step: int, row: int) -> tuple[int, np.random.Generator]:
        rng = np.random.default_rng([self._seed, step, row])
        return self._mixture.draw(rng), rng


def _chances(entries: list[IndexEntry], speaker_balance: float) -> Float[np.ndarray, "records"]:
    totals: dict[str, float] = collections.defaultdict(float)
    for entry in entries:
        totals[entry.speaker] += entry.seconds
    chances = np.array([e.seconds / totals[e.speaker] ** speaker_balance for e in entries], float)
    return chances / max(chances.sum(), 1e-30)
