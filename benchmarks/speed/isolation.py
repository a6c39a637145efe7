"""How long other clients wait while a server works on each kind of slow job, at its limit.

python -m benchmarks.speed.isolation [--small] [--chinese] [--only NAME ...]

It downloads the voices, and exits with 1 if anyone waited over half a second.
"""

import argparse
import asyncio
import contextlib
import functools
import itertools
import json
import sys
import time
from collections.abc import Awaitable, Callable

import httpx
import numpy as np
import psutil
from websockets.asyncio.client import ClientConnection, connect

from benchmarks.speed.serving import PCM, server
from benchmarks.speed.sound import speech, wav
from emoanim import assets
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.decode import open_sound
from emoanim.serving.settings import MAX_FPS, Limits

MOST_SECONDS = 0.5
_Action = Callable[[], Awaitable[object]]
_WATCHED_SECONDS = 20  # Of a job that would take minutes, and does the same thing throughout.
_SAID = (
    "Good morning, and welcome back! Wait, you bought me a puppy? "
    "He's wearing my blue boots! But now he has to move away."
)
_SENTENCE = "and then we went down to the harbour, where the boats were coming in, "
_CHINESE = "今天我们要给大家介绍一款非常好用而且价格便宜的新产品"


def _socket(http: httpx.AsyncClient) -> connect:
    return connect(f"ws{str(http.base_url)[4:].rstrip('/')}/v1/live", proxy=None)


async def _until(socket: ClientConnection, kind: str) -> None:
    while (message := json.loads(await socket.recv()))["type"] != kind:
        if message["type"] == "error":
            raise RuntimeError(message["message"])


def slow_jobs(http: httpx.AsyncClient, args: argparse.Namespace) -> dict[str, _Action]:
    seconds, characters = (20, 200) if args.small else (Limits().seconds, Limits().characters)
    example_seconds = float(open_sound(assets.EXAMPLE_SPEECH).seconds)
    repeats = int(seconds / example_seconds)
    longest = wav(speech(seconds)[: round(repeats * example_seconds * SAMPLE_RATE)])
    english, chinese = ((text * characters)[:characters] for text in (_SENTENCE, _CHINESE))

    async def post(audio: bytes | None = longest, **fields: object) -> None:
        files = {name: (None, str(value)) for name, value in fields.items()}
        files |= {"audio": ("a.wav", audio)} if audio else {}
        async with http.stream("POST", "/v1/animate", files=files) as answer:
            if answer.is_error:
                raise RuntimeError(await answer.aread())
            async for _ in answer.aiter_raw():
                pass

    async def say(text: str) -> None:
        async with _socket(http) as socket:
            await socket.send(json.dumps({"type": "text", "text": text}))
            await socket.send('{"type": "finish"}')
            await _until(socket, "finished")

    async def for_a_while(job: Awaitable[None]) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(job, 3 if args.small else _WATCHED_SECONDS)

    def twice(**fields: object) -> _Action:
        return lambda: asyncio.gather(post(**fields), post(**fields))

    minute = wav(speech(min(seconds, 60)))
    jobs: dict[str, _Action] = {
        "nothing": lambda: asyncio.sleep(3),
        "transcript": lambda: post(transcript=" ".join([_SAID] * repeats)),
        "auto": twice(emotions="auto"),
        "json": twice(fps=MAX_FPS, with_sound=True),
        **{end: functools.partial(post, format=end, fps=MAX_FPS) for end in ("csv", "fbx", "usda")},
        "text": twice(audio=None, text=english),
        "live-text": lambda: say(english),
        "video": lambda: for_a_while(post(minute, format="mp4", size="1920x1080", fps=60)),
    }
    return jobs | ({"live-chinese": lambda: for_a_while(say(chinese))} if args.chinese else {})


async def bystanders(http: httpx.AsyncClient, stack: contextlib.AsyncExitStack) -> dict:
    """Returns what each of the other clients does, over and over, with the pause between."""
    answer = await http.post("/studio/take", files={"audio": wav(PCM)})
    edit = {"take": json.loads(answer.headers["Emoanim-Take"])["key"], "model": "", "seed": 0}
    edit |= {"first": 1000, "count": 200, "timeline": "20-22 happy", "style": {}, "phones": []}
    listening, talking = [await stack.enter_async_context(_socket(http)) for _ in range(2)]
    chunks = itertools.cycle(PCM.reshape(-1, SAMPLE_RATE // 10))
    await listening.send(next(chunks).tobytes())  # This one only fills the look-ahead.

    async def ask(method: str, path: str, body: object = None) -> None:
        (await http.request(method, path, json=body)).raise_for_status()

    async def stream() -> None:
        await listening.send(chunk := next(chunks).tobytes())
        sent[0] += len(chunk) / 2 / SAMPLE_RATE
        while json.loads(await listening.recv()).get("heard", 0) < sent[0] - 0.01:
            pass

    async def reply() -> None:
        await talking.send('{"type": "interrupt"}')
        await talking.send('{"type": "text", "text": "Hello there, and"}')
        await _until(talking, "interrupted")
        await _until(talking, "sound")

    sent = [0.1]
    return {
        "/healthz": (lambda: ask("GET", "/healthz"), 0.05),
        "A studio edit": (lambda: ask("POST", "/studio/frames", edit), 0.5),
        "A live chunk": (stream, 0.1),
        "A reply's first sound": (reply, 1.0),
    }


async def longest_wait(action: _Action, pause: float, job: asyncio.Future) -> float:
    waits = []
    while not job.done():
        start = time.perf_counter()
        await action()
        waits.append(time.perf_counter() - start)
        await asyncio.wait([job], timeout=pause)
    return max(waits)


async def measure(args: argparse.Namespace, url: str, process: psutil.Process) -> float:
    """Prints a row for each job, and returns the longest wait of all."""
    async with contextlib.AsyncExitStack() as stack:
        client = httpx.AsyncClient(base_url=url, timeout=900, trust_env=False)
        http = await stack.enter_async_context(client)
        jobs, others, found = slow_jobs(http, args), await bystanders(http, stack), []
        for action, _ in others.values():
            await action()
        print(f"| Beside | Which took | {' | '.join(others)} | Memory after |")
        print("|---|" + "--:|" * (len(others) + 2))
        for name in args.only or jobs:
            start, job = time.perf_counter(), asyncio.ensure_future(jobs[name]())
            found.append(await asyncio.gather(*(longest_wait(*o, job) for o in others.values())))
            await job
            memory = sum(each.memory_info().rss for each in (process, *process.children()))
            waits = " | ".join(f"{1000 * wait:.0f} ms" for wait in found[-1])
            took = time.perf_counter() - start
            print(f"| {name} | {took:.0f} s | {waits} | {memory / 1e6:.0f} MB |", flush=True)
    return float(np.max(found))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed.isolation", description=__doc__)
    parser.add_argument("--small", action="store_true", help="short jobs, to see that it runs")
    parser.add_argument("--chinese", action="store_true", help="add a long text for Kokoro")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the jobs to run")
    args = parser.parse_args()
    with server() as (url, process):
        longest = asyncio.run(measure(args, url, process))
    if longest > MOST_SECONDS:
        sys.exit(f"someone waited {longest:.2f} s, which is over {MOST_SECONDS} s")


if __name__ == "__main__":
    main()
