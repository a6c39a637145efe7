"""Splits that keep each speaker whole, and don't change when files are added."""

import hashlib
import warnings
from collections.abc import Sequence

from emoanim.corpus.corpus_csv import Entry
from emoanim.dataset.manifest import SPLITS
from emoanim.errors import InputWarning

DEFAULT_HELD_OUT = 0.1


def assign_splits(entries: Sequence[Entry], held_out: float) -> list[str]:
    """Returns each entry's split. A stated one stands, and that speaker's other clips join it.

    Other speakers go by a hash of their name alone, so that `held_out` of them, on average, are
    shared between validation and test. A file with no speaker goes by its `inner` path.
    """
    stated: dict[str, set[str]] = {}
    for entry in entries:
        if entry.speaker and entry.split:
            stated.setdefault(entry.speaker, set()).add(entry.split)
    if torn := [repr(speaker) for speaker, splits in stated.items() if len(splits) > 1]:
        names = ", ".join(torn[:5]) + " and more" * (len(torn) > 5)
        note = f"more than one split is stated for {names}, who won't be a new voice in them"
        warnings.warn(note, InputWarning, stacklevel=2)

    def split_of(entry: Entry) -> str:
        if entry.speaker in stated:
            return min(stated[entry.speaker], key=SPLITS.index)
        name = entry.speaker or entry.inner or entry.location.rpartition("/")[2]
        digest = hashlib.sha256(name.encode(errors="replace")).digest()
        draw = int.from_bytes(digest[:8]) / 2**64
        return "train" if draw >= held_out else "validation" if draw >= held_out / 2 else "test"

    return [entry.split or split_of(entry) for entry in entries]
