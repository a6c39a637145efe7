"""A timeline from text or from a file, whose suffix says how to read it."""

import functools
import os
import re
from collections.abc import Callable
from pathlib import Path

from emoanim import files
from emoanim.errors import InputError, located
from emoanim.timeline import cues, documents, rows, subtitles
from emoanim.timeline.entries import Entry, arranged
from emoanim.timeline.spans import Span
from emoanim.timeline.text import parse_mix, read_entries
from emoanim.timeline.vocabulary import Vocabulary

Timeline = files.PathLike | list[Span] | tuple[Span, ...] | None
READERS: dict[str, Callable[[str, Vocabulary], list[Entry]]] = {
    ".txt": rows.read_text_or_table,
    ".csv": rows.read_text_or_table,
    ".tsv": rows.read_text_or_table,
    ".json": documents.read_json,
    ".yaml": documents.read_yaml,
    ".yml": documents.read_yaml,
    **dict.fromkeys(subtitles.SUFFIXES, cues.read_subtitles),
}
# ELAN's own file, or its text export: a header of times, or a tier's name and then the times.
_ELAN = re.compile(
    r'\s*(?:"?#.*\s+)*+'
    r'(?:<\?xml.*\s*<ANNOTATION_DOCUMENT|"?Begin Time - |(?:[^\t\n]*\t){1,2}(?:[\d:.]+\t){3})'
)


class Typed(str):
    """Text that is never treated as a file's name, such as a timeline sent to the server."""


def read_timeline(timeline: Timeline, vocabulary: Vocabulary, seconds: float) -> list[Span]:
    """Returns ordered spans over a sound that lasts `seconds`, with those of cues last."""
    return open_timeline(timeline, vocabulary)(seconds)


def open_timeline(timeline: Timeline, vocabulary: Vocabulary) -> Callable[[float], list[Span]]:
    """Parses a timeline, and returns a function from the sound's length to its spans.

    A typing mistake is then reported before the sound is decoded.
    """
    arrange = functools.partial(arranged, cues=vocabulary.cues)
    if timeline is None or isinstance(timeline, list | tuple):
        return functools.partial(arrange, [_entry(span, vocabulary) for span in timeline or ()])
    if isinstance(timeline, str) and not names_a_file(timeline, vocabulary):
        return functools.partial(arrange, read_entries(timeline, vocabulary))
    text = files.read_text(Path(timeline))
    with located(timeline):
        entries = _read_file(text, Path(timeline).suffix.lower(), vocabulary)
    return located(timeline)(functools.partial(arrange, entries))


def _read_file(text: str, suffix: str, vocabulary: Vocabulary) -> list[Entry]:
    """Reads a file's entries. The error for an unsupported format names that format."""
    try:
        read = READERS.get(suffix, rows.read_text_or_table)
        if not text.strip() or not (entries := read(text, vocabulary)):
            raise InputError("the timeline is empty")
        return entries
    except InputError as error:
        if _ELAN.match(text) and not text.lstrip()[0].isdigit():
            raise InputError(
                "it looks like an ELAN file, which isn't read. In ELAN, export the tier of "
                "emotions with File > Export As > Subtitle Text, as SRT."
            ) from None
        if suffix and suffix not in READERS:
            raise InputError(
                f"{suffix} is not a format of timelines ({', '.join(READERS)}). "
                f"Read as plain text, it fails too: {error}"
            ) from None
        raise


def _entry(span: Span, vocabulary: Vocabulary) -> Entry:
    if not isinstance(span, Span) or not 0 <= span.start < span.end:
        raise InputError(f"{span!r} is not a Span with 0 <= start < end")
    mix = "+".join(f"{name}:{strength:f}" for name, strength in span.strengths.items())
    strengths = parse_mix(mix, vocabulary) if mix else {}
    return Entry(str(span), strengths, span.start, span.end - span.start)


def names_a_file(text: str, vocabulary: Vocabulary) -> bool:
    if isinstance(text, Typed) or vocabulary.meaning(text):
        return False
    looks_like_a_path = re.fullmatch(r".*\.[A-Za-z]{2,5}|[^\s,]*/[^\s,]*", text)
    return os.path.isfile(text) or bool(looks_like_a_path)  # noqa: PTH113 (takes any length)
