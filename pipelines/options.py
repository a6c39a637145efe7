"""Beam's options, with defaults that need no server and no download."""

import contextlib
import functools
import importlib
import io
import logging
import shlex
import sys
from collections.abc import Sequence
from typing import Any

import apache_beam as beam
import grpc
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners import create_runner
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.transforms.environments import SubprocessSDKEnvironment

from emoanim.errors import InputError, needs_extra, suggestion
from emoanim.machine import core_count

_LOCAL = "FnApiRunner"
_DASK = "apache_beam.runners.dask.dask_runner.DaskRunner"
# Beam's "direct" runner would download the Prism binary, and Beam has no short name for Dask.
_RUNNERS = {"direct": _LOCAL, "fnapi": _LOCAL, "dask": _DASK, _DASK.lower()[:-6]: _DASK}
_MIN_DASK_PARTITIONS = 16
_CLIPS_PER_DASK_PARTITION = 32
_STORAGE_OPTIONS = ("s3_", "aws_", "no_auth")
_IMPERSONATION = "impersonate_service_account"


class BeamFlags:
    """The flags that emoanim doesn't know. Making one checks them."""

    def __init__(self, flags: Sequence[str]) -> None:
        self._flags = list(flags)
        if any("dask" in flag.lower() and flag.startswith("--") for flag in flags):
            _import_dask()
        # On a bad value, Beam prints its whole usage and exits.
        with contextlib.redirect_stderr(io.StringIO()) as usage:
            try:
                self._given = PipelineOptions(self._flags).get_all_options(drop_default=True)
            except SystemExit:
                raise InputError(usage.getvalue().rpartition("error: ")[2].strip()) from None
        self._refuse_unknown()
        if self._given.get("direct_num_workers", 0) < 0:
            raise InputError("--direct_num_workers must be 1 or more, or 0 for all cores")
        given = self._given.get("runner", _LOCAL)
        self._runner = _RUNNERS.get(given.lower().removesuffix("runner"), given)
        if self._runner == _DASK:
            _import_dask()
        try:
            create_runner(self._runner)
        except (ValueError, ImportError) as error:
            raise InputError(f"can't use the runner {given!r}: {error}") from None

    @property
    def is_dataflow(self) -> bool:
        return "dataflow" in self._runner.lower()

    @property
    def for_storage(self) -> tuple[str, ...]:
        """The flags that say how to reach an object store."""
        return tuple(
            f"--{name}" if value is True else f"--{name}={value}"
            for name, value in self._given.items()
            if name.startswith(_STORAGE_OPTIONS) or name == _IMPERSONATION
        )

    @property
    def for_workers_storage(self) -> tuple[str, ...]:
        """The same flags for workers, without the impersonation that Dataflow's don't use."""
        return tuple(
            flag for flag in self.for_storage if not (self.is_dataflow and _IMPERSONATION in flag)
        )

    def dask_partitions(self, clip_count: int) -> int:
        """Returns Dask's number of partitions, or 0 on another runner or if the user sizes them."""
        if self._runner != _DASK or "partition_size" in self._given:
            return 0
        by_count = max(_MIN_DASK_PARTITIONS, clip_count // _CLIPS_PER_DASK_PARTITION)
        return self._given.get("npartitions", by_count)

    def pipeline(self, clip_count: int) -> beam.Pipeline:
        flags = [*self._flags, f"--runner={self._runner}"]
        if partitions := self.dask_partitions(clip_count):
            flags.append(f"--dask_npartitions={partitions}")
        if self._runner != _LOCAL:
            return beam.Pipeline(options=PipelineOptions(flags))
        # It warns that workers aren't parallel, unaware that this environment starts processes.
        logging.getLogger(FnApiRunner.__module__).setLevel(logging.ERROR)
        _serve_on_loopback()
        command = f"exec {shlex.quote(sys.executable)} -P -m emoanim.pipelines.local_worker"
        workers = SubprocessSDKEnvironment.from_command_string(command)
        # Other modes replace the environment, and "multi_processing" is what it already does.
        if self._given.get("direct_running_mode") == "multi_processing":
            flags.append("--direct_running_mode=in_memory")
        options = PipelineOptions([f"--direct_num_workers={core_count()}", *flags])
        return beam.Pipeline(FnApiRunner(default_environment=workers), options)

    def _refuse_unknown(self) -> None:
        """Refuses a mistyped flag, which Beam itself would only log."""
        for previous, flag in zip(["", *self._flags], self._flags, strict=False):
            is_value = previous.startswith("--") and "=" not in previous
            if not flag.startswith("--") and not is_value:
                raise InputError(f"unexpected {flag!r}. Put every input before the flags.")
        known = PipelineOptions([]).get_all_options()
        for name in PipelineOptions(self._flags).get_all_options(retain_unknown_options=True):
            if name not in known:
                raise InputError(
                    f"--{name} is no flag of emoanim or of Beam.{suggestion(name, known)}"
                )


@functools.cache
def _serve_on_loopback() -> None:
    """Keeps Beam's servers on loopback. They check no caller, and would listen everywhere."""
    usual = grpc.server

    def server(*arguments: Any, **options: Any) -> Any:
        made = usual(*arguments, **options)
        listen = made.add_insecure_port
        made.add_insecure_port = lambda address: listen(address.replace("[::]", "127.0.0.1"))
        return made

    grpc.server = server


def _import_dask() -> None:
    """Imports the Dask runner, which is what teaches Beam its flags."""
    with needs_extra("dask"):
        importlib.import_module("distributed")
        importlib.import_module(_DASK.rpartition(".")[0])
