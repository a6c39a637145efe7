"""The slow stage: cutting clips into stretches, and tracking those that the cache lacks."""

import functools
import hashlib
import itertools
import math
import time

import msgspec
import numpy as np

from emoanim import storage
from emoanim.audio.channels import USUAL, Selection
from emoanim.corpus.job import Forgotten, PreprocessJob
from emoanim.corpus.review import FORGOTTEN, STRETCH_SECONDS, runs_over
from emoanim.corpus.sources import Clip
from emoanim.dataset.manifest import Measures
from emoanim.errors import InputError, RunError
from emoanim.labels.speaker_choice import Choice
from emoanim.schema import Struct
from emoanim.tracking import messages, occlusion, supervisor, track

SHORTEST_SECONDS = 0.5
LONGEST_SECONDS = 24 * 3600
WHOLE_FILE = Forgotten(0.0, float(LONGEST_SECONDS))
RETRY_PAUSES_SECONDS = (2.0, 10.0)


class Segment(Struct, frozen=True, omit_defaults=True):
    """A reference to a part of a clip: first a stretch to track, and then one turn within that.

    One with a `reason` was skipped. A turn's `clip` has a reviewer's edits to that turn applied.
    """

    clip: Clip
    reason: str = ""
    note: str = ""
    count: int = 1  # Of the clip's stretches.
    clip_seconds: float = 0.0
    origin: float = 0.0
    start: float = 0.0
    end: float = 0.0
    track: str = ""
    track_start: float = 0.0
    selection: Selection = USUAL  # Of its sound, as the probe settled it.
    fingerprint: str = ""  # Of the clip.
    stamp: str = ""
    choice: Choice | None = None
    measures: Measures = Measures()
    signature: bytes = b""  # Of its face and voice. Curves have none.
    speaker: str = ""
    has_settled_records: bool = False  # Whether its speaker has records that this run leaves alone.
    split: str = ""
    shard: str = ""

    @property
    def order(self) -> tuple[int, float]:
        return self.clip.number, self.start

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.clip.name} {self.start}".encode()).hexdigest()[:16]

    def skipped(self, reason: str) -> "Segment":
        return msgspec.structs.replace(self, reason=reason)

    def vouched_for(self, why: str) -> "Segment":
        """Returns the segment as one to keep, though its lips don't agree with its voice."""
        assert self.choice is not None
        choice = msgspec.structs.replace(self.choice, is_vouched_for=True)
        note = "; ".join(filter(None, [self.note, why]))
        return msgspec.structs.replace(self, choice=choice, note=note)

    def is_forgotten(self, job: PreprocessJob) -> bool:
        return any(
            min(part.end, self.end) - max(part.start, self.start) > 0.01
            for part in job.forgotten.get(self.fingerprint, ())
            if self.clip.source.selection.suffix not in part.spared
        )


