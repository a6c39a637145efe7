"""The timed cues of subtitles in SRT, WebVTT and SubStation Alpha (ASS and SSA)."""

import html
import re
from typing import NamedTuple

from emoanim.errors import InputError, located
from emoanim.timeline.entries import check_count
from emoanim.timeline.text import parse_time

SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
_ARROW = r"(?:-{1,2}|[\u2013\u2014])>"
_MARKUP = re.compile(r"<[^<>]*>|\{\\[^{}]*\}")
# Its layer, its start and end, six fields that include the speaker's name, and its words.
_DIALOGUE = re.compile(r"Dialogue:[^,]*,([^,]*),([^,]*),(?:[^,]*,){6}(.*)")


class Cue(NamedTuple):
    place: str  # For messages.
    start: float
    end: float
    words: str


def read_cues(text: str) -> list[Cue]:
    """Returns the cues that have words, without their markup, in the order of the file."""
    lines = [line.strip() for line in text.splitlines()]
    found = _substation_cues(lines) or _srt_cues(lines)
    if not found:
        raise InputError("there is no cue, which starts like 00:00:01,000 --> 00:00:02,500")
    check_count(len(found))
    cues = []
    for number, start, end, body in found:
        words = " ".join(html.unescape(_MARKUP.sub("", body)).split())
        with located(place := f"line {number + 1}"):
            cues.append(Cue(place, parse_time(start), parse_time(end), words))
    return [cue for cue in cues if cue.words]


def _srt_cues(lines: list[str]) -> list[tuple[int, str, str, str]]:
    timed = [number for number, line in enumerate(lines) if re.match(rf"\d.{{0,40}}{_ARROW}", line)]
    cues = []
    for number, following in zip(timed, [*timed[1:], len(lines)], strict=False):
        body = "\n".join(lines[number + 1 : following]).lstrip("\n").partition("\n\n")[0]
        body = re.sub(r"(^|\n)\d+$", "", body.rstrip())  # The next cue's number.
        start, rest = re.split(_ARROW, lines[number], maxsplit=1)
        cues.append((number, start, rest.strip().partition(" ")[0], body))
    return cues


def _substation_cues(lines: list[str]) -> list[tuple[int, str, str, str]]:
    # Braces hold styles and comments, and \N, \n and \h are line breaks and spaces.
    return [
        (number, match[1], match[2], re.sub(r"\\[Nnh]", " ", re.sub(r"\{[^{}]*\}", "", match[3])))
        for number, line in enumerate(lines if "[Events]" in lines else [])
        if (match := _DIALOGUE.match(line))
    ]
