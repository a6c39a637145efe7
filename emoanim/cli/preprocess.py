"""`emoanim preprocess`: its flags, and what it runs."""

import argparse
from pathlib import Path
from typing import Any

from emoanim import assets, storage
from emoanim.audio.channels import select
from emoanim.cli.arguments import add_selection, number
from emoanim.corpus import planning
from emoanim.corpus.layouts import LAYOUTS
from emoanim.corpus.splits import DEFAULT_HELD_OUT
from emoanim.errors import InputError, needs_extra, require
from emoanim.face.poses import load_poses
from emoanim.timeline.vocabulary import Vocabulary
from emoanim.tracking import PATIENCE_SECONDS

# The flags that shape every record, which a data set therefore remembers.
_SWITCHES = ("crops", "ignore_labels", "languages", "no_calibration", "no_sync")
_LOCATIONS = ("cache", "recogniser", "sync_model")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Any other flag goes to Beam, such as --runner or --direct_num_workers."
    parser.set_defaults(further=[])
    add = parser.add_argument
    add(
        "inputs",
        metavar="INPUT",
        nargs="*",
        help="a folder, glob, video, file of curves, corpus CSV or data set to merge; may be a URL",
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
        help="the share of speakers for validation and test, where no split is stated "
        f"(default: {DEFAULT_HELD_OUT})",
    )
    add_selection(parser)
    # Beam has a --dry_run of its own, which does nothing outside Dataflow.
    add("--dry-run", "--dry_run", action="store_true", help="list the clips, and write nothing")
    add("--replace", action="store_true", help="drop the clips and edits that DATASET has")
    add("--relabel", action="store_true", help="label unchanged clips again, with the new ones")
    add("--languages", action="store_true", help="note each segment's language; downloads Whisper")
    add("--cache", metavar="DIR", help="where tracks are kept (default: DATASET/cache)")
    add("--crops", action="store_true", help="also store small pictures, for the video loss")
    add("--landmarker", metavar="FILE", type=Path, help="MediaPipe's face_landmarker.task")
    add(
        "--recogniser",
        metavar="FILE",
        type=Path,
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
    if args.publish and (args.dry_run or args.restart or args.replace):
        raise InputError("--publish can't go with --dry-run, --restart or --replace")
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
    output, selection = storage.absolute(args.output), select(args.track, args.channel)
    plan = planning.plan(
        args.inputs, output, _flags(args), vocabulary, args.layout, selection, args.replace
    )
    flags = plan.inventory.flags
    sync_model = Path(flags.get("sync_model", assets.SYNC_MODEL))
    with needs_extra("preprocess"):
        from emoanim.pipelines.preprocess import Settings, preprocess

    preprocess(
        plan,
        vocabulary,
        Settings(
            output=args.output,
            cache=flags.get("cache"),
            landmarker=args.landmarker,
            recogniser=Path(flags.get("recogniser", assets.RECOGNISER)),
            sync_model=None if "no_sync" in flags else sync_model,
            use_known_labels="ignore_labels" not in flags,
            keep_crops="crops" in flags,
            patience_seconds=args.patience,
            dry_run=args.dry_run,
            beam_flags=args.further,
            calibrate_curves="no_calibration" not in flags,
            finds_language="languages" in flags,
            relabel=args.relabel,
            detach=args.detach,
            restart=args.restart,
        ),
    )


def _flags(args: argparse.Namespace) -> dict[str, Any]:
    flags: dict[str, Any] = {name: True for name in _SWITCHES if getattr(args, name)}
    if args.held_out is not None:
        flags["held_out"] = args.held_out
    return flags | {n: storage.absolute(str(at)) for n in _LOCATIONS if (at := getattr(args, n))}
