"""A data set of tones whose loudness opens the mouth, for runs that can't depend on footage."""

from pathlib import Path

import msgspec
import numpy as np

from emoanim.audio.clock import SAMPLE_RATE
from emoanim.avatar import head_points
from emoanim.dataset import manifest, record
from emoanim.dataset.writer import write_records
from emoanim.face import framing, landmarks, mouth, shapes
from emoanim.timeline.spans import Span

FPS = 25
_SHARD_RECORDS = 2  # The tests' S3 server reads a whole shard for each record.


def face_points() -> np.ndarray:
    """The reference head's landmarks, in millimetres."""
    return 1000 * head_points.skin().rest[:3, head_points.landmark_vertices()].T


def make_record(
    path: str, speaker: str, emotion: str, seconds: float, seed: int, crops: bool = False
) -> record.Record:
    rng = np.random.default_rng(seed)
    clock = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    knots = np.arange(0, seconds + 0.2, 0.12)
    levels = np.maximum(rng.uniform(-0.4, 1, len(knots)), 0) * (
        (knots > 0.5) & (knots < seconds - 0.5)
    )
    pitch = rng.uniform(100, 220)
    voice = sum(np.sin(2 * np.pi * pitch * k * clock) / k for k in range(1, 12))
    sound = 0.3 * voice * np.interp(clock, knots, levels) + rng.normal(0, 1e-4, len(clock))
    times = np.arange(round(seconds * FPS)) / FPS
    gap = 14 * np.interp(times, knots, levels)
    smile = 0.0 if emotion == "neutral" else 0.7
    weights = mouth.with_lip_gap(np.tile(shapes.group("mouthSmile") * smile, (len(times), 1)), gap)
    points = face_points() + np.einsum("fs,spd->fpd", weights, head_points.landmark_basis())
    size, cropped = framing.CROP.pixels, len(times) if crops else 0
    return record.Record(
        path=path,
        speaker=speaker,
        known_emotion=emotion,
        start=0.0,
        audio_delay=0.0,
        audio=(sound * 32767).astype(np.int16),
        times=times,
        valid=np.ones(len(times), bool),
        weights=weights,
        scores=weights,
        lip_gap=gap,
        head=np.zeros((len(times), 3)),
        landmarks=points,
        rest_scores=shapes.vector({}),
        rest_landmarks=face_points(),
        crops=np.tile(rng.integers(256, size=(size, size, 3), dtype=np.uint8), (cropped, 1, 1, 1)),
        crop_landmarks=np.tile(framing.CROP.place(face_points()), (cropped, 1, 1)).reshape(
            -1, landmarks.COUNT, 2
        ),
        probabilities=np.ones((int(seconds * 2), 1)),
        spans=[Span(0.0, seconds, {emotion: 0.5} if smile else {})],
    )


def write_dataset(folder: Path, splits: dict[str, list[record.Record]]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    shards = {split: _write_shards(folder, split, records) for split, records in splits.items()}
    has_crops = len(next(iter(splits.values()))[0].crops) > 0
    index = manifest.Manifest(manifest.FORMAT_VERSION, ("neutral",), has_crops, shards)
    (folder / manifest.FILE_NAME).write_bytes(msgspec.json.encode(index))
    return folder


def _write_shards(folder: Path, split: str, records: list[record.Record]) -> list[manifest.Shard]:
    starts, shards = range(0, len(records), _SHARD_RECORDS), []
    for number, start in enumerate(starts):
        name = f"emoanim-{split}.tfrecord-{number:05d}-of-{len(starts):05d}"
        entries = write_records(str(folder / name), records[start : start + _SHARD_RECORDS])
        shards.append(manifest.Shard(name, entries))
    return shards


def generate(
    folder: Path, train_clips: int = 24, seconds: float = 3.0, crops: bool = False
) -> Path:
    counts = {"train": train_clips, "validation": 4, "test": 6}
    return write_dataset(
        folder,
        {
            split: [
                make_record(
                    f"{split}/{n}.mp4",
                    f"{split}-{n % 3}",
                    ("neutral", "happy")[n % 2],
                    seconds,
                    1000 * s + n,
                    crops,
                )
                for n in range(count)
            ]
            for s, (split, count) in enumerate(counts.items())
        },
    )
