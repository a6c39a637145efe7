"""Reading subtitles in SRT, WebVTT and SubStation Alpha (ASS and SSA)."""

import html
import re
from typing import NamedTuple

from emoanim.errors import InputError, located
from emoanim.timeline.entries import check_count
from emoanim.timeline.text import parse_time

SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
# A line of times, also as people type it: "0:05 -> 0:06.5". WebVTT's settings may follow it.
_TIMES = re.compile(r"(\d.{0,40}?)(?:-{1,2}|[\u2013\u2014])> *(\S*).*")
_TAG = re.compile(r"<(?!\u2060)[^<>]*>|\u2060")  # Our own SRT puts that after a plain "<".


class Subtitle(NamedTuple):
    place: str  # For messages.
    start: float
    end: float
    words: str
    marked: str  # The words with their markup.


def read_cues(text: str) -> list[Subtitle]:
    """Returns the subtitles that have words, without their markup, in the order of the file."""
    import pysubs2  # Late, since most runs have no subtitles.

    lines = [line.strip() for line in text.splitlines()]
    if not (is_substation := "[Events]" in lines):
        lines = [_as_srt(line, number) for number, line in enumerate(lines, 1)]
    try:
        kind = "ass" if is_substation else "srt"
        events = pysubs2.SSAFile.from_string("\n".join(lines), kind, keep_html_tags=True)
    except (ValueError, LookupError, pysubs2.Pysubs2Error) as error:
        raise InputError(f"it is not valid SubStation Alpha: {error}") from None
    if not events:
        raise InputError("there is no subtitle, which starts like 00:00:01,000 --> 00:00:02,500")
    check_count(len(events))
    cues = []
    for number, event in enumerate(events.get_text_events(), 1):
        # After an empty line come WebVTT's notes and the next subtitle's name.
        body = event.text if is_substation else event.text.partition(r"\N\N")[0]
        if words := plain(body):
            times = event.start / 1000, event.end / 1000
            cues.append(Subtitle(f"subtitle {number}", *times, words, body))
    return cues


def plain(marked: str) -> str:
    """Returns a subtitle's words on one line, without markup."""
    import pysubs2

    return " ".join(html.unescape(_TAG.sub("", pysubs2.SSAEvent(text=marked).plaintext)).split())


def _as_srt(line: str, number: int) -> str:
    """Spells a line of times as SRT does, since pysubs2 takes any other spelling for words."""
    if not (match := _TIMES.fullmatch(line)):
        return line
    from pysubs2.formats.subrip import SubripFormat

    with located(f"line {number}"):
        times = [round(1000 * parse_time(time)) for time in match.groups()]
    return " --> ".join(map(SubripFormat.ms_to_timestamp, times))
