"""`emoanim serve`: its flags, and what it runs."""

import argparse
import dataclasses
import os
import re

from emoanim.audio.decode import open_sound
from emoanim.cli import performing
from emoanim.cli.arguments import number
from emoanim.errors import InputError, needs_extra
from emoanim.serving.settings import Limits, Settings, is_loopback
from emoanim.speech.narrator import sounds_by_name
from emoanim.timeline.directions import MAX_SECONDS

_SHORTEST_TOKEN = 16


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="beyond loopback, it needs a token")
    add("--port", type=number(int, 0, 65_535), default=8000, help="0 takes a free one")
    performing.add_model(parser)
    performing.add_voice(parser)
    add("--token", help="what clients must send (default: EMOANIM_TOKEN, which ps doesn't show)")
    add(
        "--allow-origin",
        metavar="URL",
        action="append",
        default=[],
        help="a site whose pages may call the server, besides localhost's; may be repeated",
    )
    limits = parser.add_argument_group("limits")
    for field in dataclasses.fields(Limits):
        limits.add_argument(
            f"--max-{field.name.replace('_', '-')}",
            dest=field.name,
            metavar="N",
            type=number(int, 1, 10**6),
            default=field.default,
            help=f"{field.metadata['about']} (default: {field.default})",
        )


def run(args: argparse.Namespace) -> None:
    token = args.token or os.environ.get("EMOANIM_TOKEN") or None
    if token is None and not is_loopback(args.host):
        raise InputError("other machines can reach that --host, so set EMOANIM_TOKEN or --token")
    if token and not re.fullmatch(rf"[!-~]{{{_SHORTEST_TOKEN},}}", token):
        raise InputError(f"a token needs {_SHORTEST_TOKEN} or more ASCII characters, and no space")
    limits = Limits(**{f.name: getattr(args, f.name) for f in dataclasses.fields(Limits)})
    sounds = sounds_by_name(args.sounds)
    for path in sounds.values():  # A fault that was found later would show its path to a client.
        open_sound(path, max_seconds=MAX_SECONDS)
    settings = Settings(token, tuple(map(_origin, args.allow_origin)), args.voice, limits, sounds)
    animator = performing.load_model(args)
    performing.keep_compiled_code()
    if animator.model.info.config.is_causal:
        # Its steps are too small to share among XLA's threads, which would only spin.
        os.environ.setdefault("PJRT_NPROC", "1")
    with needs_extra("serve"):
        from emoanim.serving.server import serve

    serve(animator, settings, args.host, args.port)


def _origin(url: str) -> str:
    if not re.fullmatch(r"[a-z][\w+.-]*://[^/*\s]+", origin := url.lower().rstrip("/")):
        raise InputError(f"an origin is like https://example.com or http://my-pc:3000: {url!r}")
    return origin
