"""A progress bar with the time left, from the markers that workers leave."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator, Sequence

from tqdm import tqdm

from emoanim import storage
from emoanim.corpus.job import PreprocessJob
from emoanim.corpus.sources import Clip

_LOG_EVERY_SECONDS = 30


def count_stretches(job: PreprocessJob) -> tuple[int, int]:
    """Returns how many stretches were tracked in this run, and how many there are so far."""
    states = [state for _, _, state in _markers(job)]
    return states.count("tracked"), len(states)


@contextlib.contextmanager
def showing_progress(clips: Sequence[Clip], job: PreprocessJob) -> Iterator[None]:
    """Shows progress by the files' sizes. Without a terminal, it logs a line now and then."""
    sizes = {clip.number: max(clip.size_bytes, 1) for clip in clips}
    started = time.monotonic()
    finished = threading.Event()

    def watch() -> None:
        last_line, pause = started, 1.0
        with tqdm(bar_format="{desc}", leave=False, disable=None) as bar:
            while not finished.wait(pause):
                listed = time.monotonic()
                with contextlib.suppress(OSError):
                    line = _status(_markers(job), sizes, listed - started)
                    bar.set_description_str(line)
                    if bar.disable and listed - last_line > _LOG_EVERY_SECONDS:
                        logging.getLogger(__name__).info(line)
                        last_line = listed
                pause = max(1.0, 50 * (time.monotonic() - listed))  # Listing grows with the corpus.

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def _markers(job: PreprocessJob) -> list[tuple[int, int, str]]:
    names = (name.split("_") for name in storage.sizes_under(job.progress) if name[0] != ".")
    return [(int(clip), int(count), state) for clip, count, state, _ in names]


def _status(markers: list[tuple[int, int, str]], sizes: dict[int, int], elapsed: float) -> str:
    done = sum(sizes[clip] / count for clip, count, _ in markers)
    # Cached stretches take no time, so they don't count toward the pace.
    worked = sum(sizes[clip] / count for clip, count, state in markers if state == "tracked")
    clips = int(sum(1 / count for _, count, _ in markers) + 1e-6)
    if clips == len(sizes):
        return "labelling and packing"
    left = tqdm.format_interval((sum(sizes.values()) - done) * elapsed / worked) if worked else "?"
    return f"tracking: {done / sum(sizes.values()):.0%}, {clips} of {len(sizes)} clips, {left} left"
