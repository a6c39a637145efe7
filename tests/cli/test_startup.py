"""What keeps a short command quick: late imports, and traces kept between processes."""

import gc
import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import emoanim
from emoanim import assets
from emoanim.inference import traces
from tests.conftest import finish, start


def imported_by(*arguments):
    script = (
        "import sys, contextlib; from emoanim.cli import main\n"
        "with contextlib.suppress(SystemExit): main(sys.argv[1:])\n"
        "print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return set(subprocess.check_output(command, text=True).split())


def test_help_waits_for_no_library():
    assert not imported_by("--help") & {"numpy", "av", "jax"}


@pytest.mark.parametrize(("command", "is_raised"), [("animate", True), ("serve", False)])
def test_only_a_short_command_puts_off_collecting_garbage(command, is_raised, cli, monkeypatch):
    thresholds = []
    monkeypatch.setattr(gc, "set_threshold", thresholds.append)
    assert cli(command, "--unknown")[0] == 2
    assert bool(thresholds) == is_raised


def test_a_second_run_needs_no_flax_and_writes_the_same_file(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path / "cache"))
    first, second = (
        imported_by("animate", assets.EXAMPLE_SPEECH, "-o", tmp_path / name)
        for name in ("a.json", "b.json")
    )
    assert "flax" in first - second
    assert "huggingface_hub" not in first
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()


@pytest.fixture
def cache(tmp_path):
    before = jax.config.jax_compilation_cache_dir
    jax.jit(lambda x: x + 1)(0)  # JAX takes up the session's own folder first.
    jax.config.update("jax_compilation_cache_dir", str(tmp_path))
    yield tmp_path / "traces"
    jax.config.update("jax_compilation_cache_dir", before)


def test_a_trace_serves_only_its_own_identity_and_shapes_and_never_when_damaged(cache):
    def scaled(factor, identity, length=2):
        return traces.kept(lambda x: factor * x, identity)(np.ones(length, "f"))[0]

    assert [scaled(2, "a"), scaled(3, "a"), scaled(4, "b"), scaled(5, "a", 3)] == [2, 2, 4, 5]
    for path in cache.iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    assert [scaled(6, "a"), scaled(7, "a")] == [6, 6]


def test_the_public_names_are_all_there():
    assert all(getattr(emoanim, name).__name__ == name for name in emoanim.__all__)
    assert set(emoanim.__all__) <= set(dir(emoanim))
    assert not hasattr(emoanim, "Performance")


@pytest.mark.long
def test_a_damaged_entry_of_the_compile_cache_is_rewritten_without_a_word(tmp_path):
    def animate():
        command = "animate", assets.EXAMPLE_SPEECH, "-o", tmp_path / "a.npy"
        return finish(start(*command, JAX_COMPILATION_CACHE_DIR=str(tmp_path)))

    animate()
    entry = max(tmp_path.glob("*-cache"), key=lambda path: path.stat().st_size)
    entry.write_bytes(entry.read_bytes()[:100])
    assert "warning" not in animate()
    assert entry.stat().st_size > 1000


FORKING = """
import os, signal, emoanim
from emoanim.assets import EXAMPLE_SPEECH

emoanim.animate(EXAMPLE_SPEECH)
if os.fork():
    os.wait()
else:
    signal.alarm(60)
    for model in emoanim.load(), emoanim.load("causal"):
        try:
            model.animate(EXAMPLE_SPEECH)
        except RuntimeError as refusal:
            print(refusal, flush=True)
os._exit(0)
"""


def test_animating_after_a_fork_is_refused_with_what_to_do():
    # In a new process, since a fork of this one could hang on other tests' threads.
    assert subprocess.check_output([sys.executable, "-c", FORKING], text=True).count("spawn") == 2


def test_a_reader_that_leaves_gets_no_complaint():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "emoanim", "inspect", "causal"]
    ended = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (141, b"")
