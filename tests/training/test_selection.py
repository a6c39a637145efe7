"""Filtering and balancing by the index's columns, and resuming on a data set that has changed."""

import dataclasses
import json
import shutil

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from benchmarks.generated import make_record, write_dataset
from emoanim import schema
from emoanim.dataset import columns, manifest
from emoanim.dataset.manifest import IndexEntry, Measures, Shard
from emoanim.dataset.writer import write_records
from emoanim.errors import InputError, InputWarning
from emoanim.training import selection, workdir
from emoanim.training.config import load_config
from emoanim.training.plan import make_plan
from tests.conftest import ROOT, SMALL

RECORDS = [
    make_record(f"{n}.mp4", f"person-{n % 2}", "neutral" if n else "happy", 1.5, n)
    for n in range(8)
]
MEASURES = [(0.9, "zh"), (0.8, "zh"), (0.2, "zh"), (None, "en"), (0.9, "zh"), (0.1, None)]


def publish(data, index):
    (data / manifest.FILE_NAME).write_bytes(msgspec.json.encode(index))


@pytest.fixture
def data(tmp_path):
    """Four records to train on, in two shards, and two to validate on."""
    folder = write_dataset(tmp_path / "data", {"train": RECORDS[:4], "validation": RECORDS[4:6]})
    index, measures = manifest.read(str(folder)), iter(MEASURES)
    for shard in (shard for shards in index.splits.values() for shard in shards):
        for number, entry in enumerate(shard.records):
            sync, language = next(measures)
            shard.records[number] = replace(entry, measures=Measures(sync, language=language))
    publish(folder, index)
    return folder


def plan_of(data, *settings, run=None):
    return make_plan(load_config("tiny", [*SMALL, *settings]), [str(data)], [], run and str(run))


def paths(loader):
    return [entry.path for entry in loader.mixture.entries]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("sync>0.5", False),
        (" sync >= .5 ", True),
        ("sync==0.5", True),
        ("seconds<3", False),
        ("yaw!=1", None),
        ("language=en|zh", True),
        ("language!=en|zh", False),
        ("emotion=sad", True),
        ("emotion!=sad", False),
        ("path=*/a=b.*", True),
        ("speaker=Ann", False),
    ],
)
def test_conditions(condition, expected):
    entry = IndexEntry(0, 0, "day/a=b.mp4", "ann", 3.0, {"neutral": 2, "sad": 1})
    entry = replace(entry, measures=Measures(0.5, language="zh"))
    assert columns.parse(condition).holds(entry) is expected


def test_training_and_validation_keep_what_meets_every_condition_and_count_the_rest(data):
    plan = plan_of(data, "data.where=[sync>0.4, language=zh]")
    assert (paths(plan.training), paths(plan.validation)) == (["0.mp4", "1.mp4"], ["4.mp4"])
    assert "keeps 2 of 4 records" in plan.notes[0]
    assert "1 fail sync>0.4 and 1 have no sync; 1 fail language=zh" in plan.notes[0]
    assert plan.model.provenance.data[0].records == len(plan.videos[0]) == 2
    with pytest.warns(InputWarning, match="has the emotion 'hapy'. Did you mean 'happy'"):
        plan_of(data, "data.where=[emotion!=hapy]")


def test_a_held_out_clip_that_fails_a_condition_is_still_not_trained_on(tmp_path):
    again = dataclasses.replace(RECORDS[0], path="again.mp4")
    data = write_dataset(tmp_path, {"train": RECORDS[:2], "validation": [again, RECORDS[2]]})
    with pytest.warns(InputWarning, match="1 of the clips is left out of training"):
        assert paths(plan_of(data, "data.where=['path=?.mp4']").training) == ["1.mp4"]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("where=[snc>0.4]", "no column 'snc'. Did you mean 'sync'"),
        ("where=[sync>high]", "compare it with a number"),
        ("where=[sync>nan]", "compare it with a number"),
        ("where=[language>zh]", "write language=TEXT"),
        ("where=[language]", "write language=TEXT"),
        ("where=['']", "no column ''"),
        ("balance=[yaw]", "as in yaw>0.5"),
        ("where=[yaw<30]", "data.where needs the column yaw"),
        ("balance=[music>0.5]", "data.balance needs the column music"),
        ("where=[sync>1]", "keeps 0 of 4 records .* 3 fail sync>1 and 1 have no sync"),
    ],
)
def test_what_cannot_be_selected_is_named(data, setting, cause):
    with pytest.raises(InputError, match=cause):
        plan_of(data, f"data.{setting}")


def test_a_run_draws_as_its_note_says(data):
    plan, rng = plan_of(data, "data.balance=[emotion]"), np.random.default_rng(0)
    assert "happy 50% from 0.0 min, neutral 50% from 0.1 min" in plan.notes[0]
    drawn = [plan.training.mixture.draw(rng) for _ in range(2000)]
    assert drawn.count(0) / 2000 == pytest.approx(0.5, abs=0.03)


