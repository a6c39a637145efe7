"""`emoanim label`: its flags, and what it runs."""

import argparse
from pathlib import Path

from emoanim import assets, storage
from emoanim.errors import needs_extra, require


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Any other flag goes to Beam, such as --runner or --direct_num_workers."
    parser.set_defaults(further=[])
    add = parser.add_argument
    add("inputs", metavar="INPUT", nargs="+", help="a sound, a folder or a CSV; may be a URL")
    add(
        "-o", "--output", metavar="DATASET", required=True, help="a folder or an object store's URL"
    )
    add("--probe", metavar="FILE", type=Path, default=assets.PROBE, help="a file from train-probe")
    add("--teacher", metavar="MODEL", help="a model that labels the face, in the probe's place")
    add(
        "--precision",
        choices=("float32", "bfloat16"),
        default="float32",
        help="of the encoder; bfloat16 is quicker on processors that have it",
    )
    add("--replace", action="store_true", help="drop the recordings that no input names")
    add("--cache", metavar="DIR", help="where slow results are kept (default: DATASET/cache)")


def run(args: argparse.Namespace) -> None:
    require("preprocess", "pocketsphinx")
    with needs_extra("preprocess"):
        from emoanim.corpus.recordings import list_recordings
        from emoanim.pipelines.options import BeamFlags

        flags = BeamFlags(args.further)
        storage.configure(flags.for_storage)
        recordings = list_recordings(args.inputs)
        from emoanim.pipelines.label import label

    label(
        recordings,
        storage.absolute(args.output),
        args.probe,
        args.teacher,
        args.cache,
        args.precision,
        flags,
        args.replace,
    )
