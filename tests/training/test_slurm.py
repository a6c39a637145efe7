"""launch/slurm.sbatch on a real Slurm with one node, which listens on loopback alone."""

import contextlib
import getpass
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from emoanim.inference import lookup
from tests.conftest import ROOT, SMALL, finish, free_port, start
from tests.helpers.training import metrics

pytestmark = pytest.mark.slurm
SETTINGS = [*SMALL, "steps=80", "log.checkpoint_every=80", "optimiser.learning_rate=1e-4"]
CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge,cred_expire=5
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=1000
PartitionName=spare Nodes=localhost Default=YES PriorityTier=1 GraceTime=30
PartitionName=urgent Nodes=localhost PriorityTier=2
"""


def until(condition):
    deadline = time.monotonic() + 400
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """Starts the daemons, and returns a function that runs one of Slurm's commands."""
    host = socket.gethostname().partition(".")[0]
    assert socket.gethostbyname(host).startswith("127."), "Slurm binds this host's own address"
    ports, user = (free_port(), free_port()), getpass.getuser()
    (tmp_path / "slurm.conf").write_text(
        CONFIG.format(host=host, ports=ports, user=user, folder=tmp_path)
    )
    (tmp_path / "key").write_bytes(os.urandom(64))
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "slurm.conf"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:/usr/sbin:{os.environ['PATH']}")
    monkeypatch.setenv("JAX_COORDINATOR_BIND_ADDRESS", f"127.0.0.1:{(port := free_port())}")
    monkeypatch.setenv("JAX_COORDINATOR_PORT", str(port))
    names = {"socket": "munge", "key-file": "key", "pid-file": "munge.pid", "seed-file": "seed"}
    munged = ["munged", "-Ff", *(f"--{flag}={tmp_path / name}" for flag, name in names.items())]

    def run(*command):
        return subprocess.check_output(list(map(str, command)), text=True, cwd=tmp_path).strip()

    with contextlib.ExitStack() as stack:
        for daemon in munged, ["slurmctld", "-D"], ["slurmd", "-D", "-N", "localhost"]:
            stack.callback(stack.enter_context(subprocess.Popen(daemon)).terminate)
            until((tmp_path / "munge").exists)
        stack.callback(run, "scancel", "--signal=KILL", "--full", "--user", user)
        until(lambda: run("sinfo", "-ho", "%t") == "idle")
        yield run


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
