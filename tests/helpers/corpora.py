"""A generated record, and helpers that list and measure clips as preprocessing does."""

import collections
import csv
from pathlib import Path

from benchmarks.generated import make_record
from emoanim.corpus import cutting, labelling, segments, speakers
from emoanim.corpus.sources import list_entries, plan_clips
from emoanim.face import shapes
from emoanim.labellers.subject import Subject
from tests.helpers.faces import VOCABULARY

RECORD = make_record("a.mp4", "a", "neutral", 4.0, seed=0)
JAW, BROW = shapes.INDEX["jawOpen"], shapes.INDEX["browInnerUp"]
ROWS = [[0.3, round(float(jaw), 4)] for jaw in RECORD.weights[:, JAW]]
OURS = {"fps": 25, "names": ["browInnerUp", "jawOpen"], "frames": ROWS}


def subject(record=RECORD, **changes):
    fields = ("times", "valid", "scores", "head", "lip_gap", "landmarks", "crops")
    return Subject(
        **{
            "audio": record.samples,
            "portraits": [],
            **{f: getattr(record, f) for f in fields},
            **changes,
        }
    )


def list_clips(inputs, vocabulary, layout=None, held_out=0.1):
    return plan_clips(list_entries(inputs, layout), vocabulary, held_out)


def measured(name, job):
    (clip,) = list_clips([str(name)], VOCABULARY, held_out=0)
    tracked = [segments.ensure_tracked(stretch, job) for stretch in segments.plan(clip, job)]
    parts = speakers.identify([turn for one in tracked for turn in cutting.cut(one, job)], job)
    return list(labelling.pool((labelling.measure(part, job) for part in parts), job))


def run_here(clips, job, *_):
    """Does the graph's steps one after another, with no Beam."""
    from emoanim.pipelines import graph

    places = graph._stage_clips(clips, job, 0)
    elements = [pair for place in places for pair in graph._plan(place, job)]
    for step in graph._track, graph._identify, graph._measure, graph._pool, graph._pack:
        groups = collections.defaultdict(list)
        for key, value in elements:
            groups[key].append(value)
        elements = [pair for group in groups.items() for pair in step(group, job)]


def table_rows(table):
    return list(csv.DictReader(Path(table).read_text().splitlines()))


def rows(table="data/clips.csv"):
    return {row["path"]: row for row in table_rows(table)}


def edit(key, table="data/clips.csv", **cells):
    """Changes the row whose first cells are `key`."""
    key, edited = list(key) if isinstance(key, tuple) else [key], table_rows(table)
    (row,) = [row for row in edited if list(row.values())[: len(key)] == key]
    row |= cells
    with Path(table).open("w", newline="") as file:
        csv.writer(file).writerows([row, *(row.values() for row in edited)])


def clips_of(tmp_path, text):
    (tmp_path / "corpus.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return list_clips([str(tmp_path / "corpus.csv")], VOCABULARY)
