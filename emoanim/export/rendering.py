"""Drawing an animation's frames in order, on all cores."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from tqdm import tqdm

from emoanim.export.frames import Frames
from emoanim.export.staging import Staging
from emoanim.machine import core_count
from emoanim.render.view import View


def render(
    frames: Frames, view: View, staging: Staging | None = None, chosen: Iterable[int] | None = None
) -> Iterator[np.ndarray]:
    # Imported late: numba is slow to load, and the other formats don't need it.
    from emoanim.render.renderer import Renderer
    from emoanim.render.sketch import Sketcher

    rows = slice(None) if chosen is None else list(chosen)
    drawings: Iterator[Callable[[], np.ndarray]]
    if frames.points is None:
        renderer = Renderer(view, staging.avatar if staging else None)
        drawings = renderer.jobs(
            frames.values[rows], None if frames.head is None else frames.head[rows]
        )
    else:
        drawings = (functools.partial(Sketcher(view).draw, one) for one in frames.points[rows])
    threads = min(core_count(), 8)
    with ThreadPoolExecutor(threads) as pool:
        jobs = map(pool.submit, drawings)
        ahead = list(itertools.islice(jobs, 2 * threads))  # Bounded, so that memory stays flat.
        while ahead:
            if staging and staging.on_picture:
                staging.on_picture()
            yield ahead.pop(0).result()
            ahead.extend(itertools.islice(jobs, 1))


def with_progress(pictures: Iterable[np.ndarray], count: int) -> Iterator[np.ndarray]:
    return iter(tqdm(pictures, "rendering", count, leave=False, unit="frame", disable=None))
