"""`emoanim train-probe`: its flags, and what it runs."""

import argparse
import logging
from pathlib import Path

from emoanim import files, schema
from emoanim.audio.encoder_config import EncoderConfig
from emoanim.dataset.manifest import check_present
from emoanim.errors import needs_extra


def configure(parser: argparse.ArgumentParser) -> None:
    add, usual = parser.add_argument, EncoderConfig()
    add("--data", metavar="DATASET", required=True, help="footage that is in sync")
    add(
        "--speech",
        metavar="INPUT",
        action="append",
        required=True,
        help="about an hour of speech with text, phones or acted emotions, as `label` takes it",
    )
    add("--noise", metavar="PATH", action="append", default=[], help="sounds that have no voice")
    add("--size", default=usual.size, help="of the Whisper encoder (default: %(default)s)")
    add("--layer", type=int, default=usual.layer, help="counted from 1 (default: %(default)s)")
    add("--leave-out", metavar="PATTERN", action="append", default=[], help="clips, by their paths")
    add("-o", "--output", metavar="FILE", type=Path, required=True, help="a .safetensors file")


def run(args: argparse.Namespace) -> None:
    encoder = schema.convert({"size": args.size, "layer": args.layer}, EncoderConfig, "the encoder")
    files.check_writable(args.output)
    check_present(args.data)
    with needs_extra("train"):
        from emoanim.corpus.recordings import list_recordings, pieces
        from emoanim.dataset.reader import Dataset
        from emoanim.training.augment import read_noises
        from emoanim.training.probe import fit_probe

    footage = Dataset(args.data, args.leave_out).required_split("train")
    recordings = [found for found in list_recordings(args.speech) if found.split == "train"]
    speech = (piece for recording in recordings for piece in pieces(recording))
    probe = fit_probe(encoder, footage, speech, read_noises(args.noise))
    files.write_bytes(args.output, probe.to_bytes())
    logging.getLogger(__name__).info("wrote %s", args.output)
