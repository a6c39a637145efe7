"""What became of every segment of a data set, by which a later run leaves most of them alone."""

import contextlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import msgspec
from msgspec.structs import replace

from emoanim import storage
from emoanim.corpus.job import PreprocessJob
from emoanim.corpus.segments import Segment
from emoanim.corpus.shards import Outcome
from emoanim.corpus.sources import Clip, Found
from emoanim.dataset import manifest
from emoanim.errors import InputError
from emoanim.schema import Struct

FILE_NAME = "ledger.msgpack"
# A ledger of another version is passed over, which only costs labelling everything again.
_VERSION = 1
_PASSING_FAILURES = ("can't be read", "the tracker", "tracking failed")


class Made(Struct, frozen=True):
    clip: Clip
    outcomes: list[Outcome]

    @property
    def found(self) -> tuple[Found, ...]:
        segments = (outcome.segment for outcome in self.outcomes)
        return tuple(Found(s.start, s.end, s.speaker) for s in segments if s.speaker)

    @property
    def kept_segments(self) -> list[Segment]:
        return [outcome.segment for outcome in self.outcomes if outcome.kept]

    @property
    def is_kept(self) -> bool:
        return any(outcome.kept for outcome in self.outcomes)

    def as_number(self, number: int) -> "Made":
        outcomes = [
            replace(o, segment=replace(o.segment, clip=replace(o.segment.clip, number=number)))
            for o in self.outcomes
        ]
        return Made(replace(self.clip, number=number), outcomes)


class Ledger(Struct, frozen=True):
    recipe: str  # That of the job that made it.
    revision: int
    made: list[Made]
    version: int = _VERSION


def read(output: str) -> Ledger | None:
    """Returns the ledger, unless it is missing, damaged, or not that of the records now there."""
    with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
        ledger = msgspec.msgpack.decode(storage.read(storage.join(output, FILE_NAME)), type=Ledger)
        index = manifest.read_if_whole(output)
        if index and (ledger.version, ledger.revision) == (_VERSION, index.revision):
            shards = {shard.name for split in index.splits.values() for shard in split}
            return ledger if shards <= set(storage.names_in(output)) else None
    return None


def kept_segments(location: str) -> list[Segment]:
    """Lists the segments behind a data set's records, whose tracks are in its cache."""
    if (ledger := read(storage.absolute(location))) is None:
        raise InputError(f"{location} has no current {FILE_NAME}. Preprocess it again.")
    return [segment for made in ledger.made for segment in made.kept_segments]


def key_of(entry: manifest.IndexEntry) -> tuple[str, str, float, str]:
    """Tells a record from the others, in whichever shard it lies."""
    return entry.path, entry.speaker, entry.start, entry.sound


def settled(
    clips: Sequence[Clip], before: Sequence[Made], splits: Mapping[str, str], job: PreprocessJob
) -> dict[int, int]:
    """Returns the clips that needn't be made again: each one's place in `before`, by its number.

    A speaker's clips are labelled together, so a change to one unsettles the others. A new clip
    doesn't, so that adding to a large data set costs little.
    """
    by_source = {(one.clip.source, one.clip.reason): place for place, one in enumerate(before)}
    places = {c.number: by_source[key] for c in clips if (key := (c.source, c.reason)) in by_source}
    with ThreadPoolExecutor(16) as pool:  # In an object store, each stamp is a request.
        stamps = pool.map(lambda number: clips[number].source.stamp(), places)
    same, touched = {}, set[str]()
    for (number, place), stamp in zip(places.items(), stamps, strict=True):
        clip, made = clips[number], before[place]
        is_same_file = clip.reason != "" or stamp in ("", made.outcomes[0].segment.stamp)
        segments = (outcome.segment for outcome in made.outcomes)
        changed = [s for s in segments if not is_same_file or _has_changed(s, clip, splits, job)]
        for segment in changed:
            touched |= {segment.speaker, clip.between(segment.start, segment.end).known_speaker}
        if not changed and _as_asked(clip) == _as_asked(made.clip):
            same[number] = place
    gone = set(range(len(before))) - set(places.values())
    touched |= {part.speaker for place in gone for part in before[place].found}
    others = [clip for clip in clips if clip.number not in places]
    is_adding = any(not clip.last_fingerprint for clip in others)
    return {
        number: place
        for number, place in same.items()
        if not touched.intersection(part.speaker for part in before[place].found)
        and not (_has_failed(before[place]) and not (is_adding and before[place].is_kept))
    }


def _has_changed(
    segment: Segment, clip: Clip, splits: Mapping[str, str], job: PreprocessJob
) -> bool:
    now = clip.between(segment.start, segment.end)
    is_drawn = not (segment.reason or now.is_split_stated)
    return (
        _as_asked(now) != _as_asked(segment.clip)
        or (is_drawn and segment.split != splits.get(segment.speaker))
        # A data set that is merged in may have forgotten somebody who is in this one too.
        or (
            bool(segment.speaker)
            and (now.known_speaker != segment.speaker or segment.is_forgotten(job))
        )
    )


def _as_asked(clip: Clip) -> Clip:
    """Returns a clip with only what its user decides."""
    return replace(
        clip,
        number=0,
        split=clip.split * clip.is_split_stated,
        size_bytes=0,
        last_fingerprint="",
        last_stamp="",
        found=(),
        reviewed=tuple(replace(part, clip=_as_asked(part.clip)) for part in clip.reviewed),
    )


def _has_failed(made: Made) -> bool:
    """Tells whether another try could give more of the clip."""
    reasons = (outcome.segment.reason for outcome in made.outcomes)
    return not made.clip.reason and any(reason.startswith(_PASSING_FAILURES) for reason in reasons)
