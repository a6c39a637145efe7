"""`clips.csv` fed back as a corpus, and compared with the next run's."""

import numpy as np
import pytest

from emoanim import assets
from emoanim.corpus import changes, clip_table, labelling, segments
from emoanim.corpus.job import Job
from emoanim.corpus.review import DROPPED, Review
from emoanim.errors import InputError, InputWarning
from emoanim.labels import sync
from emoanim.tracking.track import Face, Track
from tests.test_labels import RECORD
from tests.test_sources import clips_of

pytestmark = pytest.mark.filterwarnings("error::emoanim.InputWarning")
ROW = clip_table.ClipRow(
    "=a.mp4", "kept", "", -160, "", "validation", "", "sad", 0.4, 3.0, 3.0, "0-3 sad:0.24", ""
)


def test_our_own_table_is_a_corpus_whose_decisions_stand(tmp_path):
    skipped = ROW._replace(status="skipped", audio_delay_ms=None)
    rows = [
        ROW,
        skipped._replace(path="b.mp4", reason="the tracker crashed"),
        skipped._replace(path="c.mp4"),
        skipped._replace(path="d.mp4", reason=DROPPED),
        skipped._replace(path="e.mp4", reason="voice is not the face's", status="Keep"),
    ]
    clips = clips_of(tmp_path, clip_table.to_csv(rows))
    assert clips[0].source.location == str(tmp_path / "=a.mp4")
    assert [clip.reason for clip in clips] == ["", "", DROPPED, DROPPED, ""]
    assert [clips[n].review for n in (0, 1, 4)] == [Review(True, -0.16), Review(), Review(True)]


def test_a_faulty_decision_is_named(tmp_path):
    with pytest.raises(InputError, match="line 2: audio_delay_ms must be a number"):
        clips_of(tmp_path, "path,audio_delay_ms\na.mp4,late")
    with pytest.raises(InputError, match="'1,200' is unclear"):
        clips_of(tmp_path, "path;audio_delay_ms\na.mp4;1,200")
    assert clips_of(tmp_path, "path,status,audio_delay_ms\na.mp4,NA,NaN")[0].review == Review()
    with pytest.warns(InputWarning, match="the status 'done' isn't used"):
        assert clips_of(tmp_path, "path,status\na.mp4,Done")[0].review == Review()


def test_a_reviewer_keeps_a_voice_that_seems_dubbed_and_sets_its_delay(tmp_path, monkeypatch):
    still = np.tile(RECORD.landmarks[:1], (len(RECORD.times), 1, 1))
    spans = np.full(len(still), 90.0)
    face = Face(RECORD.times, RECORD.scores, RECORD.head, still, spans, RECORD.crops, spans[:0], [])
    monkeypatch.setattr(labelling, "load_track", lambda _: Track(RECORD.audio, face.times, [face]))
    job = Job("", "", "", str(assets.RECOGNISER), str(assets.SYNC_MODEL), {})
    clips = clips_of(tmp_path, "path,split,status,Audio delay (ms)\na,train,,\nb,train,keep,-80")
    judged, kept = (labelling.measure(segments.Segment(clip), job) for clip in clips)
    assert judged.segment.reason.startswith("voice is not the face's")
    assert labelling.label(next(labelling.pool([kept])), job)[0].audio_delay == -0.08


@pytest.mark.parametrize(
    ("delay", "lead", "seconds", "is_doubtful"),
    [
        (-0.16, 0.12, 3.5, True),
        (-0.16, 0.4, 3.5, False),
        (-0.16, 0.12, 30, False),
        (0.03, 0, 3, False),
    ],
)
def test_a_shift_on_weak_evidence_is_doubtful(delay, lead, seconds, is_doubtful):
    by_delay = 0.32 + (lead + 0.01) * np.isclose(sync.DELAYS, delay)
    assert sync.Agreement(by_delay, seconds).is_shift_doubtful == is_doubtful


def test_a_rerun_says_which_labels_changed(tmp_path):
    old = [ROW, ROW._replace(path="b.mp4"), ROW._replace(path="c.mp4", split="train")]
    assert changes.with_changes_noted(old, str(tmp_path)) == old
    (tmp_path / "clips.csv").write_bytes(clip_table.to_csv(old))
    timelines = "0-3 angry:0.24", "0-3 sad:0.27", "0-3 sad:0.6"
    new = [row._replace(timeline=text) for row, text in zip(old, timelines, strict=True)]
    with pytest.warns(InputWarning, match="2 clips changed, 1 of them held out, such as =a.mp4"):
        notes = [row.notes for row in changes.with_changes_noted(new, str(tmp_path))]
    assert notes == ["the timeline was 0-3 sad:0.24", "", "the timeline was 0-3 sad:0.24"]
