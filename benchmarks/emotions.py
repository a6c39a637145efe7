"""The model card's tables on whether each emotion can be seen, in renders and in real clips.

python -m benchmarks.emotions JUDGE SPEECH AVATAR... [--corpus CSV] [--model MODEL] [--strips DIR]

`make judge` runs it. With --strips it also writes a strip of frames of every emotion on every
avatar, in a shuffled order, for someone to name blind. DIR/key.csv has the answers.
"""

import argparse
import csv
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

import emoanim
from benchmarks.acting import Take, animated
from benchmarks.judge import CLASSES, Judge
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE
from emoanim.audio.decode import open_sound
from emoanim.export.staging import Staging
from emoanim.face import shapes
from emoanim.render.renderer import Renderer
from emoanim.render.view import View
from emoanim.tracking.video import Picture, read_pictures

SIZE, EVERY = 320, 7  # It judges every seventh frame.
PUCKERED, STRIP_FRAMES, STRIP_SECONDS = 0.4, 8, 4
# What the judge should call each emotion that it is shown.
NAMED = {name: name for name in CLASSES} | {"laughing": "happy"}


def drawn(renderer: Renderer, take: Take, frames: np.ndarray) -> Iterator[Picture]:
    return (draw() for draw in renderer.jobs(take.weights, take.head, FRAME_RATE, list(frames)))


def filmed(corpus: Path, emotion: str) -> Iterator[Picture]:
    """Yields a frame a second from the middle of each clip that acts `emotion`."""
    for row in csv.DictReader(corpus.read_text().splitlines()):
        if row["emotion"] == emotion and row["speaker"].startswith("javased"):
            with (corpus.parent / row["path"]).open("rb") as file:
                pictures = (picture for _, picture in read_pictures(file, 0, 0.8, 2.0))
                yield from itertools.islice(pictures, 0, None, 30)


def verdict(judge: Judge, pictures: Iterable[Picture], right: str) -> str:
    """Returns the share that is named rightly, and any wrong name that is more usual."""
    names = [judge(picture) for picture in pictures]
    if not names:
        return ""
    usual = max(dict.fromkeys([right, *names]), key=names.count)
    return f"{names.count(right) / len(names):.0%}" + (usual != right) * f" ({usual or 'no face'})"


def report_curves(takes: dict[str, Take]) -> None:
    print("| | Smile, 10th percentile | Puckered | In pauses | The head's speed |")
    for emotion, take in takes.items():
        smile = take.weights[take.in_speech][:, shapes.group("mouthSmile")].mean(axis=1)
        is_puckered = take.weights[:, shapes.INDEX["mouthPucker"]] > PUCKERED
        speed = np.linalg.norm(np.diff(take.head, axis=0), axis=1) * FRAME_RATE
        print(
            f"| {emotion} | {np.percentile(smile, 10):.2f} | {is_puckered.mean():.0%} "
            f"| {is_puckered[~take.in_speech].mean():.0%} | {np.median(speed):.1f} |"
        )


def write_strips(folder: Path, renderers: dict[str, Renderer], takes: dict[str, Take]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    frames = np.linspace(0.5, STRIP_SECONDS, STRIP_FRAMES) * FRAME_RATE
    key: list[Sequence[object]] = [("strip", "avatar", "emotion")]
    for avatar, emotion in np.random.default_rng().permutation(
        list(itertools.product(renderers, takes))
    ):
        strip = np.hstack(list(drawn(renderers[avatar], takes[emotion], frames.astype(int))))
        Image.fromarray(np.vstack(np.hsplit(strip, 2))).save(folder / f"{len(key):02}.png")
        key.append((len(key), avatar, emotion))
    with (folder / "key.csv").open("w", newline="") as file:
        csv.writer(file).writerows(key)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("judge", type=Path)
    parser.add_argument("speech", type=Path, help="natural reading, with pauses")
    parser.add_argument("avatars", nargs="+")
    parser.add_argument("--corpus", type=Path, help="a table that lists Java-SED's clips")
    parser.add_argument("--model")
    parser.add_argument("--strips", type=Path)
    args = parser.parse_args()
    model, judge = emoanim.load(args.model), Judge(args.judge)
    samples = np.concatenate(list(open_sound(args.speech).chunks(SAMPLE_RATE)))
    takes = {emotion: animated(model, samples, emotion, 0) for emotion in model.emotions}
    renderers = {Path(a).stem: Renderer(View.of(SIZE), Staging(a).avatar) for a in args.avatars}

    print("| |", " | ".join([*renderers, *["Real actors"] * bool(args.corpus)]), "|")
    for emotion, right in NAMED.items():
        frames = np.arange(0, len(takes[emotion].weights), EVERY)
        columns = [drawn(renderer, takes[emotion], frames) for renderer in renderers.values()]
        columns += [filmed(args.corpus, emotion)] if args.corpus else []
        print(f"| {emotion} |", " | ".join(verdict(judge, c, right) for c in columns), "|")
    print()
    report_curves(takes)
    if args.strips:
        write_strips(args.strips, renderers, takes)


if __name__ == "__main__":
    main()
