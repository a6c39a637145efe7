"""The `emoanim` command. It imports only the chosen subcommand, and its heavy parts late."""

import argparse
import atexit
import gc
import importlib
import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import NoReturn

import emoanim
from emoanim.errors import InputError, RunError

_COMMANDS = {
    "animate": "Turn speech or text, and a timeline of emotions, into facial animation.",
    "batch": "Animate a folder of sounds, or a CSV of jobs, in one process.",
    "convert": "Write saved or edited curves, or a Live Link take, in any other format.",
    "serve": "Run the HTTP API, live streams and the studio.",
    "live": "Drive a character in another program, over Live Link Face or VMC.",
    "inspect": "Tell what an avatar, a model or a data set holds.",
    "preprocess": "Turn videos into a data set of TFRecords, with Apache Beam.",
    "forget": "Remove one person from a data set, and from its cache, tables and report.",
    "label": "Turn speech with no video into a data set of a teacher's labels, with Apache Beam.",
    "train": "Train a model, or resume training it.",
    "evaluate": "Score models on a data set, and tell whether one really beats another.",
    "export": "Write a trained model as a folder of its own, as ONNX, or as a jax.export artefact.",
    "train-recogniser": "Train the emotion recogniser of preprocess on your own clips and classes.",
    "train-probe": "Fit the teacher that labels speech, on a frozen Whisper encoder.",
    "train-sync": "Train the small model that preprocess finds audio delays with.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0 on success, 2 for bad input, and 1 for any other failure."""
    _set_up_messages()
    arguments = sys.argv[1:] if arguments is None else arguments
    command = [word for word in arguments if word in _COMMANDS][:1]
    # Collecting garbage among all that gets imported would take a quarter of a short run. The
    # commands that run for hours keep Python's own threshold, or their garbage would pile up.
    if command == ["animate"]:
        gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        args, rest = _parser(command).parse_known_args(arguments)
        if rest and "further" not in args:
            raise InputError(f"unknown arguments: {' '.join(rest)}")
        args.further = [*getattr(args, "further", []), *rest]
        _module(args.command).run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # Its reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # For Python's last flush.
        return 141
    except (InputError, RunError, OSError) as error:
        print(f"emoanim: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("emoanim: interrupted", file=sys.stderr)
        return 130
    return 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see '{self.prog} --help')")


def _module(command: str) -> ModuleType:
    name = "train_labeller" if command.startswith("train-") else command
    return importlib.import_module(f"emoanim.cli.{name}")


def _parser(chosen: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser("emoanim", description=emoanim.__doc__)
    parser.add_argument("--version", action="version", version=f"emoanim {emoanim.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, about in _COMMANDS.items():
        # With abbreviations allowed, a later flag could break a script that works today.
        command = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        if name in chosen:
            _module(name).configure(command)
    return parser


def _set_up_messages() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For names the terminal can't show.
    handler = logging.StreamHandler(sys.stderr)
    # Beam remarks on Google Cloud's libraries when it is imported, whatever the runner.
    handler.addFilter(lambda record: "apitools" not in record.getMessage())
    logging.basicConfig(handlers=[handler], format="%(message)s")
    logger = logging.getLogger("emoanim")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    warnings.formatwarning = lambda message, *_, **__: f"emoanim: warning: {message}\n"
