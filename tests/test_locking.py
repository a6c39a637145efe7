"""One writer at a time for a workdir or a data set."""

import errno
import fcntl
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from emoanim.corpus import publish
from emoanim.errors import InputError
from emoanim.locking import sole_writer

HOLDER = """
import sys
from emoanim.locking import sole_writer
with sole_writer(sys.argv[1]):
    print(flush=True)
    sys.stdin.read()
"""


def test_another_process_is_refused_until_the_holder_is_killed(tmp_path):
    folder = str(tmp_path / "new/data")
    command = [sys.executable, "-c", HOLDER, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        with pytest.raises(InputError, match="another command is writing"), sole_writer(folder):
            pass
        holder.kill()
    for _ in range(2):
        with sole_writer(folder):
            publish.check_output(folder)


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_with_no_flock_a_killed_job_does_not_block_its_restart(tmp_path, monkeypatch, code):
    folder, flock = tmp_path / "run", fcntl.flock

    def refusing(descriptor, operation):
        if Path(f"/proc/self/fd/{descriptor}").resolve().parent == folder:
            raise OSError(code, os.strerror(code))
        flock(descriptor, operation)

    monkeypatch.setattr(fcntl, "flock", refusing)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    folder.mkdir()
    (folder / ".lock").write_text("1\nanother-node\n")
    with sole_writer(str(folder)), pytest.raises(InputError), sole_writer(str(folder)):
        pass


def test_a_url_is_locked_on_this_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with (
        sole_writer("s3://bucket/a"),
        sole_writer("s3://bucket/b"),
        pytest.raises(InputError, match="s3://bucket/a"),
        sole_writer("s3://bucket/a/"),
    ):
        pass


@pytest.mark.parametrize("command", ["train", "preprocess"])
def test_a_second_command_is_refused_and_writes_nothing(cli, dataset, tmp_path, command):
    (tmp_path / "take.csv").write_text("Timecode,JawOpen")
    arguments = {
        "train": ["tiny", "--data", dataset, "--workdir"],
        "preprocess": [tmp_path / "take.csv", "--runner=FnApiRunner", "-o"],
    }
    with sole_writer(str(tmp_path / "out")):
        status, printed = cli(command, *arguments[command], tmp_path / "out")
    assert status == 2
    assert f"another command is writing {tmp_path / 'out'}." in printed
    assert [path.name for path in (tmp_path / "out").iterdir()] == [".lock"]
