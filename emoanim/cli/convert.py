"""`emoanim convert`: its flags, and what it runs."""

import argparse
from pathlib import Path

from emoanim.audio.channels import select
from emoanim.cli import performing
from emoanim.cli.arguments import add_selection
from emoanim.errors import InputError
from emoanim.export import formats
from emoanim.inference.loading import load_frames


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("curves", metavar="CURVES", type=Path, help="a JSON, CSV, NPZ or NPY file, or a take's CSV")
    add("--audio", metavar="FILE", type=Path, help="its sound, for a video")
    add("--fps", help="the rate to resample to (default: the file's own, or else 30)")
    add_selection(parser)
    performing.add_outputs(parser)
    performing.add_staging(parser)


def run(args: argparse.Namespace) -> None:
    if not args.audio and (args.track or args.channel):
        raise InputError("--track and --channel choose from a sound, so they need --audio")
    frames = load_frames(args.curves, args.audio, args.fps, select(args.track, args.channel))
    staging = performing.staging(args)
    inputs = [path for path in (args.curves, args.audio) if path]
    for output in args.output:
        formats.check(output, staging, frames.weights is not None, inputs)
    formats.warn_of_unused(args.output, staging)
    performing.save(frames, args.output, staging)
