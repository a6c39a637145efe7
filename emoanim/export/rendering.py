"""Drawing an animation's frames with their background and subtitles, in order, on all cores."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tqdm import tqdm

from emoanim.export.frames import Frames
from emoanim.export.staging import Staging
from emoanim.machine import core_count
from emoanim.render.view import TRANSPARENT, View


def render(
    frames: Frames, view: View, staging: Staging | None = None, chosen: Iterable[int] | None = None
) -> Iterator[np.ndarray]:
    """Without a staging, it draws the reference head, as the measures need."""
    # Imported late: numba is slow to load, and the other formats don't need it.
    from emoanim.export import backgrounds
    from emoanim.export.lettering import Letterer
    from emoanim.render import compositing
    from emoanim.render.renderer import Renderer
    from emoanim.render.sketch import Sketcher

    staging = staging or Staging("head")
    rows = list(range(len(frames)) if chosen is None else chosen)
    times, is_over_file = frames.times[rows].tolist(), isinstance(view.background, Path)
    own = dataclasses.replace(view, background=TRANSPARENT) if is_over_file else view
    artist: Renderer | Sketcher
    drawings: Iterator[Callable[[], np.ndarray]]
    if frames.points is None:
        artist = Renderer(own, staging.avatar)
        drawings = artist.jobs(frames.values, frames.head, float(frames.fps), rows)
    else:
        artist = Sketcher(own)
        drawings = (functools.partial(artist.draw, frames.values[row]) for row in rows)
    if is_over_file:
        drawings = map(_then(compositing.over), drawings, backgrounds.pictures(view, times))
    if staging.subtitles:
        letterer = Letterer(frames, view, artist.face_rows, staging.font)
        drawings = map(_then(compositing.with_overlay), drawings, map(letterer.at, times))
    threads = min(core_count(), 8)
    with ThreadPoolExecutor(threads) as pool:
        jobs = map(pool.submit, drawings)
        ahead = list(itertools.islice(jobs, 2 * threads))  # Bounded, so that memory stays flat.
        while ahead:
            if staging.on_picture:
                staging.on_picture()
            yield ahead.pop(0).result()
            ahead.extend(itertools.islice(jobs, 1))


def _then(step: Callable[..., np.ndarray]) -> Callable[..., Callable[[], np.ndarray]]:
    """Returns what adds `step`, with one more argument, to a drawing that has yet to run."""
    return lambda draw, layer: lambda: step(draw(), layer)


def with_progress(pictures: Iterable[np.ndarray], count: int) -> Iterator[np.ndarray]:
    return iter(tqdm(pictures, "rendering", count, leave=False, unit="frame", disable=None))
