"""Scores the recogniser: on FER+, and on Java-SED with each actor held out in turn.

python -m benchmarks.recogniser DATASET ferplus_blendshapes.npz
"""

import argparse
import functools
import operator
from pathlib import Path

import numpy as np

from emoanim import assets
from emoanim.dataset.reader import Dataset
from emoanim.face.poses import load_poses
from emoanim.labels.recogniser import ScoreRecogniser
from emoanim.timeline.vocabulary import Vocabulary
from emoanim.training.recogniser import LabelledClip, read_clips, read_stills, train_recogniser


def recognise(model: ScoreRecogniser, clips: list[LabelledClip], are_named: bool) -> list[str]:
    """Each clip of one speaker gets the class with the greatest mean log probability."""
    own = [model.observe(clip.subject) for clip in clips]
    speaker = [functools.reduce(operator.add, own)] * len(clips) if are_named else own
    chances = (model.probabilities(c.subject, s) for c, s in zip(clips, speaker, strict=True))
    return [model.classes[np.log(windows + 1e-9).mean(axis=0).argmax()] for windows in chances]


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
    truth, named, unnamed = [], [], []
    for actor in sorted({clip.speaker for clip in clips}):
        model = train_recogniser(stills, [clip for clip in clips if clip.speaker != actor])
        own = [clip for clip in clips if clip.speaker == actor]
        truth += [clip.emotion for clip in own]
        named += recognise(model, own, are_named=True)
        unnamed += recognise(model, own, are_named=False)
    print_matrix("Each actor held out, speakers named", truth, named, shipped.classes)
    print_matrix("Each actor held out, no speakers named", truth, unnamed, shipped.classes)


if __name__ == "__main__":
    main()
