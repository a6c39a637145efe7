"""`clips.csv` fed back as a corpus, and compared with the next run's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emoanim import assets
from emoanim.corpus import changes, clip_table, cutting, labelling, segments, speakers
from emoanim.corpus.job import PreprocessJob
from emoanim.corpus.review import DROPPED, Review, spans_within, timeline_entries
from emoanim.errors import InputError, InputWarning
from emoanim.labels import emotion_spans, sync
from emoanim.timeline.spans import Span, strengths_at
from emoanim.tracking.track import Face, Track
from tests.helpers.corpora import RECORD, clips_of
from tests.helpers.faces import VOCABULARY

pytestmark = pytest.mark.filterwarnings("error::emoanim.InputWarning")
ROW = clip_table.ClipRow(
    "=a.mp4", "kept", "", -160, "", "validation", "", "sad", 0.4, 3.0, 3.0, "0-3 sad:0.24", ""
)._replace(
    confidence=0.5, found_timeline="0-3 sad:0.24", found_delay_ms=-160, found_split="validation"
)


def test_our_own_table_is_a_corpus_whose_decisions_stand(tmp_path):
    skipped = ROW._replace(status="skipped", audio_delay_ms=None)
    rows = [
        ROW._replace(audio_delay_ms=-120),
        skipped._replace(path="b.mp4", reason="the tracker crashed"),
        skipped._replace(path="c.mp4"),
        skipped._replace(path="d.mp4", reason=DROPPED),
        skipped._replace(path="e.mp4", reason="voice is not the face's", status="Kept"),
    ]
    clips = clips_of(tmp_path, clip_table.to_csv(rows))
    assert clips[0].source.location == str(tmp_path / "=a.mp4")
    assert [clip.reason for clip in clips] == ["", "", DROPPED, DROPPED, ""]
    assert [clips[n].review for n in (0, 1, 4)] == [Review(None, -0.12), Review(), Review(True)]


def test_a_table_with_no_found_delays_forces_none_on_several_segments(tmp_path):
    text = "path,status,recognised,seconds,audio_delay_ms\na,kept,sad,9,80\nb,kept,sad,31,80"
    assert [clip.review for clip in clips_of(tmp_path, text)] == [Review(None, 0.08), Review()]


def test_a_faulty_decision_is_named(tmp_path):
    with pytest.raises(InputError, match="line 2: audio_delay_ms must be a number"):
        clips_of(tmp_path, "path,audio_delay_ms\na.mp4,late")
    with pytest.raises(InputError, match="'1,200' is unclear"):
        clips_of(tmp_path, "path;audio_delay_ms\na.mp4;1,200")
    assert clips_of(tmp_path, "path,status,audio_delay_ms\na.mp4,NA,NaN")[0].review == Review()
    with pytest.warns(InputWarning, match="the status 'done' isn't used"):
        assert clips_of(tmp_path, "path,status\na.mp4,Done")[0].review == Review()


@pytest.mark.parametrize(
    ("timeline", "cause"),
    [("0-2 hapy", "Did you mean 'happy'"), ("0-2 happy, 1-3 sad", "overlap"), ("nod", "unknown")],
)
def test_a_faulty_timeline_is_named(tmp_path, timeline, cause):
    with pytest.raises(InputError, match=f"the timeline of a.mp4: .*{cause}"):
        clips_of(tmp_path, f'path,timeline\na.mp4,"{timeline}"')


def test_the_timelines_of_an_earlier_releases_table_do_not_override_its_emotions(tmp_path):
    with pytest.warns(InputWarning, match="the timelines aren't used"):
        (clip,) = clips_of(tmp_path, "path,emotion,recognised,timeline\na,happy,sad,0-3 sad:0.2")
    assert (clip.emotion, clip.timeline) == ("happy", ())


def test_a_timeline_may_use_synonyms_lines_and_the_corpuss_own_emotions(tmp_path):
    clips = clips_of(tmp_path, 'path;emotion;timeline\na;;"0-1 Joy:0,5\n1-2 stern:1"\nb;stern;')
    assert [entry.strengths for entry in clips[0].timeline] == [{"happy": 0.5}, {"stern": 1}]


@given(st.lists(st.integers(0, 99), min_size=2, max_size=8, unique=True), st.integers(0, 70))
def test_a_segments_share_of_a_timeline_has_no_gap_and_the_same_emotions(edges, start):
    edges = sorted(edges)
    whole = [Span(a, b, {"sad": 0.5}) for a, b in zip(edges[::2], edges[1::2], strict=False)]
    entries = timeline_entries(", ".join(map(str, whole)), VOCABULARY)
    spans = spans_within(entries, 100.0, float(start), start + 30.0)
    assert [0, *(span.end for span in spans)] == [*(span.start for span in spans), 30]
    times = np.arange(30) + 0.5
    np.testing.assert_allclose(
        strengths_at(spans, ["sad"], times, 30.0),
        strengths_at(whole, ["sad"], start + times, 100.0),
    )


def test_confidence_is_the_chance_of_the_label_where_a_face_was_seen():
    chances = np.array([[0.9, 0.1], [0.3, 0.7], [0, 0], [0.1, 0.9]])
    spans = Span(0, 0.5, {}), Span(0.5, 2, {"laughing": 1}), Span(0, 2, {"stern": 1})
    found = [emotion_spans.confidence(span, chances, ("neutral", "happy"), 0.0) for span in spans]
    assert found == [0.9, 0.8, None]


def test_a_reviewer_keeps_a_voice_that_seems_dubbed_and_sets_its_delay(tmp_path, monkeypatch):
    still = np.tile(RECORD.landmarks[:1], (len(RECORD.times), 1, 1))
    spans = np.full(len(still), 90.0)
    face = Face(RECORD.times, RECORD.scores, RECORD.head, still, spans, RECORD.crops, spans[:0], [])
    for module in cutting, labelling:
        monkeypatch.setattr(module, "load_track", lambda _: Track(RECORD.audio, face.times, [face]))
    job = PreprocessJob("", str(tmp_path), "", str(assets.RECOGNISER), str(assets.SYNC_MODEL))
    clips = clips_of(tmp_path, "path,split,status,Audio delay (ms)\na,train,,\nb,train,keep,-80")
    turns = [turn for clip in clips for turn in cutting.cut(segments.Segment(clip, end=4.0), job)]
    judged, kept = (labelling.measure(turn, job) for turn in speakers.identify(turns, job))
    assert judged.segment.reason.startswith("voice is not the face's")
    assert labelling.label(next(labelling.pool([kept], job)), job).record.audio_delay == -0.08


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


def test_a_voice_that_is_nearly_in_time_needs_less_agreement():
    def peak(delay, height):
        return height * np.isclose(sync.DELAYS, delay)

    assert not sync.Agreement(peak(0.3, 0.4), 3).is_own_voice
    both = sync.Agreement(peak(0.3, 0.4) + peak(0.1, 0.35), 3)
    assert both.is_own_voice and both.delay == 0.1


def test_a_rerun_says_which_labels_changed():
    old = [ROW, ROW._replace(path="b.mp4"), ROW._replace(path="c.mp4", split="train")]
    assert changes.with_changes_noted(old, "") == old
    table = clip_table.to_csv(old).decode()
    timelines = "0-3 angry:0.24", "0-3 sad:0.27", "0-3 sad:0.6"
    new = [row._replace(timeline=text) for row, text in zip(old, timelines, strict=True)]
    with pytest.warns(InputWarning, match="2 clips changed, 1 of them held out, such as =a.mp4"):
        notes = [row.notes for row in changes.with_changes_noted(new, table)]
    assert notes == ["the timeline was 0-3 sad:0.24", "", "the timeline was 0-3 sad:0.24"]
