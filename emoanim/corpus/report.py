"""`report.html`: one page that shows what a corpus holds."""

import base64
import collections
import io
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from emoanim import pages, storage
from emoanim.corpus import baselines, doubts, labelling, ledger
from emoanim.corpus.clip_table import ClipRow, SpeakerRow, label_at
from emoanim.corpus.ledger import Made
from emoanim.corpus.shards import Outcome
from emoanim.dataset.reader import Dataset
from emoanim.dataset.record import Record
from emoanim.errors import InputError
from emoanim.face import shapes
from emoanim.render.renderer import Renderer
from emoanim.render.view import View

FILE_NAME = "report.html"
_FILM_NAME = re.compile(r"report-\d+\.mp4")
_DEAD_BELOW = 0.02
_DELAY_STEP_MS = 40
_MAX_ROWS = 200
_MAX_BARS = 30
_SAMPLES = 12


def write(
    made: Sequence[Made],
    rows: Sequence[ClipRow],
    speakers: Sequence[SpeakerRow],
    fresh: Collection[int],
    forgotten: Collection[str],
    output: str,
) -> None:
    """Writes the report of a published data set. `fresh` has the clips that were just made."""
    dataset = Dataset(output)
    places = {
        ledger.key_of(entry): (split, number)
        for split in map(dataset.split, dataset.manifest.splits)
        for number, entry in enumerate(split.entries)
    }

    def record_of(outcome: Outcome) -> Record:
        assert outcome.kept is not None
        split, number = places[ledger.key_of(outcome.kept.entry)]
        return split[number]

    # Filming reads the videos, so a new batch is shown alone. A picture may show any face beside
    # the speaker's, so none is taken from a clip with somebody who was forgotten.
    new = {one.clip.number for one in made if one.clip.number in fresh and not one.clip.found}
    filmed = [
        (made[number], rows[number])
        for number in doubts.doubtful(rows)
        if fresh
        and (not new or made[number].clip.number in new)
        and made[number].outcomes[0].segment.fingerprint not in forgotten
    ]
    outcomes = [outcome for one in made for outcome in one.outcomes]
    films = doubts.films(filmed, record_of)
    pictures = {
        "films": films,
        "samples": _samples([outcome for outcome in outcomes if outcome.kept], record_of),
        "speakers": [(row, _portraits(row.speaker, output)) for row in speakers[:_MAX_ROWS]],
        "speaker_count": len(speakers),
    }
    delete(output)
    for film in films:
        storage.write(storage.join(output, film.name), film.content)
    storage.write(storage.join(output, FILE_NAME), _page(outcomes, rows, pictures))


def delete(output: str) -> None:
    names = [name for name in storage.names_in(output) if _FILM_NAME.fullmatch(name)]
    storage.delete([storage.join(output, name) for name in (FILE_NAME, *names)])


def _portraits(speaker: str, output: str) -> list[str]:
    baseline = baselines.read(speaker, output)
    return [base64.b64encode(jpeg).decode() for jpeg in (baseline.portraits if baseline else ())]


def _page(
    outcomes: Sequence[Outcome], rows: Sequence[ClipRow], pictures: Mapping[str, Any]
) -> bytes:
    kept = [(outcome.segment, outcome.kept) for outcome in outcomes if outcome.kept]
    by_emotion, by_split, left_out = (collections.defaultdict[str, float](float) for _ in range(3))
    for segment in (outcome.segment for outcome in outcomes if not outcome.kept):
        if segment.seconds:
            left_out[segment.reason.split(":")[0]] += segment.seconds
    for segment, part in kept:
        by_split[segment.split] += part.entry.seconds
        for emotion, seconds in part.entry.emotion_seconds.items():
            by_emotion[emotion] += seconds
    skipped = [row for row in rows if row.status == "skipped"]
    delays = [row.audio_delay_ms for row in rows if row.audio_delay_ms is not None]
    steps = collections.Counter(round(delay / _DELAY_STEP_MS) for delay in delays)
    peaks = np.max([part.channel_peaks for _, part in kept] or [[1.0] * len(shapes.NAMES)], axis=0)

    return pages.render(
        "Corpus report",
        Path(__file__).with_suffix(".html"),
        duration=duration,
        clip_count=len(rows),
        skipped=skipped,
        noted=[row for row in rows if row.notes and row.status == "kept"],
        doubtful=[rows[number] for number in doubts.doubtful(rows)],
        sure=doubts.SURE,
        max_rows=_MAX_ROWS,
        seconds=sum(by_split.values()),
        usable_seconds=sum(row.usable_seconds for row in rows),
        left_out=_largest_first(left_out),
        by_emotion=_largest_first(by_emotion),
        by_split=_largest_first(by_split),
        by_reason=_largest_first(collections.Counter(row.reason.split(":")[0] for row in skipped)),
        by_delay=[
            (f"{step * _DELAY_STEP_MS:+} ms", steps[step])
            for step in range(min(steps, default=0), max(steps, default=-1) + 1)
        ],
        dead=[name for name, peak in zip(shapes.NAMES, peaks, strict=True) if peak < _DEAD_BELOW],
        dead_below=_DEAD_BELOW,
        **pictures,
    )


def duration(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 60:.1f} min" if seconds >= 60 else f"{seconds:.1f} s"


def _largest_first(amounts: Mapping[str, float]) -> list[tuple[str, float]]:
    ordered = sorted(amounts.items(), key=lambda item: -item[1])
    if rest := ordered[_MAX_BARS:]:
        return [*ordered[:_MAX_BARS], (f"({len(rest)} more)", sum(amount for _, amount in rest))]
    return ordered


def _samples(kept: list[Outcome], record_of: Callable[[Outcome], Record]) -> list[dict[str, Any]]:
    """Returns frames of video beside their labels on the head, from as many speakers as fit."""
    groups = {(o.segment.speaker, o.segment.clip.emotion): o for o in kept}
    varied = list(groups.values()) if len(groups) >= _SAMPLES else kept
    picks = np.unique(np.linspace(0, len(varied) - 1, min(_SAMPLES, len(varied))).round())
    if len(picks) == 0:
        return []
    renderer = Renderer(View.of(200))
    samples = []
    for outcome in (varied[int(pick)] for pick in picks):
        try:
            record, subject = record_of(outcome), labelling.speaker_of(outcome.segment)
        except (OSError, InputError):  # The cache may have been deleted.
            continue
        # A take has no picture, so its head stands alone.
        moments = subject.portraits or [(float(np.median(subject.times)), b"")]
        time, portrait = moments[len(moments) // 2]
        head = io.BytesIO()
        weights = record.weights[np.abs(subject.times - time).argmin()].astype(np.float32)
        Image.fromarray(renderer.draw(weights)).save(head, "JPEG", quality=88)
        span, confidence = label_at(outcome, record.start + time)
        samples.append(
            {
                "caption": f"{record.path} at {record.start + time:.1f} s",
                "emotion": span.mix,
                "confidence": confidence,
                "pictures": [
                    base64.b64encode(p).decode() for p in (portrait, head.getvalue()) if p
                ],
            }
        )
    return samples
