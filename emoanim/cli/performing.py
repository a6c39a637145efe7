"""The flags and the steps that the commands which animate share."""

import argparse
import copy
import dataclasses
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import emoanim
from emoanim import files
from emoanim.audio.channels import USUAL, Selection, select
from emoanim.cli.arguments import add_selection, add_speaker
from emoanim.export import formats
from emoanim.export.frames import Frames
from emoanim.export.staging import OPTIONS, Staging
from emoanim.inference import lookup
from emoanim.inference.code_cache import keep_compiled_code
from emoanim.inference.frame_rate import parse_frame_rate
from emoanim.inference.style import MAX_SCALE, Style
from emoanim.model import store
from emoanim.speech.choice import or_hosts
from emoanim.speech.narrator import FASTEST, SLOWEST, checked_speed, sounds_by_name
from emoanim.timeline.reading import Timeline


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_voice(parser)
    about = f"the pace of spoken text, from {SLOWEST:g} to {FASTEST:g} (default: 1)"
    parser.add_argument("--speed", metavar="X", type=float, default=1.0, help=about)
    add_selection(parser)
    add_direction(parser, fps=30)
    add_staging(parser)


def add_outputs(parser: argparse.ArgumentParser) -> None:
    about = f"a file ending in one of {', '.join(formats.FORMATS)}; may be given several times"
    add = parser.add_argument
    add("-o", "--output", metavar="OUT", type=Path, action="append", required=True, help=about)


def add_staging(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the character, the picture and the sound").add_argument
    for name, option in OPTIONS.items():
        flag = "--" + name.replace("_", "-")
        if option.kind == "switch":
            add(flag, action="store_true", default=None, help=option.about)
        else:
            add(flag, metavar="FILE" if option.kind == "file" else None, help=option.about)


def staging(args: argparse.Namespace) -> Staging:
    """Returns the staging that the flags of `add_staging` ask for."""
    return Staging().changed({n: v for n in OPTIONS if (v := getattr(args, n)) is not None})


def add_model(parser: argparse.ArgumentParser) -> None:
    about = "default, causal, whisper, or a workdir, checkpoint or exported model"
    parser.add_argument("--model", metavar="DIR", help=about)
    add_poses(parser)
    about = "an ONNX model that tells a voice's emotions for -e auto"
    parser.add_argument("--voice-emotions", metavar="FILE", type=Path, help=about)
    add_speaker(parser)


def add_poses(parser: argparse.ArgumentParser) -> None:
    about = "a file of poses, which adds emotions or replaces them; may be repeated"
    parser.add_argument("--poses", metavar="FILE", type=Path, action="append", help=about)


def load_model(args: argparse.Namespace) -> "emoanim.Animator":
    """Loads the model that the flags of `add_model` name."""
    return emoanim.load(
        args.model, poses=args.poses, voice_emotions=args.voice_emotions, speaker=dict(args.speaker)
    )


def add_voice(parser: argparse.ArgumentParser) -> None:
    about = "woman, man, a Piper or Kokoro voice's name, or Piper's file (default: the host's)"
    parser.add_argument("--voice", help=about)
    about = "your own recordings for tags: [sound laugh] plays laugh.wav"
    parser.add_argument("--sounds", metavar="FOLDER", type=Path, help=about)


def add_direction(parser: argparse.ArgumentParser, fps: int) -> None:
    add = parser.add_argument
    add("--fps", default=fps, help=f"like 24, 29.97 or 30000/1001 (default: {fps})")
    add("--seed", type=int, help="chooses the blinks, glances and drift")
    add_style(parser)


def add_style(parser: argparse.ArgumentParser) -> None:
    about = "a head's own weights, for a model of offsets"
    parser.add_argument("--rest", metavar="FILE", type=Path, help=about)
    scales = parser.add_argument_group(f"scales, from 0 (off) to {MAX_SCALE} (default: 1)")
    for field in dataclasses.fields(Style):
        scales.add_argument(
            f"--{field.name}", metavar="X", type=float, default=1.0, help=field.metadata["about"]
        )


def style(args: argparse.Namespace) -> Style:
    """Returns the style that the flags of `add_style` ask for."""
    return Style(**{field.name: getattr(args, field.name) for field in dataclasses.fields(Style)})


def direction(args: argparse.Namespace) -> dict[str, Any]:
    """Returns the flags of `add_direction` as arguments for `Animator`'s methods."""
    rate, seed = parse_frame_rate(args.fps), args.seed or 0
    return {"fps": rate, "seed": seed, "style": style(args), "rest": args.rest}


class Performer:
    """Loads the model and the avatar once, for any number of jobs."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._options, self._voice = direction(args), args.voice
        self._speed, self._sounds = checked_speed(args.speed), sounds_by_name(args.sounds)
        self.selection = select(args.track, args.channel)
        self._staging = staging(args)
        self._animator = load_model(args)
        self.vocabulary = self._animator.vocabulary
        self._inputs = [path for path in (args.rest, *(args.poses or ())) if path]
        self._inputs += self._sounds.values()
        if args.model:
            self._inputs += [Path(args.model, name) for name in (store.INFO_FILE, lookup.RUN_FILE)]
        keep_compiled_code()

    def with_options(
        self, options: Mapping[str, Any], voice: str = "", speed: float | None = None
    ) -> "Performer":
        """Returns a performer with the same model, and with a job's own options."""
        other = copy.copy(self)
        other._staging = self._staging.changed(options)
        other._voice, other._speed = voice or self._voice, self._speed if speed is None else speed
        return other

    def check(
        self,
        outputs: Sequence[Path],
        inputs: Sequence[files.PathLike | None],
        has_transcript: bool = False,
    ) -> None:
        has_weights = self._animator.model.info.config.gives_weights
        spared = [*self._inputs, *filter(None, inputs)]
        for output in outputs:
            formats.check(output, self._staging, has_weights, spared, has_transcript)
        formats.warn_of_unused(outputs, self._staging)

    def perform(
        self,
        source: Path | str,
        timeline: Timeline,
        outputs: Sequence[Path],
        selection: Selection = USUAL,
        seed: int | None = None,
        transcript: files.PathLike | None = None,
    ) -> None:
        """Animates a sound's file or a text, and saves it. A `seed` replaces that of the flags."""
        options = self._options if seed is None else self._options | {"seed": seed}
        if isinstance(source, Path):
            heard = selection.over(self.selection)
            animation = self._animator.animate(
                source,
                timeline,
                track=heard.track,
                channel=heard.channel,
                transcript=transcript,
                **options,
            )
        else:
            animation = self._animator.say(
                source,
                timeline,
                voice=or_hosts(self._voice, self._staging.avatar_name),
                speed=self._speed,
                sounds=self._sounds,
                **options,
            )
        save(animation, outputs, self._staging)


def save(frames: Frames, outputs: Sequence[Path], staging: Staging) -> None:
    for output in outputs:
        formats.save(frames, output, staging)
        logging.getLogger(__name__).info("wrote %s (%d frames)", output, len(frames))
