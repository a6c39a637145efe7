"""Which records a run keeps, by `data.where`, and how often it draws each, by `data.balance`."""

import collections
import itertools
import math
import warnings
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np
from jaxtyping import Float

from emoanim.dataset import columns
from emoanim.dataset.manifest import IndexEntry
from emoanim.dataset.reader import Split
from emoanim.errors import InputError, InputWarning, suggestion

_Chances = Float[np.ndarray, "records"]
_LISTED_GROUPS = 12


def filtered(split: Split, where: Sequence[str]) -> tuple[Split, str]:
    """Returns the records that meet every condition, and a count of those that don't."""
    is_kept, counts = np.ones(len(split), bool), []
    for text in where:
        condition = columns.parse(text)
        results = list(map(condition.holds, split.entries))
        is_kept &= np.array(results, bool)
        unknown = f" and {results.count(None)} have no {condition.column}" * (None in results)
        counts.append(f"{results.count(False)} fail {text}{unknown}")
    kept = split.where(is_kept)
    minutes = [sum(entry.seconds for entry in one.entries) / 60 for one in (kept, split)]
    return kept, (
        f"keeps {len(kept)} of {len(split)} records ({minutes[0]:.1f} of {minutes[1]:.1f} "
        f"minutes): {'; '.join(counts)}"
    )


def check_columns(entries: Sequence[IndexEntry], key: str, terms: Sequence[str]) -> None:
    """Refuses a column that was never measured, and warns of text that no record has."""
    for term in terms:
        column, _, wanted = (term, "", ()) if term in columns.TEXTS else columns.parse(term)
        found = {value for entry in entries for value in columns.values(entry, column)}
        if not found:
            raise InputError(
                f"{key} needs the column {column}, and no training record of --data has it. "
                "`emoanim inspect DATASET --json` shows what preprocessing measured."
            )
        for pattern in wanted if isinstance(wanted, tuple) else ():
            if not any(fnmatchcase(value, pattern) for value in found):
                hint = suggestion(pattern, found) if column != "path" else ""
                message = f"{key}: no training record has the {column} {pattern!r}.{hint}"
                warnings.warn(message, InputWarning, stacklevel=2)


def chances(
    entries: Sequence[IndexEntry], speaker_balance: float, balance: Sequence[str] = ()
) -> _Chances:
    """Returns each record's chance of being drawn from its source."""
    totals: dict[str, float] = collections.defaultdict(float)
    for entry in entries:
        totals[entry.speaker] += entry.seconds
    found = np.array([e.seconds / totals[e.speaker] ** speaker_balance for e in entries], float)
    records, groups, shares, names = _memberships(entries if balance else [], balance)
    if len(names) > 1:
        # Each group's total is scaled to the mean. A record in no group keeps its chance.
        sizes = np.bincount(groups, found[records] * shares)
        scales = np.bincount(records, shares * sizes.sum() / len(sizes) / sizes[groups], len(found))
        found *= np.where(scales > 0, scales, 1)
    return found / max(found.sum(), 1e-30)


def drawn_shares(entries: Sequence[IndexEntry], drawn: _Chances, balance: Sequence[str]) -> str:
    """Tells each group's share of the draws, and the minutes that these come from."""
    records, groups, shares, names = _memberships(entries, balance)
    seconds = np.array([entry.seconds for entry in entries])
    parts, lengths = (np.bincount(groups, each[records] * shares) for each in (drawn, seconds))
    # The scarcest come first, since they are repeated most.
    told = [f"{names[n]} {parts[n]:.0%} from {lengths[n] / 60:.1f} min" for n in lengths.argsort()]
    more = [f"{len(told) - _LISTED_GROUPS} more"] * (len(told) > _LISTED_GROUPS)
    return ", ".join(told[:_LISTED_GROUPS] + more) or "no record has all its columns"


def _memberships(
    entries: Sequence[IndexEntry], balance: Sequence[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str]]:
    """Returns a record, a group and the record's share in it, as columns, and the groups' names."""
    conditions = {term: columns.parse(term) for term in balance if term not in columns.TEXTS}

    def parts(entry: IndexEntry, term: str) -> list[tuple[str, float]]:
        if term in conditions:
            holds = conditions[term].holds(entry)
            return [] if holds is None else [(term if holds else f"not {term}", 1.0)]
        found = columns.values(entry, term)
        return [(value, time / sum(found.values())) for value, time in found.items() if time > 0]

    numbers: dict[str, int] = {}
    rows = []
    for record, entry in enumerate(entries):
        for combination in itertools.product(*(parts(entry, term) for term in balance)):
            names, shares = zip(*combination, strict=True)
            group = numbers.setdefault(" and ".join(names), len(numbers))
            rows.append((record, group, math.prod(shares)))
    records, groups, fractions = np.array(rows).reshape(-1, 3).T
    return records.astype(int), groups.astype(int), fractions, list(numbers)
