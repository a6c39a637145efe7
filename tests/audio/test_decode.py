import jax
import numpy as np
import pytest
import scipy.signal

from emoanim.audio import features, spectrum, whisper
from emoanim.audio.decode import open_sound
from emoanim.errors import InputError, InputWarning
from emoanim.inference import lookup
from emoanim.tracking.video import probe
from tests.helpers.sounds import encode, tone, write_wav

CODECS = [
    ("wav", "pcm_s24le"),
    ("flac", "flac"),
    ("ogg", "libopus"),
    ("mp3", "libmp3lame"),
    ("mp4", "aac"),
    ("webm", "libopus"),
]


@pytest.mark.parametrize(
    ("rate", "channels"), [(8000, 1), (44_100, 2), (48_000, 6), (96_000, 3), (22_050, 12)]
)
def test_any_rate_and_channel_count_gives_the_same_samples(tmp_path, rate, channels):
    sound = open_sound(write_wav(tmp_path / "a.wav", tone(rate), rate, channels))
    samples = np.concatenate(list(sound.chunks(16_000)))
    assert sound.seconds == 2
    np.testing.assert_allclose(samples[100:31_900], tone(16_000)[100:31_900], atol=2e-3)


@pytest.mark.parametrize(("container_format", "codec"), CODECS)
def test_files_are_read_by_content_and_as_far_as_they_go(tmp_path, container_format, codec):
    path = encode(tmp_path / "really: not.wav", container_format, codec)
    assert float(open_sound(path).seconds) == pytest.approx(8, abs=0.05)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    with pytest.warns(InputWarning, match="not.wav is truncated"):
        assert 3 < open_sound(path).seconds < 5


def test_a_wav_written_to_a_pipe_is_not_taken_for_truncated(tmp_path):
    path = write_wav(tmp_path / "a.wav", tone(16_000), 16_000)
    data = path.read_bytes()
    path.write_bytes(data[:4] + b"\xff" * 4 + data[8:40] + b"\xff" * 4 + data[44:])
    assert open_sound(path).seconds == 2


def test_a_playlist_cannot_reach_another_file(tmp_path):
    target = write_wav(tmp_path / "other.wav", tone(16_000), 16_000)
    (tmp_path / "list.wav").write_text(f"ffconcat version 1.0\nfile {target.name}\n")
    with pytest.raises(InputError, match="not audio or video"):
        open_sound(tmp_path / "list.wav")


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        (np.zeros(0, np.float32), 16_000, "no samples"),
        (np.array([0, np.nan]), 16_000, "NaN"),
        (np.zeros((2, 16_000)), 16_000, "shaped"),
        (np.zeros(100), None, "sample_rate"),
    ],
)
def test_bad_arrays_are_refused(samples, rate, cause):
    with pytest.raises(InputError, match=cause):
        open_sound(samples, rate)


def test_mel_and_mfcc_match_scipys_spectrogram_under_librosas_bases():
    samples = np.random.default_rng(0).normal(0, 0.1, 16_000).astype(np.float32)
    librosas = lookup.read_model("default").constants  # Made by librosa itself.
    fft = scipy.signal.ShortTimeFFT.from_window("hann", 16_000, 400, 240, scale_to=None)
    power = librosas["mel_filters"].T @ fft.spectrogram(samples, p0=0, p1=100)
    expected = np.log10(power) / 4 + 1
    bases = jax.device_put(features.spectral_bases())
    np.testing.assert_allclose(
        spectrum.log_mel(samples, spectrum.mel_filters()), expected.T, atol=1e-4
    )
    mfcc = features.extract("mfcc", bases, jax.numpy.asarray(samples[None]))
    np.testing.assert_allclose(
        mfcc.reshape(100, 20)[1:], (expected.T @ librosas["cepstral"])[:-1], atol=1e-3
    )


def test_a_wrong_whisper_file_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("EMOANIM_WHISPER", str(tmp_path / "gone.safetensors"))
    with pytest.raises(InputError, match="gone.safetensors"):
        whisper.load_weights()


def test_a_wav_whose_tags_hold_the_word_data_is_whole(tmp_path):
    path = write_wav(tmp_path / "a.wav", tone(16_000), 16_000)
    data = path.read_bytes()
    path.write_bytes(data[:36] + b"LIST\x0d\0\0\0INFOdata set.\0" + data[36:])
    assert open_sound(path).seconds == 2


def test_joined_mp3_files_play_through(tmp_path):
    path = encode(tmp_path / "a.mp3", "mp3", "libmp3lame")
    path.write_bytes((path.read_bytes() + b"TAG" + b"\xff\xfb" * 62 + b"\0") * 2)
    assert float(open_sound(path).seconds) == pytest.approx(16, abs=0.2)


@pytest.mark.parametrize("gain", [0.05, 8])
def test_levelled_features_do_not_depend_on_the_gain(gain):
    samples = np.random.default_rng(0).normal(0, 0.1, (1, 32_000)) * np.hanning(32_000)
    bases, extract = features.spectral_bases(), jax.jit(features.extract, static_argnums=0)
    usual, scaled = (extract("levelled", bases, k * samples)[0, 20:80] for k in (1, gain))
    assert usual.std() > 0.5
    np.testing.assert_allclose(scaled, usual, atol=0.01)


def test_a_tag_that_is_not_utf8_does_not_matter(tmp_path):
    data = write_wav(tmp_path / "a.wav", tone(16_000), 16_000).read_bytes()
    tags = b"LIST\x12\0\0\0INFOINAM\x06\0\0\0caf\xe9s\0"
    size = (len(data) - 8 + len(tags)).to_bytes(4, "little")
    (tmp_path / "a.wav").write_bytes(data[:4] + size + data[8:36] + tags + data[36:])
    assert open_sound(tmp_path / "a.wav").seconds == 2


def test_a_codec_with_no_decoder_is_named_as_the_cause(tmp_path):
    data = write_wav(tmp_path / "a.wav", tone(16_000), 16_000).read_bytes()
    (tmp_path / "a.wav").write_bytes(data[:20] + b"\x77\x77" + data[22:])
    with pytest.raises(InputError, match="unknown codec"):
        open_sound(tmp_path / "a.wav")
    with pytest.raises(InputError, match="unknown codec"), (tmp_path / "a.wav").open("rb") as file:
        probe(file, lambda: None, needs_video=False)
