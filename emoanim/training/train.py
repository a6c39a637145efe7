"""The training loop, the same on one CPU and on many hosts."""

import collections
import contextlib
import dataclasses
import functools
import gc
import logging
import math
import signal
import threading
from collections.abc import Generator, Iterator, Mapping, Sequence
from pathlib import Path

import grain
import jax
import msgspec
import numpy as np
from jax.sharding import Mesh

from emoanim import schema, storage
from emoanim.errors import InputError, RunError
from emoanim.face.habits import summary
from emoanim.inference import lookup
from emoanim.locking import sole_writer
from emoanim.model import store
from emoanim.motion import flow
from emoanim.training import sharding, validation
from emoanim.training.checkpoints import Checkpoints
from emoanim.training.config import TrainConfig
from emoanim.training.metrics_logger import MetricsLogger
from emoanim.training.motion.learn import learn
from emoanim.training.plan import Plan, make_plan
from emoanim.training.state import load_state
from emoanim.training.step import StepFunctions, TrainState
from emoanim.training.throughput import ThroughputMeter
from emoanim.training.validation import Scores, Validator
from emoanim.training.workdir import last_step, run_config

_PREFETCHED_BATCHES = 2
_log = logging.getLogger(__name__)


def train(
    config_name: str,
    overrides: Sequence[str],
    data: Sequence[str],
    workdir: str,
    speech: Sequence[Path] = (),
) -> None:
    """Trains to the last step, from the latest checkpoint in `workdir` if it has one.

    Args:
        config_name: A config's path, or the name of a shipped one.
        overrides: Each is `key=value`.
        data: The locations of data sets.
        speech: Sounds with no video, which the config's teacher labels.
    """
    # First, or the lock would leave its file in a folder that holds something else.
    config, file = run_config(workdir, config_name, overrides)
    mesh = _mesh(config)
    logging.getLogger("absl").setLevel(logging.ERROR)  # Orbax reports its every move.
    with sole_writer(workdir) if jax.process_index() == 0 else contextlib.nullcontext():
        _announce("reading the data")
        plan = make_plan(config, data, speech, workdir).with_info(config_file=file)
        done = last_step(workdir)
        sharding.check_hosts_agree(done, "the last checkpoint. All must see the same workdir")
        revisions = sum(snapshot.revision for snapshot in plan.info.snapshots)
        sharding.check_hosts_agree(revisions, "the data, which changed as they opened it")
        for note in plan.notes:
            _announce("%s", note)
        _run(plan, mesh, workdir, done)


def _run(plan: Plan, mesh: Mesh, workdir: str, done: int) -> None:
    info, config = plan.info, plan.info.config
    speakers = plan.model.speakers
    functions = StepFunctions(config, len(info.emotions), info.rescheduled, len(speakers), mesh)
    # Also for a run that has ended, so that a damaged checkpoint is named.
    state, constants, frontend = load_state(plan, functions, workdir, done)
    if done >= config.steps:
        _announce("%s has already reached step %d", workdir, done)
        return
    first_model = functools.partial(_gathered, _as_it_began(plan), constants, mesh)
    plan, constants = _with_motion(plan, constants, mesh, workdir, done)
    count = sum(array.size for array in state.parameters.values())
    about = "compiling for %.2fM parameters on a mesh of %s, from step %d"
    _announce(about, count / 1e6, dict(mesh.shape), done)
    validator = Validator(plan, functions, frontend)
    gathered = functools.partial(_gathered, plan, constants, mesh)

    def validate(state: TrainState) -> Scores:
        metrics = validator.metrics(gathered(state)) if config.log.evaluation_records else {}
        return metrics | validator.losses(state.parameters)

    with _stop_signal() as stop:
        if not done:
            plan = plan.with_info(start_scores=validate(state))
        if jax.process_index() == 0:
            storage.write(storage.join(workdir, lookup.RUN_FILE), schema.to_json(plan.info))
        with (
            Checkpoints(workdir, config.log.keep, mesh) as checkpoints,
            MetricsLogger(workdir, config, done, plan.is_held_out) as logger,
            contextlib.closing(_steps(plan, functions, state, frontend, logger, stop)) as steps,
        ):
            if not done:
                scores = plan.info.start_scores
                checkpoints.save_start(first_model(state, scores) if config.init else None)
                logger.write_scores(0, scores)
            for state, is_due in steps:
                done, scores = int(state.step), validate(state) if is_due else {}
                checkpoints.save(state, _model(plan, done, scores, {}, constants))
                logger.write_scores(done, scores)
                if is_due and (config.loss.video or config.log.wandb != "disabled"):
                    logger.show(gathered(state), validator.comparison_sheet)
                if jax.process_index() == 0:
                    validation.warn_if_still(scores, done, config)
            gc.collect()  # A reference cycle holds the last batch, and with it some shared memory.
    if done < config.steps:
        raise RunError(f"stopped by a signal, and saved step {done}. The same command resumes.")
    _announce("trained %s to step %d", workdir, done)
    if jax.process_index() == 0:
        validation.warn_if_worse(plan, scores, workdir)


def _as_it_began(plan: Plan) -> Plan:
    """Returns the plan with the poses of `init`, which step 0 still shows."""
    if plan.init is None:
        return plan
    earlier = plan.init.info
    poses = plan.model.poses | earlier.poses
    unused = msgspec.structs.replace(plan.model.provenance, data=())
    model = msgspec.structs.replace(plan.model, poses=poses, looks=earlier.looks, provenance=unused)
    return dataclasses.replace(plan, model=model)


