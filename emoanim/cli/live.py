"""`emoanim live`: its flags, and what it runs."""

import argparse
import functools
import logging
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import emoanim
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.cli import performing
from emoanim.cli.arguments import add_selection, number
from emoanim.errors import InputError
from emoanim.inference.animator import LOOKAHEADS
from emoanim.live import datagrams, sending, sources

_PORTS = {"livelink": 11111, "vmc": 39539, "vmc-arkit": 39539}
_MAX_SUBJECT_BYTES = 200


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("audio", metavar="AUDIO", nargs="?", help="a file, or - for raw 16-bit mono samples")
    add("--microphone", action="store_true", help="listen, in place of AUDIO")
    add("--device", metavar="NAME", help="which microphone, by its name or number")
    add("--no-pacing", action="store_true", help="send each frame at once, and not at its time")
    add("-e", "--emotions", metavar="TIMELINE", help="an emotion, a timeline or a file")
    add(
        "--to",
        type=str.lower,
        choices=_PORTS,
        default="livelink",
        help="vmc sends VRM's vowels and moods, and vmc-arkit the 52 shapes (default: livelink)",
    )
    add("--host", default="127.0.0.1", help="the receiver (default: 127.0.0.1)")
    add("--port", type=number(int, 1, 65_535), help="default: 11111, or 39539 for VMC")
    add("--subject", default="emoanim", help="its name in Live Link (default: emoanim)")
    add(
        "--sample-rate",
        metavar="HZ",
        type=number(int, 8000, 192_000),
        default=SAMPLE_RATE,
        help=f"of standard input or the microphone (default: {SAMPLE_RATE})",
    )
    add(
        "--lookahead",
        choices=LOOKAHEADS,
        default="short",
        help="long gives live sound a file's lips, and delays them by two thirds of a second",
    )
    add_selection(parser)
    performing.add_model(parser)
    performing.add_direction(parser, fps=60)


def run(args: argparse.Namespace) -> None:
    if (args.audio is not None) == args.microphone:
        raise InputError("give one of an audio file, - for standard input, and --microphone")
    if args.audio in (None, "-") and (args.track or args.channel):
        raise InputError("--track and --channel choose from a file, and live sound is mono")
    if not args.subject.isprintable() or not 0 < len(args.subject.encode()) <= _MAX_SUBJECT_BYTES:
        raise InputError(f"the subject must be a name of at most {_MAX_SUBJECT_BYTES} bytes")
    receiver = sending.resolve(args.host, args.port or _PORTS[args.to])
    options, animator = performing.direction(args), performing.load_model(args)
    animator.model.info.config.require_weights("Live Link Face or VMC")
    performing.keep_compiled_code()
    encode = (
        functools.partial(datagrams.live_link, options["fps"], args.subject)
        if args.to == "livelink"
        else functools.partial(datagrams.vmc, options["fps"], args.to == "vmc-arkit")
    )
    frames, is_behind = _source(args, animator, options)
    count = sending.send(frames, encode, receiver, lambda: args.no_pacing or is_behind())
    logging.getLogger(__name__).info("sent %d frames to %s, port %d", count, *receiver[1][:2])


def _source(
    args: argparse.Namespace, animator: emoanim.Animator, options: Any
) -> tuple[Iterable[Any], Callable[[], bool]]:
    """Returns the frames, and a function that tells whether they lag behind live sound."""
    if args.audio not in (None, "-"):
        heard = {"track": args.track, "channel": args.channel}
        animation = animator.animate(Path(args.audio), args.emotions, **heard, **options)
        return [animation], lambda: False
    stream = animator.stream(
        args.emotions, sample_rate=args.sample_rate, lookahead=args.lookahead, **options
    )
    if args.microphone:  # It sets the pace itself, and its clock isn't quite the computer's.
        return sources.from_microphone(stream, args.device, args.sample_rate), lambda: True
    logging.getLogger(__name__).info("ready")
    # Python aborts at exit if a thread is still reading sys.stdin, so the pipe gets its own file.
    pipe = sources.Pipe(os.fdopen(sys.stdin.fileno(), "rb", closefd=False), args.sample_rate)
    return pipe.animated(stream), pipe.is_behind
