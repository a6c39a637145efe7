"""Recordings as calls, speech servers and editors leave them."""

import json
import logging
from fractions import Fraction

import av
import numpy as np
import pytest

import emoanim
from emoanim.audio.channels import USUAL, Selection, select
from emoanim.audio.decode import audio_frame, open_sound
from emoanim.corpus import segments
from emoanim.corpus.job import PreprocessJob
from emoanim.errors import InputError, InputWarning, LimitError
from emoanim.face import shapes
from emoanim.inference.batch import read_jobs
from emoanim.tracking import process, video
from tests.conftest import ROOT
from tests.helpers.corpora import clips_of
from tests.helpers.sounds import SPEECH, encode, tone, write_channels, write_wav

pytestmark = pytest.mark.filterwarnings("error::emoanim.InputWarning")
RECORDINGS = ROOT / "tests/audio/recordings"
WORDS = SPEECH[:24_000]


def write_seconds(path, container_format, codec, starts):
    """A second of a tone at each of these times."""
    with av.open(str(path), "w", container_format) as container:
        stream = container.add_stream(codec, 48_000, layout="mono")
        frame = audio_frame(tone(48_000, len(starts)), 48_000)
        frame.pts, frame.time_base = 0, Fraction(1, 48_000)
        for packet in [*stream.encode(frame), *stream.encode()]:
            second = int(np.clip(packet.pts // 48_000, 0, len(starts) - 1))
            packet.pts = packet.dts = packet.pts + round((starts[second] - second) * 48_000)
            container.mux(packet)
    return path


def for_animating(path, selection=USUAL):
    return np.concatenate(list(open_sound(path, selection=selection).chunks(16_000)))


def for_preprocessing(path, selection=USUAL):
    with path.open("rb") as file:
        probe = video.probe(file, lambda: None, False, selection)
        return video.read_sound(file, probe.origin, 0.0, probe.seconds, probe.selection) / 32768


def note_of(path):
    with path.open("rb") as file:
        return video.probe(file, lambda: None, needs_video=False).note


both_ways = pytest.mark.parametrize("heard", [for_animating, for_preprocessing])


@both_ways
def test_a_muted_stretch_of_a_call_is_silence(heard):
    samples = heard(RECORDINGS / "packet_gap.webm")
    assert len(samples) / 16_000 == pytest.approx(4.89, abs=0.02)
    assert not samples[24_400:55_600].any()
    assert samples[56_000:].std() > 0.01


@both_ways
@pytest.mark.parametrize(
    ("container_format", "codec"), [("matroska", "flac"), ("mp4", "aac"), ("mpegts", "ac3")]
)
def test_every_gap_keeps_its_length(tmp_path, heard, container_format, codec):
    samples = heard(write_seconds(tmp_path / "a", container_format, codec, [0, 1.5, 5]))
    loud = samples[: len(samples) // 8000 * 8000].reshape(-1, 8000)[:, 2500:5500].std(axis=1) > 0.1
    assert np.flatnonzero(loud).tolist() == [0, 1, 3, 4, 10, 11]


@pytest.mark.parametrize(("container_format", "jump"), [("mpegts", 60), ("matroska", 10**6)])
def test_a_clock_that_starts_anew_is_no_gap(tmp_path, container_format, jump):
    path = write_seconds(tmp_path / "a", container_format, "ac3", [0, jump])
    assert float(open_sound(path).seconds) == pytest.approx(2, abs=0.1)


def test_a_gap_counts_toward_a_limit(tmp_path):
    with pytest.raises(LimitError):
        open_sound(write_seconds(tmp_path / "a", "matroska", "flac", [0, 3000]), max_seconds=20)


@both_ways
@pytest.mark.parametrize("size", [0, 2_000_000_000, 2**31 - 1, 2**32 - 1])
def test_a_streamed_wav_is_read_to_its_end(tmp_path, heard, size):
    data, stated = write_wav(tmp_path / "a.wav", WORDS, 16_000).read_bytes(), size.to_bytes(4)[::-1]
    (tmp_path / "a.wav").write_bytes(data[:4] + stated + data[8:40] + stated + data[44:])
    np.testing.assert_allclose(heard(tmp_path / "a.wav"), WORDS, atol=1e-4)


@both_ways
@pytest.mark.parametrize("copies", [1, 30])
def test_any_number_of_joined_mp3_files_play_through(tmp_path, heard, copies):
    (tmp_path / "a.mp3").write_bytes((RECORDINGS / "five_joined.mp3").read_bytes() * copies)
    assert len(heard(tmp_path / "a.mp3")) / 16_000 == pytest.approx(5 * copies, rel=0.02)


def test_joined_ogg_files_play_through(tmp_path):
    parts = [encode(tmp_path / "a.ogg", "ogg", "libopus", 1.0).read_bytes() for _ in range(3)]
    (tmp_path / "a.ogg").write_bytes(b"".join(parts))
    assert float(open_sound(tmp_path / "a.ogg").seconds) == pytest.approx(3, abs=0.1)


def test_joined_wav_files_play_through_at_their_own_rates(tmp_path):
    sounds = (WORDS, 16_000), (tone(48_000), 48_000), (WORDS, 16_000)
    parts = [write_wav(tmp_path / "a.wav", *sound).read_bytes() for sound in sounds]
    (tmp_path / "a.wav").write_bytes(b"".join(parts))
    samples = for_animating(tmp_path / "a.wav")
    assert len(samples) == 2 * len(WORDS) + len(tone(16_000))
    np.testing.assert_allclose([samples[:24_000], samples[-24_000:]], [WORDS] * 2, atol=1e-4)


def test_a_wav_that_holds_more_than_it_states_says_so(tmp_path):
    path = write_wav(tmp_path / "a.wav", tone(16_000)[5:], 16_000)
    path.write_bytes(path.read_bytes() + path.read_bytes()[44:])
    with pytest.warns(InputWarning, match="a.wav is longer than its header states"):
        open_sound(path)
    assert "longer than its header states" in note_of(path)


@pytest.mark.parametrize("tag", [b"LIST\0\x10\0\0", b"ID3\3\0\0\0\0", bytes(8)])
def test_tags_and_padding_after_a_wavs_sound_are_not_more_sound(tmp_path, tag):
    path = write_wav(tmp_path / "a.wav", WORDS, 16_000)
    path.write_bytes(path.read_bytes() + tag + bytes(4096))
    assert open_sound(path).seconds == 1.5


def test_damage_in_the_middle_is_silence_and_a_warning(tmp_path):
    data = encode(tmp_path / "a.m4a", "mp4", "aac").read_bytes()
    third = len(data) // 3
    (tmp_path / "a.m4a").write_bytes(data[:third] + bytes(third) + data[2 * third :])
    with pytest.warns(InputWarning, match="a.m4a is damaged"):
        samples = for_animating(tmp_path / "a.m4a")
    assert len(samples) / 16_000 == pytest.approx(8, abs=0.05)
    assert not samples[60_000:68_000].any() and samples[-16_000:].std() > 0.3


@both_ways
@pytest.mark.parametrize(
    ("gains", "expected"), [((1, -1), 1), ((-0.8, 1), 1), ((1, 0), 0.5), ((1, -1, 0, 0, 0, 0), 1)]
)
def test_one_channel_is_heard_only_when_the_mean_cancels(tmp_path, heard, gains, expected):
    path = write_channels(tmp_path / "a.wav", *(gain * WORDS for gain in gains))
    np.testing.assert_allclose(heard(path), expected * WORDS, atol=1e-4)
    array = open_sound(np.outer(WORDS, gains), 16_000)
    np.testing.assert_allclose(next(array.chunks(16_000)), expected * WORDS, atol=1e-6)


@both_ways
def test_the_default_track_is_heard_unless_another_is_chosen(heard):
    path = RECORDINGS / "second_track_default.mkv"
    assert heard(path).std() > 0.01
    np.testing.assert_array_equal(heard(path, Selection(2, 1)), heard(path))
    for selection, cause in (Selection(3), "no audio track 3"), (Selection(2, 2), "no channel 2"):
        with pytest.raises(InputError, match=cause):
            heard(path, selection)


def test_silence_is_warned_of():
    with pytest.warns(InputWarning, match="silent throughout in that track"):
        emoanim.animate(RECORDINGS / "second_track_default.mkv", track=1)
    with pytest.warns(InputWarning, match="the audio is silent throughout$"):
        open_sound(np.ones(800, np.int16), 8000)


def test_a_track_and_a_channel_are_read_as_people_write_them():
    assert select("2.0", " Right") == Selection(2, 2)
    assert select("", None) == USUAL
    for track, channel in (0, None), ("left", None), (None, 0), (None, "1.5"), (None, "centre"):
        with pytest.raises(InputError, match="number from 1, not"):
            select(track, channel)


def test_a_dialogue_recorded_left_and_right_gives_two_faces(cli, tmp_path):
    call = write_channels(tmp_path / "call.wav", np.r_[WORDS, 0 * WORDS], np.r_[0 * WORDS, WORDS])
    (tmp_path / "jobs.csv").write_text("audio,output,Audio channel\ncall.wav,ann,L\ncall.wav,bo,\n")
    assert (
        cli("batch", tmp_path / "jobs.csv", "-o", tmp_path, "--channel", "right", "--seed", 0)[0]
        == 0
    )
    assert cli("animate", call, "--channel", 2, "-o", tmp_path / "same.json")[0] == 0
    assert (tmp_path / "same.json").read_bytes() == (tmp_path / "bo.json").read_bytes()
    flags = "--audio", call, "--channel", "right", "-o", tmp_path / "bo.wav"
    assert cli("convert", tmp_path / "bo.json", *flags)[0] == 0
    assert np.abs(for_animating(tmp_path / "bo.wav")[:23_000]).max() < 1e-3
    for name, speaking in ("ann", 0), ("bo", 1):
        frames = np.array(json.loads((tmp_path / f"{name}.json").read_text())["frames"])
        turns = frames[:, shapes.INDEX["jawOpen"]].reshape(2, -1)[:, 10:-5].std(axis=1)
        assert turns[speaking] > 5 * turns[1 - speaking]


def test_a_column_that_may_mean_something_else_chooses_no_channel(tmp_path):
    (tmp_path / "jobs.csv").write_text("audio,channel\na.wav,BBC\n")
    with pytest.warns(InputWarning, match="call it audio_channel"):
        assert read_jobs(tmp_path / "jobs.csv")[0].channel == ""


def test_each_channel_of_a_corpus_is_a_clip_with_a_track_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "_ask", lambda task, _: process.inspect(task, lambda: None))
    write_channels(tmp_path / "a.wav", WORDS, -WORDS)
    (tmp_path / "a.csv").write_text("Timecode,JawOpen")
    clips = clips_of(tmp_path, "path,audio_channel\na.csv,\na.csv,right\na.csv,2\n")
    assert [clip.reason for clip in clips] == ["", "", "listed twice"]
    job = PreprocessJob(str(tmp_path / "cache"), "", "", "", None)
    (usual,), (right,) = (segments.plan(clip, job) for clip in clips[:2])
    assert (usual.selection, right.selection) == (Selection(1, 1), Selection(1, 2))
    assert usual.track != right.track and usual.digest != right.digest
    assert usual.clip.name != right.clip.name

    for kept in tmp_path.glob("cache/probes/*/*"):  # As the first release wrote them.
        kept.write_text('{"origin": 0.0, "seconds": 1.5, "note": ""}')
    assert segments.plan(clips[0], job) == [usual]


def test_a_long_sound_is_announced_before_it_is_decoded(tmp_path, caplog, monkeypatch):
    path = write_seconds(tmp_path / "a.mkv", "matroska", "flac", [0, 3000])
    monkeypatch.setattr(logging.getLogger("emoanim"), "handlers", [caplog.handler])
    with caplog.at_level(logging.INFO, "emoanim"), pytest.raises(LimitError):
        open_sound(path, max_seconds=0)
    assert "reading a.mkv, which lasts 50:01" in caplog.text
