"""Preprocessing against a bare MediaPipe loop, at ten times the clips, and on one long video."""

import argparse
import contextlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import psutil
from PIL import Image

from benchmarks.footage import read_clip, write_clip
from benchmarks.speed import Row, timed
from emoanim.machine import core_count
from emoanim.tracking.landmarker_file import find_landmarker

WORKERS = core_count()


def bare_loop(path: Path) -> int:
    """Decodes and tracks, takes the numbers out of the result, and keeps nothing."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    import mediapipe
    from mediapipe.tasks.python import BaseOptions, vision

    options = vision.FaceLandmarkerOptions(
        BaseOptions(str(find_landmarker())),
        vision.RunningMode.VIDEO,
        output_face_blendshapes=True,
        output_facial_transformation_matrixes=True,
    )
    count = 0
    with vision.FaceLandmarker.create_from_options(options) as tracker, av.open(str(path)) as file:
        for frame in file.decode(video=0):
            picture = np.ascontiguousarray(frame.to_ndarray(format="rgb24"))
            image = mediapipe.Image(mediapipe.ImageFormat.SRGB, picture)
            result = tracker.detect_for_video(image, round(frame.time * 1000))
            np.array([(p.x, p.y, p.z) for face in result.face_landmarks for p in face])
            count += 1
    return count


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    worker_bytes: float  # The most that a worker and its tracker held.
    record_bytes: float
    cache_bytes: float


def run_pipeline(paths: list[Path]) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "emoanim", "preprocess", *map(str, paths), "-o", folder]
        started, peak, used = time.perf_counter(), 0, {}
        process = psutil.Popen([*command, "--runner=FnApiRunner"], stderr=subprocess.PIPE)
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                for worker in process.children():
                    peak = max(peak, sum(p.memory_info().rss for p in (worker, *worker.children())))
                for one in process, *process.children(recursive=True):
                    used[one.pid] = sum(one.cpu_times()[:2])
                process.wait(0.5)
        seconds = time.perf_counter() - started
        said = process.stderr.read().decode()
        assert (Path(folder) / "emoanim.json").exists(), said
        assert "kept 0 " not in said, said
        records, cache = (
            sum(path.stat().st_size for path in Path(folder).glob(pattern) if path.is_file())
            for pattern in ("*.tfrecord*", "cache/**/*")
        )
    return Cost(seconds, sum(used.values()), peak, records, cache)


def long_video(clips: list[Path], minutes: int, face_minutes: int, folder: Path) -> Path:
    """1080p at 25 fps. Half-minutes of speech are spread evenly among half-minutes of black."""
    parts = [read_clip(path) for path in clips[:10]]
    sound = np.concatenate([np.resize(s, len(pictures) * 640) for pictures, s in parts])[:480_000]
    pictures = [picture for part, _ in parts for picture in part][:750]
    wide = (
        np.pad(np.asarray(Image.fromarray(p).resize((1350, 1080))), [(0, 0), (285, 285), (0, 0)])
        for p in pictures
    )
    talk = write_clip(folder / "talk.mp4", wide, sound)
    black = write_clip(folder / "black.mp4", [np.zeros((1080, 1920, 3), np.uint8)] * 750, sound)
    with av.open(str(talk)) as template, av.open(str(folder / "long.mp4"), "w") as output:
        streams = [output.add_stream_from_template(stream) for stream in template.streams]
        for half in range(2 * minutes):
            with av.open(
                str(talk if half * face_minutes % minutes < face_minutes else black)
            ) as part:
                for packet in part.demux():
                    if packet.dts is not None and 0 <= packet.dts * packet.time_base < 30:
                        shift = int(Fraction(30 * half) / packet.time_base)
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = streams[packet.stream.index]
                        output.mux(packet)
    return folder / "long.mp4"


def rows(args: argparse.Namespace) -> Iterator[Row]:
    if args.footage is None:
        yield Row("Preprocessing", "needs --footage")
        return
    everything = sorted(args.footage.iterdir())
    clips, started = everything[: args.clips], time.perf_counter()
    with multiprocessing.get_context("spawn").Pool(WORKERS) as pool:
        frames = sum(pool.map(bare_loop, clips, chunksize=1))
    bare = time.perf_counter() - started
    whole, tenth = (run_pipeline(some).seconds for some in (clips, clips[: len(clips) // 10]))
    yield Row(
        f"Preprocessing {len(clips)} clips",
        f"{frames / whole:.0f} frames/s",
        f"A bare MediaPipe loop in {WORKERS} processes: {frames / bare:.0f}",
        f"{bare / whole:.2f} times as fast",
    )
    yield timed("The same", whole, "A tenth of them", tenth)
    if minutes := args.video_minutes:
        with tempfile.TemporaryDirectory() as folder:
            video = long_video(everything, minutes, args.face_minutes, Path(folder))
            peak = run_pipeline([video]).worker_bytes / 1e9
        yield Row(f"A worker with its tracker, on {minutes} minutes of 1080p", f"{peak:.2f} GB")
