"""Waiting for a pipeline, so that a lost local worker or Ctrl-C ends it at once, with one line."""

import contextlib
import logging
import re
import threading
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import GoogleCloudOptions
from apache_beam.runners.dataflow.dataflow_runner import DataflowPipelineResult

from emoanim.errors import RunError

_WORKER_THREAD = "run_worker"  # Beam's, which waits for one worker process.
# A worker's error arrives as itself, or as the text of its traceback.
_OUR_ERROR = re.compile(r"\b(?:Run|Store|Write)Error: (.*?)(?: \[while running|$)", re.MULTILINE)
_REPEATERS = ("worker.data_plane", "portability.fn_api_runner.worker_handlers")
_CONSOLE = "the job is at https://console.cloud.google.com/dataflow/jobs/%s/%s?project=%s"
_log = logging.getLogger("emoanim.preprocess")


def submit(pipeline: beam.Pipeline) -> Any:
    """Starts it, and shows a Dataflow job's URL."""
    result = pipeline.run()
    if isinstance(result, DataflowPipelineResult):
        cloud = pipeline.options.view_as(GoogleCloudOptions)
        _log.info(_CONSOLE, cloud.region, result.job_id(), cloud.project)
    return result


def run_to_its_end(pipeline: beam.Pipeline) -> None:
    """Runs a pipeline on a thread, because Beam waits for ever on a worker that dies when idle."""
    ended, lost = Future[None](), Future[BaseException]()
    dataflow_jobs = []

    def run() -> None:
        try:
            if isinstance(result := submit(pipeline), DataflowPipelineResult):
                dataflow_jobs.append(result)
            result.wait_until_finish()
        except BaseException as error:
            ended.set_exception(error)
        else:
            ended.set_result(None)

    def on_thread_error(failure: Any) -> None:
        if failure.thread.name == _WORKER_THREAD:
            with contextlib.suppress(InvalidStateError):  # Another was lost first.
                lost.set_result(failure.exc_value)

    for name in _REPEATERS:
        logging.getLogger(f"apache_beam.runners.{name}").disabled = True
    usual, threading.excepthook = threading.excepthook, on_thread_error
    threading.Thread(target=run, daemon=True).start()
    try:
        wait([ended, lost], return_when=FIRST_COMPLETED)  # type: ignore[arg-type]
    except KeyboardInterrupt:
        for job in dataflow_jobs:  # It would otherwise run on, and be billed.
            _log.info("cancelling the Dataflow job %s", job.job_id())
            job.cancel()
        raise
    if ended.done() and ended.exception():
        wait([lost], timeout=1)  # Beam's error may be only the loss's first sign.
    if lost.done():
        raise RunError(
            f"a worker was lost, perhaps for lack of memory: {lost.result()}. Finished tracks are "
            "kept, so run it again, perhaps with fewer --direct_num_workers."
        )
    if (error := ended.exception()) and (
        ours := _OUR_ERROR.search(f"{type(error).__name__}: {error}")
    ):
        raise RunError(f"{ours[1].rstrip('.')}. Finished tracks are kept for the next run.")
    ended.result()
    threading.excepthook = usual  # After a failure, the threads are still ending.
