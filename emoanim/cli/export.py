"""`emoanim export`: its flags, and what it runs."""

import argparse
import dataclasses
import logging
import re
import warnings
from pathlib import Path

import emoanim
from emoanim import files, schema, storage
from emoanim.cli import performing
from emoanim.cli.arguments import add_speaker, number
from emoanim.errors import InputError, InputWarning
from emoanim.inference import lookup
from emoanim.inference.style import NATURAL
from emoanim.model import store


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="WORKDIR, WORKDIR/best or WORKDIR@STEP")
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        required=True,
        help="a folder, or a file ending in .onnx or .jaxexport",
    )
    parser.add_argument(
        "--frames",
        metavar="N",
        type=number(int, 1, 1000),
        default=1,
        help="how many frames of 20 ms such a file takes in a call (default: 1)",
    )
    parser.add_argument(
        "--terms",
        metavar="TEXT",
        action="append",
        default=[],
        help="your data's terms or credit, to record beside those that the model inherits",
    )
    parser.add_argument(
        "--no-hashes",
        action="store_true",
        help="leave out the hashes by which evaluate knows its training clips and speakers",
    )
    add_speaker(parser)
    performing.add_poses(parser)
    performing.add_style(parser)


def run(args: argparse.Namespace) -> None:
    model = lookup.read_model(args.model).styled(dict(args.speaker)).with_terms(args.terms)
    if args.no_hashes:
        model = dataclasses.replace(model, trained_on=model.trained_on[:0])
    output, style = Path(args.output), performing.style(args)
    if (suffix := output.suffix.lower()) == ".jaxexport" and args.terms:
        raise InputError("a .jaxexport file has no place for --terms. Export to .onnx or a folder.")
    if suffix in (".onnx", ".jaxexport"):
        files.check_writable(output)
        step = emoanim.Animator(model, args.poses).portable(args.frames, style, args.rest)
        files.write_bytes(output, step.to_onnx() if suffix == ".onnx" else step.to_jax_export())
    elif args.poses or args.rest or style != NATURAL:
        raise InputError(
            "poses, a rest and scales go into an .onnx or .jaxexport file, not a folder"
        )
    else:
        _write_folder(model, storage.absolute(args.output))
    logging.getLogger(__name__).info("wrote %s, from step %d", args.output, model.info.step)


def _write_folder(model: store.StoredModel, output: str) -> None:
    if not storage.is_remote(output):
        files.make_folder(Path(output))
    present = {name for name in storage.sizes_under(output) if not name.startswith(".")}
    if present == {store.INFO_FILE, store.WEIGHTS_FILE}:
        store.read_info(output)  # An earlier export is replaced, but not another tool's model.
    elif present:
        raise InputError(f"{output} holds other files. Name a new or empty folder.")
    store.write_model(output, model)
    # An encoder's options and the names of speakers are needed as they are, so they stay.
    needed = schema.to_json([model.info.config, model.info.speakers]).decode()
    if found := re.search(r'"((/|~/|[A-Za-z]:\\|\w\w+://)[^"]*)"', needed):
        note = f"{store.INFO_FILE} names {found[1]}. Check that before you hand the model on."
        warnings.warn(note, InputWarning, stacklevel=2)
