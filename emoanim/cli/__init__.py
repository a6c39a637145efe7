"""The `emoanim` command. Each subcommand imports its heavy dependencies only when it runs."""

import argparse
import io
import logging
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import emoanim
from emoanim.cli import (
    animate,
    batch,
    evaluate,
    export,
    inspect,
    live,
    preprocess,
    serve,
    train,
    train_recogniser,
    train_sync,
)
from emoanim.errors import InputError, RunError

_COMMANDS = {
    "animate": animate,
    "batch": batch,
    "serve": serve,
    "live": live,
    "inspect": inspect,
    "preprocess": preprocess,
    "train": train,
    "evaluate": evaluate,
    "export": export,
    "train-recogniser": train_recogniser,
    "train-sync": train_sync,
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0 on success, 2 for bad input, and 1 for any other failure."""
    _set_up_messages()
    try:
        args, rest = _parser().parse_known_args(arguments)
        if rest and "further" not in args:
            raise InputError(f"unknown arguments: {' '.join(rest)}")
        args.further = [*getattr(args, "further", []), *rest]
        _COMMANDS[args.command].run(args)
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


def _parser() -> argparse.ArgumentParser:
    parser = _Parser("emoanim", description=emoanim.__doc__)
    parser.add_argument("--version", action="version", version=f"emoanim {emoanim.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        about = module.__doc__
        # With abbreviations allowed, a later flag could break a script that works today.
        module.configure(
            commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        )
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
