"""Who speaks in each segment of a corpus, and so whose voice it is and which split it goes to."""

import collections
import contextlib
import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from emoanim import storage
from emoanim.corpus import splits
from emoanim.corpus.job import PreprocessJob
from emoanim.corpus.segments import Segment
from emoanim.labels import clustering, sync
from emoanim.schema import Struct

# Distances, in the unit of `clustering.distances`. Those within the second may be one person, so
# they share a split.
SAME_PERSON, ALIKE = 2.1, 2.8
_ANONYMOUS = re.compile(r"person-[0-9a-f]{8,}")
# A voice whose lips agree only weakly is the face's own if it sounds like that speaker's other
# segments, and most of those agree well. A dubbed film has few that do.
_LEAST_SYNC, _SAME_VOICE, _LEAST_HEARD_SHARE, _LEAST_HEARD = 0.15, 2.0, 0.7, 3


class Known(Struct, frozen=True):
    """A speaker with records that this run leaves alone."""

    sums: bytes  # A row of `clustering.Sums`, or nothing for curves.
    seconds: float


class Earlier(Struct, frozen=True):
    """What a data set knew of its speakers before this run."""

    settled: dict[str, Known] = {}  # noqa: RUF012
    own: set[str] = set()  # All of its speakers, no two of whom become one.  # noqa: RUF012
    splits: dict[str, str] = {}  # noqa: RUF012
    drawn: dict[str, str] = {}  # The splits of those whom the corpus names.  # noqa: RUF012


def is_anonymous(speaker: str) -> bool:
    return bool(_ANONYMOUS.fullmatch(speaker))


def known(segments: Iterable[Segment]) -> dict[str, Known]:
    """Sums up the speakers of `segments` who have a record."""
    groups = by_speaker(segments)
    seconds = {name: sum(s.seconds for s in own if not s.reason) for name, own in groups.items()}
    signed = {name: [s for s in own if s.signature] for name, own in groups.items()}
    return {
        name: Known(_sums(own).sum(axis=0).tobytes() * bool(own), seconds[name])
        for name, own in signed.items()
        if seconds[name]
    }


def alike(speakers: Mapping[str, Known]) -> list[list[str]]:
    """Groups the speakers who may be one person."""
    names = sorted(name for name, one in speakers.items() if one.sums)
    groups = collections.defaultdict(list)
    found = clustering.cluster(_rows(speakers[name] for name in names), ALIKE)
    for name, group in zip(names, found, strict=True):
        groups[group].append(name)
    return [*groups.values(), *([name] for name in sorted(speakers.keys() - set(names)))]


def identify(turns: Iterable[Segment], job: PreprocessJob) -> list[Segment]:
    """Gives each segment its speaker, its delay and its split, or skips it for its voice."""
    earlier = Earlier()
    with contextlib.suppress(FileNotFoundError):
        earlier = msgspec.json.decode(storage.read(job.earlier), type=Earlier)
    segments = _with_speakers(sorted(turns, key=lambda segment: segment.order), earlier)
    segments = [
        segment
        for name, own in by_speaker(segments).items()
        for segment in _with_steady_delays(_judged(own, earlier.settled.get(name)))
    ] + [segment for segment in segments if not segment.speaker]
    split_of = _splits([s for s in segments if not s.reason], earlier, job.held_out)
    return sorted(
        (
            replace(
                s,
                split=s.clip.split if s.clip.is_split_stated else split_of.get(s.speaker, ""),
                has_settled_records=s.speaker in earlier.settled,
            )
            for s in segments
        ),
        key=lambda segment: segment.order,
    )


def _with_speakers(segments: list[Segment], earlier: Earlier) -> list[Segment]:
    """Finds the people within each clip, and then matches those across the corpus."""
    by_name = collections.defaultdict[object, list[Segment]](list)
    for number, group in itertools.groupby(segments, lambda segment: segment.clip.number):
        signed = [segment for segment in group if segment.signature]
        found = clustering.cluster(_sums(signed), SAME_PERSON, [s.speaker for s in signed])
        for person in np.unique(found):
            own = [*itertools.compress(signed, found == person)]
            by_name[max(segment.speaker for segment in own) or (number, person)] += own
    people = list(by_name.values())
    settled = {name: one for name, one in earlier.settled.items() if one.sums}
    offered = [max(segment.speaker for segment in person) for person in people] + [*settled]
    # An id from another data set, or of a clip that was dropped, may be one of this one's people.
    fixed = [name * (name in earlier.own or not is_anonymous(name)) for name in offered]
    sums = np.vstack([*(_sums(person).sum(axis=0) for person in people), _rows(settled.values())])
    groups = clustering.cluster(sums, SAME_PERSON, fixed)

    seeds = [
        min(f"{s.fingerprint}{s.clip.source.selection.suffix} {s.start}" for s in person)
        for person in people
    ] + [*settled]
    names, taken = dict[int, str](), {*offered, *earlier.own}
    for row in sorted(range(len(sums)), key=lambda r: (not fixed[r], not offered[r], seeds[r])):
        if groups[row] not in names:
            names[groups[row]] = offered[row] or _new_id(seeds[row], taken)
    speakers = {
        s.order: names[g] for person, g in zip(people, groups, strict=False) for s in person
    }
    # Curves show no face, so a nameless file of them is a speaker by itself.
    return [
        replace(s, speaker=speakers.get(s.order) or s.speaker or s.clip.name * bool(s.choice))
        for s in segments
    ]


