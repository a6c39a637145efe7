"""Telling a transcript of a sound's words from a timeline that has a mistake in it."""

import re
import warnings
from pathlib import Path

from emoanim import files
from emoanim.errors import InputError
from emoanim.timeline import cues, subtitles
from emoanim.timeline.reading import open_timeline
from emoanim.timeline.vocabulary import Vocabulary

_WORDS_JUDGED = 200


def is_transcript(path: Path, vocabulary: Vocabulary) -> bool:
    """Tells whether a file is a transcript, and not a timeline."""
    try:
        return _looks_like_speech(path, vocabulary) and not _is_timeline(path, vocabulary)
    except InputError:
        return False  # Reading it as a timeline will name the fault.


def _looks_like_speech(path: Path, vocabulary: Vocabulary) -> bool:
    suffix = path.suffix.lower()
    # A transcript in JSON may be larger than any timeline, and its start is enough.
    is_json = suffix == ".json"
    text = files.read_bytes(path, 300).decode("latin-1") if is_json else files.read_text(path)
    if suffix in subtitles.SUFFIXES:
        text = "\n".join(cue.words for cue in subtitles.read_cues(text))
        return not cues.mentions_tags(text, vocabulary) and _is_prose(text, vocabulary)
    if suffix == ".txt":
        return _is_prose(cues.without_brackets(re.sub(r"#.*", "", text)), vocabulary)
    fields = r"\b(text|words?|segments|characters|audio_base64)\b"  # Of recognisers and voices.
    return bool(re.search(fields, text[:300])) and not re.search(r"\bemotions?\b", text[:300], re.I)


def _is_prose(text: str, vocabulary: Vocabulary) -> bool:
    """Tells whether fewer than half of the words are times, emotions or cues."""
    words = vocabulary.phrases(re.findall(r"[^\s,;+]+", text)[:_WORDS_JUDGED])
    fitting = [
        w
        for w in words
        if re.search(r"\d", w) or vocabulary.meaning(w) or vocabulary.nearest(w[:40].rstrip("."))
    ]
    return 2 * len(fitting) < len(words)


def _is_timeline(path: Path, vocabulary: Vocabulary) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            open_timeline(path, vocabulary)
    except InputError:
        return False
    return True
