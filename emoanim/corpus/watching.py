"""The timeline that the recogniser sees in one video, with no Beam and no data set."""

import itertools
import logging
import tempfile
from pathlib import Path

import msgspec
from tqdm import tqdm

from emoanim import assets, files, storage
from emoanim.audio.channels import USUAL, Selection
from emoanim.corpus import cutting, labelling, models, segments, speakers
from emoanim.corpus.job import PreprocessJob
from emoanim.corpus.review import Review
from emoanim.corpus.sources import Clip
from emoanim.errors import InputError
from emoanim.timeline.spans import Span
from emoanim.tracking.landmarker_file import find_landmarker
from emoanim.tracking.messages import ClipSource


def recognised_timeline(
    video: Path, landmarker: Path | None = None, selection: Selection = USUAL
) -> list[Span]:
    """Returns the emotions that the video shows. Stretches with no usable face are neutral."""
    files.read_bytes(video, at_most=1)
    source = ClipSource(str(video.absolute()), None, selection)
    clip = Clip(0, video.name, source, review=Review(keep=True))  # Even if it is dubbed.
    with tempfile.TemporaryDirectory() as cache:
        job = PreprocessJob(
            cache=cache,
            staging=storage.join(cache, "staging"),
            landmarker=models.stage(files.read_bytes(find_landmarker(landmarker)), ".task", cache),
            recogniser=str(assets.RECOGNISER),
            sync_model=str(assets.SYNC_MODEL),
        )
        planned = tqdm(segments.plan(clip, job), "watching", leave=False, disable=None)
        tracked = (segments.ensure_tracked(stretch, job) for stretch in planned)
        turns = [turn for stretch in tracked for turn in cutting.cut(stretch, job)]
        measured = [labelling.measure(turn, job) for turn in speakers.identify(turns, job)]
        if not any(part.baseline for part in measured):
            raise InputError(f"can't take emotions from {video}: {measured[0].segment.reason}")
        measured.sort(key=lambda part: part.segment.speaker)
        spans = [
            Span(part.segment.start + span.start, part.segment.start + span.end, span.strengths)
            for _, own in itertools.groupby(measured, lambda part: part.segment.speaker)
            for part in labelling.pool(own, job)
            if part.baseline
            for span in labelling.label(part, job).record.spans
        ]
    spans.sort(key=lambda span: span.start)
    # A segment's sound may run a few samples into the next.
    spans = [
        msgspec.structs.replace(span, end=min(span.end, later.start))
        for span, later in itertools.pairwise(spans)
    ] + spans[-1:]
    logging.getLogger(__name__).info(
        "saw %s", ", ".join(map(str, spans[:12])) + " ..." * (len(spans) > 12)
    )
    return spans
