"""Subtitles as SubRip and WebVTT files."""

import html
import re
from pathlib import Path

from pysubs2.formats.subrip import SubripFormat

from emoanim.export.frames import Frames
from emoanim.export.staging import Staging
from emoanim.timeline.captions import Caption

# SubRip has no escapes. An invisible word joiner keeps a player from taking these for markup.
_SUBRIP_MARKUP = re.compile(r"[<{\\]|&(?=#?\w+;)|-(?=>)")


def write_srt(frames: Frames, path: Path, _: Staging) -> None:
    blocks = []
    for number, caption in enumerate(frames.subtitles(), 1):
        text = _SUBRIP_MARKUP.sub("\\g<0>\u2060", "\n".join(caption.lines))
        blocks.append(f"{number}\n{_times(caption)}\n{text}\n\n")
    path.write_bytes("".join(blocks).encode())


def write_vtt(frames: Frames, path: Path, _: Staging) -> None:
    blocks = ["WEBVTT\n\n"]
    for caption in frames.subtitles():
        text = html.escape("\n".join(caption.lines), quote=False)
        blocks.append(f"{_times(caption).replace(',', '.')}\n{text}\n\n")
    path.write_bytes("".join(blocks).encode())


def _times(caption: Caption) -> str:
    return " --> ".join(SubripFormat.ms_to_timestamp(round(1000 * time)) for time in caption[:2])
