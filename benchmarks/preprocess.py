"""Preprocessing against a bare MediaPipe loop, at ten times the clips, and on one long video.

python -m benchmarks.preprocess FOLDER_OF_25_FPS_CLIPS [--clips 200] [--minutes 60]
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import psutil
from PIL import Image

from benchmarks.footage import read_clip, write_clip
from emoanim.tracking.landmarker_file import find_landmarker

WORKERS = len(os.sched_getaffinity(0))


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


def run_pipeline(paths: list[Path]) -> tuple[float, float]:
    """Returns the whole command's seconds, and the most GB that a worker and its tracker held."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "emoanim", "preprocess", *map(str, paths), "-o", folder]
        started, peak = time.perf_counter(), 0
        process = psutil.Popen([*command, "--runner=FnApiRunner"], stderr=subprocess.PIPE)
        while process.poll() is None:
            try:
                for worker in process.children():
                    peak = max(peak, sum(p.memory_info().rss for p in (worker, *worker.children())))
                process.wait(0.5)
            except (psutil.NoSuchProcess, psutil.TimeoutExpired):
                pass
        seconds = time.perf_counter() - started
        said = process.stderr.read().decode()
        assert (Path(folder) / "emoanim.json").exists(), said
        print("   ", next(line for line in said.splitlines() if line.startswith("kept")))
    return seconds, peak / 1e9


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clips", type=int, default=200, help="0 leaves the speed out")
    parser.add_argument("--minutes", type=int, default=60, help="0 leaves the long video out")
    parser.add_argument("--face-minutes", type=int, help="how many show a face (default: all)")
    args = parser.parse_args()
    everything = sorted(args.folder.iterdir())
    if clips := everything[: args.clips]:
        started = time.perf_counter()
        with multiprocessing.get_context("spawn").Pool(WORKERS) as pool:
            frames = sum(pool.map(bare_loop, clips, chunksize=1))
        bare = time.perf_counter() - started
        whole, tenth = run_pipeline(clips)[0], run_pipeline(clips[: len(clips) // 10])[0]
        print(f"{len(clips)} clips, {frames} frames, {WORKERS} processes")
        print(
            f"bare loop {frames / bare:.1f} frames/s, pipeline {frames / whole:.1f}: "
            f"{bare / whole:.2f} of it"
        )
        print(
            f"ten times the clips take {whole / tenth:.1f} times as long ({tenth:.0f} s, "
            f"{whole:.0f} s)"
        )
    if args.minutes:
        with tempfile.TemporaryDirectory() as folder:
            path = long_video(
                everything, args.minutes, args.face_minutes or args.minutes, Path(folder)
            )
            seconds, peak = run_pipeline([path])
        print(f"{args.minutes} minutes of 1080p: {seconds:.0f} s, at most {peak:.2f} GB a worker")


if __name__ == "__main__":
    main()
