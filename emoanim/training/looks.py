"""How each emotion looks in a run's video, which replaces its pose as far as it shows clearly."""

import concurrent.futures
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

import msgspec
import numpy as np
from jaxtyping import Float

from emoanim.curves import smoothstep
from emoanim.dataset.reader import Split, StoredRecord
from emoanim.face import shapes
from emoanim.face.poses import Look, named

# The video takes over between these lengths of the mean expression, whose shipped poses are about
# 2 long, and between these seconds of footage.
_SIZES, _SECONDS = (0.4, 0.8), (2.0, 10.0)
_MOST_SECONDS = 1200  # Of each emotion, are read.
_HELD_PERCENTILE = 10
_READER_THREADS = 16
_T = TypeVar("_T")


def measure(
    videos: Sequence[Split], priors: Mapping[str, Float[np.ndarray, "52"]]
) -> dict[str, Look]:
    """Returns the look of each emotion in `priors` that shows. A pose of zeros is no prior."""
    looks = {}
    for emotion, prior in priors.items():
        records = sampled(videos, _MOST_SECONDS, functools.partial(_spans, emotion), emotion)
        spans = list(itertools.chain(*records))
        if not spans:
            continue
        faces, strengths, seconds = map(np.array, zip(*spans, strict=True))
        size = np.linalg.norm(np.average(faces, axis=0, weights=seconds)[shapes.EXPRESSIVE])
        clarity = smoothstep((size - _SIZES[0]) / np.ptp(_SIZES))
        clarity *= np.interp(seconds.sum(), _SECONDS, (0, 1))
        if clarity:
            share = float(clarity) if prior.any() else 1.0
            # The stronger spans count for more, since a pose is an expression at its fullest.
            face, strength = (np.average(a, 0, seconds * strengths) for a in (faces, strengths))
            pose = named((prior + share * (face - prior)).round(2))
            looks[emotion] = Look(
                pose, round(share, 2), round(float(1 + share * (strength - 1)), 2)
            )
    return looks


def inherited(looks: Mapping[str, Look], earlier: Mapping[str, Look]) -> dict[str, Look]:
    """Adds the looks of the model that a run starts from, which were the priors of its own."""

    def joined(look: Look, before: Look | None) -> Look:
        kept = (1 - look.share) * before.share if before else 0
        return msgspec.structs.replace(look, share=round(look.share + kept, 2))

    return {**earlier, **{name: joined(look, earlier.get(name)) for name, look in looks.items()}}


def sampled(
    videos: Sequence[Split],
    seconds: float,
    read: Callable[[StoredRecord], _T],
    emotion: str | None = None,
) -> Iterator[_T]:
    """Reads a random `seconds` of records, which are the same on every host, in threads.

    With an `emotion`, they are records that have some of it.
    """
    places = [
        (split, index)
        for split in videos
        for index, entry in enumerate(split.entries)
        if emotion is None or emotion in entry.emotion_seconds
    ]
    order = np.random.default_rng(0).permutation(len(places))
    lengths = np.array([split.entries[index].seconds for split, index in places])[order]
    numbers = sorted(order[np.cumsum(lengths) - lengths < seconds])
    chosen = (split.stored(index) for split, index in map(places.__getitem__, numbers))
    with concurrent.futures.ThreadPoolExecutor(_READER_THREADS) as readers:
        while batch := list(itertools.islice(chosen, _READER_THREADS)):  # A record is 1 MB.
            yield from readers.map(read, batch)


def _spans(emotion: str, stored: StoredRecord) -> list[tuple[np.ndarray, float, float]]:
    """Returns the face, the strength and the seconds of each span that has this emotion alone."""
    record, found = stored.view(), []
    for span in record.spans:
        inside = record.valid & (record.times >= span.start) & (record.times < span.end)
        is_alone = span.strengths.keys() == {emotion} and span.strengths[emotion] > 0
        if not (is_alone and inside.any()):
            continue
        weights = record.arrays["weights"][np.flatnonzero(inside)].astype(np.float32)
        if np.isfinite(weights).all():
            # Speech moves the other shapes, so only what they hold throughout is the emotion's.
            held = np.percentile(weights, _HELD_PERCENTILE, axis=0) * ~shapes.GENERATED
            face = np.where(shapes.EXPRESSIVE, weights.mean(axis=0), held)
            found.append((face, span.strengths[emotion], span.end - span.start))
    return found
