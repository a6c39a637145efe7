"""`emoanim train-sync`: its flags, and what it runs."""

import argparse
import logging
from pathlib import Path

import emoanim
from emoanim import files
from emoanim.cli.arguments import number
from emoanim.dataset.manifest import check_present
from emoanim.errors import InputError, needs_extra

_ZEROING_RECORDS = 200


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", metavar="DATASET", required=True, help="footage that is in sync")
    add("--speech", metavar="PATH", type=Path, action="append", help="more voices, with no video")
    add("--teacher", metavar="MODEL", default="whisper", help="the model that labels them")
    add("--zero-on", metavar="SPEAKER", required=True, help="a training speaker whose delay is 0")
    add("--steps", type=number(int, 1), default=3000)
    add("-o", "--output", metavar="FILE", type=Path, required=True, help="a .safetensors file")


def run(args: argparse.Namespace) -> None:
    files.check_writable(args.output)
    check_present(args.data)
    with needs_extra("train"):
        from emoanim.dataset.reader import Dataset
        from emoanim.training import sync_model
        from emoanim.training.speech import speech_sources

    footage = Dataset(args.data).required_split("train")
    in_sync = [n for n, entry in enumerate(footage.entries) if entry.speaker == args.zero_on]
    if not in_sync:
        raise InputError(f"the train split of {args.data} has no speaker {args.zero_on!r}")
    speech = speech_sources(args.speech, emoanim.load(args.teacher)) if args.speech else []
    model = sync_model.train_sync_model([footage, *speech], args.steps)
    model = sync_model.zeroed(model, [footage[n] for n in in_sync[:_ZEROING_RECORDS]])
    files.write_bytes(args.output, model.to_bytes())
    logging.getLogger(__name__).info("wrote %s", args.output)
