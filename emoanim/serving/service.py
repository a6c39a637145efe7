"""What all of a server's requests share."""

import asyncio
import contextlib
from collections.abc import Iterator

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

# Threads and niceness. Beside a busy program, 10 gets a tenth of a core, and 2 nearly its share.
_QUEUES = {"quick": (2, 2), "speech": (1, 2), "slow": (1, 10)}


class Service:
    def __init__(self, animator: Animator, settings: Settings) -> None:
        if animator.output == "landmarks":
            raise InputError("serving needs a model that gives weights, and this gives landmarks")
        self.animator, self.settings = animator, settings
        self.metrics = metrics = Metrics()
        self.batcher, self.speaker = Batcher(metrics.batches), Speaker()
        # Curves never wait behind a video, or behind speech that is being made.
        self.queues = {
            name: WorkQueue(threads, settings.limits.queue, metrics.queued.labels(name), niceness)
            for name, (threads, niceness) in _QUEUES.items()
        }
        self.draining = asyncio.Event()
        self.stream_count = 0
        metrics.streams.set_function(lambda: self.stream_count)

    def warm_up(self) -> None:
        """Compiles the model and the rasteriser, and loads the voice, so that no request does."""
        self.animator.compile()
        self.speaker.warm_up(self.settings.voice)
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
