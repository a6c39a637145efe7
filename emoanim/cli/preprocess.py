"""`emoanim preprocess`: its flags, and what it runs."""

import argparse
import logging
from pathlib import Path
from typing import Any

import msgspec

from emoanim import assets, storage
from emoanim.audio.channels import select
from emoanim.cli.arguments import add_selection, number
from emoanim.corpus import inventory, sources
from emoanim.corpus.layouts import LAYOUTS
from emoanim.corpus.splits import DEFAULT_HELD_OUT
from emoanim.errors import InputError, needs_extra, require
from emoanim.face.poses import load_poses
from emoanim.timeline.vocabulary import Vocabulary
from emoanim.tracking import PATIENCE_SECONDS

_log = logging.getLogger("emoanim.preprocess")
# The flags that shape every record, which a data set therefore remembers.
_SWITCHES = ("crops", "ignore_labels", "no_calibration", "no_sync")
_LOCATIONS = ("cache", "recogniser", "sync_model")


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
        help="the share of speakers for validation and test, where no split is stated "
        f"(default: {DEFAULT_HELD_OUT})",
    )
    add_selection(parser)
    # Beam has a --dry_run of its own, which does nothing outside Dataflow.
    add("--dry-run", "--dry_run", action="store_true", help="list the clips, and write nothing")
    add("--replace", action="store_true", help="drop the clips and edits that DATASET has")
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
    clips, pending = _plan(args, vocabulary)
    flags = pending.flags
    sync_model = Path(flags.get("sync_model", assets.SYNC_MODEL))
    with needs_extra("preprocess"):
        from emoanim.pipelines.preprocess import Settings, preprocess

    preprocess(
        clips,
        pending,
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
            detach=args.detach,
            restart=args.restart,
        ),
    )


def _plan(
    args: argparse.Namespace, vocabulary: Vocabulary
) -> tuple[list[sources.Clip], inventory.Pending]:
    """Lists the inputs' clips, with those that the data set already holds."""
    output, selection = storage.absolute(args.output), select(args.track, args.channel)
    listed = sources.list_entries(args.inputs, args.layout, selection) if args.inputs else []
    # The data set may lie within an input, and its report has videos.
    table = inventory.read_table(output)
    inside = (f"{output}/",) if table else ()
    listed = [e for e in listed if e.is_from_our_table or not e.location.startswith(inside)]
    before = inventory.Inventory() if args.replace else inventory.read(output)
    merged = inventory.merge(listed, before, table, output)
    if not merged.entries:
        raise InputError("name an INPUT: a folder, glob, video, file of curves or corpus CSV")
    flags = _flags(args, before.flags, is_adding=bool(merged.unlisted))
    if merged.unlisted and listed:
        _log.info("%d other clips stay in the data set; --replace drops them", merged.unlisted)
    is_redrawn = flags.get("held_out") != before.flags.get("held_out")
    earlier = {} if is_redrawn else inventory.speaker_splits(before)
    held_out = flags.get("held_out", DEFAULT_HELD_OUT)
    clips = sources.plan_clips(merged.entries, vocabulary, held_out, earlier)
    known = [
        msgspec.structs.replace(known, path=clip.path, source=clip.source)
        for known, clip in zip(merged.known, clips, strict=True)
    ]
    is_edited = table not in ("", before.table)
    return clips, inventory.Pending(known, flags, table, is_edited, args.replace)


def _flags(args: argparse.Namespace, before: dict[str, Any], is_adding: bool) -> dict[str, Any]:
    """Returns the flags that were given. Adding clips must not change how the others are made."""
    flags = {name: value for name, value in before.items() if is_adding or name == "held_out"}
    if args.sync_model:
        flags.pop("no_sync", None)
    if args.held_out is not None:
        flags["held_out"] = args.held_out
    flags |= {name: True for name in _SWITCHES if getattr(args, name)}
    return flags | {n: storage.absolute(str(at)) for n in _LOCATIONS if (at := getattr(args, n))}
