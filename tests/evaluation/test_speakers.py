"""Who counts as trained on, and what is scored then."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

import emoanim
from benchmarks.generated import make_record, write_dataset
from emoanim.dataset import overlap
from emoanim.dataset.manifest import IndexEntry
from emoanim.dataset.reader import Dataset
from emoanim.evaluation.held_out import held_out


def entry(path, speaker, sound):
    return IndexEntry(0, 0, path, speaker, 3.0, {}, sound)


def dataset_of(folder, **speakers_by_split):
    seeds = itertools.count()
    splits = {
        split: [
            make_record(f"{split}{n}.mp4", s, "neutral", 1.2, next(seeds))
            for n, s in enumerate(names)
        ]
        for split, names in speakers_by_split.items()
    }
    return Dataset(write_dataset(folder, splits))


def scored(records):
    return "".join(sorted({entry.speaker for entry in records.entries}))


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.booleans()), min_size=1))
def test_anonymous_speakers_are_known_by_their_records_whatever_their_ids(rows):
    here = [entry("talk.mp4", f"person-{who}", str(n)) for n, (who, _) in enumerate(rows)]
    there = [entry("talk.mp4", "person-z", str(n)) for n, (_, used) in enumerate(rows) if used]
    shared = overlap.shared_speakers(here, overlap.fingerprints(there))
    assert shared == ({f"person-{who}" for who, used in rows if used}, set())


def test_a_name_or_a_video_cut_anew_is_weaker_evidence():
    known = overlap.fingerprints([entry("a.mp4", "01", "x"), entry("talk.mp4", "person-1", "y")])
    here = [
        entry("b.mp4", "01", "p"),
        entry("talk.mp4", "person-2", "q"),
        entry("c.mp4", "02", "r"),
    ]
    assert overlap.shared_speakers(here, known) == (set(), {"01", "person-2"})


def test_a_shared_speaker_is_left_out_while_enough_others_remain(tmp_path):
    data = dataset_of(tmp_path, train="a", test="aabcccdd")
    trained_on = {"run": overlap.fingerprints([entry("other.mp4", "b", "x")]), "old": overlap.NONE}
    records, shared = held_out(data, "test", trained_on, "auto")
    assert (scored(records), shared.speakers, shared.by_name) == ("cd", ("a", "b"), ("b",))
    left, by_name, unchecked = shared.notes()
    assert "3 clips of 2 speakers" in left and "--speakers all" in left
    assert by_name.endswith("someone else: b.") and unchecked.endswith(": old.")
    records, shared = held_out(data, "test", trained_on, "all")
    assert scored(records) == "abcd" and next(shared.notes()).startswith("Not new voices")


def test_a_presenters_own_clips_are_scored_unless_new_speakers_are_demanded(tmp_path):
    data = dataset_of(tmp_path, train="a", validation="aa", test="aab")
    records, shared = held_out(data, "test", {}, "auto")
    assert scored(records) == "ab" and next(shared.notes()).startswith("Not new voices")
    assert scored(held_out(data, "test", {}, "new")[0]) == "b"
    with pytest.raises(emoanim.InputError, match="--speakers all"):
        held_out(data, "validation", {}, "new")
