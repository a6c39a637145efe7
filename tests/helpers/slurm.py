"""A real Slurm with one node, which listens on loopback alone."""

import contextlib
import getpass
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from tests.conftest import free_port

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
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=4096
PartitionName=spare Nodes=localhost Default=YES PriorityTier=1 GraceTime=30
PartitionName=urgent Nodes=localhost PriorityTier=2
"""


def until(condition):
    deadline = time.monotonic() + 400
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@contextlib.contextmanager
def running(tmp_path, monkeypatch):
    """Starts the daemons, and yields a function that runs one of Slurm's commands."""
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
