"""Films two presenters with known manners, and measures how much of each a fine-tuned model has.

python -m benchmarks.manner ANN.ogg BO.ogg FOLDER

Each sound needs 200 s of one voice. The first half is filmed, and the second is the
new speech. What is already in FOLDER is kept, so delete the data set or a run to make it again.
"""

import argparse
import dataclasses
import functools
from fractions import Fraction
from pathlib import Path

import numpy as np
from msgspec.structs import replace

import emoanim
from benchmarks.closed_loop import run_unless_there
from benchmarks.presenters import LOOKS, PRESENTERS, perform
from emoanim import files, tables
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE
from emoanim.audio.decode import open_sound
from emoanim.dataset import motion_labels
from emoanim.dataset.reader import Dataset
from emoanim.evaluation import motion
from emoanim.evaluation.metrics import MOTION, Metric
from emoanim.face import habits, shapes
from emoanim.face.poses import read_pose
from emoanim.inference.style import BARE

FILMS = ("neutral", "neutral", "happy", "sad", "neutral")
SECONDS, SIZE, FPS = 20, 256, 25
SHOWN: dict[str, Metric] = {k: m for k, m in MOTION.items() if not m.better and k != "head_variety"}


@functools.cache
def spoken(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Returns the default model's lips for a sound, and its samples, in pieces of one film."""
    count, sound = 2 * len(FILMS), open_sound(path)
    samples = np.concatenate(list(sound.chunks(SAMPLE_RATE)))[: count * SECONDS * SAMPLE_RATE]
    lips = emoanim.animate(samples, fps=FRAME_RATE, sample_rate=SAMPLE_RATE, style=BARE).weights
    return lips.reshape(count, -1, len(shapes.NAMES)), samples.reshape(count, -1)


def film(voices: dict[str, Path], folder: Path) -> None:
    files.make_folder(folder)
    rows = []
    for name, voice in voices.items():
        for number, emotion in enumerate(FILMS):
            rows.append((f"{name}-{number}.mp4", name, emotion, "train", "keep"))
            if not (path := folder / rows[-1][0]).exists():
                lips, samples = (part[number] for part in spoken(voice))
                performed = perform(PRESENTERS[name], emotion, lips, samples, len(rows))
                weights, head = (part[:: FRAME_RATE // FPS] for part in performed)
                sound = open_sound(samples, SAMPLE_RATE)
                made = emoanim.Animation(weights, Fraction(FPS), sound, head=head)
                made.save(path, avatar="head", size=SIZE)
    table = tables.table_bytes(("path", "speaker", "emotion", "split", "status"), rows)
    files.write_bytes(folder / "corpus.csv", table)


def measured(weights: np.ndarray, head: np.ndarray, samples: np.ndarray) -> dict[str, float]:
    """Measures an animation in stretches as long as the films."""
    stretches = np.arange(len(weights)) // (SECONDS * FRAME_RATE)
    take = motion_labels.of_curves(weights, head, stretches)
    return motion.measures([take], take, motion_labels.heard(weights, samples).stress)


def tracked(dataset: Path, name: str, emotion: str) -> list[dict[str, float]]:
    records = (r for r in Dataset(dataset).split("train") if r.speaker == name)
    rows = []
    for record in (record for record in records if record.known_emotion == emotion):
        real = motion_labels.of_record(record)
        heard = motion_labels.heard(motion_labels.at_frames(record, record.weights), record.samples)
        rows.append(motion.measures([real], real, heard.stress))
    return rows


def print_row(title: str, rows: list[dict[str, float]]) -> None:
    cells = (f"{np.nanmean([row[k] for row in rows]):z.{m.digits}f}" for k, m in SHOWN.items())
    print(f"| {title} | {' | '.join(cells)} |")


def compare(name: str, voice: Path, dataset: Path, models: dict[str, emoanim.Animator]) -> None:
    lips, samples = (np.concatenate(part[len(FILMS) :]) for part in spoken(voice))
    notes = []
    for emotion in LOOKS:
        truths = [perform(PRESENTERS[name], emotion, lips, samples, seed) for seed in (0, 1)]
        print_row(f"{name}, {emotion}: true", [measured(*truth, samples) for truth in truths])
        print_row("tracked", tracked(dataset, name, emotion))
        for title, model in models.items():
            takes = [
                model.animate(samples, emotion, fps=FRAME_RATE, sample_rate=SAMPLE_RATE, seed=seed)
                for seed in (0, 1)
            ]
            print_row(title, [measured(take.weights, take.head, samples) for take in takes])
            if (true := read_pose(LOOKS[emotion], emotion)[shapes.EXPRESSIVE]).any():
                look = takes[0].weights.mean(axis=0)[shapes.EXPRESSIVE]
                cosine = look @ true / np.linalg.norm(look) / np.linalg.norm(true)
                notes.append(f"{title}, {emotion} {cosine:.2f}")
    print(f"\nThe cosine of {name}'s mean face with the true look: {'; '.join(notes)}\n")


def without_flow(animator: emoanim.Animator) -> emoanim.Animator:
    model = animator.model
    info = replace(model.info, motion=replace(model.info.motion, flow=()))
    return emoanim.Animator(dataclasses.replace(model, info=info))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voices", type=Path, nargs=len(PRESENTERS))
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    voices, folder = dict(zip(PRESENTERS, args.voices, strict=True)), args.folder
    film(voices, folder / "films")
    dataset, run = folder / "dataset", folder / "run"
    run_unless_there(dataset, "preprocess", folder / "films/corpus.csv", "-o", dataset, "--no-sync")
    run_unless_there(
        run, "train", "finetune", "--data", dataset, "--workdir", run, "data.speaker_styles=true"
    )
    print(habits.summary(emoanim.load(run).model.info.motion))
    for name, voice in voices.items():
        print(f"| | {' | '.join(m.title for m in SHOWN.values())} |\n|---|{'--:|' * len(SHOWN)}")
        learned = emoanim.load(run, speaker=name)
        compare(name, voice, dataset, {"fitted rules": without_flow(learned), "learned": learned})


if __name__ == "__main__":
    main()
