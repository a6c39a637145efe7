"""`emoanim forget`: its flags, and what it runs."""

import argparse
import logging

from emoanim.dataset import manifest
from emoanim.errors import needs_extra

_log = logging.getLogger("emoanim.forget")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET", help="a folder or an object store's URL")
    parser.add_argument("speaker", metavar="SPEAKER", help="a name or an id from its speakers.csv")


def run(args: argparse.Namespace) -> None:
    manifest.check_present(args.dataset)
    with needs_extra("preprocess"):
        from emoanim.corpus.forgetting import forget

    removed = forget(args.dataset, args.speaker)
    _log.info("removed %d records, from %d clips", removed.records, removed.clips)
    if removed.resembling:
        _log.info("this may be the same person, and was kept: %s", removed.resembling)
    _log.info("the videos themselves, and any model that was trained on them, are as they were")
