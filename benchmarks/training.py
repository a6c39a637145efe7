"""The real training loop on generated data, beside a matrix multiplication in the same run.

python -m benchmarks.training whisper
python -m benchmarks.training large scale.fsdp=1 batch_size=32 --peak-teraflops 989
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy

from benchmarks.generated import generate
from emoanim.audio import whisper
from emoanim.training.config import load_config
from emoanim.training.train import train


def random_whisper(path: Path) -> None:
    """Weights of the right shapes, so that no download is needed."""
    width = whisper.WIDTH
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--peak-teraflops", type=float, help="one device's, from its data sheet")
    args = parser.parse_args()
    brief = ["steps=60", "log.every=20", "log.checkpoint_every=60", "log.validation_batches=0"]
    config = load_config(args.config, [*brief, *args.settings])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        random_whisper(folder / "whisper.safetensors")
        os.environ["EMOANIM_WHISPER"] = str(folder / "whisper.safetensors")
        data = generate(folder / "data", seconds=10.0, crops=bool(config.loss.video))
        train(config, [str(data)], str(folder / "run"))
        rows = [
            json.loads(line) for line in (folder / "run/metrics.jsonl").read_text().splitlines()
        ]
    speed = {
        key: np.mean([row[key] for row in rows[1:]]) for key in rows[-1] if key.startswith("speed/")
    }
    print(
        f"{jax.device_count()} x {jax.devices()[0].device_kind}: "
        f"{speed['speed/step_seconds']:.3f} s a step"
    )
    print(f"waits for input {speed['speed/input_wait']:.1%} of the time")
    print(
        f"{speed['speed/teraflops']:.3f} TFLOP/s, {speed['speed/utilisation']:.0%} of the "
        "measured multiplication rate"
    )
    if args.peak_teraflops:
        print(
            f"{speed['speed/teraflops'] / args.peak_teraflops / jax.device_count():.0%} of the "
            "data sheet's peak"
        )


if __name__ == "__main__":
    main()
