"""What a run reports: a progress bar and `metrics.jsonl`, and if asked TensorBoard and wandb."""

import contextlib
import json
import logging
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import jax
import msgspec
from tqdm import tqdm

from emoanim import assets, storage
from emoanim.errors import InputError, needs_extra
from emoanim.inference.animator import Animator
from emoanim.model.store import StoredModel
from emoanim.training.workdir import RunInfo

METRICS_FILE = "metrics.jsonl"
_SHEET_FILE = "frames.png"
_PREVIEW_FPS = 15
_PROFILED_STEPS = range(5, 10)  # Counted from where this process starts.
_log = logging.getLogger(__name__)


class MetricsLogger:
    """Writes a run's metrics everywhere that its config asks. Only the first host writes."""

    def __init__(self, workdir: str, info: RunInfo, first_step: int) -> None:
        self._is_first_host = jax.process_index() == 0
        self._steps, self._workdir, self._settings = info.config.steps, workdir, info.config.log
        self._closing, self._tracing = contextlib.ExitStack(), contextlib.ExitStack()
        # These libraries write only to a disk, so for an object store their files are copied.
        self._local = workdir
        if storage.is_remote(workdir):
            self._local = self._closing.enter_context(tempfile.TemporaryDirectory())
            self._closing.callback(self._upload)
        self._closing.push(self._tracing)
        self._board = None
        if self._settings.tensorboard and self._is_first_host:
            with needs_extra("tensorboard"):
                from tensorboardX import SummaryWriter
            # Purging hides the steps after the last checkpoint, which are about to happen again.
            board = SummaryWriter(f"{self._local}/tensorboard", purge_step=first_step + 1)
            self._board = self._closing.enter_context(board)
        self._location = storage.join(workdir, METRICS_FILE)
        old = storage.read(self._location).splitlines() if storage.exists(self._location) else []
        # What came after the last checkpoint is about to happen again.
        steps = (re.fullmatch(rb'{"step": (\d+),.*}', line) for line in old)
        self._lines = [step[0] for step in steps if step and int(step[1]) <= first_step]
        self._wandb = _start_wandb(workdir, info) if self._is_first_host else None
        # None hides it when there is no terminal.
        is_hidden = None if self._is_first_host else True
        self._bar = tqdm(
            total=info.config.steps, initial=first_step, unit="step", disable=is_hidden
        )

    def __enter__(self) -> "MetricsLogger":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._bar.close()
        self._closing.close()
        if self._wandb:
            self._wandb.finish(exit_code=int(failure is not None))

    def profile(self, steps_in: int) -> None:
        """Starts or stops the profiler. Called before each step, it traces the input too."""
        if self._settings.profile and steps_in == _PROFILED_STEPS.start:
            self._tracing.enter_context(jax.profiler.trace(f"{self._local}/profile"))
        elif steps_in == _PROFILED_STEPS.stop:
            self._tracing.close()

    def keep_sheet(self, png: bytes) -> None:
        storage.write(storage.join(self._workdir, _SHEET_FILE), png)

    def count_step(self, loss: float) -> None:
        self._bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
        self._bar.update()

    def write(self, step: int, metrics: dict[str, float]) -> None:
        if not self._is_first_host or not metrics:
            return
        # Object stores can't append, and the file stays small.
        self._lines.append(json.dumps({"step": step, **metrics}).encode())
        storage.write(self._location, b"\n".join([*self._lines, b""]))
        if self._wandb:
            self._wandb.log({"train_step": step, **metrics})
        if self._board:
            for name, value in metrics.items():
                self._board.add_scalar(name, value, step)
            self._board.flush()
            self._upload()
        shown = {
            name: value for name, value in metrics.items() if name == "loss" or "validation" in name
        }
        if self._bar.disable or "loss" not in shown:
            self._bar.clear()
            parts = [f"{name} {value:.3f}" for name, value in shown.items()]
            if (left := self._steps - step) and "speed/step_seconds" in metrics:
                time_left = tqdm.format_interval(left * metrics["speed/step_seconds"])
                parts.append(f"{left} steps and {time_left} left")
            _log.info("step %d: %s", step, ", ".join(parts))

    def preview(self, model: StoredModel) -> None:
        if not self._wandb:
            return
        import wandb

        timeline = ", ".join(list(model.info.emotions)[:4])
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "preview.mp4")
            Animator(model).animate(assets.EXAMPLE_SPEECH, timeline, fps=_PREVIEW_FPS).save(path)
            video = wandb.Video(str(path), caption=timeline, format="mp4")
            self._wandb.log({"train_step": model.info.step, "preview": video})

    def _upload(self) -> None:
        if self._local != self._workdir:
            storage.copy_folder(self._local, self._workdir)


def _start_wandb(workdir: str, info: RunInfo) -> Any:
    settings = info.config.log
    if settings.wandb == "disabled":
        return None
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # Even offline, it would call home.
    with needs_extra("wandb"):
        import wandb

    id_file = storage.join(workdir, "wandb_id")
    if not storage.exists(id_file):
        storage.write(id_file, os.urandom(6).hex().encode())
    try:
        run = wandb.init(
            project=settings.wandb_project,
            id=storage.read(id_file).decode(),
            name=settings.name,
            resume="allow",
            mode=settings.wandb,
            dir=None if storage.is_remote(workdir) else workdir,
            config=msgspec.to_builtins(info.config),
        )
    except wandb.Error as error:
        raise InputError(f"wandb can't start: {error}") from None
    # A resumed run repeats steps, which wandb's own counter would refuse.
    run.define_metric("*", step_metric="train_step")
    return run
