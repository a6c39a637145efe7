import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import filelock
import hypothesis
import pytest

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"

# The defaults of these libraries reach for the network.
os.environ.update(
    WANDB_MODE="offline",
    WANDB_ERROR_REPORTING="false",
    AWS_ACCESS_KEY_ID="dummy",
    AWS_SECRET_ACCESS_KEY="dummy",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    NO_GCE_CHECK="true",
    GCSFS_NO_TELEMETRY="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    ORT_DISABLE_TELEMETRY="1",
    JAX_PLATFORMS="cpu",
    JAX_DISABLE_MOST_OPTIMIZATIONS="1",  # These models take longer to compile than to run.
    XLA_FLAGS="--xla_cpu_use_fusion_emitters=false",  # That halves the compiling again.
    JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0",
    EMOANIM_LANDMARKER=str(SHARED / "models" / "face_landmarker.task"),
)
# A shell's background job ignores Ctrl-C, and the commands that it starts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=60, database=None
)
hypothesis.settings.load_profile("quick")

# Small enough to train in a second or two, once compiled.
SMALL = [
    "model.width=32",
    "model.layers=1",
    "model.mixing_frames=2",
    "model.window_frames=60",
    "log.every=1",
    "log.validation_batches=1",
]


def pytest_configure(config):
    """Lets the workers, and the many short processes that they start, share compiled code."""
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = folder.name


def pytest_collection_modifyitems(items):
    """The two longest files go first, so that neither worker is left alone with one.

    A server comes next. Later ones reuse its compiled code, which two that start together can't.
    """
    first = {"test_train.py": 0, "test_preprocess.py": 0, "test_serve.py": 1}
    items.sort(key=lambda item: first.get(item.path.name, 2))


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        if os.environ.get("CI"):
            pytest.fail("CI needs the footage in ../shared")
        pytest.skip("needs the footage and the tracker's model in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    from benchmarks.generated import generate

    return generate(tmp_path_factory.mktemp("generated") / "data", crops=True)


@pytest.fixture(scope="session")
def workdir(dataset, tmp_path_factory):
    """A small mel model, trained until its lips follow the tones."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "trained"
    settings = [*SMALL, "steps=300", "log.every=50", "log.checkpoint_every=150"]
    arguments = ["train", "tiny", "--data", str(dataset), "--workdir", str(folder), *settings]
    with filelock.FileLock(folder.with_suffix(".lock")):  # The second worker finds it done.
        if not (folder / "checkpoints/0000300/model.json").exists():
            finish(start(*arguments))  # In this process, checking types would slow each example.
    return folder


@pytest.fixture(scope="session")
def small_model(workdir):
    import emoanim

    return emoanim.load(workdir)


@pytest.fixture(scope="session")
def s3():
    """The endpoint of an S3 server on loopback that has a bucket called "bucket"."""
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    boto3.client("s3", endpoint_url=endpoint).create_bucket(Bucket="bucket")
    yield endpoint
    server.stop()


@pytest.fixture
def bucket(s3, monkeypatch):
    """That bucket, which `s3://bucket` then names in this process."""
    import boto3

    from emoanim import storage

    monkeypatch.setenv("AWS_ENDPOINT_URL", s3)
    storage.configure([])
    return boto3.resource("s3", endpoint_url=s3).Bucket("bucket")


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    from tests.helpers.slurm import running

    with running(tmp_path, monkeypatch) as run:
        yield run


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, and returns its status and what it printed."""
    from emoanim.cli import main

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run


def start(*arguments, **environment):
    """Starts the command in a process of its own."""
    return subprocess.Popen(
        [sys.executable, "-m", "emoanim", *map(str, arguments)],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process, status=0):
    try:
        printed = process.communicate(timeout=200)[0]
    finally:
        process.kill()
    assert process.returncode == status, printed
    assert "Traceback" not in printed, printed
    return printed


def wait_until(condition, process):
    deadline = time.monotonic() + 200
    while not (result := condition()):
        assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
