"""Speech with no video: which sound files there are, and the pieces that are labelled."""

import dataclasses
import itertools
import posixpath
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np
from jaxtyping import Int16

from emoanim import files, storage
from emoanim.audio import alignment
from emoanim.audio.channels import USUAL, Selection
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.decode import Samples, open_sound
from emoanim.audio.media import SOUND_SUFFIXES
from emoanim.audio.phones import Phone, parse_phones
from emoanim.corpus import corpus_csv
from emoanim.errors import InputError, InputWarning, located
from emoanim.schema import Struct
from emoanim.timeline.vocabulary import fold

PIECE_SECONDS = 20
LONGEST_SECONDS = 30  # Of a piece, and so of an utterance whose text is aligned.
_LONGEST_GAP_SECONDS = 1.0
_TABLES = (".csv", ".tsv")
_TRANSCRIPTS = (".txt", ".lab")
_COLUMNS = {"language": "language"} | dict.fromkeys(("text", "transcript", "sentence"), "text")
_ALIGNED = ("", "en", "eng", "english", "zh", "zho", "cmn", "chinese", "mandarin")


class Utterance(Struct, frozen=True):
    start: float = 0.0
    end: float | None = None  # None is the end of the file.
    text: str = ""  # In English or Mandarin.
    emotion: str = ""


class Recording(Struct, frozen=True):
    path: str  # It doesn't depend on where the corpus lies.
    location: str
    speaker: str
    split: str = "train"
    utterances: tuple[Utterance, ...] = (Utterance(),)
    selection: Selection = USUAL


@dataclasses.dataclass(frozen=True, eq=False)
class Piece:
    """Up to 30 s of a recording. The times of its utterances and phones count from its start."""

    recording: Recording
    start: float
    audio: Int16[np.ndarray, "samples"]
    utterances: list[Utterance]
    given_phones: list[Phone]

    @property
    def samples(self) -> Samples:
        return self.audio.astype(np.float32) / 32768

    def phones(self) -> list[Phone]:
        """Returns the phones of the table beside the sound, or else aligns each text."""
        return self.given_phones or [
            (phone, round(said.start + start, 3), round(said.start + end, 3))
            for said in self.utterances
            if said.text
            for phone, start, end in alignment.align(self.audio[_samples_of(said)], said.text)
        ]


def list_recordings(inputs: Sequence[str], reads_text: bool = True) -> list[Recording]:
    """Lists the recordings of inputs that are each a sound, a folder or a table of utterances."""
    return [
        recording
        for name in inputs
        for recording in (
            _from_table(name) if name.lower().endswith(_TABLES) else _from_files(name, reads_text)
        )
    ]


def pieces(recording: Recording) -> Iterator[Piece]:
    """Decodes a recording in pieces. Neighbouring utterances share one, and a long one is cut."""
    with tempfile.TemporaryDirectory() as folder, located(recording.path):
        sound = open_sound(_local(recording.location, folder), selection=recording.selection)
        phones = _phones_beside(recording.location)
        chunks, held, held_from = sound.chunks(SAMPLE_RATE), np.zeros(0, np.float32), 0
        for group in _groups(recording.utterances, float(sound.seconds)):
            start, end = group[0].start, max(said.end or 0 for said in group)
            first, last = round(start * SAMPLE_RATE), round(end * SAMPLE_RATE)
            while True:
                dropped = min(first - held_from, len(held))
                held, held_from = held[dropped:], held_from + dropped
                if held_from + len(held) >= last or (chunk := next(chunks, None)) is None:
                    break
                held = np.concatenate([held, chunk])
            if len(audio := np.clip(held[: last - first] * 32768, -32768, 32767)):
                inside = [
                    Utterance(u.start - start, (u.end or end) - start, u.text, u.emotion)
                    for u in group
                ]
                near = [(p, a - start, b - start) for p, a, b in phones if b > start and a < end]
                yield Piece(recording, start, audio.astype(np.int16), inside, near)


def phones_table(location: str) -> str:
    return posixpath.splitext(location)[0] + ".phones.csv"