def plan(clip: Clip, job: PreprocessJob) -> list[Segment]:
    """Cuts a clip into equal stretches, so that a long one spreads over the workers."""
    bare = msgspec.structs.replace(clip, reviewed=(), found=())
    if clip.reason:
        return [Segment(bare, clip.reason)]
    asked = messages.Inspect(clip.source, job.cache, clip.last_fingerprint, clip.last_stamp)
    if isinstance(reply := _ask(asked, job), messages.Failed):
        return [Segment(bare, reply.reason, stamp=clip.source.stamp())]
    assert isinstance(reply, messages.Inspected)
    probe, key, extent = reply.probe, reply.fingerprint, clip.source.extent
    whole = Segment(bare, selection=probe.selection, fingerprint=key, stamp=reply.stamp)
    last = min(extent.end or math.inf, probe.seconds)
    if WHOLE_FILE in job.forgotten.get(key, ()):
        return [whole.skipped(FORGOTTEN)]
    if extent.start >= probe.seconds > 0:
        return [whole.skipped(f"too short: the file ends at {probe.seconds:.1f} s, before start")]
    if last - extent.start < SHORTEST_SECONDS:
        return [whole.skipped(probe.note or f"too short: under {SHORTEST_SECONDS} s")]
    if last > LONGEST_SECONDS:
        return [whole.skipped("too long: its timestamps span more than the limit of 24 hours")]
    count = math.ceil((last - extent.start) / STRETCH_SECONDS)
    edges = np.linspace(extent.start, last, count + 1).round(3).tolist()
    landmarker = job.landmarker.rpartition("/")[2].partition(".")[0]
    stem = storage.join(job.cache, "tracks", key[:2], f"{key}-{landmarker}-{track.TRACKER_VERSION}")
    heard = probe.selection
    # The first track is the usual one, and has no suffix.
    stem += Selection(None if heard.track == 1 else heard.track, heard.channel).suffix
    overrun = "the timeline runs past the sound, and is cut" * runs_over(clip.timeline, edges[-1])
    note = "; ".join(filter(None, [probe.note, overrun]))
    found = clip.found if key == clip.last_fingerprint else ()  # Or it is another film by now.
    return [
        msgspec.structs.replace(
            whole,
            clip=msgspec.structs.replace(
                clip,
                reviewed=tuple(p for p in clip.reviewed if p.start < end and p.end > start),
                found=tuple(p for p in found if p.start < end and p.end > start),
            ),
            note=note,
            count=count,
            clip_seconds=edges[-1] - edges[0],
            origin=probe.origin,
            start=start,
            end=end,
            track=f"{stem}-{start}-{end}",
            track_start=start,
        )
        for start, end in itertools.pairwise(edges)
    ]


def ensure_tracked(segment: Segment, job: PreprocessJob) -> Segment:
    """Tracks a stretch unless the cache has it. A failure isn't cached, so a rerun tries again."""
    was_tracked = False
    if not segment.reason:
        # A track with crops serves a run without them too.
        with_crops, without = f"{segment.track}-crops.safetensors", f"{segment.track}.safetensors"
        choices = [with_crops] if job.keep_crops else [with_crops, without]
        cached = next(filter(_is_cached, choices), None)
        segment = msgspec.structs.replace(segment, track=cached or choices[-1])
        if cached is None:
            segment, was_tracked = _tracked(segment, job), True
    # The launcher lists these markers. Beam's counters don't work on every runner.
    state = "tracked" if was_tracked else "passed"
    marker = f"{segment.clip.number}_{segment.count}_{state}_{segment.digest}"
    storage.write(storage.join(job.progress, marker), b"")
    return segment


def load_track(segment: Segment) -> track.Track:
    """Returns the segment's part of its stretch's track."""
    whole = _marked(storage.read(segment.track), segment.track)
    return whole.between(segment.start - segment.track_start, segment.end - segment.track_start)


@functools.lru_cache(1)  # A stretch's segments are mostly read in turn.
def _marked(data: bytes, location: str) -> track.Track:
    return occlusion.marked(track.decode(data, location))


def _is_cached(location: str) -> bool:
    try:
        track.decode(storage.read(location), location)
    except (OSError, InputError):
        return False
    return True


def _tracked(segment: Segment, job: PreprocessJob) -> Segment:
    task = messages.TrackSegment(
        segment.clip.source,
        segment.origin,
        segment.start,
        segment.end,
        job.landmarker,
        job.keep_crops,
        segment.track,
        segment.selection,
    )
    reply = _ask(task, job)
    return segment.skipped(reply.reason) if isinstance(reply, messages.Failed) else segment


def _ask(task: messages.Inspect | messages.TrackSegment, job: PreprocessJob) -> messages.Reply:
    request = messages.Request(task, job.storage_flags)
    reply = supervisor.ask(request, job.patience_seconds)
    for pause in RETRY_PAUSES_SECONDS:  # Beam's local runner tries nothing again by itself.
        if isinstance(reply, messages.Stopped) and reply.may_pass:
            time.sleep(pause)
            reply = supervisor.ask(request, job.patience_seconds)
    if isinstance(reply, messages.Stopped):
        raise RunError(reply.reason)  # So a runner that retries work does so.
    return reply
