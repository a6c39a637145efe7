"""How hard the devices work: step time, input wait and model FLOPs utilisation (MFU)."""

import contextlib
import math
import time
from collections.abc import Iterator

import jax
import jax.numpy as jnp
from jax.extend.core import Jaxpr, jaxprs_in_params

from emoanim.audio.clock import FRAME_RATE
from emoanim.training.config import TrainConfig

# Dense bfloat16, from the data sheets. The first name that a device's kind holds counts.
_PEAK_TERAFLOPS = {
    "H100 PCIe": 756, "H100 NVL": 835, "H200 NVL": 835, "H100": 989, "H200": 989, "A100": 312,
    "TPU v4": 275, "TPU v5 lite": 197, "TPU v5e": 197, "TPU v5": 459, "TPU v6 lite": 918,
    "TPU v6e": 918,
}  # fmt: skip


def peak_rate(kind: str | None = None) -> float | None:
    """Returns one device's FLOP/s by its data sheet, if that is known."""
    kind = kind or jax.local_devices()[0].device_kind
    return next((1e12 * peak for name, peak in _PEAK_TERAFLOPS.items() if name in kind), None)


def matmul_rate(precision: str) -> float:
    """Measures the FLOP/s that one device reaches on large matrix products."""
    size = 1024 if jax.default_backend() == "cpu" else 8192
    matrix = jnp.sin(jnp.arange(size**2).reshape(size, size)).astype(precision)  # Ones run faster.
    multiply = jax.jit(jnp.matmul)
    times = []
    for _ in range(8):
        started = time.perf_counter()
        multiply(matrix, matrix).block_until_ready()
        times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times)


def count_flops(program: Jaxpr) -> float:
    """Counts the FLOPs of a program's matrix products and convolutions, over all devices.

    XLA's own count takes a loop's body once, and on a GPU may leave out what cuBLAS runs.
    """
    total = 0.0
    for equation in program.eqns:
        name, settings = equation.primitive.name, equation.params
        if name in ("dot_general", "conv_general_dilated"):
            kernel, axes = equation.invars[1].aval.shape, settings["dimension_numbers"]  # type: ignore[attr-defined]
            is_product = name == "dot_general"
            summed = axes[0][1] if is_product else axes.rhs_spec[1:]
            results = math.prod(equation.outvars[0].aval.shape)  # type: ignore[attr-defined]
            total += 2 * results * math.prod(kernel[axis] for axis in summed)
        repeats = settings["length"] if name == "scan" else 1
        total += repeats * sum(map(count_flops, jaxprs_in_params(settings)))
    return total


class ThroughputMeter:
    """Times the whole loop, with its waits for input. Compiling and checkpoints are left out."""

    def __init__(self, config: TrainConfig, flops: float) -> None:
        """Starts a meter for steps of `flops` operations each."""
        self._audio_seconds = config.batch_size * config.model.window_frames / FRAME_RATE
        # Virtual CPU devices share one machine's cores.
        devices = jax.process_count() if jax.default_backend() == "cpu" else jax.device_count()
        self._flops, self._flops_each = flops, flops / devices
        self._rates = {"utilisation": matmul_rate(config.scale.precision), "mfu": peak_rate()}
        self._last: float | None = None
        self._steps, self._seconds, self._waited = 0, 0.0, 0.0

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._waited += (time.perf_counter() - started) * (self._last is not None)

    def tick(self) -> None:
        """Notes that a step has finished."""
        now = time.perf_counter()
        if self._last is not None:
            self._steps, self._seconds = self._steps + 1, self._seconds + now - self._last
        self._last = now

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        if self._last is not None:
            self._last += time.perf_counter() - started

    def report(self) -> dict[str, float]:
        """Returns the speeds since the last report.

        Utilisation is measured against `matmul_rate`, and MFU against `peak_rate`.
        """
        if not self._steps:
            return {}
        seconds, waiting = self._seconds / self._steps, self._waited / self._seconds
        self._steps, self._seconds, self._waited = 0, 0.0, 0.0
        shares = {name: self._flops_each / seconds / r for name, r in self._rates.items() if r}
        speeds = {
            "step_seconds": seconds,
            "audio_seconds_per_second": self._audio_seconds / seconds,
            "input_wait": waiting,
            "teraflops": self._flops / seconds / 1e12,
        }
        return {f"speed/{name}": value for name, value in (speeds | shares).items()}
