"""The logger's outputs, and their failures."""

import json
import time

import psutil
import pytest

from emoanim import storage
from emoanim.inference import lookup
from emoanim.training import metrics_logger
from emoanim.training.config import load_config
from emoanim.training.metrics_logger import MetricsLogger
from tests.conftest import SMALL, finish, start, wait_until
from tests.helpers.training import metrics


def test_an_object_store_gets_each_log_only_when_it_has_grown(monkeypatch):
    sent, write = [], storage.write

    def upload(location, data):
        sent.append((location, data)) if storage.is_remote(location) else write(location, data)

    monkeypatch.setattr(storage, "write", upload)
    with MetricsLogger("gs://bucket/run", load_config("tiny"), 0, True) as logger:
        for step in range(50):
            logger.write(step, {"loss": 1.0})
        assert not sent
    ((location, data),) = sent
    assert (location, data.count(b"\n")) == ("gs://bucket/run/metrics.jsonl", 50)

    sent.clear()
    monkeypatch.setattr(metrics_logger, "_UPLOAD_SECONDS", 0.001)
    with MetricsLogger("gs://bucket/run", load_config("tiny"), 0, True):
        while not sent:
            time.sleep(0.001)
    assert len(sent) == 1


def test_a_failed_output_leaves_the_others(tmp_path):
    config = load_config("tiny", ["log.tensorboard=true"])
    with MetricsLogger(str(tmp_path), config, 0, is_held_out=False) as logger:
        logger._board.add_scalar = None
        logger.write_scores(4, {"loss": 1.0})
    assert json.loads((tmp_path / "metrics.jsonl").read_text()) == {
        "step": 4,
        "training_clips/loss": 1,
    }


@pytest.mark.long
def test_sigterm_to_every_process_saves_a_checkpoint_though_wandb_dies(dataset, tmp_path):
    settings = *SMALL, "log.wandb=offline", "log.checkpoint_every=9999", "steps=9999"
    process = start("train", "tiny", "--data", dataset, "--workdir", tmp_path, *settings)
    wait_until(lambda: metrics(tmp_path), process)
    children = psutil.Process(process.pid).children(recursive=True)
    assert "wandb-core" in [child.name() for child in children]
    for child in children:
        child.terminate()
    logged = len(metrics(tmp_path))
    wait_until(lambda: len(metrics(tmp_path)) > logged + 100, process)
    process.terminate()
    printed = finish(process, status=1)
    assert printed.count("wandb failed") == 1
    assert "stopped by a signal" in printed  # On this, launch/slurm.sbatch requeues the job.
    assert lookup.checkpoint_steps(str(tmp_path)) == [len(metrics(tmp_path))]
