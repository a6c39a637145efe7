"""A list of things to animate: a folder of sounds, or a table."""

import dataclasses
import os
import re
import warnings
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from emoanim import files, tables
from emoanim.audio.media import SOUND_SUFFIXES
from emoanim.errors import InputError, InputWarning
from emoanim.export.formats import FORMATS
from emoanim.face.poses import load_poses
from emoanim.inference.transcript import SUFFIXES
from emoanim.timeline.cues import has_tags
from emoanim.timeline.reading import READERS, Typed
from emoanim.timeline.transcripts import is_transcript
from emoanim.timeline.vocabulary import Vocabulary

_COLUMNS = {
    **dict.fromkeys(("audio", "sound", "path", "file", "audiofile", "input"), "audio"),
    **dict.fromkeys(("text", "script"), "text"),
    **dict.fromkeys(("emotions", "emotion", "timeline"), "emotions"),
    **dict.fromkeys(("output", "out", "name"), "output"),
    "seed": "seed",
    "transcript": "transcript",
    # A plain "track" or "channel" often means an album's or a broadcaster's.
    "audiotrack": "audio_track",
    "audiochannel": "audio_channel",
}


@dataclasses.dataclass(frozen=True)
class BatchItem:
    place: str  # For messages.
    name: str
    audio: Path | None = None
    text: str = ""
    timeline: Path | str | None = None
    fault: str = ""
    is_named: bool = False  # By the user, and not after its sound.
    is_tagged: bool = False  # Its text has emotions in brackets.
    transcript: Path | str | None = None
    track: str = ""
    channel: str = ""
    seed: str = ""

    @property
    def files(self) -> list[Path]:
        return [
            part for part in (self.audio, self.timeline, self.transcript) if isinstance(part, Path)
        ]

    @property
    def has_emotions(self) -> bool:
        return bool(self.timeline) or self.is_tagged

    def source(self) -> Path | str:
        if self.fault or bool(self.audio) == bool(self.text):
            raise InputError(self.fault or "a job needs either audio or text")
        return self.audio or self.text

    def chosen_seed(self, common: int | None) -> int:
        """Returns the table's seed, or else the `common` one, or else a hash of the item's name."""
        if not self.seed:
            return zlib.crc32(self.name.encode(errors="replace")) if common is None else common
        # Spreadsheets may write a whole number as 7.0 or 7,00.
        if not (number := re.fullmatch(r"(\d{1,19})([.,]0{1,2})?", self.seed)):
            raise InputError(
                f"the seed must be a whole number of 0 or more, not {self.seed[:40]!r}"
            )
        return int(number[1])

    def outputs(self, folder: Path, endings: Sequence[str]) -> list[Path]:
        """Returns the files to write. A name that has a format's ending gets only that format."""
        name = PurePosixPath(self.name.replace("\\", "/"))
        if name.is_absolute() or ".." in name.parts or not name.name:
            raise InputError(f"the output {self.name!r} must lie inside {folder}")
        has_ending = self.is_named and self.name.lower().endswith(tuple(FORMATS))
        return [folder / f"{name}{ending}" for ending in ([""] if has_ending else endings)]


def read_jobs(path: Path, vocabulary: Vocabulary | None = None) -> list[BatchItem]:
    """Lists the jobs. `vocabulary` is the model's, and by default that of the shipped poses."""
    vocabulary = vocabulary or Vocabulary(load_poses().synonyms)
    jobs = _in_folder(path, vocabulary) if path.is_dir() else _in_table(path, vocabulary)
    if not jobs:
        raise InputError(f"found no jobs in {path}. Sounds end in {', '.join(SOUND_SUFFIXES)}.")
    return jobs


def _in_folder(folder: Path, vocabulary: Vocabulary) -> list[BatchItem]:
    paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    timelines: dict[str, list[Path]] = {}
    for path in (path for path in paths if path.suffix.lower() in READERS):
        timelines.setdefault(path.stem.removesuffix(".timeline"), []).append(path)
    jobs = []
    for sound in (path for path in paths if path.suffix.lower() in SOUND_SUFFIXES):
        found = timelines.get(sound.stem, [])
        transcripts = [p for p in found if p.stem == sound.stem and is_transcript(p, vocabulary)]
        beside = [path for path in found if path not in transcripts]
        fault = "it has more than one timeline beside it" if beside[1:] else ""
        timeline = next(iter(beside), None)
        # The tables of speech recognisers aren't read. Plain text comes before subtitles.
        readable = (p for end in SUFFIXES for p in transcripts if p.suffix.lower() == end)
        words = next(readable, None)
        jobs.append(BatchItem(sound.name, sound.stem, sound, "", timeline, fault, transcript=words))
    return jobs


def _in_table(path: Path, vocabulary: Vocabulary) -> list[BatchItem]:
    text = files.read_text(path)
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, as CSV UTF-8).")
    rows = tables.find_table(text, str(path), "text", _COLUMNS)
    rows = rows or tables.read_table(text, str(path), "audio", _COLUMNS)
    for column in sorted({"track", "channel"} & {name for row in rows for name in row.cells}):
        note = f"{path}: the column {column!r} isn't used. To choose one, call it audio_{column}."
        warnings.warn(note, InputWarning, stacklevel=3)
    jobs = []
    for line, cells in rows:
        audio, emotions = (cells.get(name, "") for name in ("audio", "emotions"))
        sound, beside = (path.parent / cell.replace("\\", "/") for cell in (audio, emotions))
        is_file = beside.suffix.lower() in READERS or os.path.isfile(beside)  # noqa: PTH113
        name = cells.get("output") or (sound.stem if audio else f"line{line}")
        timeline = beside if is_file else emotions or None
        source = sound if audio else None, cells.get("text", "")
        is_named, is_tagged = bool(cells.get("output")), has_tags(source[1], vocabulary)
        jobs.append(
            BatchItem(
                f"line {line}",
                name,
                *source,
                timeline,
                is_named=is_named,
                is_tagged=is_tagged,
                transcript=_transcript(cells.get("transcript", ""), path.parent) if audio else None,
                track=cells.get("audio_track", ""),
                channel=cells.get("audio_channel", ""),
                seed=cells.get("seed", ""),
            )
        )
    return jobs


def _transcript(cell: str, folder: Path) -> Path | str | None:
    if cell.lower().endswith(SUFFIXES):
        return folder / cell.replace("\\", "/")
    return Typed(cell) if cell else None
