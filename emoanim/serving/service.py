"""What all of a server's requests share."""

import asyncio
import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

from emoanim import assets
from emoanim.errors import InputError
from emoanim.export.rendering import render
from emoanim.export.staging import Staging
from emoanim.inference.animator import Animator
from emoanim.serving.batcher import Batcher
from emoanim.serving.metrics import Metrics
from emoanim.serving.queues import WorkQueue
from emoanim.serving.settings import Settings
from emoanim.serving.speaker import Speaker
from emoanim.speech import choice
from emoanim.speech.phrases import Splitter

# Each kind of work has its own queue, so that it never waits behind a slower kind. These are its
# threads and their niceness. Beside a busy program, 10 gets a tenth of a core, and 2 nearly half.
QUEUES = {
    "edit": (2, 0),  # The studio's frames and timelines.
    "curves": (2, 2),
    "speech": (2, 2),
    "analysis": (2, 2),  # Transcripts, and emotions from the voice.
    "export": (1, 2),  # Characters and plots.
    "render": (1, 10),  # Videos and pictures.
}


class Service:
    def __init__(self, animator: Animator, settings: Settings, folder: Path) -> None:
        animator.model.info.config.require_weights("serving")
        self.animator, self.settings, self.folder = animator, settings, folder
        self.metrics = metrics = Metrics()
        self.batcher, self.speaker = Batcher(metrics.batches), Speaker()
        self.queues = {
            name: WorkQueue(threads, settings.limits.queue, metrics.queued.labels(name), niceness)
            for name, (threads, niceness) in QUEUES.items()
        }
        self.draining = asyncio.Event()
        self.stream_count = 0
        metrics.streams.set_function(lambda: self.stream_count)

    def warm_up(self) -> None:
        """Compiles the model and the rasteriser, and loads the voices, so that no request does."""
        self.animator.compile()
        Splitter(self.animator.vocabulary, is_live=True).finish()  # This compiles its patterns.
        for voice in choice.to_warm_up(self.settings.voice):
            try:
                choice.warm_up(voice)
            except InputError as error:  # Sound needs no voice, so the server starts all the same.
                logging.getLogger(__name__).warning("%s can't speak: %s", voice, error)
        animation = self.animator.animate(assets.EXAMPLE_SPEECH)
        for background in "studio", "transparent":
            staging = Staging(size=64, background=background)
            list(render(animation, staging.view(), staging, [0]))

    @contextlib.contextmanager
    def counting_stream(self) -> Iterator[None]:
        self.stream_count += 1
        try:
            yield
        finally:
            self.stream_count -= 1
