"""`emoanim.json`, which indexes every record. It is written last, and marks a data set whole."""

from emoanim.schema import Struct

FORMAT_VERSION = 1
FILE_NAME = "emoanim.json"
SPLITS = ("train", "validation", "test")


class IndexEntry(Struct, frozen=True):
    offset: int  # Of the record's frame in its shard.
    size: int
    path: str
    speaker: str
    seconds: float
    emotion_seconds: dict[str, float]


class Shard(Struct, frozen=True):
    name: str
    records: list[IndexEntry]


class Manifest(Struct, frozen=True):
    version: int
    classes: tuple[str, ...]  # The recogniser's, in the order of each record's probabilities.
    has_crops: bool
    splits: dict[str, list[Shard]]
