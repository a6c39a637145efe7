"""Turn speech and a timeline of emotions into facial animation."""

import argparse
import dataclasses
import logging
import os
from pathlib import Path

import platformdirs

import emoanim
from emoanim import files
from emoanim.errors import InputError
from emoanim.export import formats
from emoanim.inference.style import MAX_SCALE, Style
from emoanim.model import store


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", metavar="AUDIO", type=Path, help="an audio or video file")
    parser.add_argument(
        "-e",
        "--emotions",
        metavar="TIMELINE",
        action="append",
        help="'0-1 happy, 1-3 sad:0.5', 'happy 1s, sad 2s', 'happy, sad', or a file of such text",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        type=Path,
        action="append",
        required=True,
        help=f"a file ending in one of {', '.join(formats.WRITERS)}; may be given several times",
    )
    parser.add_argument("--fps", default="30", help="like 24, 29.97 or 30000/1001 (default: 30)")
    parser.add_argument("--model", metavar="DIR", help="a workdir, checkpoint or exported model")
    parser.add_argument("--seed", type=int, default=0, help="chooses the blinks, glances and drift")
    parser.add_argument(
        "--rest",
        metavar="FILE",
        type=Path,
        help="a head's own default weights, for a model of offsets to add to",
    )
    scales = parser.add_argument_group(f"scales, from 0 (off) to {MAX_SCALE} (default: 1)")
    for field in dataclasses.fields(Style):
        scales.add_argument(
            f"--{field.name}", metavar="X", type=float, default=1.0, help=field.metadata["about"]
        )


def run(args: argparse.Namespace) -> None:
    timeline, *more = args.emotions or [None]
    if more:
        raise InputError("give -e once, with commas between the entries")
    inputs = [path for path in (args.audio, timeline, args.rest) if path]
    if args.model:
        inputs += [Path(args.model, name) for name in (store.INFO_FILE, store.RUN_FILE)]
    style = Style(**{field.name: getattr(args, field.name) for field in dataclasses.fields(Style)})
    animator = emoanim.load(args.model)
    for output in args.output:
        formats.writer_for(output, has_weights=animator.output != "landmarks")
        files.check_spares(output, inputs)
    _keep_compiled_code()
    animation = animator.animate(
        args.audio, timeline, fps=args.fps, seed=args.seed, style=style, rest=args.rest
    )
    for output in args.output:
        animation.save(output)
        logging.getLogger(__name__).info("wrote %s (%d frames)", output, len(animation))


def _keep_compiled_code() -> None:
    folder = platformdirs.user_cache_path("emoanim") / "jax"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder))
    # JAX's default of a second would leave out a model this small.
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
