"""From the outcomes of a run to the data set: checking them, and writing its tables and report."""

import collections
import itertools
import math
import warnings
from collections.abc import Collection, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from emoanim import storage, tables
from emoanim.corpus import (
    baselines,
    changes,
    clip_table,
    inventory,
    ledger,
    publish,
    report,
    splits,
)
from emoanim.corpus.inventory import CLIPS, SEGMENTS, SPEAKERS, Inventory, Known
from emoanim.corpus.ledger import Ledger, Made
from emoanim.corpus.planning import Plan
from emoanim.corpus.repeats import DUPLICATE, LISTED_TWICE
from emoanim.corpus.review import FORGOTTEN
from emoanim.corpus.shards import Outcome
from emoanim.dataset import manifest
from emoanim.errors import InputError, InputWarning, RunError


def by_clip(outcomes: Sequence[Outcome], plan: Plan) -> list[Made]:
    """Groups a run's outcomes. It refuses them if the runner lost or repeated any work."""
    groups = itertools.groupby(outcomes, lambda outcome: outcome.segment.clip.number)
    made = [Made(plan.clips[number], list(group)) for number, group in groups]
    if len(made) != len(plan.unsettled) or not all(map(_is_covered, made)):
        raise RunError(
            f"the runner reported on {len(made)} of {len(plan.unsettled)} clips, or not on all "
            "their segments. Check that every worker can reach the output, and run it again."
        )
    return made


def _is_covered(made: Made) -> bool:
    segments = [outcome.segment for outcome in made.outcomes]
    is_unbroken = all(a.end == b.start > 0 for a, b in itertools.pairwise(segments))
    seconds = segments[-1].end - segments[0].start
    return is_unbroken and math.isclose(seconds, segments[0].clip_seconds, abs_tol=1e-6)


def check_none_lost(made: Sequence[Made], plan: Plan, output: str) -> None:
    """Refuses to publish without clips that can't be read today, as on an unmounted drive."""
    before = publish.paths_in(output)
    were_kept = {
        number
        for number, known in enumerate(plan.inventory.clips)
        if known.is_kept or (plan.is_replacing and known.path in before)
    }
    skipped = [o.segment for one in made for o in one.outcomes if not o.kept]
    unread = {s.clip.number: s for s in skipped if s.reason.startswith("can't be read")}
    lost = [s for number, s in unread.items() if number in were_kept and number not in plan.settled]
    is_emptied = bool(before) and not any(one.is_kept for one in made)
    if is_emptied or len(lost) > (len(were_kept) / 2 if plan.is_replacing else 0):
        storage.delete_folder(storage.join(output, manifest.STAGING))
        first = (lost or skipped)[0]
        cause = f"{len(lost)} of its clips can't be read" if lost else "no clip can be used"
        raise InputError(
            f"the data set in {output} was left as it was, since {cause}. The first is "
            f"{first.clip.path}: {first.reason}."
            + " Put the files back, or set their status to drop in its clips.csv."
            * bool(lost)
        )
    emptied = (one for one in made if one.clip.number in were_kept and not one.is_kept)
    if gone := [one for one in emptied if not one.outcomes[0].segment.clip.reason]:
        note = f"{len(gone)} clips of the old data set are skipped, such as {gone[0].clip.path}"
        _warn(f"{note}: {gone[0].outcomes[0].segment.reason}")


