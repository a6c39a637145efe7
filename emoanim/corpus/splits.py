"""Splits that keep each person in one of them."""

import hashlib
import warnings
from collections.abc import Mapping, Sequence

from emoanim.corpus.corpus_csv import Entry
from emoanim.dataset.manifest import SPLITS
from emoanim.errors import InputWarning

DEFAULT_HELD_OUT = 0.1
_FEWEST_TO_HOLD_OUT = 3  # Of speakers. With fewer, training needs them all.


def assign_splits(
    entries: Sequence[Entry], held_out: float, earlier: Mapping[str, str] | None = None
) -> list[str]:
    """Returns each entry's split. A stated one stands, and that speaker's other clips join it.

    Any other speaker keeps the split that `earlier` gives them, or else goes by a hash of their
    name. Clips with no speaker may all show one person, so they go to one split together.
    """
    stated: dict[str, set[str]] = {}
    for entry in entries:
        if entry.speaker and entry.split:
            stated.setdefault(entry.speaker, set()).add(entry.split)
    if torn := [repr(speaker) for speaker, splits in stated.items() if len(splits) > 1]:
        names = ", ".join(torn[:5]) + " and more" * (len(torn) > 5)
        note = f"more than one split is stated for {names}, who won't be a new voice in them"
        warnings.warn(note, InputWarning, stacklevel=2)

    split_of = {"": "train" if held_out < 1 else "test", **(earlier or {})}
    split_of |= {speaker: min(splits, key=SPLITS.index) for speaker, splits in stated.items()}
    new = sorted({entry.speaker for entry in entries} - split_of.keys(), key=_draw)
    for speaker in new:
        share = _draw(speaker)
        is_trained = share >= held_out
        split_of[speaker] = (
            "train" if is_trained else "validation" if share >= held_out / 2 else "test"
        )
    # Among few speakers, the hash often leaves nobody to train on, or nobody to hold out.
    used = {entry.split or split_of[entry.speaker] for entry in entries}
    is_all_ours = not any(entry.split for entry in entries)
    if is_all_ours and new and "train" not in used and held_out < 1:
        split_of[new[-1]] = "train"
    elif is_all_ours and used == {"train"} and held_out and len(new) >= _FEWEST_TO_HOLD_OUT:
        split_of[new[0]] = "validation"
    return [entry.split or split_of[entry.speaker] for entry in entries]


def _draw(speaker: str) -> float:
    """Returns a number from 0 to 1 that depends on the name alone."""
    return int.from_bytes(hashlib.sha256(speaker.encode(errors="replace")).digest()[:8]) / 2**64