@given(
    st.lists(
        st.tuples(
            st.sampled_from("ab"),
            st.floats(0.5, 30),
            st.sampled_from(["happy", "sad"]),
            st.sampled_from([None, 0.2, 0.7]),
        ),
        min_size=1,
    ),
    st.floats(0, 1),
)
def test_every_combination_is_drawn_equally_and_the_unknown_as_before(rows, speaker_balance):
    entries = [IndexEntry(0, 0, "", s, t, {e: t}, measures=Measures(x)) for s, t, e, x in rows]
    before = selection.chances(entries, speaker_balance)
    after = selection.chances(entries, speaker_balance, ["emotion", "sync>0.5"])
    known = np.array([row[3] is not None for row in rows])
    np.testing.assert_allclose(after[~known], before[~known])
    groups = {row[2:] for row in rows if row[3] is not None}
    for group in groups:
        share = after[[row[2:] == group for row in rows]].sum()
        assert share == pytest.approx(before[known].sum() / len(groups))


def begin(data, run, *settings):
    """Leaves a workdir as a run does at its first checkpoint, and returns that run's plan."""
    plan = plan_of(data, *settings)
    shutil.copytree(ROOT / "tests/stored/v3/run/checkpoints", run / "checkpoints")
    (run / "run.json").write_bytes(schema.to_json(plan.info))
    return plan


def change(data, split, records, shard=None):
    """Publishes a revision that adds a shard, or rewrites the one of that number."""
    index = manifest.read(str(data))
    revision, shards = index.revision + 1, index.splits.setdefault(split, [])
    name, place = f"{split}-{revision}", len(shards) if shard is None else shard
    shards[place : place + 1] = [Shard(name, write_records(str(data / name), records), revision)]
    publish(data, replace(index, revision=revision))


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_resumed_run_goes_on_exactly_after_an_append(data, tmp_path, is_recorded):
    run, first = tmp_path / "run", begin(data, tmp_path / "run")
    if not is_recorded:  # As a release leaves it.
        (run / "run.json").write_bytes(schema.to_json(replace(first.info, snapshots=())))
    change(data, "train", [make_record("new.mp4", "new", "smug", 1.5, seed=9)])
    change(data, "validation", RECORDS[6:7])
    change(data, "test", RECORDS[:1])
    with pytest.warns(InputWarning) as caught:
        resumed = plan_of(data, run=run)
    grown, held_out = (str(warning.message) for warning in caught)
    assert "3 more records than at revision 0" in grown and f"init={run}" in grown
    assert "1 of the run's records have since been added to a validation or test" in held_out
    assert (resumed.info, resumed.model) == (first.info, first.model)
    for name in "training", "validation":
        old, new = (next(getattr(plan, name).batches(range(2, 3))) for plan in (first, resumed))
        np.testing.assert_equal(new, old)
    with pytest.warns(InputWarning):  # A new run takes them in.
        assert paths(plan_of(data).training) == ["1.mp4", "2.mp4", "3.mp4", "new.mp4"]


@pytest.mark.parametrize(
    ("split", "records", "kind"),
    [
        ("train", [], "training"),
        (
            "train",
            [RECORDS[0], dataclasses.replace(RECORDS[1], head=RECORDS[1].head + 1)],
            "training",
        ),
        ("validation", RECORDS[4:5], "validation"),
    ],
)
def test_a_run_whose_records_were_changed_or_removed_says_so(tmp_path, split, records, kind):
    data = write_dataset(tmp_path / "data", {"train": RECORDS[:4], "validation": RECORDS[4:6]})
    begin(data, tmp_path / "run")
    change(data, split, records, shard=0)
    with pytest.raises(InputError, match=f"{kind} records .* changed or removed in {data}.* init="):
        plan_of(data, run=tmp_path / "run")


def test_a_run_goes_on_when_only_records_that_it_left_out_are_removed(tmp_path):
    data = write_dataset(tmp_path / "data", {"train": RECORDS[:4], "validation": RECORDS[4:6]})
    run, where = tmp_path / "run", "data.where=[speaker=person-1]"
    first = begin(data, run, where)
    change(data, "train", RECORDS[1:2], shard=0)
    assert plan_of(data, where, run=run).info == workdir.resumable(str(run)) == first.info


def test_inspect_gives_a_script_every_record(data, cli):
    found = json.loads(cli("inspect", data, "--json")[1])
    emotions = {"happy": 1.5, "neutral": 4.5}
    summary = {"records": 4, "seconds": 6, "speakers": 2, "emotions": emotions}
    assert (found["kind"], found["splits"]["train"]) == ("video", summary)
    assert [(row["sync"], row["language"]) for row in found["records"]] == MEASURES
    last = found["records"][-1]
    assert [last[key] for key in ("path", "start", "end", "split")] == [
        "5.mp4",
        0,
        1.5,
        "validation",
    ]
    assert last.keys() >= {*columns.TEXTS, *columns.NUMBERS} - {"emotion"}
    old = json.loads(cli("inspect", ROOT / "tests/stored/v1/dataset", "--json")[1])["records"][1]
    assert (old["start"], old["sync"], old["emotions"]) == (None, None, {"happy": 1})


def test_inspect_gives_a_script_a_run_and_an_avatar(cli):
    run = json.loads(cli("inspect", ROOT / "tests/stored/v2/run", "--json")[1])
    assert (run["kind"], run["step"], run["checkpoints"]) == ("model", 2, [2])
    avatar = json.loads(cli("inspect", "woman", "--json")[1])
    assert "jawOpen" in avatar["shapes"] and len(avatar["shapes"] + avatar["missing"]) == 52
