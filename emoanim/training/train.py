"""The training loop, the same on one CPU and on many hosts."""

import collections
import contextlib
import dataclasses
import gc
import logging
import math
import signal
import threading
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import msgspec
from jax.sharding import Mesh

from emoanim import schema, storage
from emoanim.errors import InputError, InputWarning, RunError
from emoanim.inference import lookup
from emoanim.locking import sole_writer
from emoanim.training import sharding, throughput
from emoanim.training.checkpoints import Checkpoints
from emoanim.training.config import TrainConfig
from emoanim.training.metrics_logger import MetricsLogger
from emoanim.training.plan import Plan, make_plan
from emoanim.training.sharded_run import ShardedRun
from emoanim.training.step import learning_rate
from emoanim.training.workdir import check_config, claim, default_poses, resumable, starting_model

_STILL_AMPLITUDE = 0.2
_log = logging.getLogger(__name__)


def train(
    config: TrainConfig, data: Sequence[str], workdir: str, speech: Sequence[Path] = ()
) -> None:
    """Trains to `config.steps`, from the last checkpoint in `workdir` if it has one.

    Args:
        data: The locations of data sets.
        speech: Sounds with no video, which the config's teacher labels.
    """
    mesh = sharding.make_mesh(config.scale.fsdp)
    if config.batch_size % (mesh.size * config.scale.accumulate):
        raise InputError(
            f"batch_size is {config.batch_size}, which doesn't divide over {mesh.size} devices "
            f"and {config.scale.accumulate} accumulation steps"
        )
    logging.getLogger("absl").setLevel(logging.ERROR)  # Orbax reports its every move.
    check_config(workdir, config)  # First, or the lock would leave its file in another's folder.
    with sole_writer(workdir) if jax.process_index() == 0 else contextlib.nullcontext():
        _run(config, data, workdir, speech, mesh)


def _run(
    config: TrainConfig, data: Sequence[str], workdir: str, speech: Sequence[Path], mesh: Mesh
) -> None:
    _announce("reading the data")
    init = config.init and starting_model(workdir, config.init)
    plan = make_plan(config, data, speech, default_poses(workdir), init)
    claim(workdir, plan.info)
    plan = _rescheduled(plan, workdir)
    run = ShardedRun(plan, workdir, mesh)
    done = int(run.state.step)
    sharding.check_hosts_agree(done, "the last checkpoint. Every host must see the same workdir")
    if done >= config.steps:
        _announce("%s has already reached step %d", workdir, done)
        return
    if jax.process_index() == 0:
        storage.write(storage.join(workdir, lookup.RUN_FILE), schema.to_json(plan.info))
    count = sum(array.size for array in run.state.parameters.values())
    about = "compiling for %.2fM parameters on a mesh of %s, from step %d"
    _announce(about, count / 1e6, dict(mesh.shape), done)
    with (
        _stop_signal() as stop,
        MetricsLogger(workdir, plan.info, done) as logger,
        Checkpoints(workdir, config.log.keep, mesh) as checkpoints,
    ):
        step = _loop(plan, run, logger, checkpoints, stop)
        gc.collect()  # A reference cycle holds the last batch, and with it some shared memory.
    if step < config.steps:
        raise RunError(f"stopped by a signal, and saved step {step}. The same command resumes.")
    _announce("trained %s to step %d", workdir, step)


def _loop(
    plan: Plan,
    run: ShardedRun,
    logger: MetricsLogger,
    checkpoints: Checkpoints,
    stop: threading.Event,
) -> int:
    """Trains until the last step or a request to stop, and returns the step that it saved last."""
    config, done = plan.info.config, int(run.state.step)
    unread: collections.deque[tuple[int, dict]] = collections.deque()
    must_stop = False

    def read_metrics() -> bool:
        """Logs the oldest step that hasn't been, and returns whether it carried a stop request."""
        step, arrays = unread.popleft()
        metrics = {name: float(value) for name, value in arrays.items()}
        if not all(map(math.isfinite, metrics.values())):
            raise RunError(
                f"the loss or its gradient is not finite at step {step}, on these clips: "
                f"{', '.join(plan.training.paths_at(step - 1))}. Earlier checkpoints are intact."
            )
        is_asked = bool(metrics.pop("stop"))
        meter.tick()
        logger.count_step(metrics["loss"])
        if step % config.log.every == 0 or step == config.steps:
            logger.write(step, metrics | meter.report())
        return is_asked

    with contextlib.closing(run.batches(range(done, config.steps))) as batches:
        first = next(batches)
        meter = throughput.ThroughputMeter(config, run.model_flops(first))
        for step in range(done + 1, config.steps + 1):
            logger.profile(step - done)
            with meter.waiting():
                batch = next(batches) if step > done + 1 else first
            unread.append((step, run.train_step(batch, stop.is_set())))
            # Metrics are read a step late, so that the devices never wait for this loop. Before a
            # checkpoint they all are, so that a state that has gone bad is never saved.
            is_due = step % config.log.checkpoint_every == 0 or step == config.steps
            while len(unread) > (0 if is_due or must_stop else 1):
                must_stop |= read_metrics()
            if is_due or must_stop:
                with meter.paused():
                    scores = _validate(config, run, logger, step) if is_due else {}
                    checkpoints.save(run.state, run.info(scores), run.constants)
            if must_stop:
                break
    return step


def _validate(
    config: TrainConfig, run: ShardedRun, logger: MetricsLogger, step: int
) -> dict[str, float]:
    scores = run.validate()
    _warn_if_still(scores.get("amplitude", 1.0), step, config)
    if config.log.evaluation_records or config.log.wandb != "disabled" or config.loss.video:
        model = run.model()
        if config.log.evaluation_records:
            scores = run.evaluate(model) | scores
        if config.loss.video and jax.process_index() == 0:
            logger.keep_sheet(run.comparison_sheet(model))
        logger.preview(model)
    logger.write(step, {f"validation/{name}": value for name, value in scores.items()})
    return scores


def _rescheduled(plan: Plan, workdir: str) -> Plan:
    """Lets the learning rate go on from where it was, if `steps` has been changed."""
    if (before := resumable(workdir)) is None:
        return plan
    start = before.rescheduled
    if before.config.steps != plan.info.config.steps:
        done = lookup.checkpoint_steps(workdir)[-1]
        start = done, float(learning_rate(before.config, start)(done - 1))
    return dataclasses.replace(plan, info=msgspec.structs.replace(plan.info, rescheduled=start))


def _announce(message: str, *values: object) -> None:
    if jax.process_index() == 0:
        _log.info(message, *values)


@contextlib.contextmanager
def _stop_signal() -> Iterator[threading.Event]:
    """Sets an event on SIGTERM or Ctrl-C, for a last checkpoint. A second Ctrl-C stops at once."""
    stop = threading.Event()

    def handle(number: int, _: object) -> None:
        if number == signal.SIGINT and stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    is_main = threading.current_thread() is threading.main_thread()
    previous = {n: signal.signal(n, handle) for n in (signal.SIGTERM, signal.SIGINT) if is_main}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)


def _warn_if_still(amplitude: float, step: int, config: TrainConfig) -> None:
    if amplitude < _STILL_AMPLITUDE and step >= config.steps / 4 and jax.process_index() == 0:
        warnings.warn(
            f"at step {step} the face is nearly still: its lips move {amplitude:.0%} as much as "
            "the labels'. Check the data's report.html, train longer, or change the learning rate.",
            InputWarning,
            stacklevel=2,
        )
