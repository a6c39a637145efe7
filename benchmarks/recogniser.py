"""Scores the recogniser: on FER+, and on Java-SED with each actor held out in turn.

python -m benchmarks.recogniser DATASET ferplus_blendshapes.npz RENDERS
"""

import argparse
import functools
import itertools
import operator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emoanim import assets
from emoanim.dataset.reader import Dataset
from emoanim.face.poses import load_poses
from emoanim.labellers.fitting.recogniser import (
    LabelledClip,
    read_clips,
    read_stills,
    train_recogniser,
)
from emoanim.labellers.fitting.renders import read_variants
from emoanim.labellers.recogniser import ScoreRecogniser
from emoanim.timeline.vocabulary import Vocabulary


class Guess(NamedTuple):
    truth: str
    found: str
    confidence: float


def recognise(model: ScoreRecogniser, clips: list[LabelledClip], are_named: bool) -> list[Guess]:
    """Each clip of one speaker gets the class with the greatest mean log probability."""
    own = [model.observe(clip.subject) for clip in clips]
    speakers = [functools.reduce(operator.add, own)] * len(clips) if are_named else own
    guesses = []
    for clip, speaker in zip(clips, speakers, strict=True):
        chances = model.probabilities(clip.subject, speaker)
        best = np.log(chances + 1e-9).mean(axis=0).argmax()
        confidence = chances[chances.any(axis=1), best].mean()
        guesses.append(Guess(clip.emotion, model.classes[best], confidence))
    return guesses


def print_calibration(guesses: list[Guess]) -> None:
    print("\n| Confidence | Clips | Its mean | Right |\n|---|--:|--:|--:|")
    for low, high in itertools.pairwise((0, 0.4, 0.6, 0.8, 1)):
        if part := [guess for guess in guesses if low < guess.confidence <= high]:
            mean, right = np.mean([(g.confidence, g.truth == g.found) for g in part], axis=0)
            print(f"| {low} to {high} | {len(part)} | {mean:.0%} | {right:.0%} |")


def print_matrix(
    title: str, truth: list[str], guesses: list[str], classes: tuple[str, ...]
) -> None:
    pairs = list(zip(truth, guesses, strict=True))
    counts = {a: [pairs.count((a, b)) for b in classes] for a in classes if a in truth}
    balanced = np.mean([row[classes.index(a)] / sum(row) for a, row in counts.items()])
    print(
        f"\n{title}: {np.mean([a == b for a, b in pairs]):.1%} of {len(pairs)}, {balanced:.1%} "
        "balanced\n"
    )
    print(f"| | {' | '.join(classes)} |\n|---|{'--:|' * len(classes)}")
    for name, row in counts.items():
        print(f"| {name} | {' | '.join(map(str, row))} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("stills", type=Path)
    parser.add_argument("renders", type=Path, nargs="?")
    parser.add_argument("--split", default="PrivateTest", help="choose settings on PublicTest")
    args = parser.parse_args()
    vocabulary = Vocabulary(load_poses().synonyms)
    shipped = ScoreRecogniser.from_bytes(assets.RECOGNISER.read_bytes(), "the recogniser")
    tested = read_stills(args.stills, args.split, vocabulary)
    truth = [tested.classes[index] for index in tested.votes.argmax(axis=1)]
    guesses = [
        shipped.classes[index] for index in shipped.frame_logits(tested.scores).argmax(axis=1)
    ]
    print_matrix(f"FER+ {args.split}", truth, guesses, shipped.classes)

    stills = read_stills(args.stills, "Training", vocabulary)
    clips = [
        c for split in ("train", "validation") for c in read_clips(Dataset(args.dataset), split)
    ]
    variants = read_variants(args.renders) if args.renders else []
    named, paired, unnamed = [], [], []
    for actor in sorted({clip.speaker for clip in clips}):
        others = [clip for clip in clips if clip.speaker != actor]
        model = train_recogniser(stills, others, renders=variants)
        own = [clip for clip in clips if clip.speaker == actor]
        named += recognise(model, own, are_named=True)
        unnamed += recognise(model, own, are_named=False)
        for emotion in sorted({clip.emotion for clip in own} - {"neutral"}):
            pair = [clip for clip in own if clip.emotion in ("neutral", emotion)]
            paired += recognise(model, pair, are_named=True)
    for title, guessed in {
        "clips pooled": named,
        "clips pooled, with neutral and one other emotion": paired,
        "each clip alone": unnamed,
    }.items():
        truth, guesses = [g.truth for g in guessed], [g.found for g in guessed]
        print_matrix(f"Each actor held out, {title}", truth, guesses, shipped.classes)
        print_calibration(guessed)


if __name__ == "__main__":
    main()
