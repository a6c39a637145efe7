"""Drawing an animation's frames in order, on all cores."""

import itertools
from collections.abc import Iterable, Iterator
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

    renderer = (
        Renderer(view, staging.avatar if staging else None)
        if frames.points is None
        else Sketcher(view)
    )
    columns = [frames.values] if frames.head is None else [frames.values, frames.head]
    threads = min(core_count(), 8)
    with ThreadPoolExecutor(threads) as pool:
        jobs = (
            pool.submit(renderer.draw, *(column[index] for column in columns))
            for index in (range(len(frames)) if chosen is None else chosen)
        )
        ahead = list(itertools.islice(jobs, 2 * threads))  # Bounded, so that memory stays flat.
        while ahead:
            if staging and staging.on_picture:
                staging.on_picture()
            yield ahead.pop(0).result()
            ahead.extend(itertools.islice(jobs, 1))


def with_progress(pictures: Iterable[np.ndarray], count: int) -> Iterator[np.ndarray]:
    return iter(tqdm(pictures, "rendering", count, leave=False, unit="frame", disable=None))
