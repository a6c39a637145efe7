"""What a worker and its tracking process say to each other, one JSON line at a time."""

import hashlib
import math
from collections.abc import Callable
from pathlib import Path

from emoanim import storage
from emoanim.audio.channels import USUAL, Selection
from emoanim.schema import Struct
from emoanim.tracking import livelink
from emoanim.tracking.video import MediaInfo


class Extent(Struct, frozen=True):
    """A range of a file, in seconds from its first sound."""

    start: float = 0.0
    end: float | None = None  # None is the end of the file.

    def overlaps(self, other: "Extent") -> bool:
        return self.start < (other.end or math.inf) and other.start < (self.end or math.inf)


WHOLE = Extent()


class ClipSource(Struct, frozen=True, omit_defaults=True):
    """A video, or a file of curves with the file that holds its `sound`."""

    location: str
    sound: str | None = None
    selection: Selection = USUAL
    extent: Extent = WHOLE

    def stamp(self) -> str:
        """Returns what changes when a file is written, without reading it. "" means it has gone."""
        try:
            return " ".join(
                _stamp(location) for location in (self.location, self.sound) if location
            )
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return ""

    def fingerprint(self, on_progress: Callable[[], None] = lambda: None) -> str:
        """Returns a hash of the clip's content. Data sets store it, so its form mustn't change."""
        parts = [storage.fingerprint(p, on_progress) for p in (self.location, self.sound) if p]
        if self.sound:
            parts.append(f"take {livelink.READER_VERSION}")
        return hashlib.sha256(f"1 {parts}".encode()).hexdigest()[:32]


def _stamp(location: str) -> str:
    if storage.is_remote(location):
        return storage.fingerprint(location)[:16]
    status = Path(location).stat()
    return f"{status.st_size}-{status.st_mtime_ns}"


class Inspect(Struct, frozen=True, tag=True):
    source: ClipSource
    cache: str
    # A file with this stamp isn't hashed again, and the cache can stand in for one that has gone.
    last_fingerprint: str = ""
    last_stamp: str = ""


class TrackSegment(Struct, frozen=True, tag=True):
    source: ClipSource
    origin: float
    start: float
    end: float
    landmarker: str
    keep_crops: bool
    output: str
    selection: Selection = USUAL  # The probe's.


class Inspected(Struct, frozen=True, tag=True):
    fingerprint: str
    probe: MediaInfo
    stamp: str = ""


class Tracked(Struct, frozen=True, tag=True):
    pass


class Failed(Struct, frozen=True, tag=True):
    reason: str


class Stopped(Struct, frozen=True, tag=True):
    """The storage failed. That isn't the clip's fault, so the run stops and skips nothing."""

    reason: str
    may_pass: bool = False  # True for an outage, and False for a full disk.


class Request(Struct, frozen=True):
    task: Inspect | TrackSegment
    storage_flags: tuple[str, ...]


Reply = Inspected | Tracked | Failed | Stopped