def _with_motion(
    plan: Plan, constants: Mapping[str, np.ndarray], mesh: Mesh, workdir: str, done: int
) -> tuple[Plan, Mapping[str, np.ndarray]]:
    """A new run learns motion from its video, or keeps that of `init`. Each checkpoint holds it."""
    motion = plan.model.motion
    if done:
        motion = store.read_info(lookup.checkpoint_folder(workdir, done)).motion
    elif learned := learn(plan.videos, plan.model, plan.info.config, mesh):
        motion, parameters = learned
        constants = {
            k: a for k, a in constants.items() if not k.startswith(flow.PREFIX)
        } | parameters
        _announce("motion: %s", summary(motion))
    model = msgspec.structs.replace(plan.model, motion=motion)
    return dataclasses.replace(plan, model=model), constants


def _steps(
    plan: Plan,
    functions: StepFunctions,
    state: TrainState,
    frontend: Mapping[str, jax.Array],
    logger: MetricsLogger,
    stop: threading.Event,
) -> Generator[tuple[TrainState, bool], None, None]:
    """Trains until the last step or a request to stop, and yields each state that is to be saved.

    With it comes whether its checkpoint is a scheduled one, rather than one for a stop.
    """
    config, done, mesh = plan.info.config, int(state.step), functions.mesh
    flags = [sharding.place_batch(np.full(len(mesh.local_devices), f), mesh) for f in (False, True)]
    unread: collections.deque[tuple[int, dict]] = collections.deque()
    must_stop = False
    with contextlib.closing(_batches(plan, range(done, config.steps), mesh)) as batches:
        batch = next(batches)
        meter = ThroughputMeter(config, functions.flops(state, frontend, batch, flags[0]))
        for step in range(done + 1, config.steps + 1):
            logger.profile(step - done)
            if step > done + 1:
                with meter.waiting():
                    batch = next(batches)
            state, metrics = functions.sharded_step(state, frontend, batch, flags[stop.is_set()])
            unread.append((step, jax.copy_to_host_async(metrics)))
            # Metrics are read a step late, so that the devices never wait for this loop. Before a
            # checkpoint they all are, so that a state that has gone bad is never saved.
            is_due = step % config.log.checkpoint_every == 0 or step == config.steps
            while len(unread) > (0 if is_due or must_stop else 1):
                must_stop |= _report(*unread.popleft(), plan, meter, logger)
            if is_due or must_stop:
                with meter.paused():
                    yield state, is_due
            if must_stop:
                return


def _report(
    step: int, arrays: dict, plan: Plan, meter: ThroughputMeter, logger: MetricsLogger
) -> bool:
    """Checks and logs a step's metrics, and returns whether any host has asked to stop."""
    metrics, config = {name: float(value) for name, value in arrays.items()}, plan.info.config
    if not all(map(math.isfinite, metrics.values())):
        raise RunError(
            f"the loss or its gradient is not finite at step {step}, on these clips: "
            f"{', '.join(plan.training.paths_at(step - 1))}. Earlier checkpoints are intact."
        )
    must_stop = bool(metrics.pop("stop"))
    meter.tick()
    logger.count_step(metrics["loss"])
    if step % config.log.every == 0 or step == config.steps:
        logger.write(step, metrics | meter.report())
    return must_stop


def _batches(plan: Plan, steps: range, mesh: Mesh) -> grain.DatasetIterator:
    """Returns the batches of these steps, which a thread prefetches to the devices."""
    config, scale = plan.info.config, plan.info.config.scale
    on_cpu = jax.default_backend() == "cpu"
    in_step = scale.augment_in == "step" or (scale.augment_in == "auto" and not on_cpu)
    loader = plan.training_in_step if in_step else plan.training
    rows = sharding.own_rows(mesh, config.batch_size)
    read = loader.dataset(steps, plan.reader_threads, scale.reader_processes, rows)
    placed = read.map(functools.partial(sharding.place_batch, mesh=mesh))
    prefetched = grain.experimental.ThreadPrefetchIterDataset
    return iter(prefetched(placed, prefetch_buffer_size=_PREFETCHED_BATCHES))


def _gathered(
    plan: Plan,
    constants: Mapping[str, np.ndarray],
    mesh: Mesh,
    state: TrainState,
    scores: Scores | None = None,
) -> store.StoredModel:
    """Returns the model of a state. This copies all its parameters to every host."""
    parameters = sharding.gather(state.parameters, mesh)
    return _model(plan, int(state.step), scores or {}, parameters, constants)


def _model(
    plan: Plan,
    step: int,
    scores: Scores,
    parameters: Mapping[str, np.ndarray],
    constants: Mapping[str, np.ndarray],
) -> store.StoredModel:
    held_out, best = scores if plan.is_held_out else {}, plan.info.config.log.best
    score = validation.merit(best, held_out) if best != "loss" and best in held_out else None
    info = msgspec.structs.replace(
        plan.model, step=step, validation_loss=held_out.get("loss"), score=score
    )
    trained_on = plan.init.trained_on if plan.init and not step else plan.trained_on
    return store.StoredModel(info, {}, constants, trained_on=trained_on).with_trainable(parameters)


def _mesh(config: TrainConfig) -> Mesh:
    mesh = sharding.make_mesh(config.scale.fsdp)
    if config.batch_size % (mesh.size * config.scale.accumulate):
        raise InputError(
            f"batch_size is {config.batch_size}, which doesn't divide over {mesh.size} devices "
            f"and {config.scale.accumulate} accumulation steps"
        )
    return mesh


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
