"""`emoanim train-recogniser`: its flags, and what it runs."""

import argparse
import logging
from pathlib import Path

from emoanim import files
from emoanim.cli.arguments import number
from emoanim.dataset.manifest import check_present
from emoanim.errors import needs_extra


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", metavar="DATASET", help="a data set whose training clips have known emotions")
    add("--stills", metavar="NPZ", type=Path, help="scores and votes for photographs, such as FER+")
    add("--renders", metavar="DIR", type=Path, help="faces from scripts/render_faces.py")
    add("-o", "--output", metavar="FILE", type=Path, required=True, help="a .safetensors file")
    add("--seed", type=number(int, 0), default=0)


def run(args: argparse.Namespace) -> None:
    files.check_writable(args.output)
    if args.data:
        check_present(args.data)
    with needs_extra("train"):
        from emoanim.dataset.reader import Dataset
        from emoanim.face.poses import load_poses
        from emoanim.timeline.vocabulary import Vocabulary
        from emoanim.training import recogniser, renders

    vocabulary = Vocabulary(load_poses().synonyms)
    stills = args.stills and recogniser.read_stills(args.stills, "Training", vocabulary)
    clips = recogniser.read_clips(Dataset(args.data), "train") if args.data else []
    variants = renders.read_variants(args.renders) if args.renders else []
    model = recogniser.train_recogniser(stills, clips, args.seed, variants)
    files.write_bytes(args.output, model.to_bytes())
    logging.getLogger(__name__).info(
        "wrote %s from %d stills and %d clips. It knows: %s",
        args.output,
        len(stills.scores) if stills else 0,
        len(clips),
        ", ".join(model.classes),
    )
