"""Timing a script against recorded speech: its words, its phones and its tags."""

import bisect
import dataclasses
import itertools
import os
import re
import threading
import warnings
from pathlib import Path

import numpy as np

from emoanim import files, processes
from emoanim.audio import alignment, pronouncing
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.decode import Sound
from emoanim.audio.phones import Phone
from emoanim.errors import InputError, InputWarning, TranscriptError, located, require
from emoanim.timeline import cues, subtitles
from emoanim.timeline.reading import Typed
from emoanim.timeline.script import Script, read_script
from emoanim.timeline.spans import Span
from emoanim.timeline.vocabulary import Vocabulary

SUFFIXES = (".txt", ".lab", *subtitles.SUFFIXES)
MAX_SECONDS = 1800
# The aligner scores right words at about -12, or -20 in noise, and wrong ones at about -30.
_POOR_FIT = -25


@dataclasses.dataclass(frozen=True)
class Aligned:
    words: list[tuple[str, float, float]] = dataclasses.field(default_factory=list)
    phones: list[Phone] = dataclasses.field(default_factory=list)
    sure_phones: list[Phone] = dataclasses.field(default_factory=list)  # These may shape the lips.
    spans: list[Span] = dataclasses.field(default_factory=list)


def read_transcript(transcript: files.PathLike, vocabulary: Vocabulary) -> Script:
    """Reads a script from the words themselves, a text file or subtitles."""
    try:
        if isinstance(transcript, str) and not _names_a_file(transcript):
            return _script(transcript, vocabulary)
        text = files.read_text(Path(transcript))
        with located(transcript):
            if Path(transcript).suffix.lower() in subtitles.SUFFIXES:
                text = " ".join(cue.words for cue in subtitles.read_cues(text))
                text = text.translate(str.maketrans("()", "[]"))
            return _script(text, vocabulary)
    except InputError as error:
        raise TranscriptError(str(error)) from None


def align_script(script: Script, sound: Sound) -> Aligned:
    if sound.seconds > MAX_SECONDS:
        raise TranscriptError(
            f"with a transcript, a sound may last {MAX_SECONDS // 60} minutes at most"
        )
    written = pronouncing.written_words(script.words)
    said = [(i, word) for i, match in enumerate(written) for word in pronouncing.said(match[0])]
    samples = np.concatenate([np.zeros(0, np.float32), *sound.chunks(SAMPLE_RATE)])
    audio = (samples * (30_000 / max(np.abs(samples).max(initial=0), 1e-4))).astype(np.int16)
    plain = [word for _, word in said]
    timed = processes.call(_aligner(), alignment.align_words, audio, plain)
    unknown = processes.call(_aligner(), alignment.unknown, plain)
    spoken = [part for part in timed if part.number is not None]
    if not spoken:
        raise TranscriptError(
            "the transcript doesn't fit the sound. It must be all that is said, in English."
        )
    sure = [
        part.fit > _POOR_FIT and word not in unknown
        for part, word in zip(spoken, plain, strict=True)
    ]
    if 2 * sum(part.fit > _POOR_FIT for part in spoken) < len(spoken):
        note = "the transcript fits the sound poorly. Check that it is what is said, in English."
        warnings.warn(note, InputWarning, stacklevel=4)
        sure = [False] * len(spoken)

    words, places = [], []
    for index, group in itertools.groupby(zip(said, spoken, strict=True), lambda pair: pair[0][0]):
        parts = [part for _, part in group]
        words.append((written[index][0], parts[0].phones[0][1], parts[-1].phones[-1][2]))
        places.append(written[index].end())
    # A tag starts with the word after it. One that opens the script starts with the sound.
    starts = [0.0, *(start for _, start, _ in words[1:]), words[-1][2]]
    tagged = [starts[bisect.bisect_right(places, before)] for before, _ in script.tags]
    return Aligned(
        words,
        [phone for part in timed for phone in part.phones],
        [phone for part in itertools.compress(spoken, sure) for phone in part.phones],
        script.spans(tagged, float(sound.seconds)),
    )


def _aligner() -> str:
    """Names a child process for this thread alone, since pocketsphinx does one job at a time."""
    return f"aligner {threading.get_ident()}"


def _names_a_file(text: str) -> bool:
    looks_so = text.lower().endswith(SUFFIXES) or re.fullmatch(r"\S+\.[A-Za-z]{2,5}|\S*/\S*", text)
    return not isinstance(text, Typed) and (os.path.isfile(text) or bool(looks_so))  # noqa: PTH113


def _script(text: str, vocabulary: Vocabulary) -> Script:
    script = read_script(cues.without_asides(text, vocabulary), vocabulary)
    require("transcript", "pocketsphinx")
    words = [
        word
        for match in pronouncing.written_words(script.words)
        for word in pronouncing.said(match[0])
    ]
    foreign = sum(len(word) for word in words if not word.isascii())
    missing = processes.call(_aligner(), alignment.unknown, words)
    unknown = sum(word in missing for word in words)
    # A few unknown words are allowed, since a short line may be all names.
    if 4 * foreign > sum(map(len, words)) or (unknown >= 4 and 5 * unknown > 2 * len(words)):
        raise InputError(
            "only an English transcript can be aligned, and this one seems not to be. "
            "Leave it out, since the lips need none, and give the emotions as a timeline."
        )
    return script
