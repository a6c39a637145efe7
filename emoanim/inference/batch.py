"""The jobs of `emoanim batch`, read from a folder of sounds or from a table."""

import dataclasses
import io
import itertools
import os
import warnings
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from emoanim import files, tables
from emoanim.audio.media import SOUND_SUFFIXES
from emoanim.errors import InputError, InputWarning, located
from emoanim.export.formats import FORMATS
from emoanim.export.staging import OPTIONS, names_file
from emoanim.face.poses import load_poses
from emoanim.inference.transcript import SUFFIXES
from emoanim.timeline.cues import has_tags, split_script, without_asides
from emoanim.timeline.reading import READERS, Typed
from emoanim.timeline.script import names_a_script
from emoanim.timeline.text import read_entries
from emoanim.timeline.transcripts import is_transcript
from emoanim.timeline.vocabulary import Vocabulary

_COLUMNS = {
    **dict.fromkeys(("audio", "sound", "path", "file", "audiofile", "input"), "audio"),
    **dict.fromkeys(("text", "script"), "text"),
    **dict.fromkeys(("emotions", "emotion", "timeline", "mood", "情绪"), "emotions"),
    **dict.fromkeys(("output", "out", "name"), "output"),
    "seed": "seed",
    **{"voice": "voice", "音色": "voice", "speed": "speed", "语速": "speed"},
    "transcript": "transcript",
    "audiotrack": "audio_track",
    "audiochannel": "audio_channel",
    **{tables.folded(name): name for name in OPTIONS},
    **{"背景": "background", "音乐": "music", "bgm": "music", "字幕": "subtitles"},
}
_SWITCH = {
    **dict.fromkeys(("yes", "y", "true", "on", "1", "x", "是"), True),
    **dict.fromkeys(("no", "n", "false", "off", "0", "否"), False),
}
_NONE = "none"  # In place of a file that a flag gives to the other rows.
# A plain "track" or "channel" often means an album's or a broadcaster's.
_AMBIGUOUS = ("track", "channel")


@dataclasses.dataclass(frozen=True)
class BatchItem:
    place: str  # For messages.
    name: str
    audio: Path | None = None
    text: str = ""
    timeline: Path | str | None = None
    fault: str = ""
    is_named: bool = False  # The user chose `name`, so it may end in a format.
    is_tagged: bool = False  # Its text has emotions in brackets.
    transcript: Path | str | None = None
    track: str = ""
    channel: str = ""
    seed: str = ""
    voice: str = ""
    speed: str = ""
    script: Path | None = None  # The file that `text` came from.
    cells: Mapping[str, Path | str] = dataclasses.field(default_factory=dict)  # Of `OPTIONS`.

    @property
    def files(self) -> list[Path]:
        parts = self.audio, self.timeline, self.transcript, self.script, *self.cells.values()
        return [part for part in parts if isinstance(part, Path)]

    @property
    def has_emotions(self) -> bool:
        return bool(self.timeline) or self.is_tagged

    def source(self) -> Path | str:
        if self.fault or bool(self.audio) == bool(self.text):
            raise InputError(self.fault or "a job needs either audio or text")
        if self.text and (self.transcript or self.track or self.channel):
            raise InputError("a transcript, a track and a channel are for audio, and not for text")
        return self.audio or self.text

    def without_transcript(self, vocabulary: Vocabulary) -> "BatchItem":
        """Returns the job to run when its transcript can't be aligned, keeping what its tags ask.

        A tag among the words can't be timed without the alignment, so it fails the job.
        """
        words = self.transcript or ""
        text = files.read_text(words) if isinstance(words, Path) else words
        tags = split_script(without_asides(text, vocabulary), vocabulary)[1]
        if tags and (self.timeline or any(before for before, _ in tags)):
            raise InputError("its tags would be lost without it")
        timeline = Typed("+".join(tag for _, tag in tags)) if tags else self.timeline
        return dataclasses.replace(self, transcript=None, timeline=timeline)

    def chosen_seed(self, common: int | None) -> int:
        """Returns the table's seed, or else the `common` one, or else a hash of the item's name."""
        if not self.seed:
            return zlib.crc32(self.name.encode(errors="replace")) if common is None else common
        if (number := tables.whole_number(self.seed)) is None:
            raise InputError(
                f"the seed must be a whole number of 0 or more, not {self.seed[:40]!r}"
            )
        return number

    def chosen_speed(self) -> float | None:
        try:
            return float(self.speed.replace(",", ".").strip("xX\u00d7倍")) if self.speed else None
        except ValueError:
            raise InputError(f"the speed must be like 1.2, not {self.speed[:40]!r}") from None

    def options(self) -> dict[str, Any]:
        """Returns what its row says of the character, the picture and the sound."""
        options: dict[str, Any] = dict(self.cells)
        for name, cell in self.cells.items():
            if OPTIONS[name].kind == "switch":
                if (word := str(cell).casefold()) not in _SWITCH:
                    raise InputError(f"the cell {name!r} must be yes or no, not {word[:40]!r}")
                options[name] = _SWITCH[word]
            elif OPTIONS[name].kind == "file" and cell == _NONE:
                options[name] = None
        return options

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
    sounds = [path for path in paths if path.suffix.lower() in SOUND_SUFFIXES]
    names = {name.casefold() for sound in sounds for name in (sound.stem, sound.name)}
    companions: dict[str, list[Path]] = {}
    for path in (path for path in paths if path.suffix.lower() in (*READERS, *SUFFIXES)):
        companions.setdefault(path.stem.casefold().removesuffix(".timeline"), []).append(path)
    if sounds and (strays := [found[0].name for n, found in companions.items() if n not in names]):
        note = f"these files have no sound of their name, and aren't used: {', '.join(strays[:8])}"
        warnings.warn(note, InputWarning, stacklevel=3)
    jobs = []
    for sound in sounds:
        found = [p for n in (sound.stem, sound.name) for p in companions.get(n.casefold(), [])]
        transcripts = [path for path in found if _holds_words(path, vocabulary)]
        beside = [path for path in found if path not in transcripts]
        fault = "it has more than one timeline beside it" if beside[1:] else ""
        timeline = next(iter(beside), None)
        # Of several transcripts, the one whose ending comes first in SUFFIXES is used.
        readable = (p for end in SUFFIXES for p in transcripts if p.suffix.lower() == end)
        words = next(readable, None)
        jobs.append(BatchItem(sound.name, sound.stem, sound, "", timeline, fault, transcript=words))
    return jobs


