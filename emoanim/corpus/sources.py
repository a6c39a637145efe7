"""From folders, globs, files and corpus CSVs to a list of clips."""

import itertools
import logging
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from emoanim import storage
from emoanim.audio.channels import USUAL, Selection
from emoanim.corpus import layouts, splits
from emoanim.corpus.corpus_csv import Entry, parse_rows, read_text
from emoanim.corpus.repeats import repeats
from emoanim.corpus.review import DROPPED, UNREVIEWED, Review, timeline_entries
from emoanim.errors import InputError, StoreError, located
from emoanim.schema import Struct
from emoanim.timeline import entries as timelines
from emoanim.timeline.vocabulary import Vocabulary, check_name
from emoanim.tracking import curve_files, livelink
from emoanim.tracking.messages import ClipSource

_VIDEO_SUFFIXES = (
    ".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts",
    ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv",
)  # fmt: skip
_SOUND_SUFFIXES = (".wav", ".flac", ".m4a", ".mp3", ".ogg", ".mov", ".mp4")  # Best first.
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


class Found(Struct, frozen=True, array_like=True):
    """Who speaks in a segment."""

    start: float
    end: float
    speaker: str


class Clip(Struct, frozen=True, omit_defaults=True):
    number: int  # Its row in clips.csv.
    path: str
    source: ClipSource
    speaker: str = ""  # Empty if unknown.
    emotion: str = ""  # Empty if unknown.
    split: str = "train"
    is_split_stated: bool = False
    size_bytes: int = 0
    reason: str = ""  # Why it is left out, if it is.
    review: Review = UNREVIEWED
    timeline: tuple[timelines.Entry, ...] = ()  # The review's, once read.
    # These are from an earlier run into the same data set.
    last_fingerprint: str = ""
    last_stamp: str = ""
    reviewed: tuple["Reviewed", ...] = ()
    found: tuple[Found, ...] = ()

    @property
    def name(self) -> str:
        """Its path, told apart from other tracks, channels and ranges of the same file."""
        start = self.source.extent.start
        return self.path + self.source.selection.suffix + f"@{start:g}" * bool(start)

    def between(self, start: float, end: float) -> "Clip":
        """Returns the clip as it is in one segment, with the edits and findings at its middle."""
        middle = (start + end) / 2
        edited = (part.clip for part in reversed(self.reviewed) if part.start <= middle < part.end)
        found = tuple(part for part in self.found if part.start <= middle < part.end)
        return replace(next(edited, self), reviewed=(), found=found[:1])

    @property
    def known_speaker(self) -> str:
        """Who speaks, in a clip from `between`."""
        return self.speaker or "".join(part.speaker for part in self.found)


class Reviewed(Struct, frozen=True):
    """A segment that a reviewer edited, with its clip as it is from `start` to `end`."""

    start: float
    end: float
    clip: Clip


def list_entries(
    inputs: Sequence[str], layout: str | None = None, selection: Selection = USUAL
) -> list[Entry]:
    """Lists the files of the inputs, with what their CSVs or a `layout` say of each."""
    try:
        entries = [
            entry._replace(
                origin=printable(storage.absolute(name)), selection=entry.selection.over(selection)
            )
            for name in inputs
            for entry in _entries(name, len(inputs) > 1)
        ]
    except OSError as error:
        raise InputError(f"can't read {error.filename}: {error.strerror}") from None
    if not entries:
        raise InputError(f"found no video, and no curves with their sound, in {', '.join(inputs)}")
    return _read_names(entries, layout) if layout else entries


def plan_clips(
    entries: Sequence[Entry],
    vocabulary: Vocabulary,
    held_out: float = splits.DEFAULT_HELD_OUT,
    earlier_splits: Mapping[str, str] | None = None,
    edited: Sequence[Sequence[Entry]] = (),
) -> list[Clip]:
    """Checks each entry, gives it a split, and says why it is left out, if it is.

    Args:
        edited: For each entry, the segments of it that a reviewer changed.
    """
    reasons = repeats(entries)
    entries = [e._replace(split="") if r else e for e, r in zip(entries, reasons, strict=True)]
    assigned, clips = splits.assign_splits(entries, held_out, earlier_splits), list[Clip]()
    with_own = _with_own_emotions(vocabulary, [*entries, *itertools.chain(*edited)])
    for entry, split, repeat in zip(entries, assigned, reasons, strict=True):
        source = ClipSource(
            printable(entry.location),
            entry.sound and printable(entry.sound),
            entry.selection,
            entry.extent,
        )
        clip = Clip(len(clips), printable(entry.path), source, split=split)
        clip = replace(clip, size_bytes=storage.size_of(entry.location), reason=printable(repeat))
        parts = tuple(
            Reviewed(part.extent.start, part.extent.end or 0, _labelled(clip, part, with_own))
            for part in (edited[clip.number] if edited else ())
        )
        clips.append(replace(_labelled(clip, entry, with_own), reviewed=parts))
    return clips


def _labelled(clip: Clip, entry: Entry, vocabulary: Vocabulary) -> Clip:
    if emotion := vocabulary.get(entry.emotion) or entry.emotion:
        check_name(emotion, entry.path)
    with located(f"the timeline of {clip.path}"):
        timeline = timeline_entries(entry.review.timeline or "", vocabulary)
    return replace(
        clip,
        speaker=entry.speaker,
        emotion=emotion,
        split=entry.split or clip.split,
        is_split_stated=bool(entry.split),
        reason=clip.reason or _fault(entry),
        review=entry.review,
        timeline=timeline,
    )


