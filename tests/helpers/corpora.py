"""A generated record, and helpers that list and measure clips as preprocessing does."""

from benchmarks.generated import make_record
from emoanim.corpus import labelling, segments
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
    parts = [segments.ensure_tracked(segment, job) for segment in segments.plan(clip, job)]
    return list(labelling.pool((labelling.measure(part, job) for part in parts), job))


def clips_of(tmp_path, text):
    (tmp_path / "corpus.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return list_clips([str(tmp_path / "corpus.csv")], VOCABULARY)
