"""Compares a data set's expressions with those from MediaPipe's scores alone, on real footage.

python -m benchmarks.solver DATASET FOOTAGE sheet.jpg [--split test] [--speakers 'cremad*']
"""

import argparse
import collections
import fnmatch
from pathlib import Path

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageDraw, ImageOps

from emoanim.dataset.reader import Dataset
from emoanim.dataset.record import Record
from emoanim.face import shapes
from emoanim.labels import calibration
from emoanim.render.renderer import Renderer
from emoanim.render.view import View
from emoanim.tracking.video import probe, read_pictures

SIDE = 192


def solved(record: Record) -> Float[np.ndarray, "frames 52"]:
    return record.weights.astype(np.float32)


def scores_alone(record: Record) -> Float[np.ndarray, "frames 52"]:
    """With the same mouth and lids."""
    weights = calibration.less_rest(record.scores.astype(np.float32), record.rest_scores)
    return np.where(shapes.EXPRESSIVE, weights, solved(record))


def print_sizes(records: list[Record]) -> None:
    """The length of a clip's mean expression, and the mean second difference of its frames."""
    emotions = sorted({r.known_emotion for r in records}, key=lambda e: (e != "neutral", e))
    print(f"| | {' | '.join(emotions)} | Jitter |\n|---|{'--:|' * (len(emotions) + 1)}")
    for title, labels in ("Scores alone", scores_alone), ("Solver", solved):
        sizes, jitters = collections.defaultdict(list), []
        for record in records:
            weights = labels(record)[record.valid][:, shapes.EXPRESSIVE]
            sizes[record.known_emotion].append(np.linalg.norm(weights.mean(axis=0)))
            jitters.append(np.abs(np.diff(weights, 2, axis=0)).mean())
        cells = " | ".join(f"{np.mean(sizes[name]):.2f}" for name in emotions)
        print(f"| {title} | {cells} | {np.mean(jitters):.4f} |")


def contact_sheet(records: list[Record], footage: Path) -> Image.Image:
    """The middle of each speaker's last clip of each emotion, over the scores and the solver."""
    chosen = {(record.speaker, record.known_emotion): record for record in records}
    speakers, emotions = (sorted(set(column)) for column in zip(*chosen, strict=True))
    renderer = Renderer(View.of(SIDE))
    sheet = Image.new("RGB", (SIDE * len(emotions), 3 * SIDE * len(speakers)))
    for (speaker, emotion), record in chosen.items():
        frame = np.flatnonzero(record.valid)[record.valid.sum() // 2]
        time = float(record.start + record.times[frame] - record.audio_delay)
        with (footage / record.path).open("rb") as file:
            origin = probe(file, lambda: None, True).origin
            _, picture = next(read_pictures(file, origin, time - 0.01, time + 1))
        heads = (renderer.draw(labels(record)[frame]) for labels in (scores_alone, solved))
        for row, part in enumerate([picture, *heads], 3 * speakers.index(speaker)):
            tile = ImageOps.fit(Image.fromarray(part), (SIDE, SIDE))
            ImageDraw.Draw(tile).text((4, 4), (emotion, "scores", "solver")[row % 3], "red")
            sheet.paste(tile, (SIDE * emotions.index(emotion), SIDE * row))
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("footage", type=Path, help="the folder that the clips' paths start from")
    parser.add_argument("sheet", type=Path)
    parser.add_argument("--split", default="validation", help="test is for reporting only")
    parser.add_argument("--speakers", default="javased*")
    args = parser.parse_args()
    split = Dataset(args.dataset).split(args.split)
    records = [r for r in split if r.known_emotion and fnmatch.fnmatch(r.speaker, args.speakers)]
    print_sizes(records)
    contact_sheet(records, args.footage).save(args.sheet)


if __name__ == "__main__":
    main()
