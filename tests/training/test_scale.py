"""The mesh, the input and the largest config, as far as a CPU can show them."""

import collections
import json
import math
import os
import re
import subprocess
import sys
import types
from multiprocessing import shared_memory

import jax
import numpy as np
import pytest

from emoanim.audio import features
from emoanim.training import augment, sharding, throughput
from emoanim.training.config import load_config
from emoanim.training.plan import make_plan
from emoanim.training.step import StepFunctions
from tests.conftest import ROOT, SMALL


def abstract_step(config, mesh):
    """The jitted step, and the shapes of its arguments."""
    functions, frames = StepFunctions(config, 8, mesh=mesh), config.model.window_frames
    state = jax.eval_shape(functions.initial_state, {})
    channel = augment.draw_channel(np.ones(1), np.random.default_rng(0)).packed()
    sizes = {"samples": (320 * frames,), "channel": channel.shape}
    sizes |= {"strengths": (frames, 8), "targets": (frames, 52)}
    sizes |= dict.fromkeys(("is_known", "hides_lip_shapes"), (frames,))
    batch = {name: jax.ShapeDtypeStruct((config.batch_size, *s), "f") for name, s in sizes.items()}
    width = features.width(config.model.features)
    frontend = features.spectral_bases() | features.pretrained_weights(config.model.features)
    frontend |= dict.fromkeys(("feature_mean", "feature_scale"), np.ones(width, "f"))
    stop = np.zeros(mesh.size, bool)
    return functions.sharded_step, (state, frontend, batch, stop)


def describe_large():
    """Runs in a process that has eight devices."""
    step, arguments = abstract_step(load_config("large"), sharding.make_mesh(8))
    traced = step.trace(*arguments)
    for platform in "cuda", "tpu":
        traced.lower(lowering_platforms=(platform,))
    compiled = traced.lower().compile()
    largest, memory = collections.defaultdict(int), compiled.memory_analysis()
    kinds = "all-gather|all-reduce|reduce-scatter|all-to-all|collective-permute"
    for results, kind in re.findall(rf"= (.*) ({kinds})(?:-start)?\(", compiled.as_text()):
        for shape in re.findall(r"\[([\d,]+)\]", results):
            largest[kind] = max(largest[kind], math.prod(map(int, shape.split(","))))
    sizes = {"state": memory.alias_size_in_bytes, "temporary": memory.temp_size_in_bytes}
    count = sum(leaf.size for leaf in arguments[0].parameters.values())
    print(json.dumps({"largest": largest, "parameters": count, **sizes}))


@pytest.mark.long
def test_the_large_config_lowers_for_gpus_and_tpus_and_fits_eight_devices():
    script = "from tests.training.test_scale import describe_large; describe_large()"
    eight = os.environ | {"JAX_NUM_CPU_DEVICES": "8"}
    found = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=eight))
    assert 290e6 < found["parameters"] < 330e6
    # Parameters and Adam's two moments are split eight ways, and updated in place.
    assert found["state"] == pytest.approx(12 * found["parameters"] / 8, rel=0.03)
    assert found["temporary"] < 8e9
    # Only parameters and gradients travel, a matrix at a time. Activations are larger than any.
    assert found["largest"]["all-gather"] == max(found["largest"].values()) == 7 * 1024 * 1024


@pytest.mark.parametrize(("slices", "fsdp"), [(1, 4), (2, 8), (4, 2), (4, 16), (4, 1)])
def test_the_fsdp_axis_crosses_as_few_slices_as_it_can(slices, fsdp):
    devices = [
        types.SimpleNamespace(id=n, slice_index=n % slices, platform="gpu", device_kind="gpu")
        for n in range(8 * slices)
    ]
    grid = sharding.arrange(devices, fsdp)
    assert sorted(device.id for device in grid.flat) == list(range(8 * slices))
    assert {len({device.slice_index for device in row}) for row in grid} == {-(-fsdp // 8)}


def test_the_flop_count_agrees_with_xla_and_counts_every_turn_of_a_loop():
    def traced(*settings):
        config = load_config("tiny", ["model.layers=4", "model.width=256", *settings])
        step, arguments = abstract_step(config, sharding.make_mesh(1))
        return step.trace(*arguments)

    plain = traced()
    flops = throughput.count_flops(plain.jaxpr.jaxpr)
    assert 0.9 < flops / plain.lower().cost_analysis()["flops"] <= 1
    looped = traced("scale.scan_layers=true", "scale.accumulate=2")
    assert throughput.count_flops(looped.jaxpr.jaxpr) == pytest.approx(flops, rel=0.01)


def test_the_step_augments_as_the_readers_do(dataset):
    plan = make_plan(load_config("tiny", [*SMALL, "batch_size=64"]), [str(dataset)], [])
    done, deferred = (next(s.batches(range(1))) for s in (plan.training, plan.training_in_step))
    finished = jax.jit(jax.vmap(augment.through_channel))(deferred["samples"], deferred["channel"])
    scale = np.abs(done["samples"]).max(axis=1, keepdims=True) + 1e-9
    assert np.abs((finished - done["samples"]) / scale).max() < 1e-3
    assert np.abs((deferred["samples"] - done["samples"]) / scale).max() > 1
    np.testing.assert_array_equal(done["targets"], deferred["targets"])


def test_a_placed_batch_does_not_alias_a_readers_memory():
    memory = shared_memory.SharedMemory(create=True, size=4096)
    memory.unlink()
    rows = np.frombuffer(memory.buf, np.float32).reshape(8, -1)
    placed = sharding.place_batch({"samples": rows}, sharding.make_mesh(1))
    rows += 1
    assert not np.any(placed["samples"])
    del rows
    memory.close()
