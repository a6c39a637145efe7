"""The real training loop on generated data, beside a matrix multiplication in the same run."""

import argparse
import json
import os
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy

from benchmarks.generated import generate
from benchmarks.speed import Row
from emoanim.audio.encoder_config import DEFAULT_ENCODER
from emoanim.machine import core_count
from emoanim.training.config import load_config
from emoanim.training.throughput import peak_rate
from emoanim.training.train import train

_BRIEF = ["steps=60", "log.every=20", "log.checkpoint_every=99999", "log.validation_batches=0"]
_NO_SPEECH = ["loss.hints=0"]


def random_whisper(path: Path) -> None:
    """Weights of the right shapes, so that no download is needed."""
    width = DEFAULT_ENCODER.width
    kernels = {
        "conv1": (width, 80, 3),
        "conv2": (width, width, 3),
        "embed_positions": (1500, width),
    }
    for layer in range(4):
        square = {f"self_attn.{name}_proj": (width, width) for name in ("q", "k", "v", "out")}
        parts = square | {"fc1": (4 * width, width), "fc2": (width, 4 * width)}
        parts |= {"self_attn_layer_norm": (width,), "final_layer_norm": (width,)}
        kernels |= {f"layers.{layer}.{name}": shape for name, shape in parts.items()}
    rng = np.random.default_rng(0)
    arrays = {
        f"model.encoder.{name}.{part}": rng.normal(0, 0.03, size).astype(np.float32)
        for name, shape in kernels.items()
        for part, size in (("weight", shape), ("bias", shape[:1]))
    }
    safetensors.numpy.save_file(arrays, path)


def rows(args: argparse.Namespace) -> Iterator[Row]:
    on_cpu = not any(find_spec(name) for name in ("jax_plugins", "libtpu"))
    if on_cpu:  # The advice of docs/training.md.
        jax.config.update("jax_num_cpu_devices", core_count())
    for name, *settings in args.train or [["footage"]]:
        speeds = _speeds(name, [*_BRIEF, *_NO_SPEECH, *["scale.accumulate=4"] * on_cpu, *settings])
        seconds, rate = speeds["step_seconds"], speeds["teraflops"]
        yield Row(
            f"Training `{' '.join([name, *settings])}`: {1000 * seconds:.1f} ms a step, "
            f"{speeds['audio_seconds_per_second']:,.0f} s of sound a second",
            f"{1000 * rate:,.0f} GFLOP/s",
            f"A large matrix product: {1000 * rate / speeds['utilisation']:,.0f}",
            f"{speeds['utilisation']:.0%}",
        )
        if peak := (args.peak_teraflops or (peak_rate() or 0) / 1e12) * jax.device_count():
            yield Row("Its MFU", "", f"The data sheet: {1000 * peak:,.0f}", f"{rate / peak:.1%}")
        wait = speeds["input_wait"]
        yield Row(
            "Its wait for input", f"{1000 * wait * seconds:.1f} ms", "The step", f"{wait:.1%}"
        )


def _speeds(name: str, overrides: list[str]) -> dict[str, float]:
    """The first report is left out, since the readers fill their queues while it compiles."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        random_whisper(folder / "whisper.safetensors")
        os.environ["EMOANIM_WHISPER"] = str(folder / "whisper.safetensors")
        data = generate(
            folder / "data", seconds=30.0, crops=bool(load_config(name, overrides).loss.video)
        )
        train(name, overrides, [str(data)], str(folder / "run"))
        _, *reports = map(json.loads, (folder / "run/metrics.jsonl").read_text().splitlines())
    keys = (key for key in reports[0] if key.startswith("speed/"))
    return {key.removeprefix("speed/"): np.median([r[key] for r in reports]) for key in keys}
