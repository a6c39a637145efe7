"""Films an avatar acting six emotions, and measures how much of each the method gives back.

python -m benchmarks.closed_loop AVATAR FOLDER

It preprocesses the films with their emotions named and then unnamed, and trains on each with no
prior. What is already in FOLDER is kept, so delete the data sets and runs to measure them again.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageDraw

import emoanim
from benchmarks.solver import scores_alone, solved
from emoanim import assets, files, tables
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.decode import open_sound
from emoanim.dataset.reader import Dataset
from emoanim.dataset.record import Record
from emoanim.face import shapes
from emoanim.inference.style import BARE
from emoanim.render.renderer import Renderer
from emoanim.render.view import View

EMOTIONS = ("neutral", "happy", "surprised", "sad", "angry", "fearful", "disgusted")
VOICES, SECONDS, SIZE, FPS = ("ljspeech", "john"), 3, 384, 25
Faces = dict[str, Float[np.ndarray, "52"]]  # The mean weights under each emotion.


def speech(path: Path, start: int) -> Float[np.ndarray, "samples"]:
    samples = np.concatenate(list(open_sound(path).chunks(SAMPLE_RATE)))
    return samples[start * SAMPLE_RATE :][: SECONDS * SAMPLE_RATE]


def film(avatar: Path, folder: Path) -> Faces:
    """Each emotion has speech of its own, so that no model can tell it from the sound's place."""
    files.make_folder(folder)
    rows, truth = [], {}
    for number, emotion in enumerate(EMOTIONS):
        for voice in VOICES:
            path = folder / f"{emotion}-{voice}.mp4"
            rows.append((path.name, "actor", emotion, "train", "keep"))
            if not path.exists():
                samples = speech(assets.PRACTICE_SPEECH / f"{voice}.ogg", SECONDS * number)
                acted = emoanim.animate(
                    samples, emotion, fps=FPS, seed=len(rows), sample_rate=SAMPLE_RATE
                )
                acted.save(path.with_suffix(".npy"))
                acted.save(path, avatar=avatar, size=SIZE)
        takes = [np.load(folder / f"{emotion}-{voice}.npy") for voice in VOICES]
        truth[emotion] = np.concatenate(takes).mean(axis=0)
    table = tables.table_bytes(("path", "speaker", "emotion", "split", "status"), rows)
    files.write_bytes(folder / "corpus.csv", table)
    return truth


def labelled(dataset: Path, labels: Callable[[Record], np.ndarray] = solved) -> Faces:
    records = list(Dataset(dataset).split("train"))
    return {
        name: np.concatenate([labels(r)[r.valid] for r in records if r.known_emotion == name]).mean(
            axis=0
        )
        for name in EMOTIONS
    }


def learned(workdir: Path) -> Faces:
    """On new speech, with each emotion asked for at full strength. One it lacks stays neutral."""
    model, samples = emoanim.load(workdir), speech(assets.EXAMPLE_SPEECH, 0)
    asked = {name: name if name in model.emotions else "neutral" for name in EMOTIONS}
    return {
        name: model.animate(samples, word, sample_rate=SAMPLE_RATE, style=BARE).values.mean(axis=0)
        for name, word in asked.items()
    }


def print_row(title: str, faces: Faces, truth: Faces) -> None:
    """The cosine and the projection of each mean change from neutral on the true one."""
    cells = []
    for name in EMOTIONS[1:]:
        found, true = ((f[name] - f["neutral"])[shapes.EXPRESSIVE] for f in (faces, truth))
        cosine = found @ true / max(np.linalg.norm(found) * np.linalg.norm(true), 1e-9)
        cells.append(f"{cosine:.2f}, {found @ true / (true @ true):.2f}")
    print(f"| {title} | {' | '.join(cells)} |")


def print_recognised(dataset: Path) -> None:
    rows = tables.read_table(files.read_text(dataset / "clips.csv"), "clips.csv", "path", {})
    seen = [(cells["emotion"], cells["recognised"]) for _, cells in rows]
    wrong = [f"{true} as {found}" for true, found in seen if true != found]
    print(f"\nRecognised {len(seen) - len(wrong)} of {len(seen)} films. Wrong: {', '.join(wrong)}")


def contact_sheet(rows: dict[str, Faces]) -> Image.Image:
    """Each row's mean faces, on the reference head."""
    renderer, side = Renderer(View.of(160)), 160
    sheet = Image.new("RGB", (side * len(EMOTIONS), side * len(rows)))
    for row, (title, faces) in enumerate(rows.items()):
        for column, name in enumerate(EMOTIONS):
            picture = Image.fromarray(renderer.draw(faces[name] * ~shapes.GENERATED))
            ImageDraw.Draw(picture).text(
                (4, side - 14),
                name if column else title,
                "white",
                stroke_width=2,
                stroke_fill="black",
            )
            sheet.paste(picture, (side * column, side * row))
    return sheet


def run_unless_there(result: Path, *arguments: object) -> None:
    if not result.exists():
        command = [sys.executable, "-m", "emoanim", *map(str, arguments)]
        subprocess.run(command, check=True, stdout=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("avatar", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--beside", type=Path, help="a run on other footage, to add as a row")
    args = parser.parse_args()
    folder = args.folder
    rows = {"Acted": (truth := film(args.avatar, folder / "films"))}
    for kind, flags in ("named", ()), ("recognised", ("--ignore-labels",)):
        dataset, workdir = folder / kind, folder / f"{kind}-run"
        inputs = folder / "films/corpus.csv", "--cache", folder / "cache"
        run_unless_there(dataset, "preprocess", *inputs, "-o", dataset, *flags)
        run_unless_there(
            workdir, "train", "tiny", "--data", dataset, "--workdir", workdir, "data.prior=0"
        )
        rows.setdefault("Scores alone", labelled(dataset, scores_alone))
        rows |= {f"Labels, {kind}": labelled(dataset), f"Model, {kind}": learned(workdir)}
    if args.beside:
        rows[f"Model, {args.beside.name}"] = learned(args.beside)
    print(f"| | {' | '.join(EMOTIONS[1:])} |\n|---|{'--:|' * (len(EMOTIONS) - 1)}")
    for title, faces in list(rows.items())[1:]:
        print_row(title, faces, truth)
    print_recognised(folder / "recognised")
    contact_sheet(rows).save(folder / "sheet.jpg", quality=88)


if __name__ == "__main__":
    main()
