"""launch/slurm.sbatch on a real Slurm with one node, which listens on loopback alone."""

import re

import numpy as np
import pytest

from emoanim.inference import lookup
from tests.conftest import ROOT, SMALL, finish, start
from tests.helpers.slurm import until
from tests.helpers.training import metrics

pytestmark = pytest.mark.slurm
SETTINGS = [*SMALL, "steps=80", "log.checkpoint_every=80", "optimiser.learning_rate=1e-4"]


def test_two_tasks_are_preempted_and_requeued_and_end_as_one_process_does(slurm, dataset, tmp_path):
    small = ["--nodes=1", "--ntasks-per-node=2", "--cpus-per-task=1", "--gpus-per-node=0"]
    run, log = tmp_path / "run", tmp_path / "job.log"
    arguments = ["tiny", "--data", dataset, *SETTINGS]
    script = [ROOT / "launch/slurm.sbatch", *arguments, "--workdir", run]
    job = slurm(
        "sbatch",
        "--parsable",
        *small,
        "-o",
        log,
        *script,
        "scale.fsdp=2",
        "scale.reader_processes=1",
    )

    def has_ended():
        return not slurm("squeue", "-hj", job)

    until(lambda: len(metrics(run)) > 3 or has_ended())
    slurm("sbatch", "--partition=urgent", "--ntasks=2", "--wait", "--wrap", "true")
    (saved,) = lookup.checkpoint_steps(str(run))
    assert saved < 80 and log.read_text().count("stopped by a signal") == 2, log.read_text()
    until(has_ended)
    assert {"JobState=COMPLETED", "Restarts=1"} <= set(
        slurm("scontrol", "show", "job", job).split()
    )
    assert log.read_text().count("{'data': 1, 'fsdp': 2}, from step") == 2
    assert f"from step {saved}\n" in log.read_text() and not re.search(
        "Traceback|leaked", log.read_text()
    )

    finish(start("train", *arguments, "--workdir", tmp_path / "alone"))
    np.testing.assert_allclose(metrics(run), metrics(tmp_path / "alone"), rtol=2e-3)
