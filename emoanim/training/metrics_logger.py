"""What a run reports: a progress bar and `metrics.jsonl`, and if asked TensorBoard and wandb."""

import contextlib
import json
import logging
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import msgspec
from tqdm import tqdm

from emoanim import assets, storage
from emoanim.errors import InputError, needs_extra
from emoanim.inference.animator import Animator
from emoanim.model.store import StoredModel
from emoanim.training.config import TrainConfig

METRICS_FILE = "metrics.jsonl"
_SHEET_FILE = "frames.png"
_PREVIEW_FPS = 15
_PROFILED_STEPS = range(5, 10)  # Counted from where this process starts.
_UPLOAD_SECONDS = 30.0  # GCS allows one write a second to an object.
_log = logging.getLogger(__name__)


class MetricsLogger:
    """Writes a run's metrics everywhere that its config asks. Only the first host writes.

    Once it has started, no failure of an output stops the run: each is reported once.
    """

    def __init__(
        self, workdir: str, config: TrainConfig, first_step: int, is_held_out: bool
    ) -> None:
        self._is_first_host = jax.process_index() == 0
        self._config, self._workdir = config, workdir
        self._scored = "validation" if is_held_out else "training_clips"
        self._failed: set[str] = set()
        self._tracing = contextlib.ExitStack()
        self._board: Any = None
        self._wandb: Any = None
        with contextlib.ExitStack() as closing:
            is_remote = storage.is_remote(workdir)
            self._local = closing.enter_context(self._mirror()) if is_remote else Path(workdir)
            closing.callback(self._stop_profiling)
            if self._is_first_host:
                self._open_outputs(first_step, closing)
            is_hidden = None if self._is_first_host else True  # None hides it with no terminal.
            bar = tqdm(total=config.steps, initial=first_step, unit="step", disable=is_hidden)
            self._bar = closing.enter_context(bar)
            self._closing = closing.pop_all()

    def __enter__(self) -> "MetricsLogger":
        return self

    def __exit__(self, *failure: Any) -> None:
        self._closing.__exit__(*failure)

    def profile(self, steps_in: int) -> None:
        """Starts or stops the profiler. Called before each step, it traces the input too."""
        if self._config.log.profile and steps_in == _PROFILED_STEPS.start:
            with self._tolerating("the profiler"):
                self._tracing.enter_context(jax.profiler.trace(self._local / "profile"))
        elif steps_in == _PROFILED_STEPS.stop:
            self._stop_profiling()

    def count_step(self, loss: float) -> None:
        self._bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
        self._bar.update()

    def write(self, step: int, metrics: dict[str, float]) -> None:
        """Logs a training step's metrics."""
        self._record(step, metrics)
        if self._bar.disable and self._is_first_host:
            line = f"step {step}: loss {metrics['loss']:.3f}"
            if (left := self._config.steps - step) and "speed/step_seconds" in metrics:
                time_left = tqdm.format_interval(left * metrics["speed/step_seconds"])
                line += f", {left} steps and {time_left} left"
            _log.info(line)

    def write_scores(self, step: int, scores: dict[str, float]) -> None:
        """Logs a checkpoint's scores, under a name that says which clips they are of."""
        if scores and self._is_first_host:
            named = {f"{self._scored}/{name}": value for name, value in scores.items()}
            self._record(step, named)
            self._bar.clear()
            _log.info("step %d: %s", step, ", ".join(f"{k} {v:.3f}" for k, v in named.items()))

    def show(self, model: StoredModel, draw_sheet: Callable[[StoredModel], bytes]) -> None:
        """Saves the video loss's pictures, and gives wandb a short video of the model."""
        if self._config.loss.video and self._is_first_host:
            with self._tolerating(_SHEET_FILE):
                storage.write(storage.join(self._workdir, _SHEET_FILE), draw_sheet(model))
        if self._wandb and "wandb" not in self._failed:
            import wandb

            timeline = ", ".join(list(model.info.emotions)[:4])
            with self._tolerating("wandb's preview"), tempfile.TemporaryDirectory() as folder:
                made = Animator(model).animate(assets.EXAMPLE_SPEECH, timeline, fps=_PREVIEW_FPS)
                made.save(path := Path(folder, "preview.mp4"), avatar="head")
                video = wandb.Video(str(path), caption=timeline, format="mp4")
                self._wandb.log({"train_step": model.info.step, "preview": video})

    def _record(self, step: int, metrics: dict[str, float]) -> None:
        if not self._is_first_host:
            return
        with self._tolerating(METRICS_FILE), (self._local / METRICS_FILE).open("a") as file:
            file.write(json.dumps({"step": step, **metrics}) + "\n")
        if self._wandb and "wandb" not in self._failed:
            with self._tolerating("wandb"):
                self._wandb.log({"train_step": step, **metrics})
        if self._board:
            with self._tolerating("TensorBoard"):
                for name, value in metrics.items():
                    self._board.add_scalar(name, value, step)
                self._board.flush()

    def _open_outputs(self, first_step: int, closing: contextlib.ExitStack) -> None:
        # What was logged after the last checkpoint is about to happen again, and so is dropped.
        location = storage.join(self._workdir, METRICS_FILE)
        old = storage.read(location) if first_step and storage.exists(location) else b""
        lines = re.finditer(rb'^{"step": (\d+),.*}\n', old, re.MULTILINE)
        kept = b"".join(line[0] for line in lines if int(line[1]) <= first_step)
        storage.write(str(self._local / METRICS_FILE), kept)
        if self._config.log.tensorboard:
            with needs_extra("tensorboard"):
                from tensorboardX import SummaryWriter
            purged = first_step + 1 if first_step else 0
            self._board = SummaryWriter(str(self._local / "tensorboard"), purge_step=purged)
            closing.callback(self._tolerating("TensorBoard")(self._board.close))
        if self._config.log.wandb != "disabled":
            self._wandb = _start_wandb(self._workdir, self._config)
            closing.push(self._finish_wandb)

    def _finish_wandb(self, failure: type[BaseException] | None, *_: object) -> None:
        import wandb

        with self._tolerating("wandb"):
            self._wandb.finish(exit_code=int(failure is not None))
        if "wandb" in self._failed:
            with self._tolerating("wandb"):
                wandb.teardown()  # Or it would fail again as Python exits, with a traceback.

    def _stop_profiling(self) -> None:
        with self._tolerating("the profiler"):
            self._tracing.close()

    @contextlib.contextmanager
    def _mirror(self) -> Iterator[Path]:
        """Yields a local folder, whose changed files a thread uploads to the workdir."""
        sent: dict[Path, int] = {}
        is_over = threading.Event()

        def upload(folder: Path) -> None:
            for path in filter(Path.is_file, folder.rglob("[!.]*")):
                with self._tolerating("the upload of logs"):
                    if sent.get(path) != (size := path.stat().st_size):  # They only grow.
                        name = path.relative_to(folder).as_posix()
                        storage.write(storage.join(self._workdir, name), path.read_bytes())
                        sent[path] = size

        def keep_uploading(folder: Path) -> None:
            while not is_over.wait(_UPLOAD_SECONDS):
                upload(folder)
            upload(folder)

        with tempfile.TemporaryDirectory() as scratch:
            uploader = threading.Thread(target=keep_uploading, args=(Path(scratch),), daemon=True)
            uploader.start()
            try:
                yield Path(scratch)
            finally:
                is_over.set()
                uploader.join()

    @contextlib.contextmanager
    def _tolerating(self, output: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Each library has errors of its own.
            if output not in self._failed:
                _log.warning("emoanim: warning: %s failed, and training goes on: %s", output, error)
            self._failed.add(output)


def _start_wandb(workdir: str, config: TrainConfig) -> Any:
    settings = config.log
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
            config=msgspec.to_builtins(config),
        )
    except wandb.Error as error:
        raise InputError(f"wandb can't start: {error}") from None
    # A resumed run repeats steps, which wandb's own counter would refuse.
    run.define_metric("*", step_metric="train_step")
    return run
