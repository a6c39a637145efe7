"""What is particular to a cluster, as far as it can be tried without one."""

import logging
import os
import subprocess
import sys
import threading
from pathlib import Path
from unittest import mock

import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.dataflow.dataflow_runner import DataflowPipelineResult

from emoanim.corpus import labelling, segments, shards
from emoanim.corpus.job import PreprocessJob
from emoanim.pipelines import graph, interruption
from tests.conftest import ROOT
from tests.helpers.corpora import clips_of


def test_a_dataflow_job_shows_its_url_and_ctrl_c_cancels_it(monkeypatch, caplog):
    job, is_running = mock.Mock(DataflowPipelineResult), threading.Event()
    job.job_id.return_value, job.wait_until_finish = "job-1", is_running.set
    pipeline = mock.Mock(interruption.beam.Pipeline, run=lambda: job)
    pipeline.options = PipelineOptions(["--project=p", "--region=r"])

    def interrupted(*_, **__):
        assert is_running.wait(100)
        raise KeyboardInterrupt

    monkeypatch.setattr(interruption, "wait", interrupted)
    monkeypatch.setattr(threading, "excepthook", threading.excepthook)
    monkeypatch.setattr(logging.getLogger("emoanim"), "handlers", [caplog.handler])
    with caplog.at_level(logging.INFO, "emoanim"), pytest.raises(KeyboardInterrupt):
        interruption.run_to_its_end(pipeline)
    assert "/dataflow/jobs/r/job-1?project=p" in caplog.text
    job.cancel.assert_called_once()


def test_segments_are_counted_by_what_became_of_them(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "write_shard", lambda *_: None)
    monkeypatch.setattr(graph.beam.metrics.Metrics, "counter", counter := mock.Mock())
    (clip,) = clips_of(tmp_path, "path\na.mp4")
    members = [labelling.Measured(segments.Segment(clip, why)) for why in ("", "no face: none")]
    graph._pack(("train-0", iter(members)), PreprocessJob("", "", "", "", None))
    names = [call.args[1] for call in counter.call_args_list]
    assert names == ["kept", "skipped", "skipped: no face"]


def test_the_image_has_the_pinned_beam_and_a_launcher_with_another_is_refused(tmp_path):
    pins = dict(
        line.partition("==")[::2] for line in (ROOT / "constraints.txt").read_text().split()
    )
    dockerfile = (ROOT / "launch/Dockerfile").read_text()
    assert f"_sdk:{pins['apache-beam']} " in dockerfile
    (tmp_path / "Dockerfile").write_text(dockerfile.replace(pins["apache-beam"], "2.1.0"))
    (tmp_path / "dataflow.sh").symlink_to(ROOT / "launch/dataflow.sh")
    environment = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    ended = subprocess.run(["bash", tmp_path / "dataflow.sh"], env=environment, capture_output=True)
    assert ended.returncode == 2 and b"_sdk:2.1.0 and this launcher has python3." in ended.stderr
