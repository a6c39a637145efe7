"""Copy a trained model into a folder of its own, without its optimiser's state."""

import argparse
import logging
from pathlib import Path

from emoanim import files, storage
from emoanim.errors import InputError
from emoanim.model import store


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a workdir, WORKDIR/best, or a checkpoint")
    parser.add_argument("-o", "--output", metavar="DIR", required=True)


def run(args: argparse.Namespace) -> None:
    model = store.read_model(args.model)
    output = storage.absolute(args.output)
    if not storage.is_remote(output):
        files.make_folder(Path(output))
    present = {name for name in storage.sizes_under(output) if not name.startswith(".")}
    if present == {store.INFO_FILE, store.WEIGHTS_FILE}:
        store.read_info(output)  # An earlier export is replaced, but not another tool's model.
    elif present:
        raise InputError(f"{output} holds other files. Name a new or empty folder.")
    store.write_model(output, model)
    logging.getLogger(__name__).info("wrote %s, from step %d", args.output, model.info.step)
