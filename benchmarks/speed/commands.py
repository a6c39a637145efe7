"""Whole processes, as a user waits for them, once their caches are warm."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from PIL import Image

from benchmarks.speed import Row, timed
from benchmarks.speed.sound import speech, wav
from emoanim.audio.clock import SAMPLE_RATE

_EMOTIONS = "-e happy,surprised,laughing,sad"
_VIDEO_SECONDS, _SHORT_SECONDS = 60, 30
_SAID = """Good morning, and welcome back! Wait, you bought me a puppy?
He's wearing my blue boots! But now he has to move away.
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    cpu_seconds: float


def run(arguments: str, status: int = 0) -> Cost:
    started, peak, used = time.perf_counter(), 0, _children_cpu_seconds()
    command = [sys.executable, *arguments.split()]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    assert process.returncode == status, process.stderr.read()
    return Cost(time.perf_counter() - started, peak / 1e6, _children_cpu_seconds() - used)


def _children_cpu_seconds() -> float:
    return sum(os.times()[2:4])


def compared(repeats: int, *commands: str | tuple[str, int]) -> list[Cost]:
    """They take turns, so that a slow minute falls on all alike."""
    rounds = [
        [run(*command) if isinstance(command, tuple) else run(command) for command in commands]
        for _ in range(repeats)
    ]
    return [Cost(*median) for median in np.median(rounds, axis=0)]


def animate(seconds: int, ending: str = "json") -> str:
    Path(f"{seconds}.wav").write_bytes(wav(speech(seconds)))
    return f"-m emoanim animate {seconds}.wav {_EMOTIONS} -o out.{ending}"


def rows(args: argparse.Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run(animate(1, "mp4"))
        yield from _starting(args.repeats)
        yield from _long_sounds(args.repeats, args.long_minutes)
        yield from _videos(args.repeats)


def _videos(repeats: int) -> Iterator[Row]:
    Image.effect_mandelbrot((1200, 1600), (-2, -2, 1, 2), 50).save("shop.jpg")
    Path("short.wav").write_bytes(wav(np.tile(np.pad(speech(9), (0, SAMPLE_RATE)), 3)))
    Path("said.txt").write_text(3 * _SAID)
    command = (
        f"-m emoanim animate short.wav {_EMOTIONS} --transcript said.txt --subtitles "
        "--size 1080x1920 --background shop.jpg --music 1.wav -o out.mp4"
    )
    square, short = compared(repeats, animate(_VIDEO_SECONDS, "mp4"), command)
    portrait = f"{_SHORT_SECONDS} s at 1080x1920, with an image, subtitles and music"
    for measure, cost, seconds in [
        ("A minute's MP4, at 512 px and 30 fps", square, _VIDEO_SECONDS),
        (portrait, short, _SHORT_SECONDS),
    ]:
        yield timed(measure, cost.seconds, "Playing it", seconds)
        yield timed("Its CPU time", cost.cpu_seconds, "Playing it", seconds)


def _starting(repeats: int) -> Iterator[Row]:
    short = animate(5)
    Path("broken.wav").write_text("This is no sound.")
    Path("corpus.csv").write_text("path,split\n5.wav,trian\n")
    quick = {
        "`emoanim --help`": "-m emoanim --help",
        "Refusing a misspelt emotion": (short.replace("happy", "hapy"), 2),
        "Refusing a file that is no sound": (short.replace("5.wav", "broken.wav"), 2),
        "Refusing a corpus's bad row": ("-m emoanim preprocess corpus.csv -o dataset", 2),
        "Refusing a misspelt setting": ("-m emoanim train tiny --workdir run stpes=1", 2),
    }
    bare, jax, clip, *costs = compared(
        2 * repeats + 1, "-c pass", "-c __import__('jax')", short, *quick.values()
    )
    for measure, cost in zip(quick, costs, strict=True):
        more = f"{cost.seconds - bare.seconds:.2f} s more"
        yield timed(measure, cost.seconds, "Bare Python", bare.seconds)._replace(ratio=more)
    yield timed("Five seconds of speech to JSON", clip.seconds, "`import jax`", jax.seconds)


def _long_sounds(repeats: int, minutes: int) -> Iterator[Row]:
    rules = "-m openfacefx energy --wav {}.wav --retarget arkit -o out.a2f.json"
    ours, theirs = compared(repeats, animate(600), rules.format(600))
    yield timed("Ten minutes to JSON", ours.seconds, "OpenFaceFX, energy mode", theirs.seconds)
    yield _memory(ours, "OpenFaceFX", theirs)
    long, theirs = compared(repeats, animate(60 * minutes), rules.format(60 * minutes))
    yield timed(f"{minutes} minutes to JSON", long.seconds, "OpenFaceFX", theirs.seconds)
    yield _memory(long, "Ten minutes", ours)


def _memory(cost: Cost, yardstick: str, its: Cost) -> Row:
    ratio = f"{cost.megabytes / its.megabytes:.2f}"
    return Row(
        "Its memory", f"{cost.megabytes:.0f} MB", f"{yardstick}: {its.megabytes:.0f} MB", ratio
    )
