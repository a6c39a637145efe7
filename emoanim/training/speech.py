"""Speech with no video, labelled by a trained model and by its phones, where they are known."""

import dataclasses
import functools
import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float
from tqdm import tqdm

from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE
from emoanim.audio.decode import Samples, in_pieces, open_sound
from emoanim.audio.media import SOUND_SUFFIXES
from emoanim.dataset.record import Record, index_entry
from emoanim.errors import InputError
from emoanim.face import framing, landmarks, mouth, shapes, visemes
from emoanim.inference.animator import Animator
from emoanim.inference.style import BARE
from emoanim.tables import read_timed_rows
from emoanim.timeline.spans import Span
from emoanim.timeline.vocabulary import NEUTRAL
from emoanim.training.hints import Hinter

_PIECE_SECONDS = 20
# What aligners write. Read letter by letter as the IPA, "sp" would shut the lips and IY round them.
_PAUSES = ("sil", "sp", "spn", "pau")
_ARPABET = re.compile(r"[a-z]{2}[012]|[aeiu]h|[aeio]y")
MAX_HOURS = 20  # It is held in memory, at about 150 MB an hour.
_progress = functools.partial(tqdm, leave=False, unit="file", disable=None)


@dataclasses.dataclass(frozen=True, eq=False)
class TaughtRecord(Record):
    hints: Float[np.ndarray, "frames hints"] | None = None


class TaughtSpeech:
    """Neutral records, like a data set's split. Each file is a speaker."""

    def __init__(self, records: Sequence[TaughtRecord]) -> None:
        self._records = records
        self.entries = [index_entry(record) for record in records]

    def __getitem__(self, index: int) -> Record:
        return self._records[index]


def taught_speech(
    inputs: Sequence[Path], teacher: Animator, is_hinted: bool = False
) -> list[TaughtSpeech]:
    """A source for each file or folder."""
    if teacher.output == "landmarks":
        raise InputError("the teacher must give weights, and this one gives landmarks")
    groups = [_sound_files(name) for name in inputs]
    # They go into the run's digest, so they mustn't depend on where the folder lies.
    names = {
        path: Path(given.resolve().name, path.relative_to(given)).as_posix()
        for given, group in zip(inputs, groups, strict=True)
        for path in group
    }
    sounds = {path: open_sound(path) for path in names}
    hours = sum(sound.seconds for sound in sounds.values()) / 3600
    if hours > MAX_HOURS:
        raise InputError(f"--speech is longer than the limit of {MAX_HOURS} hours")
    phones = {path: _phones_beside(path) for path in sounds}
    logging.getLogger(__name__).info("labelling %.0f minutes of speech", hours * 60)
    records = {
        path: [
            _record(names[path], piece, number * _PIECE_SECONDS, teacher, phones[path])
            for number, piece in enumerate(
                in_pieces(sound.chunks(SAMPLE_RATE), _PIECE_SECONDS * SAMPLE_RATE)
            )
        ]
        for path, sound in _progress(sounds.items())
    }
    if is_hinted:
        hint = Hinter([record for pieces in records.values() for record in pieces])
        for pieces in _progress(records.values()):
            pieces[:] = [dataclasses.replace(record, hints=hint(record)) for record in pieces]
    return [TaughtSpeech([r for path in group for r in records[path]]) for group in groups]


def _sound_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if found := sorted(f for f in path.rglob("[!.]*") if f.suffix.lower() in SOUND_SUFFIXES):
        return found
    raise InputError(f"{path} holds no file ending in {', '.join(SOUND_SUFFIXES)}")


def _phones_beside(sound: Path) -> list[visemes.Phone]:
    table = sound.with_suffix(".phones.csv")
    if not table.exists():
        return []
    phones = [row for _, row in read_timed_rows(table, "phone") if row[0] not in _PAUSES]
    if spelt := next((phone for phone, _, _ in phones if _ARPABET.fullmatch(phone)), None):
        raise InputError(f"{table}: phones must be in the IPA, and {spelt.upper()!r} is ARPAbet")
    return phones


def _record(
    name: str, samples: Samples, start: float, teacher: Animator, phones: Sequence[visemes.Phone]
) -> TaughtRecord:
    animation = teacher.animate(samples, sample_rate=SAMPLE_RATE, fps=FRAME_RATE, style=BARE)
    weights = animation.values
    if phones:
        near = [p for p in phones if p[2] > start - 1 and p[1] < start + _PIECE_SECONDS + 1]
        weights = visemes.articulated(weights, start + animation.times, near)
    weights = weights.astype(np.float16)
    size = framing.CROP.pixels
    return TaughtRecord(
        path=name,
        speaker=name,
        known_emotion=NEUTRAL,
        start=0.0,
        audio_delay=0.0,
        audio=np.clip(samples * 32768, -32768, 32767).astype(np.int16),
        times=animation.times,
        valid=np.ones(len(weights), bool),
        weights=weights,
        scores=weights,
        lip_gap=mouth.lip_gap(weights),
        head=np.zeros((len(weights), 3), np.float16),
        landmarks=np.zeros((0, landmarks.COUNT, 3)),
        rest_scores=shapes.vector({}),
        rest_landmarks=np.zeros((landmarks.COUNT, 3), np.float16),
        crops=np.zeros((0, size, size, 3), np.uint8),
        crop_landmarks=np.zeros((0, landmarks.COUNT, 2)),
        probabilities=np.zeros((0, 1)),
        spans=[Span(0.0, len(samples) / SAMPLE_RATE, {})],
    )
