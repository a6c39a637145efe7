"""Reading a window of a record gives what the whole record would, for a fraction of its bytes."""

import dataclasses
import functools

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.generated import make_record, write_dataset
from emoanim import storage
from emoanim.dataset import record
from emoanim.dataset.manifest import Shard
from emoanim.dataset.reader import Dataset, Split, StoredRecord
from emoanim.dataset.view import RecordView
from emoanim.dataset.writer import write_records
from emoanim.errors import InputError
from emoanim.face import shapes
from emoanim.training import looks
from emoanim.training.config import load_config
from emoanim.training.examples import ExampleMaker

RNG = np.random.default_rng(0)
LONG = dataclasses.replace(
    make_record("a.mp4", "a", "happy", 30.0, seed=0),
    valid=(RNG.random(750) < 0.7) & (np.abs(np.arange(750) - 400) > 150),
)
SPEECH = record.speech_record(
    "b.wav", "b", 0.0, LONG.audio, RNG.random((1500, 52)), RNG.random((1500, 66)), []
)
SHORT = make_record("c.mp4", "c", "neutral", 1.0, seed=1, crops=True)


@pytest.fixture(scope="module")
def splits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")

    def written(name, records, *layout):
        shard = Shard(name, write_records(str(folder / name), records))
        return Split(str(folder), [shard], *layout)

    return {"video": written("a", [LONG, SHORT], 1), "speech": written("b", [SPEECH], 0, "probe")}


@pytest.fixture
def reads(monkeypatch):
    """The size of each range that is read."""
    sizes, read = [], storage.read_range
    monkeypatch.setattr(storage, "read_range", lambda *a: sizes.append(a[2]) or read(*a))
    return sizes


@functools.cache
def both(split, index):
    return split.stored(index).view(), split[index]


@given(data=st.data(), place=st.sampled_from([("video", 0), ("video", 1), ("speech", 0)]))
def test_any_rows_of_any_array_are_those_of_the_whole_record(splits, place, data):
    view, whole = both(splits[place[0]], place[1])
    name = data.draw(st.sampled_from(sorted(view.arrays)))
    column, array = view.arrays[name], getattr(whole, name)
    rows = data.draw(st.lists(st.integers(0, max(len(array) - 1, 0)), min_size=1))
    part = slice(rows[0], rows[-1] + data.draw(st.sampled_from([0, 10**6])))
    np.testing.assert_array_equal(column[part], array[part], strict=True)
    if len(array):
        np.testing.assert_array_equal(column[np.array(rows)], array[rows], strict=True)


@given(st.floats(-6, 32))
def test_a_window_is_interpolated_between_the_valid_frames(splits, start):
    (view, whole), times = both(splits["video"], 0), start + np.arange(200) / 50
    expected = np.interp(times, whole.times[whole.valid], whole.lip_gap[whole.valid])
    np.testing.assert_allclose(view.at("lip_gap", times), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "config", "hears_hints"),
    [("video", "tiny", False), ("speech", "default", False), ("speech", "whisper", True)],
)
def test_an_example_takes_a_few_small_reads_and_equals_that_of_the_whole_record(
    splits, reads, kind, config, hears_hints
):
    config = load_config(config, ["data.augment=false"])
    make = ExampleMaker(config, ("happy",), shapes.vector({})[None], ("happy",), None, hears_hints)
    whole = RecordView.of(splits[kind][0])
    for seed in range(20):
        reads.clear()
        found = make(splits[kind].stored(0).view(), np.random.default_rng(seed), True)
        expected = make(whole, np.random.default_rng(seed), True)
        np.testing.assert_equal(found, expected)
        # Sound and hints are stored in two bytes a number, and an example holds them in four.
        used = (found["heard"] if hears_hints else found["samples"]).nbytes / 2
        assert sum(reads) < 3 * used and len(reads) <= 5


def test_a_light_record_and_a_look_leave_the_bulk_unread(splits, reads):
    split = splits["video"]
    light = split.stored(0).light()
    assert len(reads) == 2 and sum(reads) < 1.3 * LONG.audio.nbytes
    for name, value in vars(split[0]).items():
        np.testing.assert_equal(getattr(light, name), value[:0] if name in record.BULKY else value)
    reads.clear()
    assert looks.measure([split], {"happy": shapes.vector({})})["happy"].pose["mouthSmileLeft"] > 0
    assert sum(reads) < 0.1 * LONG.audio.nbytes


def test_a_records_bytes_can_move_to_another_shard(tmp_path):
    (entry,) = write_records(str(tmp_path / "a"), [SHORT])
    (tmp_path / "b").write_bytes(b"before" + (tmp_path / "a").read_bytes())
    moved = Split(str(tmp_path), [Shard("b", [msgspec.structs.replace(entry, offset=6)])], 1)
    np.testing.assert_array_equal(moved.stored(0).view().arrays["crops"][:], SHORT.crops)
    np.testing.assert_array_equal(moved[0].audio, SHORT.audio)


def test_a_record_with_no_valid_frame_can_be_stored(tmp_path):
    unseen = dataclasses.replace(SHORT, valid=np.zeros(25, bool))
    split = Dataset(write_dataset(tmp_path, {"train": [unseen]})).split("train")
    assert not split.stored(0).view().valid.any()


@pytest.mark.parametrize("damage", ["header", "audio", "cut", "replaced"])
@pytest.mark.parametrize(
    "read", [StoredRecord.whole, StoredRecord.light, lambda one: one.view().arrays["audio"][:9000]]
)
def test_damage_is_named_however_a_record_is_read(tmp_path, damage, read):
    shard = tmp_path / "shard"
    split = Split(str(tmp_path), [Shard("shard", write_records(str(shard), [SHORT]))], 1)
    data = bytearray(shard.read_bytes())
    place = 50 if damage == "header" else data.index(SHORT.audio.tobytes()) + 10_000
    data[place] ^= 1
    shard.write_bytes(data[:place] if damage == "cut" else data)
    if damage == "replaced":
        write_records(str(shard), [dataclasses.replace(SHORT, audio=SHORT.audio // 2)])
    with pytest.raises(InputError, match="damaged at the record of c.mp4"):
        read(split.stored(0))