def _with_own_emotions(vocabulary: Vocabulary, entries: Sequence[Entry]) -> Vocabulary:
    """Adds the names in the corpus's `emotion` column, which its timelines may then use."""
    own = {entry.emotion for entry in entries if not vocabulary.get(entry.emotion)} - {""}
    written = " ".join(entry.review.timeline or "" for entry in entries)
    words = {*re.findall(r"[^\W\d]+", written), *(entry.emotion for entry in entries)}
    return Vocabulary(
        {
            name: [word for word in words if vocabulary.get(word) == name]
            for name in (*vocabulary.emotions, *sorted(own))
        }
    )


def _entries(name: str, is_one_of_several: bool) -> Iterator[Entry]:
    location = storage.absolute(name)
    is_folder = Path(location).is_dir() or (storage.is_remote(name) and name.endswith("/"))
    is_plain = not (storage.is_remote(name) and storage.is_pattern(name))
    if not is_folder and is_plain and storage.exists(location):
        if _is_table(location) and not (_is_take(location) or _holds_curves(location)):
            # Paths name clips and unnamed speakers, so those of two CSVs must not collide.
            prefix = posixpath.dirname(name) if is_one_of_several else ""
            for entry, _ in parse_rows(read_text(location, name), location, name):
                path = posixpath.join("" if storage.is_remote(entry.path) else prefix, entry.path)
                yield _with_sound(entry._replace(path=path))
        else:
            yield _with_sound(Entry(name, location))
    elif not is_folder and storage.is_pattern(name):
        yield from _media([Entry(path, storage.absolute(path)) for path in storage.matching(name)])
    elif is_folder or storage.is_remote(name):
        prefix = name if is_one_of_several else ""
        found = [
            Entry(posixpath.join(prefix, path), storage.join(location, path))
            for path in storage.sizes_under(location)
            if not any(part.startswith(".") for part in path.split("/"))
        ]
        media = _media(found)
        _log_unused(found, media, name)
        yield from media
    else:
        raise InputError(f"{name} does not exist")


def _log_unused(found: list[Entry], media: list[Entry], folder: str) -> None:
    used = {location for entry in media for location in (entry.location, entry.sound)}
    rest = [entry.path for entry in found if entry.location not in used]
    if rest := sorted(rest, key=lambda path: (not _is_table(path), path)):
        hint = " A corpus CSV counts only when it is named as an input." * _is_table(rest[0])
        logging.getLogger(__name__).info(
            "passed over %d other files in %s, such as %r.%s", len(rest), folder, rest[0], hint
        )


def _media(found: list[Entry]) -> list[Entry]:
    """Picks the videos and curves among some files. A take's own video serves only as its sound."""
    takes = [_with_sound(entry) for entry in found if _is_take(entry.location)]
    stems = {_take_stem(take.location) for take in takes if take.sound}
    others = [
        entry
        for entry in sorted(found, key=lambda e: e.path)
        if _take_stem(entry.location) not in stems
    ]
    videos = [entry for entry in others if entry.path.lower().endswith(_VIDEO_SUFFIXES)]
    stems = {_take_stem(entry.location) for entry in takes + videos}
    # Other curves count once for each sound, and never in place of a video.
    curves = []
    for entry in others:
        stem = _take_stem(entry.location)
        is_new = stem not in stems and _holds_curves(entry.location)
        if is_new and (paired := _with_sound(entry)).sound:
            curves.append(paired)
            stems.add(stem)
    return sorted(takes + videos + curves, key=lambda entry: entry.path)


def _is_table(location: str) -> bool:
    return location.lower().endswith(_TABLE_SUFFIXES)


def _is_curves(location: str) -> bool:
    """Tells by its name whether a file that is known to be a clip holds curves."""
    return location.lower().endswith((*_TABLE_SUFFIXES, *curve_files.SUFFIXES))


def _is_take(location: str) -> bool:
    return location.lower().endswith(".csv") and livelink.is_take(_opening(location))


def _holds_curves(location: str) -> bool:
    is_named_so = location.lower().endswith(curve_files.SUFFIXES)
    return is_named_so and curve_files.holds_curves(location, _opening(location))


def _opening(location: str) -> bytes:
    # A calibrated take comes with its raw and neutral rows, which would only repeat it.
    if location.endswith(("_raw.csv", "_neutral.csv")):
        return b""
    try:
        with storage.reading(location) as file:
            return file.read(4096)
    except StoreError:  # Or an outage would leave the file out without a word.
        raise
    except OSError:
        return b""


def _take_stem(location: str) -> str:
    return re.sub(r"(_cal|\.livelink|\.a2f)$", "", posixpath.splitext(location)[0])


def _with_sound(entry: Entry) -> Entry:
    if not _is_curves(entry.location):
        return entry._replace(sound=None)
    stem = _take_stem(entry.location)
    beside = (stem + case(suffix) for suffix in _SOUND_SUFFIXES for case in (str.lower, str.upper))
    return entry._replace(sound=entry.sound or next(filter(storage.exists, beside), None))


def _read_names(entries: list[Entry], layout: str) -> list[Entry]:
    """Fills in speakers and emotions from file names, where the CSV states none."""
    found = [layouts.speaker_and_emotion(layout, entry.location) for entry in entries]
    if not any(found):
        raise InputError(
            f"no file is named as in {layout}, like {layouts.LAYOUTS[layout].example}; "
            f"the first is {entries[0].path}"
        )
    return [
        entry._replace(speaker=entry.speaker or named[0], emotion=entry.emotion or named[1])
        if named
        else entry
        for entry, named in zip(entries, found, strict=True)
    ]


def _fault(entry: Entry) -> str:
    if entry.review.keep is False:
        return DROPPED
    if printable(entry.location) != entry.location:
        return "can't be read: its name is not valid UTF-8"
    if _is_curves(entry.location) and not entry.sound:
        return "no sound: curves need a sound file of the same name, or a 'sound' column"
    return ""


def printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
