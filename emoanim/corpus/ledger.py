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
    return [outcome.segment for made in ledger.made for outcome in made.outcomes if outcome.kept]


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
    same = {
        number: place
        for (number, place), stamp in zip(places.items(), stamps, strict=True)
        if _is_unchanged(clips[number], stamp, before[place], splits)
        # A data set that is merged in may have forgotten somebody who is in this one too.
        and not any(
            o.segment.speaker and o.segment.is_forgotten(job) for o in before[place].outcomes
        )
    }
    changed = [before[place] for place in set(range(len(before))) - set(same.values())]
    touched = {part.speaker for one in changed for part in one.found}
    for clip in clips:
        if clip.last_fingerprint and clip.number not in same:  # Whom the edits now name.
            touched |= {clip.speaker, *(part.clip.speaker for part in clip.reviewed)}
            touched |= {part.speaker for part in clip.found}
    is_adding = any(not (clip.last_fingerprint or clip.number in places) for clip in clips)
    return {
        number: place
        for number, place in same.items()
        if not touched.intersection(part.speaker for part in before[place].found)
        and not (_has_failed(before[place]) and not (is_adding and before[place].is_kept))
    }


def _is_unchanged(clip: Clip, stamp: str, made: Made, splits: Mapping[str, str]) -> bool:
    kept = [outcome.segment for outcome in made.outcomes if outcome.kept]
    return (
        _as_asked(clip) == _as_asked(made.clip)
        and (clip.reason != "" or stamp in ("", made.outcomes[0].segment.stamp))
        and (not made.found or clip.found == made.found)
        and all(s.clip.is_split_stated or s.split == splits.get(s.speaker) for s in kept)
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
