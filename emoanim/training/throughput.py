"""How hard the devices work."""

import contextlib
import time
from collections.abc import Iterator

import jax
import jax.numpy as jnp

from emoanim.audio.clock import FRAME_RATE
from emoanim.training.config import TrainConfig


def matmul_rate(precision: str) -> float:
    """The floating-point operations a second that one device reaches on large products."""
    size = 1024 if jax.default_backend() == "cpu" else 8192
    matrix = jax.device_put(jnp.ones((size, size), precision), jax.local_devices()[0])
    multiply = jax.jit(jnp.matmul)
    times = []
    for _ in range(8):
        started = time.perf_counter()
        multiply(matrix, matrix).block_until_ready()
        times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times)


class Meter:
    """Times steps and the waits for their input. The first step compiles, so it is left out."""

    def __init__(self, config: TrainConfig) -> None:
        self._audio_seconds = config.batch_size * config.model.window_frames / FRAME_RATE
        # Virtual CPU devices share one machine's cores.
        devices = jax.process_count() if jax.default_backend() == "cpu" else jax.device_count()
        self._peak = matmul_rate(config.scale.precision) * devices
        self.operations = 0.0  # Of one step, over all devices.
        self._waits: list[float] = []
        self._works: list[float] = []
        self._skip = 1

    def waiting(self) -> contextlib.AbstractContextManager[None]:
        return _timed(self._waits)

    def working(self) -> contextlib.AbstractContextManager[None]:
        return _timed(self._works)

    def report(self) -> dict[str, float]:
        """Since the last report. Utilisation is against this device's measured `matmul_rate`."""
        waits, works = self._waits[self._skip :], self._works[self._skip :]
        self._waits, self._works, self._skip = [], [], 0
        if not works:
            return {}
        seconds = (sum(waits) + sum(works)) / len(works)
        return {
            "speed/step_seconds": seconds,
            "speed/audio_seconds_per_second": self._audio_seconds / seconds,
            "speed/input_wait": sum(waits) / len(works) / seconds,
            "speed/teraflops": self.operations / seconds / 1e12,
            "speed/utilisation": self.operations / seconds / self._peak,
        }


@contextlib.contextmanager
def _timed(times: list[float]) -> Iterator[None]:
    started = time.perf_counter()
    yield
    times.append(time.perf_counter() - started)
