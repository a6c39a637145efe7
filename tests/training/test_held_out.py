"""No score is called held out if its clips were trained on."""

import dataclasses

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emoanim
from benchmarks.generated import make_record, write_dataset
from emoanim.dataset import overlap
from emoanim.dataset.manifest import IndexEntry
from emoanim.dataset.reader import Dataset
from emoanim.evaluation import evaluate
from emoanim.training.config import load_config
from emoanim.training.plan import make_plan
from tests.conftest import SMALL
from tests.helpers.training import UNHEARD


@pytest.fixture
def moved(dataset):
    """A clip that `workdir` trained on, under another name."""
    return dataclasses.replace(Dataset(dataset).split("train")[0], path="moved.mp4", speaker="x")


def paths(loader):
    return {entry.path for entry in loader.mixture.entries}


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["", "x", "y"])), min_size=1))
def test_clips_match_by_sound_and_by_name_only_where_a_sound_is_unknown(clips):
    (path, sound), *others = clips
    entry, *known = (IndexEntry(0, 0, p, "", 3.0, {}, s) for p, s in clips)
    expected = any(sound == s if sound and s else path == p for p, s in others)
    fingerprints = overlap.union(overlap.fingerprints(known))
    assert overlap.is_among([entry], fingerprints).tolist() == [expected]
    longer = msgspec.structs.replace(entry, seconds=4.0, sound="")
    assert not overlap.is_among([longer], fingerprints).any()


@pytest.mark.parametrize("split", ["validation", "test"])
def test_a_clip_in_two_splits_is_left_out_of_training(dataset, moved, tmp_path, split):
    other = write_dataset(tmp_path, {"train": [UNHEARD], split: [moved]})
    with pytest.warns(emoanim.InputWarning, match="1 of the clips is left out of training"):
        plan = make_plan(load_config("tiny", SMALL), [str(dataset), str(other)], [])
    assert "train/0.mp4" not in paths(plan.training) and len(paths(plan.training)) == 24


def test_a_model_inherits_what_its_ancestors_trained_on(workdir, moved, tmp_path, cli):
    assert cli("export", workdir, "-o", tmp_path / "model")[0] == 0
    own = make_record("own.mp4", "own", "neutral", 3.0, seed=500)
    data = write_dataset(tmp_path / "data", {"train": [own], "validation": [moved, UNHEARD]})
    config = load_config("finetune", [f"init={tmp_path}/model", "data.rehearsal=0"])
    with pytest.warns(emoanim.InputWarning, match="1 of the clips is left out of validation"):
        plan = make_plan(config, [str(data)], [])
    assert paths(plan.validation) == {UNHEARD.path}
    assert np.count_nonzero(plan.trained_on[:, 1]) == 25


def test_evaluate_leaves_out_what_any_model_trained_on(workdir, moved, tmp_path):
    twice = make_record("twice.mp4", "own", "neutral", 3.0, seed=500)
    # Under another name, `moved` gives away that "x" is someone whom the model has heard.
    more = make_record("more.mp4", "x", "neutral", 1.5, seed=501)
    test = [moved, twice, more, UNHEARD]
    data = write_dataset(tmp_path / "a", {"train": [twice], "test": test})
    results = evaluate(workdir, data, tmp_path / "out", video=False, speakers="new")
    assert [clip.path for clip in results.clips] == [UNHEARD.path]
    for name in "table.txt", "report.html":
        text = (tmp_path / "out" / name).read_text()
        assert "1 clip of the test split" in text and "Left out: 2 clips in the training" in text
        assert "Left out: 1 clip of 1 speaker in the training data (x)" in text
    with pytest.raises(emoanim.InputError, match="no clip of the test split is held out"):
        evaluate(
            ["default", workdir], write_dataset(tmp_path / "b", {"test": [moved]}), video=False
        )


def test_with_only_a_train_split_the_scores_are_called_what_they_are(workdir, moved, tmp_path):
    data = write_dataset(tmp_path / "data", {"train": [moved]})
    assert not evaluate(workdir, data, tmp_path / "out", video=False).is_held_out
    for name in "table.txt", "report.html":
        assert "1 clip of the train split, not held out" in (tmp_path / "out" / name).read_text()
