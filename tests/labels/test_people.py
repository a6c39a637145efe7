"""Turns, clusters, splits, and the measures of a segment."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emoanim.audio.decode import open_sound
from emoanim.corpus import publish, speakers, splits
from emoanim.corpus.job import PreprocessJob
from emoanim.corpus.segments import Segment
from emoanim.dataset.manifest import Shard
from emoanim.face import shapes
from emoanim.labellers import dictation
from emoanim.labellers.signature import FACE_SIZE, VOICE_SIZE
from emoanim.labels import background, clustering, turns
from emoanim.labels.speaker_choice import Choice, choose_speaker
from emoanim.tracking.track import Track, face_of_curves
from tests.helpers.corpora import RECORD, clips_of

SIZE = FACE_SIZE + VOICE_SIZE


def signatures(people, seed=0):
    rng = np.random.default_rng(seed)
    centres = rng.normal(0, 0.12, (max(people) + 1, SIZE))
    values = centres[people] + rng.normal(0, (0.5 / FACE_SIZE) ** 0.5, (len(people), SIZE))
    return [row.tobytes() for row in values.astype(np.float16)]


@given(st.lists(st.integers(0, 9), min_size=1, max_size=60), st.integers(0, 99))
def test_clusters_are_the_people(people, seed):
    found = clustering.cluster(clustering.sums_of(signatures(people, seed)), speakers.SAME_PERSON)
    assert len(set(zip(people, found, strict=True))) == len(set(people)) == len(set(found))


def test_people_who_start_in_different_blocks_still_meet(monkeypatch):
    monkeypatch.setattr(clustering, "_BLOCK", 64)
    people = np.random.default_rng(0).permutation(600) // 6
    found = clustering.cluster(clustering.sums_of(signatures(people)), speakers.SAME_PERSON)
    assert len(set(zip(people, found, strict=True))) == len(set(found)) <= 102


def test_a_name_joins_two_faces_and_two_names_never_join():
    sums = clustering.sums_of(signatures([0, 0, 1, 1, 2, 2]))
    found = clustering.cluster(sums, speakers.SAME_PERSON, ["ann", "bo", "cy", "", "di", "di"])
    assert found.tolist() == [0, 1, 2, 2, 3, 3]
    assert clustering.cluster(sums[[0, 2]], speakers.SAME_PERSON, ["ann", "ann"]).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("sure", "sync", "voice", "is_kept"),
    [(5, 0.2, 0, True), (5, 0.05, 0, False), (5, 0.2, 3, False), (2, 0.2, 0, False)],
)
def test_a_weak_segment_is_settled_by_its_speakers_others(tmp_path, sure, sync, voice, is_kept):
    clips = clips_of(tmp_path, "path\n" + "\n".join(map(str, range(sure + 1))))
    own, other = np.zeros(SIZE, np.float16), np.zeros(SIZE, np.float16)
    other[-1] = voice
    segments = [Segment(c, end=3.0, choice=Choice(0), signature=own.tobytes()) for c in clips[1:]]
    weak = Choice(0, sync=sync, is_own_voice=False)
    segments.append(Segment(clips[0], end=3.0, choice=weak, signature=other.tobytes()))
    judged = speakers.identify(segments, PreprocessJob("", str(tmp_path), "", "", None))
    assert len({segment.speaker for segment in judged}) == 1
    assert (not judged[0].reason) == is_kept


@given(st.lists(st.floats(1, 100), min_size=3, max_size=12), st.floats(0.01, 0.3))
def test_a_group_stays_together_and_the_host_is_trained_on(lengths, held_out):
    groups = [[f"{n}a", f"{n}b"] for n in range(len(lengths))] + [["host"]]
    seconds = {
        name: length for group, length in zip(groups, lengths, strict=False) for name in group
    }
    found = splits.assign_groups(groups, {}, {}, seconds | {"host": 1e4}, held_out, True)
    assert all(len({found[name] for name in group}) == 1 for group in groups)
    assert found["host"] == "train" and set(found.values()) != {"train"}


@given(st.lists(st.booleans(), max_size=8), st.integers(0, 4))
def test_shards_are_numbered_without_a_gap_and_few_old_ones_move(stay, added):
    old = [Shard(f"old{n}", []) if stays else None for n, stays in enumerate(stay)]
    new = [Shard(f"new{n}", []) for n in range(added)]
    slots = publish._in_slots(old, new)
    assert sorted(s.name for s in slots) == sorted(s.name for s in old + new if s)
    assert all(shard in (None, slot) for shard, slot in zip(old, slots, strict=False))


@pytest.mark.parametrize("delay", [0.0, 0.3])
def test_a_shot_is_cut_where_the_voice_passes_to_another_face_or_to_none(delay):
    """The left face speaks for 8 s, the right for 6, somebody unseen for 8, and the left again."""
    rng, times = np.random.default_rng(0), np.arange(700, dtype=np.float32) / 25
    opening = np.convolve(rng.random(700) ** 3, np.hanning(5) / 2, "same")
    who = np.searchsorted([8, 14, 22], times, "right") % 3
    faces = [
        face_of_curves(times, np.outer(opening * (who == n), shapes.vector({"jawOpen": 0.6})))
        for n in (0, 1)
    ]
    track = Track(np.resize(RECORD.audio, 28 * 16_000), times, faces)
    heard = times + delay, np.sqrt(1 + 20 * opening)
    edges, found_delay = turns.edges(track, heard)
    np.testing.assert_allclose(edges, [8, 14, 22], atol=0.7)
    assert found_delay == pytest.approx(delay, abs=0.02)
    second = choose_speaker(track.between(*edges[:2]), (heard[0] - edges[0], heard[1]), found_delay)
    assert second.face == 1 and second.is_own_voice


@pytest.mark.slow
def test_whisper_tells_a_segments_language(shared):
    names = "english_reading.ogg", "mandarin_joy.wav"
    sounds = (
        np.concatenate([*open_sound(shared / "data/speech" / n).chunks(16_000)]) for n in names
    )
    assert [dictation.language_heard(sound) for sound in sounds] == ["en", "zh"]


def test_music_and_noise_are_told_from_clean_speech_and_from_each_other():
    rng, times = np.random.default_rng(0), np.arange(64_000) / 16_000
    speech = rng.normal(0, 0.1, len(times)) * (times % 1 < 0.6) + rng.normal(0, 1e-4, len(times))
    chord = 0.01 * sum(np.sin(2 * np.pi * hertz * times) for hertz in (392, 494, 587))
    hiss = rng.normal(0, 0.01, len(times))
    assert [round(background.music(speech + part)) for part in (0, hiss, chord)] == [0, 0, 1]
    assert background.snr_db(speech) > 55
    assert background.snr_db(speech + hiss) == pytest.approx(20, abs=2)
