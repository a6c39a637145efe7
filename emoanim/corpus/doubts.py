"""The clips that a reviewer should see first, each filmed beside its labels on the head."""

import contextlib
import functools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageDraw, ImageOps

from emoanim import storage
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.decode import Sound
from emoanim.corpus.clip_table import ClipRow, label_at, labels_of
from emoanim.corpus.ledger import Made
from emoanim.corpus.segments import Segment
from emoanim.corpus.shards import Outcome
from emoanim.dataset.record import Record
from emoanim.errors import InputError, writing_to
from emoanim.export import video
from emoanim.render.renderer import Renderer
from emoanim.render.view import View
from emoanim.tracking.video import read_pictures

SURE = 0.5  # A clip with this confidence isn't listed.
_FILMS, _SECONDS, _FPS = 6, 6.0, 15
_SIDE, _VIDEO_WIDTH, _CAPTION_HEIGHT = 192, 256, 24
_VIEW = View(_VIDEO_WIDTH + _SIDE, _SIDE + _CAPTION_HEIGHT)


class Film(NamedTuple):
    name: str
    content: bytes  # MP4
    row: ClipRow
    start: float  # Seconds into the clip.
    captions: list[str]


def doubtful(rows: Sequence[ClipRow]) -> list[int]:
    """Returns the numbers of the rows whose labels are in doubt, least sure first."""
    rated = [(row.confidence, n) for n, row in enumerate(rows) if row.confidence is not None]
    return [number for confidence, number in sorted(rated) if confidence < SURE]


def films(
    doubts: Sequence[tuple[Made, ClipRow]], record_of: Callable[[Outcome], Record]
) -> list[Film]:
    """Films the stretch around the least sure label of each of the first clips."""
    made, renderer = list[Film](), functools.cache(lambda: Renderer(View.of(_SIDE)))
    for clip, row in doubts[:_FILMS]:
        outcome, (span, _) = min(
            ((o, label) for o in clip.outcomes for label in labels_of(o) if label[1] is not None),
            key=lambda pair: pair[1][1] or 0,
        )
        segment, record = outcome.segment, record_of(outcome)
        start = max(min(span.start - segment.start - 1, record.seconds - _SECONDS), 0)
        times = segment.start + np.arange(start, min(start + _SECONDS, record.seconds), 1 / _FPS)
        captions = [_caption_at(outcome, float(time)) for time in times]
        pictures = (
            _composed(seen, renderer().draw(_weights_at(record, time - segment.start)), caption)
            for time, caption, seen in zip(
                times, captions, _seen(segment, times - record.audio_delay), strict=True
            )
        )
        samples = record.samples[round(start * SAMPLE_RATE) :][: len(times) * SAMPLE_RATE // _FPS]
        content = _encoded(pictures, samples)
        name = f"report-{len(made) + 1}.mp4"
        made.append(Film(name, content, row, times[0], list(dict.fromkeys(captions))))
    return made


def _caption_at(outcome: Outcome, time: float) -> str:
    span, confidence = label_at(outcome, time)
    return str(span) if confidence is None else f"{span} ({confidence:.0%} sure)"


def _weights_at(record: Record, time: float) -> np.ndarray:
    return record.weights[np.abs(record.times - time).argmin()].astype(np.float32)


def _seen(segment: Segment, times: np.ndarray) -> list[Image.Image]:
    """Returns the video's pictures at `times`, or black ones for curves or a file that has gone."""
    size, pictures = (_VIDEO_WIDTH, _SIDE), list[Image.Image]()
    source = segment.clip.source
    if not source.sound:
        with contextlib.suppress(OSError, InputError), storage.reading(source.location) as file:
            start = max(float(times[0]), 0.0)
            for time, picture in read_pictures(file, segment.origin, start, float(times[-1]) + 0.1):
                if (due := np.searchsorted(times, start + time + 0.02) - len(pictures)) > 0:
                    pictures += [ImageOps.pad(Image.fromarray(picture), size)] * int(due)
    return pictures + (pictures[-1:] or [Image.new("RGB", size)]) * (len(times) - len(pictures))


def _composed(
    seen: Image.Image, head: UInt8[np.ndarray, "side side 3"], caption: str
) -> UInt8[np.ndarray, "rows columns 3"]:
    """Lays out one picture. It draws the caption in, since a page on disk loads no text track."""
    picture = Image.new("RGB", (_VIEW.width, _VIEW.height))
    picture.paste(seen, (0, _CAPTION_HEIGHT))
    picture.paste(Image.fromarray(head), (_VIDEO_WIDTH, _CAPTION_HEIGHT))
    ImageDraw.Draw(picture).text((6, 3), caption, "white", font_size=15)
    return np.asarray(picture)


def _encoded(pictures: Iterator[np.ndarray], samples: np.ndarray) -> bytes:
    sound = Sound((samples, SAMPLE_RATE), Fraction(len(samples), SAMPLE_RATE))
    with writing_to(tempfile.gettempdir()), tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "film.mp4")
        video.encode(path, pictures, _VIEW, Fraction(_FPS), sound.chunks(video.SOUND_RATE))
        return path.read_bytes()
