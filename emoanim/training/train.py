"""The training loop, the same on one CPU and on many hosts."""

import contextlib
import dataclasses
import logging
import math
import signal
import threading
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import msgspec

from emoanim import schema, storage
from emoanim.errors import InputError, InputWarning, RunError
from emoanim.model import store
from emoanim.training import checkpoints, sharding, throughput
from emoanim.training.config import TrainConfig
from emoanim.training.journal import Journal
from emoanim.training.plan import Plan, make_plan
from emoanim.training.sharded_run import ShardedRun
from emoanim.training.step import learning_rate
from emoanim.training.workdir import check_config, claim, default_poses, resumable, starting_model

_STILL_AMPLITUDE = 0.2
_PROFILED_STEP = 5  # Counted from where this process starts.
_log = logging.getLogger(__name__)


def train(
    config: TrainConfig, data: Sequence[str], workdir: str, speech: Sequence[Path] = ()
) -> None:
    """Trains to `config.steps`, from the last checkpoint in `workdir` if it has one."""
    mesh = sharding.make_mesh(config.scale.fsdp)
    if config.batch_size % (mesh.size * config.scale.accumulate):
        raise InputError(
            f"batch_size is {config.batch_size}, which doesn't divide over {mesh.size} devices "
            f"and {config.scale.accumulate} accumulation steps"
        )
    check_config(workdir, config)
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
        storage.write(storage.join(workdir, store.RUN_FILE), schema.to_json(plan.info))
        checkpoints.prune(workdir, config.log.keep)
        count = sum(array.size for array in run.state.parameters.values())
        about = "compiling for %.2fM parameters on a mesh of %s, from step %d"
        _announce(about, count / 1e6, dict(mesh.shape), done)

    batches = plan.training.batches(range(done, config.steps), config.scale.reader_threads)
    meter = throughput.Meter(config)
    with Journal(workdir, plan.info, done) as journal, _stop_signal() as stop:
        for step in range(done + 1, config.steps + 1):
            with meter.waiting():
                batch = run.place(next(batches), stop.is_set())
            if step == done + 1:
                meter.operations = run.operations_per_step(batch)
            with _profiled(step - done, config, workdir), meter.working():
                metrics = run.advance(batch)
            must_stop, is_last = metrics.pop("stop"), step == config.steps
            if not all(map(math.isfinite, metrics.values())):
                raise RunError(
                    f"the loss or its gradient is not finite at step {step}, on these clips: "
                    f"{', '.join(plan.training.paths_at(step - 1))}. Earlier checkpoints are "
                    "intact."
                )
            journal.advance(metrics["loss"])
            if step % config.log.every == 0 or is_last:
                journal.write(step, metrics | meter.report())
            if step % config.log.checkpoint_every == 0 or is_last:
                scores = run.validate()
                journal.write(step, {f"validation/{name}": value for name, value in scores.items()})
                journal.preview(run.save(scores))
                _warn_if_still(scores.get("amplitude", 1.0), step, config)
            elif must_stop:
                run.save({})
            if must_stop or is_last:
                sharding.check_hosts_agree(step, "the last step")  # No host leaves before the save.
                break
    if step < config.steps:
        raise RunError(f"stopped by a signal, and saved step {step}. The same command resumes.")
    _announce("trained %s to step %d", workdir, step)


def _rescheduled(plan: Plan, workdir: str) -> Plan:
    """If `steps` has changed, the learning rate goes on from where the old schedule left it."""
    if (before := resumable(workdir)) is None:
        return plan
    start = before.rescheduled
    if before.config.steps != plan.info.config.steps:
        done = store.checkpoint_steps(workdir)[-1]
        start = done, float(learning_rate(before.config, start)(done - 1))
    return dataclasses.replace(plan, info=msgspec.structs.replace(plan.info, rescheduled=start))


def _announce(message: str, *values: object) -> None:
    if jax.process_index() == 0:
        _log.info(message, *values)


@contextlib.contextmanager
def _stop_signal() -> Iterator[threading.Event]:
    """SIGTERM or Ctrl-C asks for a last checkpoint. A second Ctrl-C doesn't wait for it."""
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


def _profiled(
    steps_in: int, config: TrainConfig, workdir: str
) -> contextlib.AbstractContextManager:
    if not config.log.profile or steps_in != _PROFILED_STEP:
        return contextlib.nullcontext()
    return jax.profiler.trace("profile" if storage.is_remote(workdir) else f"{workdir}/profile")


def _warn_if_still(amplitude: float, step: int, config: TrainConfig) -> None:
    if amplitude < _STILL_AMPLITUDE and step >= config.steps / 4 and jax.process_index() == 0:
        warnings.warn(
            f"at step {step} the face is nearly still: its lips move {amplitude:.0%} as much as "
            "the labels'. Check the data's report.html, train longer, or change the learning rate.",
            InputWarning,
            stacklevel=2,
        )