def _holds_words(path: Path, vocabulary: Vocabulary) -> bool:
    if path.suffix.lower() not in READERS:
        return True
    return not path.stem.endswith(".timeline") and is_transcript(path, vocabulary)


def _in_table(path: Path, vocabulary: Vocabulary) -> list[BatchItem]:
    text = files.read_text(path)
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, as CSV UTF-8).")
    rows = tables.find_table(text, str(path), "text", _COLUMNS)
    rows = rows or tables.read_table(text, str(path), "audio", _COLUMNS)
    for column in sorted(set(_AMBIGUOUS) & {name for row in rows for name in row.cells}):
        note = f"{path}: the column {column!r} isn't used. To choose one, call it audio_{column}."
        warnings.warn(note, InputWarning, stacklevel=3)
    with located(path):
        tables.check_columns((row.cells for row in rows), _COLUMNS | {c: c for c in _AMBIGUOUS})
    lines = io.StringIO(text, newline="").readlines()
    # If the header has spaces after its commas, a row's spaces say nothing about its cells.
    is_spaced = bool(rows) and ", " in "".join(lines[: rows[0].line - 1])
    jobs = []
    for line, cells in rows:
        fault = _split_cell(cells, lines[line - 1], is_spaced, vocabulary)
        job = _job(line, cells, path.parent, vocabulary)
        jobs.append(dataclasses.replace(job, fault=fault or job.fault))
    return jobs


def _job(line: int, cells: Mapping[str, str], folder: Path, vocabulary: Vocabulary) -> BatchItem:
    audio, emotions, text, transcript = (
        cells.get(name, "") for name in ("audio", "emotions", "text", "transcript")
    )
    if audio and not transcript:  # The text beside a recording is what it says.
        text, transcript = "", text
    script, fault = folder / text.replace("\\", "/") if names_a_script(text) else None, ""
    try:
        text = files.read_text(script) if script else text
    except InputError as error:
        fault = str(error)
    sound, beside = (folder / cell.replace("\\", "/") for cell in (audio, emotions))
    is_file = beside.suffix.lower() in READERS or os.path.isfile(beside)  # noqa: PTH113
    return BatchItem(
        f"line {line}",
        cells.get("output") or (sound.stem if audio else f"line{line}"),
        sound if audio else None,
        text,
        beside if is_file else emotions or None,
        fault,
        is_named=bool(cells.get("output")),
        is_tagged=has_tags(text, vocabulary),
        transcript=_transcript(transcript, folder),
        track=cells.get("audio_track", ""),
        channel=cells.get("audio_channel", ""),
        seed=cells.get("seed", ""),
        voice=cells.get("voice", ""),
        speed=cells.get("speed", ""),
        script=script,
        cells={name: _option(name, cells[name], folder) for name in OPTIONS if cells.get(name)},
    )


def _option(name: str, cell: str, folder: Path) -> Path | str:
    if cell.casefold() == _NONE:
        return _NONE
    return folder / cell.replace("\\", "/") if names_file(OPTIONS[name].kind, cell) else cell


def _split_cell(
    cells: Mapping[str, str], line: str, is_spaced: bool, vocabulary: Vocabulary
) -> str:
    """Returns a message if a comma with no quotation marks seems to have cut a cell in two."""
    for (column, cell), (_, following) in itertools.pairwise(cells.items()):
        if column not in ("text", "transcript", "emotions") or not (cell and following):
            continue
        typed = f"{cell}, {following}"
        has_space = not is_spaced and typed in line and f", {typed}" not in line
        has_comma = typed in line or f"{cell},{following}" in line
        goes_on = has_comma and column == "emotions" and _goes_on(cell, following, vocabulary)
        if has_space or goes_on:
            return (
                f"the comma in {typed[-80:]!r} ends the cell {column!r}. If that is one cell, "
                "put quotation marks around it. If not, put them around its first part."
            )
    return ""


def _goes_on(timeline: str, cell: str, vocabulary: Vocabulary) -> bool:
    """Tells whether `cell` reads as more of `timeline`, and not as a name like "sad" or "sad2"."""
    try:
        first, rest = read_entries(timeline, vocabulary), read_entries(cell, vocabulary)
    except InputError:
        return False
    if not first or not rest or (first[-1].length is None) != (rest[0].length is None):
        return False
    if first[-1].length is not None:
        return " " in cell
    return not rest[0].strengths.keys() <= {name for entry in first for name in entry.strengths}


def _transcript(cell: str, folder: Path) -> Path | str | None:
    if cell.lower().endswith(SUFFIXES):
        return folder / cell.replace("\\", "/")
    return Typed(cell) if cell else None
