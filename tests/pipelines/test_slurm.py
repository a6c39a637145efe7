"""launch/dask_slurm.sbatch on a real Slurm with one node, which listens on loopback alone."""

import contextlib
import filecmp
import json
import shutil
import socket
import ssl
import urllib.error
import urllib.request

import psutil
import pytest

from tests.conftest import ROOT, finish, start
from tests.helpers.slurm import until

pytestmark = pytest.mark.slurm


@pytest.fixture
def submit(slurm, shared, tmp_path, monkeypatch):
    """Returns what submits a job on three clips, and what then waits for its state and its log."""
    monkeypatch.delenv("INTERFACE", raising=False)
    (tmp_path / "videos").mkdir()
    for clip in sorted((shared / "data/grid").iterdir())[:3]:
        shutil.copy(clip, tmp_path / "videos")

    def submit(*flags):
        script = ROOT / "launch/dask_slurm.sbatch", "videos", "-o", "data", *flags
        job = slurm("sbatch", "--parsable", "--ntasks=2", "-o", "job.log", *script)

        def outcome():
            until(lambda: not slurm("squeue", "-hj", job))
            assert not list(tmp_path.glob(".dask-*"))
            until(lambda: not dask_processes(tmp_path))
            fields = dict(f.partition("=")[::2] for f in slurm("scontrol", "show", "job").split())
            return fields["ExitCode"], (tmp_path / "job.log").read_text()

        return outcome

    return submit


def dask_processes(folder):
    """Lists the scheduler and the workers of the job that was submitted from `folder`."""
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if (words := process.info["cmdline"] or [""])[0].endswith("python")
        and any(word.startswith("distributed.cli") for word in words)
        and any(word.startswith(f"{folder}/.dask-") for word in words)
    ]


def ports(folder):
    listening = [
        connection.laddr
        for process in dask_processes(folder)
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert all(address.ip == "127.0.0.1" for address in listening), listening
    return [address.port for address in listening]


def answer(port, context):
    """Returns the start of what Dask says first to a caller that it admits."""
    with context.wrap_socket(socket.create_connection(("127.0.0.1", port), 60)) as secured:
        return secured.recv(1)


def test_workers_admit_only_their_job_and_write_what_a_local_run_does(submit, tmp_path):
    outcome = submit()
    until(lambda: len(ports(tmp_path)) == 6)  # Dask's own and an HTTP one, in three processes.
    (private,) = tmp_path.glob(".dask-*")
    assert private.stat().st_mode & 0o077 == 0
    assert json.loads((private / "scheduler.json").read_text())["address"].startswith("tls://")
    stranger, member = (ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) for _ in range(2))
    for context in stranger, member:
        context.check_hostname = False
        context.load_verify_locations(private / "certificate.pem")
    member.load_cert_chain(private / "certificate.pem", private / "key.pem")
    direct, secured = urllib.request.build_opener(urllib.request.ProxyHandler({})), 0
    for port in ports(tmp_path):
        try:
            direct.open(f"http://127.0.0.1:{port}/metrics", timeout=60)
            pytest.fail("Dask serves its metrics to anyone")
        except urllib.error.HTTPError as error:
            assert error.code == 404
        except OSError:  # It doesn't speak HTTP.
            assert answer(port, member)
            with contextlib.suppress(ssl.SSLError, ConnectionResetError):
                assert not answer(port, stranger)
            secured += 1
    assert secured == 3

    code, log = outcome()
    assert code == "0:0" and "tracked 3 of 3" in log, log
    alone = tmp_path / "alone"
    local = "--runner=FnApiRunner", "--direct_num_workers=1", "--cache", tmp_path / "data/cache"
    finish(start("preprocess", tmp_path / "videos", "-o", alone, *local))
    (shard,) = alone.glob("*.tfrecord*")
    assert filecmp.cmp(shard, tmp_path / "data" / shard.name, shallow=False)


def test_the_job_ends_as_the_command_does(submit):
    code, log = submit("--held-out=2")()
    assert code == "2:0" and "--held-out" in log, log


@pytest.mark.parametrize(
    ("lost", "code", "said"), [(1, "0:0", "kept 3 of 3"), (2, "1:0", "all its workers ended")]
)
def test_the_job_goes_on_until_every_worker_is_lost(
    submit, tmp_path, monkeypatch, lost, code, said
):
    monkeypatch.setenv("INTERFACE", "lo")
    outcome = submit()
    until(lambda: len(ports(tmp_path)) == 6)
    workers = [p for p in dask_processes(tmp_path) if "distributed.cli.dask_worker" in p.cmdline()]
    for worker in workers[:lost]:
        worker.kill()
    ended, log = outcome()
    assert ended == code and said in log, log
