"""`emoanim animate`: its flags, and what it runs."""

import argparse
import os
from pathlib import Path

from emoanim import files
from emoanim.audio.channels import USUAL, Selection
from emoanim.audio.decode import open_sound
from emoanim.cli import performing
from emoanim.errors import InputError, needs_extra, require
from emoanim.timeline.cues import has_tags
from emoanim.timeline.script import names_a_script
from emoanim.timeline.spans import Span


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("audio", metavar="AUDIO", type=Path, nargs="?", help="an audio or video file")
    about = "words to speak in place of AUDIO, like '[happy] We won! [sad] It cost us.', or a file"
    add("--text", help=about)
    add(
        "--transcript",
        metavar="WORDS",
        help="what AUDIO says, like '[angry] Get out! [sad] Please.', or a file of that",
    )
    timeline = parser.add_mutually_exclusive_group()
    timeline.add_argument(
        "-e",
        "--emotions",
        metavar="TIMELINE",
        action="append",
        help="'0-1 happy, 1-3 sad:0.5', 'happy 1s, sad 2s', 'happy, sad', auto, or a file",
    )
    timeline.add_argument(
        "--emotions-from",
        metavar="VIDEO",
        type=Path,
        help="copy the emotions of the face in a video, and its sound if there is no other",
    )
    add("--landmarker", metavar="FILE", type=Path, help="MediaPipe's model, for --emotions-from")
    performing.add_outputs(parser)
    performing.configure(parser)


def run(args: argparse.Namespace) -> None:
    timeline, *more = args.emotions or [None]
    if more:
        raise InputError("give -e once, with commas between the entries")
    if args.audio and args.text is not None:
        raise InputError("give AUDIO or --text, not both. Put quotes around the text.")
    source = (args.audio or args.emotions_from) if args.text is None else args.text
    script = None
    if args.text and (names_a_script(args.text) or os.path.isfile(args.text)):  # noqa: PTH113
        source = files.read_text(script := Path(args.text))
    if args.text is not None and (args.track or args.channel):
        raise InputError("--track and --channel choose from a file, so --text takes neither")
    if args.text is not None and args.transcript is not None:
        raise InputError("--transcript is for a recording, so --text takes none")
    if source is None:
        raise InputError("give an audio file, or --text (see 'emoanim animate --help')")
    performer = performing.Performer(args)
    inputs = [args.audio, timeline, args.emotions_from, args.transcript, script]
    performer.check(args.output, inputs, (args.text, args.transcript) != (None, None))
    if args.emotions_from:
        if isinstance(source, Path):
            open_sound(source, selection=performer.selection)  # Refused before the tracking.
        elif has_tags(source, performer.vocabulary):
            raise InputError("the text has emotions in brackets, so it takes no --emotions-from")
        heard = performer.selection if source == args.emotions_from else USUAL
        timeline = _watched(args.emotions_from, args.landmarker, heard)
    performer.perform(source, timeline, args.output, transcript=args.transcript)


def _watched(video: Path, landmarker: Path | None, selection: Selection) -> list[Span]:
    require("preprocess", "mediapipe")
    with needs_extra("preprocess"):
        from emoanim.corpus.watching import recognised_timeline
    return recognised_timeline(video, landmarker, selection)
