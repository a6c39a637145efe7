"""The default network alone, on a batch of sounds, on whatever device JAX finds."""

import argparse
import time

import jax
import numpy as np

from benchmarks.speed import Row
from benchmarks.speed.sound import speech
from emoanim import assets
from emoanim.audio.clock import FRAME_RATE
from emoanim.inference import lookup
from emoanim.model.forward import Network
from emoanim.training.throughput import count_flops, matmul_rate

_SECONDS = 10


def rows(args: argparse.Namespace) -> list[Row]:
    model = lookup.read_model(assets.MODEL)
    emotions, frames = len(model.info.emotions), _SECONDS * FRAME_RATE
    samples = np.tile(speech(_SECONDS) / np.float32(32768), (args.batch, 1))
    strengths = np.zeros((args.batch, frames, emotions), np.float32)
    arrays = jax.device_put((dict(model.parameters), dict(model.constants), samples, strengths))
    traced = jax.jit(Network(model.info.config, emotions).__call__).trace(*arrays)
    function, times = traced.lower().compile(), []
    for _ in range(8):
        started = time.perf_counter()
        jax.block_until_ready(function(*arrays))
        times.append(time.perf_counter() - started)
    rate, peak = count_flops(traced.jaxpr.jaxpr) / min(times), matmul_rate("float32")
    return [
        Row(
            f"The network on {args.batch} sounds at once ({jax.devices()[0].device_kind})",
            f"{args.batch * frames / min(times):,.0f} frames/s",
            f"A large matrix product: {peak / 1e9:,.0f} GFLOP/s",
            f"{rate / peak:.0%}",
        )
    ]
