"""`report.html`: one page that shows what a corpus holds."""

import base64
import collections
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from emoanim import pages
from emoanim.corpus import doubts, shards
from emoanim.corpus.clip_table import ClipRow, label_at
from emoanim.corpus.job import PreprocessJob
from emoanim.corpus.segments import load_track
from emoanim.face import shapes
from emoanim.labellers.subject import subject_of
from emoanim.render.renderer import Renderer
from emoanim.render.view import View

FILE_NAME = "report.html"
_DEAD_BELOW = 0.02
_DELAY_STEP_MS = 40
_MAX_ROWS = 200
_MAX_BARS = 30
_SAMPLES = 12


def report_html(
    outcomes: Sequence[shards.Outcome],
    rows: Sequence[ClipRow],
    job: PreprocessJob,
    films: Sequence[doubts.Film] = (),
) -> bytes:
    kept = [(outcome.segment, outcome.kept) for outcome in outcomes if outcome.kept]
    by_speaker, by_emotion, by_split = (
        collections.defaultdict[str, float](float) for _ in range(3)
    )
    for segment, part in kept:
        by_speaker[segment.clip.speaker or "(not named)"] += part.entry.seconds
        by_split[segment.clip.split] += part.entry.seconds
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
        films=films,
        max_rows=_MAX_ROWS,
        seconds=sum(by_split.values()),
        usable_seconds=sum(row.usable_seconds for row in rows),
        by_speaker=_largest_first(by_speaker),
        by_emotion=_largest_first(by_emotion),
        by_split=_largest_first(by_split),
        by_reason=_largest_first(collections.Counter(row.reason.split(":")[0] for row in skipped)),
        by_delay=[
            (f"{step * _DELAY_STEP_MS:+} ms", steps[step])
            for step in range(min(steps, default=0), max(steps, default=-1) + 1)
        ],
        dead=[name for name, peak in zip(shapes.NAMES, peaks, strict=True) if peak < _DEAD_BELOW],
        dead_below=_DEAD_BELOW,
        samples=_samples([outcome for outcome in outcomes if outcome.kept], job),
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


def _samples(kept: list[shards.Outcome], job: PreprocessJob) -> list[dict[str, Any]]:
    """Returns frames of video beside their labels on the head, from as many speakers as fit."""
    groups = {(o.segment.clip.speaker_key, o.segment.clip.emotion): o for o in kept}
    varied = list(groups.values()) if len(groups) >= _SAMPLES else kept
    picks = np.unique(np.linspace(0, len(varied) - 1, min(_SAMPLES, len(varied))).round())
    if len(picks) == 0:
        return []
    renderer = Renderer(View.of(200))
    samples = []
    for outcome in (varied[int(pick)] for pick in picks):
        part = outcome.kept
        assert part is not None
        record = shards.staged_record(outcome, job)
        subject = subject_of(load_track(outcome.segment), part.choice.faces)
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
