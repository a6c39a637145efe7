"""The slow stage: cutting clips into segments, and tracking those that the cache lacks."""

import hashlib
import itertools
import math
import time

import msgspec
import numpy as np

from emoanim import storage
from emoanim.audio.channels import USUAL, Selection
from emoanim.corpus.job import PreprocessJob
from emoanim.corpus.review import SEGMENT_SECONDS, runs_over
from emoanim.corpus.sources import Clip
from emoanim.errors import InputError, RunError
from emoanim.schema import Struct
from emoanim.tracking import messages, supervisor, track

SHORTEST_SECONDS = 0.5
LONGEST_SECONDS = 24 * 3600
RETRY_PAUSES_SECONDS = (2.0, 10.0)


class Segment(Struct, frozen=True):
    """A reference to a stretch of a clip. One with a `reason` was skipped."""

    clip: Clip
    reason: str = ""
    note: str = ""
    count: int = 1  # Of the clip's segments.
    origin: float = 0.0
    start: float = 0.0
    end: float = 0.0
    track: str = ""
    selection: Selection = USUAL  # Of its sound, as the probe settled it.
    fingerprint: str = ""  # Of the clip.

    @property
    def order(self) -> tuple[int, float]:
        return self.clip.number, self.start

    @property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.clip.name} {self.start}".encode()).hexdigest()[:16]

    def skipped(self, reason: str) -> "Segment":
        return msgspec.structs.replace(self, reason=reason)


def plan(clip: Clip, job: PreprocessJob) -> list[Segment]:
    """Cuts a clip into equal segments, so that a long one spreads over the workers."""
    if clip.reason:
        return [Segment(clip, clip.reason)]
    reply = _ask(messages.Inspect(clip.source, job.cache, clip.last_fingerprint), job)
    if isinstance(reply, messages.Failed):
        return [Segment(clip, reply.reason)]
    assert isinstance(reply, messages.Inspected)
    probe, key = reply.probe, reply.fingerprint
    if probe.seconds < SHORTEST_SECONDS:
        return [Segment(clip, probe.note or f"too short: under {SHORTEST_SECONDS} s")]
    if probe.seconds > LONGEST_SECONDS:
        return [Segment(clip, "too long: its timestamps span more than the limit of 24 hours")]
    count = math.ceil(probe.seconds / SEGMENT_SECONDS)
    edges = np.linspace(0, probe.seconds, count + 1).round(3).tolist()
    landmarker = job.landmarker.rpartition("/")[2].partition(".")[0]
    stem = storage.join(job.cache, "tracks", key[:2], f"{key}-{landmarker}")
    heard = probe.selection
    # The first track is the usual one, and has no suffix.
    stem += Selection(None if heard.track == 1 else heard.track, heard.channel).suffix
    overrun = "the timeline runs past the sound, and is cut" * runs_over(clip.timeline, edges[-1])
    note = "; ".join(filter(None, [probe.note, overrun]))
    whole = Segment(clip, "", note, count, probe.origin, selection=heard, fingerprint=key)
    return [
        msgspec.structs.replace(whole, start=start, end=end, track=f"{stem}-{start}-{end}")
        for start, end in itertools.pairwise(edges)
    ]


def ensure_tracked(segment: Segment, job: PreprocessJob) -> Segment:
    """Tracks a segment unless the cache has it. A failure isn't cached, so a rerun tries again."""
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
    return track.decode(storage.read(segment.track), segment.track)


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
