"""Words with emotions in brackets among them: a script to be spoken, or SRT and WebVTT."""

import html
import re
import warnings

from emoanim.errors import InputError, InputWarning, located
from emoanim.timeline.entries import Entry, check_count
from emoanim.timeline.text import parse_mix, parse_time
from emoanim.timeline.vocabulary import Vocabulary

# Also in their full-width and Chinese forms.
_SQUARE = r"[\[\uff3b\u3010]([^\[\]\uff3b\uff3d\u3010\u3011]{1,100})[\]\uff3d\u3011]"
_ROUND = r"[(\uff08]([^()\uff08\uff09]{1,100})[)\uff09]"
_ARROW = r"(?:-{1,2}|[\u2013\u2014])>"
_MARKUP = re.compile(r"<[^<>]*>|\{\\[^{}]*\}")


def split_script(script: str) -> tuple[str, list[tuple[int, str]]]:
    """The words, and each tag with the number of characters before it."""
    words, tags = "", []
    for index, piece in enumerate(re.split(_SQUARE, script)):
        if index % 2:
            tags.append((len(words), piece))
        elif piece.strip():
            words += " ".join(piece.split()) + " "
    if stray := re.search(r"[\[\]\uff3b\uff3d\u3010\u3011].{0,20}", words):
        raise InputError(f"the bracket at {stray[0].strip()!r} has no partner, or holds no emotion")
    return words.rstrip(), tags


def read_subtitles(text: str, vocabulary: Vocabulary) -> list[Entry]:
    """Each cue is an emotion, or else words with tags. A tag lasts to the end of its cue."""
    cues, entries, unknown = _cues(text), [], set()
    has_tags = any(re.search(f"{_SQUARE}|{_ROUND}", words) for *_, words in cues)
    for place, start, end, words in cues:
        with located(place):
            if _is_mix(words, vocabulary) or not has_tags:
                entries.append(Entry(words, _bare_mix(words, vocabulary), start, end - start))
                continue
            tags, spoken = [], 0
            for index, piece in enumerate(re.split(f"{_SQUARE}|{_ROUND}", words)):
                if index % 3 == 0:
                    spoken += len(piece.strip())
                elif piece and _is_mix(piece, vocabulary):
                    tags.append((spoken, piece))
                elif piece:
                    unknown.add(piece)
            entries += _shared_out(tags, spoken, start, end, vocabulary)
    if unknown:
        names = ", ".join(map(repr, sorted(unknown)[:8]))
        warnings.warn(f"these tags are no emotions, and are left out: {names}", InputWarning, 2)
    return entries


def _cues(text: str) -> list[tuple[str, float, float, str]]:
    lines = [line.strip() for line in text.splitlines()]
    timed = [number for number, line in enumerate(lines) if re.match(rf"\d.{{0,40}}{_ARROW}", line)]
    if not timed:
        raise InputError("there is no cue, which starts like 00:00:01,000 --> 00:00:02,500")
    check_count(len(timed))
    cues = []
    for number, following in zip(timed, [*timed[1:], len(lines)], strict=True):
        body = "\n".join(lines[number + 1 : following]).lstrip("\n").partition("\n\n")[0]
        body = re.sub(r"(^|\n)\d+$", "", body.rstrip())  # The next cue's number.
        start, rest = re.split(_ARROW, lines[number], maxsplit=1)
        words = " ".join(html.unescape(_MARKUP.sub("", body)).split())
        with located(place := f"line {number + 1}"):
            cue = place, parse_time(start), parse_time(rest.strip().partition(" ")[0]), words
        cues += [cue] if words else []
    return cues


def _is_mix(text: str, vocabulary: Vocabulary) -> bool:
    """Whether it starts with an emotion's name. A fault in the rest is then an error."""
    return vocabulary.get(re.split(r"[:+\uff1a]", text)[0].rstrip(".")) is not None


def _bare_mix(words: str, vocabulary: Vocabulary) -> dict[str, float]:
    try:
        return parse_mix(words, vocabulary)
    except InputError as error:
        raise InputError(f"{error}. A cue is an emotion, or words like '[happy] We won!'") from None


def _shared_out(
    tags: list[tuple[int, str]], spoken: int, start: float, end: float, vocabulary: Vocabulary
) -> list[Entry]:
    """By their letters. The first tag takes the cue from its start, and neighbours mix."""
    places = sorted({before for before, _ in tags})
    if len(places) > 1 and places[-1] == spoken:
        spoken += spoken // len(places)  # A tag after the last word needs some time too.
    edges = [start, *(start + (end - start) * before / spoken for before in places[1:]), end]
    mixes = ["+".join(tag for before, tag in tags if before == place) for place in places]
    return [
        Entry(mix, parse_mix(mix, vocabulary), edges[index], edges[index + 1] - edges[index])
        for index, mix in enumerate(mixes)
    ]
