"""Reading transcripts that come with times: from recognisers, voices, aligners and subtitles."""

import itertools
import math
import re
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from emoanim import files, tables
from emoanim.errors import InputError, located, needs_extra
from emoanim.timeline import subtitles
from emoanim.timeline.captions import Word
from emoanim.timeline.script import has_words
from emoanim.timeline.text import parse_time

_MAX_BYTES = 50_000_000  # ElevenLabs' JSON holds the sound too.
_COLUMNS = {
    **dict.fromkeys(("text", "word", "words"), "text"),
    **dict.fromkeys(("start", "begin", "starttime"), "start"),
    **dict.fromkeys(("end", "endtime"), "end"),
}
_HIGHLIGHT = re.compile(r"<(u|font)\b[^<>]*>([^<>]+)</\1>")
_KARAOKE = re.compile(r"\{[^{}]*\\[kK][fo]?(\d+)[^{}]*\}")
_LRC_TIME = r"[\[<](\d{1,3}:\d\d(?:[.:,]\d{1,3})?)[\]>]"
_BRACKETS = re.compile(r"[\[(【（].{1,100}?[\])】）]")
_PAUSE = re.compile(r"sil|sp|spn|pau|<.*>")


class TimedText(NamedTuple):
    """A text, the stretches of it that have times, and any phones that came with it."""

    text: str
    # The offsets of its start and end in the text, and then their times in seconds.
    stretches: Sequence[tuple[int, int, float, float]] = ()
    phones: Sequence[Word] = ()

    @property
    def is_by_word(self) -> bool:
        """Whether words or their letters have times, and not only lines."""
        pieces = [_BRACKETS.sub("", self.text[first:last]) for first, last, *_ in self.stretches]
        lines = sum(bool(re.search(r"\w\W*\s\W*\w|[一-鿿]{5}", piece)) for piece in pieces)
        return len(pieces) > 1 and 10 * lines <= len(pieces)


