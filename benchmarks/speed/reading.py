"""Training's input alone: its speed, and what it reads and holds on a very large data set.

That data set's shards are hard links to one file, so the operating system caches them. The bytes,
requests and memory are those of a real one, but the speed leaves out a disk's or a bucket's delay.
"""

import argparse
import contextlib
import http.server
import itertools
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import msgspec
import numpy as np
import psutil

from benchmarks.generated import generate, make_record
from benchmarks.speed import Row
from emoanim import storage
from emoanim.audio.clock import FRAME_RATE
from emoanim.dataset import manifest
from emoanim.dataset.view import Column
from emoanim.dataset.writer import write_records
from emoanim.machine import core_count
from emoanim.training.config import load_config
from emoanim.training.plan import make_plan
from emoanim.training.sampling import BatchLoader

_WARM_UP_BATCHES, _TIMED_BATCHES = 10, 80  # For each reader.
_RECORDS, _SHARD_RECORDS = 250_000, 20
_DISK_BATCHES, _BUCKET_BATCHES = 250, 32


def rows(args: argparse.Namespace) -> Iterator[Row]:
    yield from at_scale()
    yield from _speeds()


def at_scale() -> Iterator[Row]:
    config, process = load_config("default", ["loss.hints=0"]), psutil.Process()
    with tempfile.TemporaryDirectory() as scratch:
        folder = _linked_dataset(Path(scratch, "bucket"))
        before, started = process.memory_info().rss, time.process_time()
        loader = make_plan(config, [str(folder)], []).training_in_step
        seconds, grown = time.process_time() - started, process.memory_info().rss - before
        size = loader.mixture.entries[0].size
        yield Row(
            f"Opening {_RECORDS:,} records of 30 s",
            f"{seconds:.0f} s of CPU, {grown / 1e6:.0f} MB",
            f"The records: {_RECORDS * size / 1e9:.0f} GB",
        )

        def read(source: BatchLoader, steps: range, threads: int = 0) -> int:
            return sum(len(batch["samples"]) for batch in source.batches(steps, threads))

        read(loader, range(_DISK_BATCHES))  # The allocator and the FFT's tables settle in these.
        first, counted = process.memory_info().rss, process.io_counters()
        with _bytes_used() as used:
            count = read(loader, range(_DISK_BATCHES, 3 * _DISK_BATCHES))
        last, total = process.memory_info().rss, process.io_counters()
        reads = total.read_count - counted.read_count, total.read_chars - counted.read_chars
        yield _bytes_row("on disk", *reads, used[0], count)
        yield Row(
            f"Memory after {count:,} more examples",
            f"{last / 1e6:.0f} MB",
            f"Before them: {first / 1e6:.0f} MB",
            f"{last / first:.3f} times as much",
        )

        del loader
        with _bucket(Path(scratch)) as sent:
            loader = make_plan(config, ["s3://bucket"], []).training_in_step
            sent.clear()
            with _bytes_used() as used:
                count = read(loader, range(_BUCKET_BATCHES), threads=16)
        yield _bytes_row("in a bucket", len(sent), sum(sent), used[0], count)


def _bytes_row(where: str, requests: int, read: int, used: int, examples: int) -> Row:
    return Row(
        f"An example of 4 s, {where}",
        f"{read / examples / 1e3:.0f} kB in {requests / examples:.1f} reads",
        f"It uses {used / examples / 1e3:.0f} kB",
        f"{read / used:.2f} times as much",
    )


def _linked_dataset(folder: Path) -> Path:
    """Writes one shard, and an index in which each of its links has records of its own."""
    rng, shards = np.random.default_rng(0), []
    emotions = itertools.islice(itertools.cycle(["neutral", "happy"]), _SHARD_RECORDS)
    records = (make_record("", "", emotion, 30.0, seed) for seed, emotion in enumerate(emotions))
    entries = write_records(str(folder / "first"), records)
    for number in range(_RECORDS // _SHARD_RECORDS + 1):
        (folder / str(number)).hardlink_to(folder / "first")
        own = [
            msgspec.structs.replace(
                entry,
                path=f"interviews/{number:05d}.mp4",
                speaker=f"person-{number // 4:06x}",
                sound=rng.bytes(8).hex(),
                start=30.0 * place,
                measures=manifest.Measures(*rng.random(8).round(3).tolist(), "en"),
            )
            for place, entry in enumerate(entries)
        ]
        shards.append(manifest.Shard(str(number), own))
    splits = {"train": shards[1:], "validation": shards[:1]}
    index = manifest.Manifest(manifest.FORMAT_VERSION, ("neutral",), False, splits)
    (folder / manifest.FILE_NAME).write_bytes(msgspec.json.encode(index))
    return folder


@contextlib.contextmanager
def _bytes_used() -> Iterator[list[int]]:
    """Adds up the sound and the labels that examples take from their records."""
    total, take, adding = [0], Column.__getitem__, threading.Lock()

    def counted(column: Column, rows: Any) -> np.ndarray:
        taken = take(column, rows)
        with adding:
            total[0] += taken.nbytes
        return taken

    with mock.patch.object(Column, "__getitem__", counted):
        yield total


@contextlib.contextmanager
def _bucket(root: Path) -> Iterator[list[int]]:
    """Serves a folder as S3 on loopback, and lists the size of each reply.

    The tests' S3 server would hold every link in memory.
    """
    sent: list[int] = []

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self) -> None:
            path, asked = root / self.path.lstrip("/"), self.headers["Range"]
            first, last = map(int, asked[6:].split("-")) if asked else (0, path.stat().st_size - 1)
            self.send_response(206 if asked else 200)
            self.send_header("Content-Length", str(last + 1 - first))
            self.end_headers()
            data = storage.read_range(
                str(path), first, (last + 1 - first) * (self.command == "GET")
            )
            sent.append(len(data))
            self.wfile.write(data)

        do_HEAD = do_GET

        def log_message(self, *_: object) -> None:
            pass

    keys = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "dummy")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        storage.configure([f"--s3_endpoint_url=http://127.0.0.1:{server.server_port}"])
        with mock.patch.dict(os.environ, keys, AWS_EC2_METADATA_DISABLED="true"):
            yield sent
        server.shutdown()


def _speeds() -> Iterator[Row]:
    config = load_config("default", ["loss.hints=0"])
    seconds = config.batch_size * config.model.window_frames / FRAME_RATE

    def rate(source: BatchLoader, processes: int) -> float:
        warm, timed = processes * _WARM_UP_BATCHES, processes * _TIMED_BATCHES
        batches = iter(source.dataset(range(2 * timed), processes=processes))
        sum(1 for _ in itertools.islice(batches, warm))
        started = time.perf_counter()
        count = sum(1 for _ in itertools.islice(batches, timed))
        elapsed = time.perf_counter() - started
        batches.close()
        return count * seconds / elapsed

    with tempfile.TemporaryDirectory() as scratch:
        plan = make_plan(config, [str(generate(Path(scratch), seconds=30.0))], [])
        for where, source in ("readers", plan.training), ("step", plan.training_in_step):
            one, all_cores = rate(source, 1), rate(source, core_count())
            yield Row(
                f"Input from {core_count()} reader processes, augmented in the {where}",
                f"{all_cores:,.0f} s of sound a second",
                f"One process: {one:,.0f}",
                f"{all_cores / one:.2f} times as fast",
            )
