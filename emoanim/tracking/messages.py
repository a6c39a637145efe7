"""What a worker and its tracking process say to each other, one JSON line at a time."""

import hashlib
from collections.abc import Callable

from emoanim import storage
from emoanim.audio.channels import USUAL, Selection
from emoanim.schema import Struct
from emoanim.tracking import livelink, track
from emoanim.tracking.video import MediaInfo


class ClipSource(Struct, frozen=True):
    """A video, or a file of curves with the file that holds its `sound`."""

    location: str
    sound: str | None = None
    selection: Selection = USUAL

    def fingerprint(self, on_progress: Callable[[], None] = lambda: None) -> str:
        """Returns the clip's key in the cache, which changes with its content or the tracker."""
        parts = [storage.fingerprint(p, on_progress) for p in (self.location, self.sound) if p]
        if self.sound:
            parts.append(f"take {livelink.READER_VERSION}")
        return hashlib.sha256(f"{track.TRACKER_VERSION} {parts}".encode()).hexdigest()[:32]


class Inspect(Struct, frozen=True, tag=True):
    source: ClipSource
    cache: str
    last_fingerprint: str = ""  # By it, the cache can stand in for a file that has gone.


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
