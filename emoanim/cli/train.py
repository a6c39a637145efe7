"""`emoanim train`: its flags, and what it runs."""

import argparse
import contextlib
import logging
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from emoanim import storage
from emoanim.cli.arguments import number
from emoanim.dataset import manifest
from emoanim.errors import InputError, needs_extra
from emoanim.training.config import shipped_configs
from emoanim.training.workdir import run_config


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Further arguments like steps=500 or --model.width=64 override the config."
    parser.set_defaults(further=[])
    add = parser.add_argument
    add("config", metavar="CONFIG", help=f"a YAML file, or one of: {', '.join(shipped_configs())}")
    add(
        "--data",
        metavar="DATASET",
        action="append",
        default=[],
        help="from preprocess or label; may be given several times",
    )
    add(
        "--speech",
        metavar="PATH",
        type=Path,
        action="append",
        default=[],
        help="sound files or folders with no video, which data.teacher labels",
    )
    add("--workdir", metavar="DIR", required=True, help="for checkpoints and metrics; may be a URL")
    hosts = parser.add_argument_group("several hosts")
    hosts.add_argument(
        "--coordinator",
        metavar="HOST:PORT",
        help="process 0's address; or 'slurm', or 'auto' on TPUs",
    )
    hosts.add_argument("--processes", metavar="N", type=number(int, 1))
    hosts.add_argument("--process-id", metavar="I", type=number(int, 0))


def run(args: argparse.Namespace) -> None:
    workdir = storage.absolute(args.workdir)
    config, _ = run_config(workdir, args.config, args.further)  # Before the slow imports.
    if not (args.data or args.speech or config.init):
        raise InputError("name a data set with --data")
    for location in args.data:
        manifest.check_present(location)
    with needs_extra("train"):
        from emoanim.training.train import train
    sys.unraisablehook = _report_unraisable
    _join_hosts(args)
    with _leaving_when_a_host_fails():
        train(args.config, args.further, args.data, workdir, args.speech)


@contextlib.contextmanager
def _leaving_when_a_host_fails() -> Iterator[None]:
    import jax

    try:
        yield
    except jax.errors.JaxRuntimeError as error:
        if jax.process_count() == 1:
            raise
        logging.getLogger(__name__).error(
            "emoanim: error: process %d can't go on, perhaps because another has ended. Start "
            "them all again, and they resume from the last checkpoint. JAX says: %s",
            jax.process_index(),
            error,
        )
        os._exit(1)  # JAX's own exit would wait 100 s for the lost process, and then abort.


def _report_unraisable(report: "sys.UnraisableHookArgs") -> None:
    """Hides the complaints of Orbax's other reads, after it finds a checkpoint damaged."""
    if str(report.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(report)


def _join_hosts(args: argparse.Namespace) -> None:
    import jax

    # That service takes SIGTERM for itself, so a run couldn't be stopped until its loop began.
    jax.config.update("jax_enable_preemption_service", False)
    if args.coordinator in ("auto", "slurm"):
        method = None if args.coordinator == "auto" else args.coordinator
        jax.distributed.initialize(cluster_detection_method=method)
    elif (args.coordinator, args.processes, args.process_id) != (None, None, None):
        if (
            None in (args.coordinator, args.processes, args.process_id)
            or args.process_id >= args.processes
        ):
            raise InputError(
                "give --coordinator, --processes, and a --process-id below that number"
            )
        # A host may be dialled by an address that isn't on any of its own interfaces.
        is_loopback = args.coordinator.startswith(("127.", "localhost:", "[::1]"))
        jax.distributed.initialize(
            args.coordinator,
            args.processes,
            args.process_id,
            cluster_detection_method="deactivate",
            coordinator_bind_address=args.coordinator if is_loopback else None,
        )
