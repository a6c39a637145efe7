"""The gate fails a real regression, and passes noise."""

import numpy as np
import pytest

import emoanim
from emoanim.dataset.manifest import IndexEntry
from emoanim.evaluation import results
from emoanim.evaluation.evaluate import _by_clip
from emoanim.evaluation.gate import Gate
from emoanim.evaluation.metrics import METRICS


def compared(changes, clips=200, seed=0):
    """Results in which "new" differs from "old" by `changes`, and by a little in each clip."""
    rng, rows = np.random.default_rng(seed), []
    for n in range(clips):
        old = {name: rng.uniform() for name in ("lip_sync", *changes)}
        new = {name: v + changes.get(name, 0) + rng.normal(0, 0.005) for name, v in old.items()}
        rows.append(
            results.ClipScores(f"{n}", f"{n}", "sad", {"old": old, "new": new, "labels": old})
        )
    return results.summarise(rows, "test", ["old", "new"], {})


def failures(summary, metrics=(), **margins):
    return list(Gate([], True, metrics, margins).failures(summary))


@pytest.mark.parametrize("name", ["lip_sync", "lip_error_mm"])
def test_a_clear_change_fails_only_if_it_is_for_the_worse_and_beyond_the_margin(name):
    margin = METRICS[name].margin * METRICS[name].better
    slight, large, improved = (compared({name: size * margin}) for size in (-0.5, -1.5, 3))
    assert slight.comparisons[0].verdict(name) == "worse"
    assert f"    slightly worse in {name}" in str(slight) and f"    worse in {name}" in str(large)
    assert failures(slight) == failures(improved) == failures(large, **{name: 9.0}) == []
    for (failure,) in failures(large), failures(slight, **{name: 0.0}):
        assert failure.startswith(f"new is worse than old in {name}: ")


def test_only_the_chosen_metrics_count_and_they_must_be_measured():
    summary = compared({"lip_error_mm": 5.0})
    assert len(failures(summary)) == 1 and failures(summary, ["lip_sync"]) == []
    assert "too few clips have closure" in failures(summary, ["lip_sync", "closure"])[0]
    assert "too few clips have lip_sync" in failures(compared({}, clips=4))[0]


def test_every_metric_that_can_fail_has_a_margin():
    assert [name for name, metric in METRICS.items() if metric.better and not metric.margin] == []


@pytest.mark.parametrize(
    ("has_baseline", "metrics", "margins", "cause"),
    [
        (False, ["lip_sync"], {}, "name a --baseline"),
        (True, ["lipsync"], {}, "Did you mean 'lip_sync'"),
        (True, ["amplitude"], {}, "no better direction"),
        (True, [], {"lip_sync": float("nan")}, "0 or more"),
        (True, ["closure"], {"lip_sync": 0.1}, "isn't among"),
    ],
)
def test_a_gate_that_could_not_work_is_refused(has_baseline, metrics, margins, cause):
    with pytest.raises(emoanim.InputError, match=cause):
        Gate([], has_baseline, metrics, margins)


def test_one_long_video_is_judged_by_its_records_and_many_clips_each_as_a_whole():
    def rows(paths):
        entries = [
            IndexEntry(0, 0, p, "ann", 3.0, {"sad": 3.0}, "", 3.0 * n) for n, p in enumerate(paths)
        ]
        scores = {
            name: {"lip_sync": value} for name, value in (("a", 0.5), ("b", 0.7), ("labels", 1.0))
        }
        return results.summarise(_by_clip(entries, [scores] * len(paths)), "test", ["a", "b"], {})

    assert rows("aaaaaa").scope == "6 records from 1 clip of the test split"
    assert rows("aaaaaa").comparisons[0].verdict("lip_sync") == "better"
    assert len(rows("aabcde").clips) == 5
