"""`emoanim preprocess`: its flags, and what it runs."""

import argparse
from pathlib import Path

from emoanim import assets, storage
from emoanim.audio.channels import select
from emoanim.cli.arguments import add_selection, number
from emoanim.corpus.layouts import LAYOUTS
from emoanim.corpus.sources import list_clips
from emoanim.corpus.splits import DEFAULT_HELD_OUT
from emoanim.errors import InputError, needs_extra, require
from emoanim.face.poses import load_poses
from emoanim.timeline.vocabulary import Vocabulary
from emoanim.tracking import PATIENCE_SECONDS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Any other flag goes to Beam, such as --runner or --direct_num_workers."
    parser.set_defaults(further=[])
    add = parser.add_argument
    add(
        "inputs",
        metavar="INPUT",
        nargs="*",
        help="a folder, glob, video, file of curves or corpus CSV; may be a URL",
    )
    add(
        "-o", "--output", metavar="DATASET", required=True, help="a folder or an object store's URL"
    )
    add(
        "--layout",
        type=str.lower,
        choices=LAYOUTS,
        help="read speaker and emotion from a corpus's file names, or the speaker from the folder",
    )
    add(
        "--held-out",
        metavar="SHARE",
        type=number(float, 0, 1),
        default=DEFAULT_HELD_OUT,
        help="the share of speakers for validation and test, where no split is stated "
        "(default: %(default)s)",
    )
    add_selection(parser)
    # Beam has a --dry_run of its own, which does nothing outside Dataflow.
    add("--dry-run", "--dry_run", action="store_true", help="list the clips, and write nothing")
    add("--cache", metavar="DIR", help="where tracks are kept (default: DATASET/cache)")
    add("--crops", action="store_true", help="also store small pictures, for the video loss")
    add("--landmarker", metavar="FILE", type=Path, help="MediaPipe's face_landmarker.task")
    add(
        "--recogniser",
        metavar="FILE",
        type=Path,
        default=assets.RECOGNISER,
        help="a file from train-recogniser, or an ONNX image model",
    )
    add("--ignore-labels", action="store_true", help="recognise emotions even where they are known")
    add(
        "--no-calibration",
        action="store_true",
        help="take the weights in files of curves as they are, with no resting face removed",
    )
    sync = parser.add_mutually_exclusive_group()
    sync.add_argument(
        "--sync-model",
        metavar="FILE",
        type=Path,
        default=assets.SYNC_MODEL,
        help="a file from train-sync",
    )
    sync.add_argument("--no-sync", action="store_true", help="trust every clip's timing and voice")
    later = parser.add_mutually_exclusive_group().add_argument
    later("--detach", action="store_true", help="submit a Dataflow job, and don't wait for it")
    later("--publish", action="store_true", help="publish the Dataflow job that has finished")
    add("--restart", action="store_true", help="discard a Dataflow job that was never published")
    add(
        "--patience",
        metavar="SECONDS",
        type=number(float, 1, 86_400),
        default=PATIENCE_SECONDS,
        help="skip a clip after this long with no progress (default: %(default)g)",
    )


def run(args: argparse.Namespace) -> None:
    if not (args.inputs or args.publish):
        raise InputError("name an INPUT: a folder, glob, video, file of curves or corpus CSV")
    if args.publish and (args.dry_run or args.restart):
        raise InputError("--publish can't go with --dry-run or --restart")
    require("preprocess", "mediapipe")
    # Beam takes seconds to import, so the inputs wait for it only if it has flags to read.
    if args.further:
        with needs_extra("preprocess"):
            from emoanim.pipelines.options import BeamFlags
        storage.configure(BeamFlags(args.further).for_storage)
    if args.publish:
        with needs_extra("preprocess"):
            from emoanim.pipelines.preprocess import publish_finished
        publish_finished(args.output)
        return
    vocabulary = Vocabulary(load_poses().synonyms)
    selection = select(args.track, args.channel)
    clips = list_clips(args.inputs, vocabulary, args.layout, args.held_out, selection)
    with needs_extra("preprocess"):
        from emoanim.pipelines.preprocess import Settings, preprocess

    preprocess(
        clips,
        vocabulary,
        Settings(
            output=args.output,
            cache=args.cache,
            landmarker=args.landmarker,
            recogniser=args.recogniser,
            sync_model=None if args.no_sync else args.sync_model,
            use_known_labels=not args.ignore_labels,
            keep_crops=args.crops,
            patience_seconds=args.patience,
            dry_run=args.dry_run,
            beam_flags=args.further,
            calibrate_curves=not args.no_calibration,
            detach=args.detach,
            restart=args.restart,
        ),
    )
