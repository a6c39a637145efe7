"""Trains every form of the method at one budget, and prints the table that the docs hold.

python -m benchmarks.forms DATASET_WITH_CROPS FOLDER

Run it again to resume. Each form differs from the first in one way.
"""

import argparse
from pathlib import Path

import numpy as np

from emoanim.evaluation import evaluate
from emoanim.training.train import train

BUDGET = [
    "steps=400",
    "batch_size=8",
    "model.layers=2",
    "model.window_frames=100",
    "model.dropout=0.2",
    "log.checkpoint_every=400",
    "log.validation_batches=0",
]
FORMS = {
    "Whisper, add, weights, parameter loss": [],
    "mel": ["model.features=mel"],
    "MFCC": ["model.features=mfcc"],
    "multiply": ["model.fusion=multiply"],
    "concatenate": ["model.fusion=concatenate"],
    "offsets": ["model.output=offsets"],
    "landmarks": ["model.output=landmarks"],
    "video loss": ["loss.parameters=0", "loss.video=1", "data.prior=0"],
    "both losses": ["loss.video=1"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", default="test", help="choose on validation")
    args = parser.parse_args()
    workdirs = [
        str(args.folder.absolute() / name.split(",")[0].replace(" ", "-")) for name in FORMS
    ]
    for workdir, settings in zip(workdirs, FORMS.values(), strict=True):
        train("footage", [*BUDGET, *settings], [args.dataset], workdir)
    results = evaluate(workdirs, args.dataset, split=args.split, video=False)
    differences = {
        c.second: c.differences["lip_sync"] for c in results.comparisons if c.first == workdirs[0]
    }
    print(
        "| Form | Lip sync | Less the first (95%) | Amplitude | Lip error, mm | Pose shown |\n"
        "|---|--:|--:|--:|--:|--:|"
    )
    for name, workdir in zip(FORMS, workdirs, strict=True):
        scores, less = results.overall[workdir], differences.get(workdir)
        shown = [
            s.projection
            for s in results.emotions_shown[workdir].values()
            if s.projection is not None
        ]
        cells = [
            f"{scores['lip_sync'].value:.3f}",
            f"{less.low:+.3f} to {less.high:+.3f}" if less else "",
            f"{scores['amplitude'].value:.2f}",
            f"{scores['lip_error_mm'].value:.2f}" if "lip_error_mm" in scores else "",
            f"{np.mean(shown):z.2f}" if shown else "",
        ]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