def read_timed(path: Path) -> TimedText:
    """Reads a file in the format that its name ends in. Any other is plain text, with no times."""
    data = files.read_bytes(path, _MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {_MAX_BYTES // 10**6} MB")
    if (suffix := path.suffix.lower()) == ".textgrid":
        with located(path):
            return _textgrid(path)
    text = files.decode_text(data, str(path)) if suffix == ".json" else files.read_text(path)
    with located(path):
        return _READERS.get(suffix, TimedText)(text)


def _timed(pieces: Sequence[Word], text: str = "", phones: Sequence[Word] = ()) -> TimedText:
    """Finds timed pieces in their text. Without one that holds them all, it joins them."""
    pieces = [(words.replace("\0", "").strip(), start, end) for words, start, end in pieces]
    stretches, last = [], 0
    for piece, start, end in pieces:
        if not piece:
            continue
        if (first := text.find(piece, last)) < 0:
            return _timed(pieces, _joined([words for words, *_ in pieces if words]), phones)
        last = first + len(piece)
        if 0 <= start <= end < math.inf:
            stretches.append((first, last, float(start), float(end)))
        elif not math.isnan(start + end):  # WhisperX leaves figures without times.
            raise InputError(f"{piece[:40]!r} can't last from {start:g} to {end:g} s")
    return TimedText(text, stretches, phones)


def _joined(pieces: Sequence[str]) -> str:
    """Joins pieces with spaces, but Chinese words with none, and Chinese lines with line ends."""
    gap = "" if statistics.mean(map(len, pieces)) < 4 else "\n"
    return re.sub("(?<=[一-鿿，。！？])\0|\0(?=[一-鿿])", gap, "\0".join(pieces)).replace("\0", " ")


def _json(text: str) -> TimedText:
    document = files.parse_json(text, "it")
    try:
        if isinstance(document, list):
            document = {"segments": document}
        document = document.get("alignment") or document
        if "character_start_times_seconds" in document:
            times = (document[f"character_{edge}_times_seconds"] for edge in ("start", "end"))
            letters = document["characters"]
            return _timed(list(zip(letters, *times, strict=True)), "".join(letters))
        parts = document.get("words") or document["segments"]
        pieces = [_piece(word) for part in parts for word in part.get("words") or [part]]
        whole = document.get("text") or "\n".join(part.get("text", "") for part in parts)
        phones = [
            (str(p), float(start), float(end)) for p, start, end in document.get("phones", ())
        ]
        return _timed(pieces, whole, phones)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        raise InputError(
            "it is not a transcript as Whisper or ElevenLabs writes one, which has 'segments' or "
            "'words' with a 'start' and an 'end' each, or an 'alignment' of 'characters'"
        ) from None


def _piece(fields: dict[str, Any]) -> Word:
    start, end = (math.nan if fields.get(e) is None else float(fields[e]) for e in ("start", "end"))
    return fields["word" if "word" in fields else "text"], start, end


def _table(text: str) -> TimedText:
    if (rows := tables.find_table(text, "it", "start", _COLUMNS)) is None:
        return TimedText(text)
    pieces = []
    for line, cells in rows:
        with located(f"line {line}"):
            if not cells.keys() >= {"text", "end"}:
                raise InputError("a row needs a 'start', an 'end', and a 'text' or a 'word'")
            start, end = (parse_time(tables.plain_number(cells[e])) for e in ("start", "end"))
        pieces.append((tables.as_written(cells["text"]), start, end))
    # Whisper's table is in milliseconds, and doesn't say so. Nobody takes 5 s over a letter.
    if sum(end - start for _, start, end in pieces) > 5 * sum(len(words) for words, *_ in pieces):
        pieces = [(words, start / 1000, end / 1000) for words, start, end in pieces]
    return _timed(pieces)


def _subtitles(text: str) -> TimedText:
    cues = sorted(subtitles.read_cues(text), key=lambda cue: cue.start)
    # Whisper times words by repeating their line, with each underlined in turn.
    lit = [(mark, cue) for cue in cues if (mark := _HIGHLIGHT.search(cue.marked))]
    pairs = itertools.pairwise(lit)
    if 4 * sum(a.words == b.words and m.start() < n.start() for (m, a), (n, b) in pairs) <= len(
        lit
    ):
        pieces = [piece for cue in cues for piece in _karaoke(cue)]
        return _timed(pieces, "\n".join(cue.words for cue in cues))
    # A line is new where the underline is back at its first word.
    lines = [
        c.words for mark, c in lit if not has_words(_BRACKETS.sub("", c.marked[: mark.start()]))
    ]
    return _timed([(subtitles.plain(m[2]), cue.start, cue.end) for m, cue in lit], "\n".join(lines))


def _karaoke(cue: subtitles.Subtitle) -> list[Word]:
    """Returns the syllables that SubStation's karaoke tags time, or else the whole line."""
    _, *parts = _KARAOKE.split(cue.marked)
    edges = list(itertools.accumulate((int(n) / 100 for n in parts[::2]), initial=cue.start))
    sung = zip(map(subtitles.plain, parts[1::2]), edges, edges[1:], strict=False)
    return list(sung) or [(cue.words, cue.start, cue.end)]


def _lrc(text: str) -> TimedText:
    offset = re.search(r"\[offset: *([+-]?\d{1,9}) *\]", text, re.IGNORECASE)
    early = int(offset[1]) / 1000 if offset else 0

    def seconds(stamp: str) -> float:
        minutes, rest = stamp.split(":", 1)
        return max(60 * int(minutes) + float(re.sub("[:,]", ".", rest)) - early, 0)

    lines = []
    for match in re.finditer(r"^[^\S\n]*((?:\[\d[\d:.,]*\] ?)+)(.*)", text, re.MULTILINE):
        first, *rest = re.split(_LRC_TIME, match[2].rstrip())
        inner = list(zip(map(seconds, rest[::2]), rest[1::2], strict=True))
        # A chorus is written once, after each of its times.
        lines += [[(seconds(stamp), first), *inner] for stamp in re.findall(_LRC_TIME, match[1])]
    if not lines:
        raise InputError("there is no line with a time, like [00:01.50] Hello")
    lines.sort(key=lambda line: line[0][0])

    # LRC gives only starts. What ends a line gets the usual time for its length.
    stamped = [(*piece, piece is line[-1]) for line in lines for piece in line]
    ends = [start for start, *_ in stamped[1:]] + [math.inf]
    said = [(*piece, end) for piece, end in zip(stamped, ends, strict=True) if piece[1].strip()]
    paces = [(end - start) / len(words.strip()) for start, words, _, end in said[:-1]]
    pace = 1.2 * statistics.median(paces or [0.2])
    pieces = [
        (words, start, max(start, min(end, start + pace * len(words.strip())) if is_last else end))
        for start, words, is_last, end in said
    ]
    return _timed(pieces, "\n".join("".join(words for _, words in line) for line in lines))


def _textgrid(path: Path) -> TimedText:
    with needs_extra("transcript"):
        from praatio import textgrid
    try:
        grid = textgrid.openTextgrid(str(path), False, "silence", duplicateNamesMode="rename")
    except Exception as error:  # Its parser lets any of Python's errors through.
        raise InputError(f"it is not a TextGrid as Praat saves one in text: {error}") from None
    tiers = [tier for tier in grid.tiers if isinstance(tier, textgrid.IntervalTier)]

    def intervals(chosen: list[Any]) -> list[Word]:
        entries = sorted(entry for tier in chosen for entry in tier.entries)
        return [(label, start, end) for start, end, label in entries if not _PAUSE.fullmatch(label)]

    phones = [tier for tier in tiers if "phone" in tier.name.lower()]
    words = [tier for tier in tiers if "word" in tier.name.lower()]
    others = [tier for tier in tiers if tier not in phones]
    return _timed(intervals(words or others[:1]), phones=intervals(phones))


_READERS: dict[str, Callable[[str], TimedText]] = {
    **dict.fromkeys(subtitles.SUFFIXES, _subtitles),
    ".json": _json,
    ".lrc": _lrc,
    ".tsv": _table,
    ".csv": _table,
}
SUFFIXES = (".txt", ".lab", *_READERS, ".textgrid")
