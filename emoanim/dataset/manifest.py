"""`emoanim.json`, which indexes every record. It is written last, and marks a data set whole."""

from emoanim import schema, storage
from emoanim.errors import InputError
from emoanim.schema import Struct

FORMAT_VERSION = 2
VIDEO_VERSION = 1  # Version 2 adds only labelled speech.
FILE_NAME = "emoanim.json"
SPLITS = ("train", "validation", "test")
STAGING = ".staging"  # A folder that is there while the data set is being made.


class IndexEntry(Struct, frozen=True):
    offset: int  # Of the record's frame in its shard.
    size: int
    path: str
    speaker: str
    seconds: float
    emotion_seconds: dict[str, float]
    sound: str = ""  # A digest of its audio, by which it is known in other data sets.


class Shard(Struct, frozen=True):
    name: str
    records: list[IndexEntry]


class Manifest(Struct, frozen=True, omit_defaults=True):
    version: int
    classes: tuple[str, ...]  # The recogniser's, in the order of each record's probabilities.
    has_crops: bool
    splits: dict[str, list[Shard]]
    probe: str = ""  # Only for labelled speech: the digest of the probe that its hints are from.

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
