"""Choosing the records to score: those whose clips and speakers no model has trained on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from emoanim.dataset import overlap
from emoanim.dataset.manifest import SPLITS, IndexEntry
from emoanim.dataset.reader import Dataset, Split
from emoanim.errors import InputError
from emoanim.evaluation.bootstrap import FEWEST_UNITS
from emoanim.schema import Struct

SPEAKERS = "auto", "new", "all"
_MOST_NAMED = 5


class Shared(Struct, frozen=True):
    """What a held-out split has in common with the train split, and with the models' training."""

    clips: int = 0  # These are never scored.
    speakers: tuple[str, ...] = ()
    by_name: tuple[str, ...] = ()  # Those of `speakers` for whom a name is the only evidence.
    speakers_clips: int = 0  # Their other clips.
    are_speakers_scored: bool = False
    unchecked: tuple[str, ...] = ()  # The models that don't record what they trained on.

    def notes(self) -> Iterator[str]:
        if self.clips:
            yield f"Left out: {counted(self.clips, 'clip')} in the training data."
        if self.speakers:
            clips, people = counted(self.speakers_clips, "clip"), len(self.speakers)
            whose = f"{clips} of {counted(people, 'speaker')} in the training data"
            whose += f" ({_listed(self.speakers)})"
            if self.are_speakers_scored:
                yield f"Not new voices: the scores include {whose}."
            else:
                yield f"Left out: {whose}. --speakers all scores them too."
        if self.by_name:
            yield (
                f"Matched only by a speaker's or a file's name, so perhaps someone else: "
                f"{_listed(self.by_name)}."
            )
        if self.unchecked:
            yield (
                f"Checked only against this data's train split, for want of a record of their "
                f"training: {', '.join(self.unchecked)}."
            )


def held_out(
    dataset: Dataset, split: str, trained_on: Mapping[str, overlap.Fingerprints], speakers: str
) -> tuple[Split, Shared]:
    """Returns what is to be scored of a split. `trained_on` is by the model's name."""
    if split == "train":
        return dataset.split(split), Shared()
    known = overlap.union(
        overlap.fingerprints(dataset.split("train").entries), *trained_on.values()
    )
    (unseen,), clips = overlap.without([dataset.split(split)], known)
    if not unseen:
        raise InputError(
            f"no clip of the {split} split is held out: all {clips} are in the train split too, "
            "or a model trained on them. Name other data."
        )
    everyone = [entry for name in SPLITS for entry in dataset.split(name).entries]
    by_record, by_name = overlap.shared_speakers(everyone, known)
    present = {entry.speaker for entry in unseen.entries}
    shared = present & (by_record | by_name)
    new = unseen.where(np.array([entry.speaker not in shared for entry in unseen.entries]))
    if speakers == "new" and not new:
        raise InputError(
            f"every speaker of the {split} split is in the training data, or has the name of one "
            f"who is: {_listed(sorted(shared))}. --speakers all scores their other clips."
        )
    # A presenter's own model has no new speakers to be judged on, and needs none.
    are_scored = speakers == "all" or (speakers == "auto" and len(new) < FEWEST_UNITS)
    return unseen if are_scored else new, Shared(
        clips,
        tuple(sorted(shared)),
        tuple(sorted(shared & by_name)),
        _clip_count(entry for entry in unseen.entries if entry.speaker in shared),
        are_scored and bool(shared),
        tuple(name for name, hashes in trained_on.items() if not len(hashes)),
    )


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _clip_count(entries: Iterable[IndexEntry]) -> int:
    """A clip in which two people speak counts for each, as it does in the results."""
    return len({(entry.path, entry.speaker) for entry in entries})


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