def _from_files(name: str, reads_text: bool) -> Iterator[Recording]:
    top = storage.absolute(name)
    inner = sorted(storage.sizes_under(top), key=lambda path: path.split("/"))
    sounds = [
        path
        for path in inner
        if path.lower().endswith(SOUND_SUFFIXES) and not posixpath.basename(path).startswith(".")
    ]
    if not sounds and (inner or Path(top).is_dir()):
        raise InputError(f"{name} holds no file ending in {', '.join(SOUND_SUFFIXES)}")
    if not sounds and not storage.exists(top):
        raise InputError(f"{name} does not exist")
    for path in sounds or [""]:
        location = storage.join(top, path).rstrip("/")
        shown = posixpath.join(Path(top).resolve().name, path).rstrip("/")
        text = _text_beside(location) if reads_text else ""
        yield Recording(shown, location, shown, utterances=(Utterance(text=text),))


def _from_table(name: str) -> Iterator[Recording]:
    by_file: dict[Recording, list[Utterance]] = {}
    try:
        text = corpus_csv.read_text(name, name)
    except OSError as error:
        raise InputError(f"can't read {name}: {error.strerror}") from None
    for entry, (_, cells) in corpus_csv.parse_rows(text, storage.absolute(name), name, _COLUMNS):
        start, end = entry.extent.start, entry.extent.end
        is_aligned = fold(cells.get("language", "")).replace("_", "-").split("-")[0] in _ALIGNED
        said = Utterance(start, end, cells.get("text", "") * is_aligned, entry.emotion)
        speaker, split = entry.speaker or entry.path, entry.split or "train"
        whole = Recording(entry.path, entry.location, speaker, split, (), entry.selection)
        by_file.setdefault(whole, []).append(said)
    if not by_file:
        raise InputError(f"{name} lists no sound")
    for recording, utterances in by_file.items():
        in_order = tuple(sorted(utterances, key=lambda said: said.start))
        yield msgspec.structs.replace(recording, utterances=in_order)


def _groups(utterances: Sequence[Utterance], seconds: float) -> list[list[Utterance]]:
    """Groups utterances into pieces, in order of their starts, and gives each an end."""
    if (latest := utterances[-1].start) >= seconds:
        raise InputError(f"an utterance starts at {latest:g} s, and the sound ends at {seconds:g}")
    parts = itertools.chain(*(_cut(said, seconds) for said in utterances))
    groups: list[list[Utterance]] = []
    for said in sorted(parts, key=lambda said: said.start):
        is_near = groups and 0 <= said.start - (groups[-1][-1].end or 0) <= _LONGEST_GAP_SECONDS
        if (
            is_near
            and len(utterances) > 1
            and (said.end or 0) - groups[-1][0].start <= LONGEST_SECONDS
        ):
            groups[-1].append(said)
        else:
            groups.append([said])
    return groups


def _cut(said: Utterance, seconds: float) -> list[Utterance]:
    end = min(said.end or seconds, seconds)
    if said.text and end - said.start <= LONGEST_SECONDS:
        return [msgspec.structs.replace(said, end=end)]
    if said.text:
        note = f"text is aligned only to utterances of up to {LONGEST_SECONDS} s"
        warnings.warn(note, InputWarning, stacklevel=2)
    starts = np.arange(said.start, end, PIECE_SECONDS).tolist()
    return [Utterance(at, min(at + PIECE_SECONDS, end), "", said.emotion) for at in starts]


def _samples_of(said: Utterance) -> slice:
    return slice(round(said.start * SAMPLE_RATE), round((said.end or 0) * SAMPLE_RATE))


def _local(location: str, folder: str) -> Path:
    if not storage.is_remote(location):
        return Path(location)
    with storage.reading(location) as remote, Path(folder, "sound").open("wb") as copy:
        shutil.copyfileobj(remote, copy)
    return Path(folder, "sound")


def _read_text(location: str) -> str:
    return files.decode_text(storage.read(location), location)


def _text_beside(location: str) -> str:
    beside = (posixpath.splitext(location)[0] + suffix for suffix in _TRANSCRIPTS)
    return next(map(_read_text, filter(storage.exists, beside)), "")


def _phones_beside(location: str) -> list[Phone]:
    table = phones_table(location)
    return parse_phones(_read_text(table), table) if storage.exists(table) else []