def write(
    made: Sequence[Made],
    fresh: Collection[int],
    planned: Inventory,
    *,
    recipe: str,
    index: manifest.Manifest,
    output: str,
    staging: str,
    edited_tables: Sequence[str] = (),
) -> list[clip_table.ClipRow]:
    """Makes the data set that of `made`, in which the clips with the numbers `fresh` are staged.

    Args:
        planned: The inventory of those clips, whose tables are as the command found them.
    """
    copies = {DUPLICATE + one.clip.path for one in made if _is_forgotten(one)}
    made = [one for one in made if not (_is_forgotten(one) or one.clip.reason in copies)]
    speaker_splits = _splits_of(made)
    rows = changes.with_changes_noted(clip_table.clip_rows(made), planned.tables.get(CLIPS, ""))
    speakers = clip_table.speaker_rows(made, speaker_splits)
    _warn_of_leaks(made, speakers)
    written = {
        CLIPS: clip_table.to_csv(rows),
        SEGMENTS: clip_table.segments_csv(made),
        SPEAKERS: tables.table_bytes(clip_table.SpeakerRow._fields, speakers),
    }
    texts, now = {name: t.decode() for name, t in written.items()}, inventory.read_tables(output)
    for name in now.keys() & planned.tables.keys():
        if now[name] != planned.tables[name]:
            texts[name] = planned.tables[name]
            del written[name]
            _warn(
                f"{name} was edited during the run, so it was left as it is. "
                f"To apply those edits and update it, run: emoanim preprocess -o {output}"
            )
    # An edited table may hold remarks, in cells that are written anew.
    written |= {inventory.edited_name(n): planned.tables[n].encode() for n in edited_tables}
    # A dropped speaker keeps their split, in case they come back.
    known = [_known(planned.clips[one.clip.number], one) for one in made if _is_remembered(one)]
    named = {part.speaker for one in known for part in one.found}
    all_splits = {n: split for n, split in planned.splits.items() if n in named} | speaker_splits
    dormant = sorted(all_splits.keys() - speaker_splits.keys())
    after = replace(planned, clips=known, splits=all_splits, dormant=dormant, tables=texts)
    written[inventory.FILE_NAME] = msgspec.json.encode(after)

    staged, staying = collections.defaultdict(list), set()
    for one in made:
        for outcome in one.outcomes:
            if outcome.kept and one.clip.number in fresh:
                staged[outcome.segment.shard].append(outcome.kept.entry)
            elif outcome.kept:
                staying.add(ledger.key_of(outcome.kept.entry))

    def extras(revision: int) -> Mapping[str, bytes | None]:
        encoded = msgspec.msgpack.encode(Ledger(recipe, revision, list(made)))
        folder = storage.join(staging, baselines.FOLDER)
        pooled = (f"{baselines.FOLDER}/{name}" for name in storage.sizes_under(folder))
        return {**written, ledger.FILE_NAME: encoded, **dict.fromkeys(pooled)}

    publish.update(output, staging, staged, index, lambda e: ledger.key_of(e) in staying, extras)
    wanted = {baselines.file_name(row.speaker) for row in speakers}
    stored = storage.sizes_under(storage.join(output, baselines.FOLDER))
    unwanted = {f"{baselines.FOLDER}/{name}" for name in stored} - wanted
    storage.delete([storage.join(output, name) for name in unwanted])
    report.write(made, rows, speakers, fresh, planned.forgotten, output)
    return rows


def _splits_of(made: Sequence[Made]) -> dict[str, str]:
    """Returns the split that each speaker's further clips would go to."""
    drawn, stated = {}, collections.defaultdict(list)
    for segment in (segment for one in made for segment in one.kept_segments):
        if segment.clip.is_split_stated:
            stated[segment.speaker].append(segment.split)
        else:
            drawn[segment.speaker] = segment.split
    return {speaker: splits.safest(own) for speaker, own in stated.items()} | drawn


def _warn_of_leaks(made: Sequence[Made], speakers: Sequence[clip_table.SpeakerRow]) -> None:
    """Stated splits, edits and later batches can each put one person in two splits."""
    used = collections.defaultdict(set)
    for segment in (segment for one in made for segment in one.kept_segments):
        if not segment.clip.speaker:  # A named speaker's were checked before the run.
            used[segment.speaker].add(segment.split)
    split_of, torn = {row.speaker: row.split for row in speakers}, []
    for row in speakers:
        alike = (split_of[name] for name in row.resembles.split("; ") if name in split_of)
        if len({row.split, *used[row.speaker], *alike}) > 1:
            torn.append(row.speaker)
    if torn:
        _warn(
            f"{', '.join(torn[:5])}{' and more' * (len(torn) > 5)}: in two splits, or in another "
            f"than somebody whom they resemble. To move a speaker, edit {SPEAKERS}."
        )


def _is_forgotten(made: Made) -> bool:
    return all(outcome.segment.reason == FORGOTTEN for outcome in made.outcomes)


def _is_remembered(made: Made) -> bool:
    """A mistyped path isn't, or its row would stay for ever."""
    reason = made.outcomes[0].segment.reason
    return made.is_kept or not reason.startswith((LISTED_TWICE, "can't be read"))


def _known(known: Known, made: Made) -> Known:
    first, last = made.outcomes[0].segment, made.outcomes[-1].segment
    # Who was found in a range that is out of use is remembered, as its track is in the cache.
    is_same_film = first.fingerprint in ("", known.fingerprint)
    unused = [p for p in known.found if p.end <= first.start or p.start >= last.end] * is_same_film
    return replace(
        known,
        size_bytes=made.clip.size_bytes or known.size_bytes,
        fingerprint=first.fingerprint or known.fingerprint,
        stamp=first.stamp if first.fingerprint and first.stamp else known.stamp,
        is_kept=made.is_kept,
        found=(*made.found, *unused),
    )


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=3)
