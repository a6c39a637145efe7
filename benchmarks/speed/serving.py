"""Loads a real server over loopback, from this process, on the same machine."""

import argparse
import asyncio
import contextlib
import itertools
import json
import random
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

import httpx
import numpy as np
import psutil
from websockets.asyncio.client import ClientConnection, connect

import emoanim
from benchmarks.speed import Row, timed
from benchmarks.speed.sound import speech, wav
from emoanim.audio.clock import SAMPLE_RATE

PCM = speech(60)
_HEARD = re.compile(r'"heard":([\d.]+)')
_SETTLING_SECONDS = 2
# Each first clause, and what arrives with its last character.
_ENGLISH = [
    ("Hello there,", " and"),
    ("Thanks for calling the help desk today,", " and"),
    ("I think that we could probably get that sorted out for you by the end of the week.", " So"),
    ("Hello there.", ""),
]
_CHINESE = ["大家好，", "今天给大家介绍一款新产品。"]  # noqa: RUF001


@contextlib.contextmanager
def server() -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "emoanim", "serve", "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line.split()[-1] for line in process.stderr if line.startswith("ready"))
            yield url, psutil.Process(process.pid)
        finally:
            process.terminate()


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children()]


def cpu_seconds(process: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in family(process))


async def post(http: httpx.AsyncClient, seconds: int, ending: str) -> float:
    files, start = {"audio": wav(PCM[: seconds * SAMPLE_RATE])}, time.perf_counter()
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


async def reply(url: str, process: psutil.Process, clause: str, rest: str) -> tuple[float, float]:
    """From a first clause's last piece to its first frames and sound: the wait and the CPU time."""
    async with connect(f"ws{url[4:]}/v1/live?fps=60&sample_rate=48000", proxy=None) as socket:
        await socket.recv()
        for piece in clause[:-1], clause[-1] + rest:
            await asyncio.sleep(0.2)
            await socket.send(json.dumps({"type": "text", "text": piece}))
        start, used = time.perf_counter(), cpu_seconds(process)
        async for text in socket:
            match json.loads(text):
                case {"type": "sound"}:
                    break
                case {"type": "error", "message": message}:
                    raise RuntimeError(message)
        wait, used = time.perf_counter() - start, cpu_seconds(process) - used
        await socket.send('{"type": "finish"}')
        while '"finished"' not in await socket.recv():
            pass
    return wait, used


async def first_sound(
    url: str, process: psutil.Process, voice: str, clause: str, rest: str = ""
) -> Row:
    waits, used = 1000 * np.transpose([await reply(url, process, clause, rest) for _ in range(9)])
    return Row(
        f'The first sound of "{clause}", by {voice}',
        f"{np.median(waits):.0f} ms",
        f"The server's CPU time: {np.median(used):.0f} ms",
        f"The first of 9: {waits[0]:.0f} ms",
    )


async def idling(url: str) -> None:
    async with connect(f"ws{url[4:]}/v1/live?fps=60", proxy=None) as socket:
        await socket.send('{"type": "idle"}')
        async for _ in socket:
            pass


async def replies(url: str, process: psutil.Process, has_chinese: bool) -> list[Row]:
    found = [await first_sound(url, process, "Piper", *texts) for texts in _ENGLISH]
    if has_chinese:
        found += [await first_sound(url, process, "Kokoro", clause) for clause in _CHINESE]
    crowd = [asyncio.create_task(idling(url)) for _ in range(16)]
    await asyncio.sleep(_SETTLING_SECONDS)
    process.cpu_percent()
    await asyncio.sleep(5)
    found.append(Row("16 idle faces at 60 fps", f"{process.cpu_percent() / 100:.2f} cores"))
    found.append(await first_sound(url, process, "Piper, beside them", *_ENGLISH[1]))
    for task in crowd:
        task.cancel()
    return found


def alone() -> tuple[float, float]:
    """The yardsticks, with no server: one push of 100 ms, and ten seconds of curves."""
    animator = emoanim.load()
    animator.compile()
    lone, size = animator.stream(), SAMPLE_RATE // 10
    chunks = iter(PCM.reshape(-1, size))

    def median_seconds(work: Callable[[], object], count: int) -> float:
        marks = [time.perf_counter() for _ in range(count) if work() is not None]
        return statistics.median(b - a for a, b in itertools.pairwise(marks))

    clip = PCM[: 10 * SAMPLE_RATE]
    return (
        median_seconds(lambda: lone.push(next(chunks)), 200),
        median_seconds(lambda: animator.animate(clip, sample_rate=SAMPLE_RATE), 10),
    )


async def latency(
    url: str, process: psutil.Process, count: int, chunk_ms: int, note: str = ""
) -> Row:
    process.cpu_percent()
    streams = await asyncio.gather(*(stream(url, 20, chunk_ms) for _ in range(count)))
    middle, high = 1000 * np.percentile(np.concatenate(streams), [50, 99])
    return Row(
        f"{count} live streams in chunks of {chunk_ms} ms{note}: the 99th percentile",
        f"{high:.0f} ms",
        f"The median: {middle:.0f} ms, on {process.cpu_percent() / 100:.1f} cores",
    )


async def churn(http: httpx.AsyncClient, process: psutil.Process, minutes: float) -> Row:
    end, sizes, visits = time.monotonic() + 60 * minutes, [], itertools.count()

    async def visit() -> None:
        while time.monotonic() < end:
            await stream(str(http.base_url), random.uniform(0.5, 3), 100, random.random() < 0.3)
            if next(visits) % 10 == 0:
                await post(http, random.randint(1, 10), "json")
            sizes.append(sum(each.memory_info().rss for each in family(process)) / 1e6)

    await asyncio.gather(*(visit() for _ in range(8)))
    first, *_, last = map(np.median, np.array_split(sizes, 5))
    measure = f"The server after {len(sizes)} clients in {minutes:g} minutes"
    return Row(
        measure, f"{last:.0f} MB", f"In their first fifth: {first:.0f} MB", f"{last / first:.2f}"
    )


async def measure(args: argparse.Namespace, url: str, process: psutil.Process) -> list[Row]:
    push, clip = alone()
    found = [Row("A stream's push of 100 ms, with no server", f"{1000 * push:.1f} ms")]
    async with httpx.AsyncClient(base_url=url, timeout=600, trust_env=False) as http:
        served = statistics.median([await post(http, 10, "json") for _ in range(15)])
        found.append(timed("Serving ten seconds as JSON", served, "With no server", clip))
        found += [await latency(url, process, count, 100) for count in args.streams]
        found.append(await latency(url, process, args.streams[0], 40))
        rendering = asyncio.create_task(post(http, 60, "mp4"))
        found.append(await latency(url, process, args.streams[0], 100, ", during a render"))
        rendering.cancel()
        if args.churn_minutes:
            found.append(await churn(http, process, args.churn_minutes))
    return found


def rows(args: argparse.Namespace) -> list[Row]:
    with server() as (url, process):
        return asyncio.run(measure(args, url, process))


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.speed.serving",
        description="Times replies to text, as in docs/live.md. It downloads their voices.",
    )
    parser.add_argument("--chinese", action="store_true", help="time Kokoro too")
    args = parser.parse_args()
    with server() as (url, process):
        print(*asyncio.run(replies(url, process, args.chinese)), sep="\n")


if __name__ == "__main__":
    main()
