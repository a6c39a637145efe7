"""Loads a real server over loopback, from this process, on the same machine.

python -m benchmarks.serving [--model DIR] [--streams 16 32] [--churn-minutes 10]
"""

import argparse
import asyncio
import contextlib
import io
import itertools
import random
import re
import statistics
import subprocess
import sys
import time
import wave
from collections.abc import Callable, Iterator

import httpx
import numpy as np
import psutil
from websockets.asyncio.client import ClientConnection, connect

import emoanim
from emoanim import assets
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.decode import open_sound

_SPEECH = np.concatenate(list(open_sound(assets.EXAMPLE_SPEECH).chunks(SAMPLE_RATE)))
PCM = (np.resize(_SPEECH, 60 * SAMPLE_RATE) * 32767).astype("<i2")
_HEARD = re.compile(r'"heard":([\d.]+)')
_SETTLING_SECONDS = 2


@contextlib.contextmanager
def server(model: str) -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "emoanim", "serve", "--port=0", f"--model={model}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line.split()[-1] for line in process.stderr if line.startswith("ready"))
            yield url, psutil.Process(process.pid)
        finally:
            process.kill()


def wav(seconds: int) -> bytes:
    with wave.open(file := io.BytesIO(), "w") as sound:
        sound.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        sound.writeframes(PCM[: seconds * SAMPLE_RATE].tobytes())
    return file.getvalue()


async def post(http: httpx.AsyncClient, seconds: int, ending: str) -> float:
    files, start = {"audio": wav(seconds)}, time.perf_counter()
    answer = await http.post("/v1/animate", files=files, data={"format": ending})
    answer.raise_for_status()
    return time.perf_counter() - start


async def stream(url: str, seconds: float, chunk_ms: int, vanishes: bool = False) -> list[float]:
    """Each chunk's wait, from when it was due to be sent until its frames have come back."""
    size, due, waits = SAMPLE_RATE * chunk_ms // 1000, [], []

    async def listen(socket: ClientConnection) -> None:
        async for text in socket:
            if heard := _HEARD.search(text):
                count = round(float(heard[1]) * SAMPLE_RATE / size)
                waits.extend(time.perf_counter() - sent for sent in due[len(waits) : count])
            elif '"finished"' in text:
                return

    await asyncio.sleep(random.random())
    async with connect(f"ws{url[4:]}/v1/live?fps=30", proxy=None) as socket:
        await socket.recv()
        listening, start = asyncio.create_task(listen(socket)), time.perf_counter()
        for index in range(round(1000 * seconds / chunk_ms)):
            if index % (2000 // chunk_ms) == 0:
                emotion = random.choice(["happy", "sad", "laughing", "neutral"])
                await socket.send(f'{{"type": "emotion", "emotion": "{emotion}"}}')
            due.append(start + index * chunk_ms / 1000)
            await asyncio.sleep(due[-1] - time.perf_counter())
            await socket.send(PCM[index * size :][:size].tobytes())
        if vanishes:
            listening.cancel()
            socket.transport.abort()
        else:
            await socket.send('{"type": "finish"}')
            await listening
    return waits[1000 * _SETTLING_SECONDS // chunk_ms : len(due)]


def alone_ms(model: str, chunk_ms: int) -> tuple[float, float]:
    """The yardsticks, with no server: one push, and ten seconds of curves."""
    animator = emoanim.load(model)
    animator.compile()
    lone, size = animator.stream(), SAMPLE_RATE * chunk_ms // 1000
    chunks = iter(PCM.reshape(-1, size))

    def median_ms(work: Callable[[], object], count: int) -> float:
        marks = [time.perf_counter() for _ in range(count) if work() is not None]
        return 1000 * statistics.median(b - a for a, b in itertools.pairwise(marks))

    clip = PCM[: 10 * SAMPLE_RATE]
    return (
        median_ms(lambda: lone.push(next(chunks)), 200),
        median_ms(lambda: animator.animate(clip, sample_rate=SAMPLE_RATE), 10),
    )


async def latency(url: str, process: psutil.Process, count: int, chunk_ms: int, note: str) -> None:
    process.cpu_percent()
    streams = await asyncio.gather(*(stream(url, 20, chunk_ms) for _ in range(count)))
    middle, high = 1000 * np.percentile(np.concatenate(streams), [50, 99])
    print(
        f"{count} streams of {chunk_ms} ms chunks{note}: median {middle:.0f} ms, 99th percentile "
        f"{high:.0f} ms, {process.cpu_percent() / 100:.2f} cores"
    )


async def churn(http: httpx.AsyncClient, process: psutil.Process, minutes: float) -> None:
    end, sizes, visits = time.monotonic() + 60 * minutes, [], itertools.count()

    async def visit() -> None:
        while time.monotonic() < end:
            await stream(str(http.base_url), random.uniform(0.5, 3), 100, random.random() < 0.3)
            if next(visits) % 10 == 0:
                await post(http, random.randint(1, 10), "json")
            sizes.append(process.memory_info().rss / 1e6)

    await asyncio.gather(*(visit() for _ in range(8)))
    parts = ", ".join(f"{np.median(part):.0f}" for part in np.array_split(sizes, 5))
    print(f"{len(sizes)} clients in {minutes:g} minutes. Memory in each fifth, MB: {parts}")


async def measure(args: argparse.Namespace, url: str, process: psutil.Process) -> None:
    push_ms, clip_ms = alone_ms(args.model, 100)
    print(
        f"with no server: a push of 100 ms takes {push_ms:.1f} ms, and 10 s take {clip_ms:.0f} ms"
    )
    async with httpx.AsyncClient(base_url=url, timeout=600, trust_env=False) as http:
        served_ms = 1000 * statistics.median([await post(http, 10, "json") for _ in range(15)])
        print(f"10 s to JSON: {served_ms:.0f} ms, {served_ms / clip_ms:.2f} times that")
        for count, chunk_ms in itertools.product(args.streams, (100, 40)):
            await latency(url, process, count, chunk_ms, "")
        rendering = asyncio.create_task(post(http, 60, "mp4"))
        await latency(url, process, args.streams[0], 100, ", during a render")
        rendering.cancel()
        if args.churn_minutes:
            await churn(http, process, args.churn_minutes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="causal")
    parser.add_argument("--streams", type=int, nargs="+", default=[16, 32])
    parser.add_argument("--churn-minutes", type=float, default=10)
    args = parser.parse_args()
    with server(args.model) as (url, process):
        asyncio.run(measure(args, url, process))


if __name__ == "__main__":
    main()
