"""The flags and the steps that the commands which animate share."""

import argparse
import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import emoanim
from emoanim import files
from emoanim.audio.channels import USUAL, Selection, select
from emoanim.cli.arguments import add_selection
from emoanim.export import formats
from emoanim.export.staging import SIZE, Staging
from emoanim.inference.code_cache import keep_compiled_code
from emoanim.inference.frame_rate import parse_frame_rate
from emoanim.inference.style import MAX_SCALE, Style
from emoanim.inference.voice import VOICE
from emoanim.model import store
from emoanim.timeline.reading import Timeline


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_voice(parser)
    add_selection(parser)
    add_direction(parser, fps=30)
    add = parser.add_argument_group("the character and the picture").add_argument
    add("--avatar", metavar="FILE", type=Path, help="a glTF, GLB or VRM file")
    add("--mapping", metavar="FILE", type=Path, help="its shapes' names, gains, rest and mirroring")
    add("--size", default=SIZE, help=f"in pixels, like 1024 or 1280x720 (default: {SIZE})")
    add("--background", metavar="COLOUR", help="like green or 00b140, or studio or transparent")


def add_model(parser: argparse.ArgumentParser) -> None:
    about = "causal (the default), whisper, or a workdir, checkpoint or exported model"
    parser.add_argument("--model", metavar="DIR", help=about)
    about = "a file of poses, which adds emotions or replaces them; may be repeated"
    parser.add_argument("--poses", metavar="FILE", type=Path, action="append", help=about)


def add_voice(parser: argparse.ArgumentParser) -> None:
    about = f"a Piper voice's name, file or folder (default: {VOICE})"
    parser.add_argument("--voice", default=VOICE, help=about)


def add_direction(parser: argparse.ArgumentParser, fps: int) -> None:
    add = parser.add_argument
    add("--fps", default=fps, help=f"like 24, 29.97 or 30000/1001 (default: {fps})")
    add("--seed", type=int, default=0, help="chooses the blinks, glances and drift")
    add("--rest", metavar="FILE", type=Path, help="a head's own weights, for a model of offsets")
    scales = parser.add_argument_group(f"scales, from 0 (off) to {MAX_SCALE} (default: 1)")
    for field in dataclasses.fields(Style):
        scales.add_argument(
            f"--{field.name}", metavar="X", type=float, default=1.0, help=field.metadata["about"]
        )


def direction(args: argparse.Namespace) -> dict[str, Any]:
    """The flags of `add_direction`, as arguments for `Animator`'s methods."""
    style = Style(**{field.name: getattr(args, field.name) for field in dataclasses.fields(Style)})
    return {"fps": parse_frame_rate(args.fps), "seed": args.seed, "style": style, "rest": args.rest}


class Performer:
    """Loads the model and the avatar once, for any number of jobs."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._options, self._voice = direction(args), args.voice
        self.selection = select(args.track, args.channel)
        self._staging = Staging(args.avatar, args.mapping, args.size, args.background)
        self._animator = emoanim.load(args.model, poses=args.poses)
        self.vocabulary = self._animator.vocabulary
        self._inputs = [path for path in (args.rest, *(args.poses or ())) if path]
        if args.model:
            self._inputs += [Path(args.model, name) for name in (store.INFO_FILE, store.RUN_FILE)]
        keep_compiled_code()

    def check(self, outputs: Sequence[Path], inputs: Sequence[files.PathLike | None]) -> None:
        has_weights = self._animator.output != "landmarks"
        for output in outputs:
            formats.check(
                output, self._staging, has_weights, [*self._inputs, *filter(None, inputs)]
            )
        formats.warn_of_unused(outputs, self._staging)

    def perform(
        self,
        source: Path | str,
        timeline: Timeline,
        outputs: Sequence[Path],
        selection: Selection = USUAL,
    ) -> None:
        """`source` is a sound's file, or text to speak."""
        if isinstance(source, Path):
            heard = selection.over(self.selection)
            animation = self._animator.animate(
                source, timeline, track=heard.track, channel=heard.channel, **self._options
            )
        else:
            animation = self._animator.say(source, timeline, voice=self._voice, **self._options)
        for output in outputs:
            formats.save(animation, output, self._staging)
            logging.getLogger(__name__).info("wrote %s (%d frames)", output, len(animation))