def _new_id(seed: str, taken: set[str]) -> str:
    digest = hashlib.sha256(seed.encode()).hexdigest()
    name = next(name for n in range(8, 65) if (name := f"person-{digest[:n]}") not in taken)
    taken.add(name)
    return name


def _judged(own: list[Segment], before: Known | None) -> Iterator[Segment]:
    """Skips those of a speaker's segments whose voice seems to be another's."""
    rows = [_sums([s for s in own if s.signature]), _rows([before] if before else [])]
    total = np.vstack(rows).sum(axis=0, keepdims=True)
    seen, heard = clustering.counts(total[0])
    is_trusted = heard >= max(_LEAST_HEARD, _LEAST_HEARD_SHARE * seen)
    for segment in own:
        choice = segment.choice
        if segment.reason or not choice or choice.is_own_voice or choice.is_vouched_for:
            yield segment
        elif is_trusted and (choice.sync or 0) >= _LEAST_SYNC and _sounds_like(segment, total):
            yield segment.vouched_for("its voice was told by the speaker's other segments")
        else:
            yield segment.skipped(choice.doubt)


def _sounds_like(segment: Segment, speaker: clustering.Sums) -> bool:
    own = clustering.sums_of([segment.signature] * bool(segment.signature))
    return bool((clustering.voice_distances(own, speaker, np.inf) < _SAME_VOICE).any())


def _with_steady_delays(own: Iterable[Segment]) -> Iterator[Segment]:
    """Gives a segment with little face its clip's median delay, unless a reviewer gave one."""
    for _, group in itertools.groupby(own, lambda segment: segment.clip.number):
        segments = list(group)
        choices = [s.choice for s in segments if s.choice and not s.reason]
        delays, weights = [c.delay for c in choices], [c.seconds + 1e-6 for c in choices]
        for segment in segments:
            choice, stated = segment.choice, segment.clip.review.delay
            if choice and stated is not None:
                choice = replace(choice, delay=stated, is_delay_doubtful=False)
            elif choice and choices and choice.seconds < sync.AMPLE_SECONDS:
                usual = np.quantile(delays, 0.5, weights=weights, method="inverted_cdf")
                choice = replace(choice, delay=float(usual))
            yield replace(segment, choice=choice)


def _splits(kept: list[Segment], earlier: Earlier, held_out: float) -> dict[str, str]:
    everyone = known(kept)
    for name, one in earlier.settled.items():
        parts = [one, *filter(None, [everyone.get(name)])]
        sums = _rows(parts).sum(axis=0).tobytes() * any(part.sums for part in parts)
        everyone[name] = Known(sums, sum(part.seconds for part in parts))
    stated = collections.defaultdict(list)
    for segment in kept:
        if segment.clip.is_split_stated:
            stated[segment.speaker].append(segment.clip.split)
    decided = {name: split for name, split in earlier.splits.items() if name in earlier.own}
    decided |= {name: splits.safest(stated[name]) for name in stated.keys() - earlier.settled}
    # Named speakers were drawn before the run. Nameless curves may all be of one person.
    drawn = {s.speaker: s.clip.split for s in kept if s.clip.source.sound} | earlier.drawn
    groups = alike(everyone)
    for group in groups:
        # A named newcomer may be somebody whom the data set knows only by an id.
        if nameless := [decided[name] for name in group if name in decided and is_anonymous(name)]:
            drawn |= {name: splits.safest(nameless) for name in group if name in drawn}
    seconds = {name: one.seconds for name, one in everyone.items()}
    may_adjust = not stated and set(earlier.splits.values()) <= {"train"}
    return splits.assign_groups(
        groups, drawn | decided, earlier.splits, seconds, held_out, may_adjust
    )


def by_speaker(segments: Iterable[Segment]) -> dict[str, list[Segment]]:
    groups = collections.defaultdict(list)
    for segment in segments:
        if segment.speaker:
            groups[segment.speaker].append(segment)
    return groups


def _sums(segments: Sequence[Segment]) -> clustering.Sums:
    is_heard = np.array([bool(s.choice and s.choice.is_own_voice) for s in segments], bool)
    return clustering.sums_of([segment.signature for segment in segments], is_heard)


def _rows(speakers: Iterable[Known]) -> clustering.Sums:
    return clustering.from_bytes(b"".join(one.sums for one in speakers))
