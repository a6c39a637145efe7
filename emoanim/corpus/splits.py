"""Splits that keep each person in one of them."""

import hashlib
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence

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
    name. Clips with no speaker get one split together, until `assign_groups` knows better.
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
    split_of |= {speaker: safest(splits) for speaker, splits in stated.items()}
    new = sorted({entry.speaker for entry in entries} - split_of.keys(), key=_draw)
    split_of |= {speaker: _drawn(speaker, held_out) for speaker in new}
    # Among few speakers, the hash often leaves nobody to train on, or nobody to hold out.
    used = {entry.split or split_of[entry.speaker] for entry in entries}
    is_all_ours = not any(entry.split for entry in entries)
    if is_all_ours and new and "train" not in used and held_out < 1:
        split_of[new[-1]] = "train"
    elif is_all_ours and used == {"train"} and held_out and len(new) >= _FEWEST_TO_HOLD_OUT:
        split_of[new[0]] = "validation"
    return [entry.split or split_of[entry.speaker] for entry in entries]


def assign_groups(
    groups: Sequence[Sequence[str]],
    decided: Mapping[str, str],
    preferred: Mapping[str, str],
    seconds: Mapping[str, float],
    held_out: float,
    may_adjust: bool,
) -> dict[str, str]:
    """Returns each speaker's split. A group may be one person, so its members stay together.

    Args:
        decided: Splits that stand. The rest of such a speaker's group joins them.
        preferred: Splits that serve in place of a draw, as those from a merged data set do.
        may_adjust: Whether to make sure that somebody is trained on, and somebody held out.
    """
    total = sum(seconds.values())
    shares = [sum(seconds[name] for name in group) / total for group in groups]
    chosen, free = [], []
    for number, group in enumerate(groups):
        given = ([by[name] for name in group if name in by] for by in (decided, preferred))
        if known := next(filter(None, given), None):
            chosen.append(safest(known))
        else:
            # A show's host may have most of the footage, which would be wasted on a test.
            is_large = shares[number] > 2 * held_out
            chosen.append("train" if is_large else _drawn(min(group), held_out))
            free.append(number)
    used = {*chosen, *(decided[name] for name in seconds.keys() & decided.keys())}
    if may_adjust and free and "train" not in used and held_out < 1:
        chosen[max(free, key=shares.__getitem__)] = "train"
    elif may_adjust and used == {"train"} and held_out and len(free) >= _FEWEST_TO_HOLD_OUT:
        free.remove(max(free, key=shares.__getitem__))
        chosen[min(free, key=lambda n: abs(math.log(shares[n] / held_out)))] = "validation"
    pairs = zip(groups, chosen, strict=True)
    return {name: decided.get(name, split) for group, split in pairs for name in group}


def safest(splits: Iterable[str]) -> str:
    """Returns the split for somebody who is in several. Once trained on, nobody is a fair test."""
    return min(splits, key=SPLITS.index)


def _drawn(speaker: str, held_out: float) -> str:
    share = _draw(speaker)
    return "train" if share >= held_out else "validation" if share >= held_out / 2 else "test"


def _draw(speaker: str) -> float:
    """Returns a number from 0 to 1 that depends on the name alone."""
    return int.from_bytes(hashlib.sha256(speaker.encode(errors="replace")).digest()[:8]) / 2**64
