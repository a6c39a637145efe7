"""Every output and stored file, on a disk that fills up while it is written."""

import contextlib
import resource
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from emoanim import assets
from emoanim.corpus import models, publish
from emoanim.dataset import manifest
from emoanim.errors import WriteError
from emoanim.export.formats import FORMATS
from emoanim.face import shapes
from emoanim.inference import lookup
from emoanim.model import store
from emoanim.training.checkpoints import Checkpoints
from emoanim.training.sharding import make_mesh
from emoanim.training.step import TrainState
from tests.conftest import finish, start
from tests.helpers import avatars
from tests.helpers.sounds import SPEECH, write_wav


@contextlib.contextmanager
def room_for(size):
    """No file can grow past `size` bytes, as under `ulimit -f`."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        with mock.patch("sys.dont_write_bytecode", True):  # Python would keep half a .pyc file.
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def points_in(folder):
    size = max(map(len, contents(folder).values()))
    return 0, size // 3, size * 9 // 10, size - 1


def check_each_failure(cli, arguments, output):
    assert cli(*arguments, "-o", output)[0] == 0
    sizes = points_in(output.parent)
    if output.is_file():
        output.write_text("precious")
    before = contents(output.parent)
    for size in sizes:
        with room_for(size):
            status, printed = cli(*arguments, "-o", output)
        assert (status, printed.count("\n")) == (1, 1), (size, printed)
        assert printed.startswith(f"emoanim: error: can't write {output}")
        assert "partial" not in printed
        assert contents(output.parent) == before


@pytest.mark.filterwarnings("ignore:an avatar or a mapping")
@pytest.mark.parametrize("ending", [e for e, f in FORMATS.items() if not f.needs_transcript])
def test_a_full_disk_leaves_an_output_whole_and_is_named(cli, tmp_path, ending):
    (tmp_path / "out").mkdir()
    sound = write_wav(tmp_path / "a.wav", SPEECH[8000:12_000], 16_000)
    avatar = avatars.write(tmp_path, avatars.document())
    arguments = "animate", sound, "-e", "happy", "--avatar", avatar, "--size", 32, "--fps", 12
    check_each_failure(cli, arguments, tmp_path / f"out/a{ending}")


def test_a_full_disk_leaves_an_exported_model_whole(cli, tmp_path):
    check_each_failure(cli, ["export", "causal"], tmp_path / "model")


def test_new_weights_never_lie_beside_an_old_description(tmp_path):
    info = store.read_info(str(assets.MODEL))
    store.write_model(str(tmp_path), store.StoredModel(info, {"a": np.zeros(1)}, {}))
    before = contents(tmp_path)
    with room_for(300), pytest.raises(WriteError, match="model.json"):
        store.write_model(str(tmp_path), store.StoredModel(info, {"a": np.ones(1)}, {}))
    assert contents(tmp_path) == before


def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path):
    info, random = store.read_info(str(assets.MODEL)), np.random.default_rng(0)
    optimiser = {"moment": random.random(5000)}
    parameters = {"a": random.random(20_000)}

    def save(step):
        with Checkpoints(str(tmp_path), 1, make_mesh(1)) as checkpoints:
            state = TrainState(step, parameters, optimiser)
            about = store.ModelInfo(1, info.config, {}, step)
            checkpoints.save(state, store.StoredModel(about, {}, {"b": np.ones(1)}))

    save(1)
    before = contents(tmp_path)
    for size in 100, 10_000, *points_in(tmp_path)[1:]:
        with room_for(size), pytest.raises(WriteError) as failure:
            save(2)
        assert str(failure.value).startswith(f"can't write {tmp_path}/checkpoints/0000002")
        assert lookup.checkpoint_steps(str(tmp_path)) == [1]
        assert contents(tmp_path).items() >= before.items()


def test_a_full_disk_leaves_a_published_data_set_whole(dataset, tmp_path):
    output = shutil.copytree(dataset, tmp_path / "data")
    staging, index = str(output / publish.STAGING / "a"), manifest.read(str(output))
    before = contents(output)
    for size in 0, 500:
        with room_for(size), pytest.raises(WriteError):
            publish.update(str(output), staging, {}, index, extras=lambda _: {"a": bytes(1000)})
        assert contents(output).items() >= before.items()


def test_a_damaged_copy_of_a_model_in_the_cache_is_made_again(tmp_path):
    copy = Path(models.stage(b"a whole model", ".task", str(tmp_path)))
    copy.write_bytes(b"a whole")
    assert (
        Path(models.stage(b"a whole model", ".task", str(tmp_path))).read_bytes()
        == b"a whole model"
    )


@pytest.mark.long
def test_preprocess_fails_with_one_line_on_a_full_disk_and_when_it_keeps_no_clip(cli, tmp_path):
    write_wav(tmp_path / "take.wav", np.zeros(30 * 16_000), 16_000)
    row = ",".join(["0"] * 52)
    (tmp_path / "take.csv").write_text(f"Timecode,{','.join(shapes.NAMES)}\n0:0:0:0,{row}\n")
    output = tmp_path / "data"
    arguments = "preprocess", tmp_path / "take.csv", "-o", output, "--no-sync", "--held-out=0"
    arguments += "--runner=FnApiRunner", "--direct_num_workers=1"
    with room_for(0):
        status, printed = cli(*arguments)
    assert status == 1 and printed.endswith(f"error: can't write {output}: File too large\n")
    with room_for(900_000):  # Enough for the launcher, but not for a worker's track.
        process = start(*arguments, PYTHONDONTWRITEBYTECODE="1")
    _count, line = finish(process, status=1).splitlines()
    assert line.startswith(f"emoanim: error: can't write {output}/cache/tracks/")
    assert "no clip could be used" in finish(start(*arguments), status=2)
    assert "skipped,no video" in (output / "clips.csv").read_text()
