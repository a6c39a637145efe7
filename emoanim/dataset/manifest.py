"""`emoanim.json`, which indexes every record. It is written last, and marks a data set whole."""

import contextlib

import msgspec

from emoanim import schema, storage
from emoanim.errors import InputError
from emoanim.schema import Struct

FORMAT_VERSION = 3
FILE_NAME = "emoanim.json"
SPLITS = ("train", "validation", "test")
STAGING = ".staging"  # A folder that is there while the data set is being made.


class Measures(Struct, frozen=True, omit_defaults=True):
    """What preprocessing measured in a record. The names are columns of `segments.csv`."""

    sync: float | None = None  # How well lips and sound agree, from 0 to 1.
    confidence: float | None = None  # The recogniser's probability of the labels.
    face_pixels: float | None = None  # Across the outer corners of the eyes.
    yaw: float | None = None  # The head's median turn to either side, in degrees.
    pitch: float | None = None  # The same, up or down.
    mouth_hidden: float | None = None  # The share of the time.
    snr_db: float | None = None  # How far the speech stands above the sound in its pauses.
    music: float | None = None  # From 0 to 1.
    language: str | None = None  # Whisper's code for it, such as "zh".


class IndexEntry(Struct, frozen=True):
    offset: int  # Of the record's frame in its shard.
    size: int
    path: str
    speaker: str
    seconds: float
    emotion_seconds: dict[str, float]
    sound: str = ""  # A digest of its audio, by which it is known in other data sets.
    start: float = 0.0  # Seconds into its clip.
    measures: Measures = Measures()
    header_size: int = 0  # 0 for a record from an earlier release, which has no header.
    checksum: int = 0  # Of the header, which holds those of all the record's other bytes.


class Shard(Struct, frozen=True):
    name: str
    records: list[IndexEntry]
    revision: int = 0  # That of the data set when this shard was last written.


class Snapshot(Struct, frozen=True):
    """A data set as it once was. It grows only by shards at the ends of its splits."""

    revision: int = 0
    shard_counts: dict[str, int] | None = None  # By split. None is those of that revision or less.


class Manifest(Struct, frozen=True, omit_defaults=True):
    version: int
    classes: tuple[str, ...]  # The recogniser's, in the order of each record's probabilities.
    has_crops: bool
    splits: dict[str, list[Shard]]
    probe: str = ""  # Only for labelled speech: the digest of the probe that its hints are from.
    revision: int = 0  # It rises by one whenever records are added, changed or removed.

    def entries(self) -> list[tuple[str, IndexEntry]]:
        """Lists every record, each with its split."""
        return [
            (split, entry)
            for split, shards in self.splits.items()
            for shard in shards
            for entry in shard.records
        ]


def read(location: str) -> Manifest:
    marker = storage.join(location, FILE_NAME)
    try:
        data = storage.read(marker)
    except OSError:
        if not storage.is_remote(location) and not storage.exists(location):
            raise InputError(f"the data set {location} does not exist") from None
        raise InputError(
            f"{location} is not a whole data set: its {FILE_NAME} can't be read. "
            "If preprocessing was interrupted, run it again."
        ) from None
    # Straight into structs, a large index takes a third of the memory. `parse_json` names faults.
    with contextlib.suppress(msgspec.DecodeError):
        if (index := msgspec.json.decode(data, type=Manifest)).version <= FORMAT_VERSION:
            return index
    return schema.parse_json(data, Manifest, FORMAT_VERSION, marker)


def read_if_whole(location: str) -> Manifest | None:
    """Returns None where there is no index, or only a damaged one."""
    try:
        return read(location)
    except InputError:
        return None


def check_present(location: str) -> None:
    """Refuses a mistyped folder before the slow imports. Only `read` asks an object store."""
    if not storage.is_remote(location) and not storage.exists(storage.join(location, FILE_NAME)):
        read(location)
