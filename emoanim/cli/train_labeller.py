"""`emoanim train-probe`, `train-recogniser` and `train-sync`: their flags, and what they run."""

import argparse
import logging
from pathlib import Path

from emoanim import files, schema
from emoanim.audio.encoder_config import EncoderConfig
from emoanim.cli.arguments import number
from emoanim.dataset.manifest import check_present
from emoanim.errors import InputError, needs_extra

_ZEROING_RECORDS = 200
_log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    add_flags = {"probe": _probe_flags, "recogniser": _recogniser_flags, "sync": _sync_flags}
    add_flags[parser.prog.rpartition("-")[2]](parser)
    parser.add_argument(
        "-o", "--output", metavar="FILE", type=Path, required=True, help="a .safetensors file"
    )


def run(args: argparse.Namespace) -> None:
    files.check_writable(args.output)
    if args.data:
        check_present(args.data)
    with needs_extra("train"):
        trained = args.train(args)
    files.write_bytes(args.output, trained)
    _log.info("wrote %s", args.output)


def _probe_flags(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(train=_train_probe)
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


def _train_probe(args: argparse.Namespace) -> bytes:
    encoder = schema.convert({"size": args.size, "layer": args.layer}, EncoderConfig, "the encoder")
    from emoanim.corpus.recordings import list_recordings, pieces
    from emoanim.dataset.reader import Dataset
    from emoanim.labellers.fitting.probe import fit_probe
    from emoanim.training.augment import read_noises

    footage = Dataset(args.data, args.leave_out).required_split("train")
    recordings = [found for found in list_recordings(args.speech) if found.split == "train"]
    speech = (piece for recording in recordings for piece in pieces(recording))
    return fit_probe(encoder, footage, speech, read_noises(args.noise)).to_bytes()


def _recogniser_flags(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(train=_train_recogniser)
    add = parser.add_argument
    add("--data", metavar="DATASET", help="a data set whose training clips have known emotions")
    add("--stills", metavar="NPZ", type=Path, help="scores and votes for photographs, such as FER+")
    add("--renders", metavar="DIR", type=Path, help="faces from scripts/render_faces.py")
    add("--seed", type=number(int, 0), default=0)


def _train_recogniser(args: argparse.Namespace) -> bytes:
    from emoanim.dataset.reader import Dataset
    from emoanim.face.poses import load_poses
    from emoanim.labellers.fitting import recogniser, renders
    from emoanim.timeline.vocabulary import Vocabulary

    vocabulary = Vocabulary(load_poses().synonyms)
    stills = args.stills and recogniser.read_stills(args.stills, "Training", vocabulary)
    clips = recogniser.read_clips(Dataset(args.data), "train") if args.data else []
    variants = renders.read_variants(args.renders) if args.renders else []
    model = recogniser.train_recogniser(stills, clips, args.seed, variants)
    counts = len(stills.scores) if stills else 0, len(clips)
    _log.info("from %d stills and %d clips, it knows: %s", *counts, ", ".join(model.classes))
    return model.to_bytes()


def _sync_flags(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(train=_train_sync)
    add = parser.add_argument
    add("--data", metavar="DATASET", required=True, help="footage that is in sync")
    add("--speech", metavar="PATH", type=Path, action="append", help="more voices, with no video")
    add("--teacher", metavar="MODEL", default="whisper", help="the model that labels them")
    add("--zero-on", metavar="SPEAKER", required=True, help="a training speaker whose delay is 0")
    add("--steps", type=number(int, 1), default=3000)


def _train_sync(args: argparse.Namespace) -> bytes:
    from emoanim.dataset.reader import Dataset
    from emoanim.inference.lookup import read_model
    from emoanim.labellers.fitting.sync_model import train_sync_model, zeroed
    from emoanim.training.speech import speech_sources

    footage = Dataset(args.data).required_split("train")
    in_sync = [n for n, entry in enumerate(footage.entries) if entry.speaker == args.zero_on]
    if not in_sync:
        raise InputError(f"the train split of {args.data} has no speaker {args.zero_on!r}")
    speech = speech_sources(args.speech, read_model(args.teacher)) if args.speech else []
    model = train_sync_model([footage, *speech], args.steps)
    return zeroed(model, [footage[n] for n in in_sync[:_ZEROING_RECORDS]]).to_bytes()
