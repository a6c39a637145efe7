"""A video's loudness and its music."""

from fractions import Fraction

import av
import numpy as np
import pytest
import scipy

import emoanim
from emoanim.audio.decode import open_sound
from emoanim.export import soundtrack
from tests.helpers import avatars
from tests.helpers.sounds import SPEECH, tone, write_channels, write_wav

RATE = soundtrack.SOUND_RATE

pytestmark = pytest.mark.filterwarnings("ignore:the avatar has no shapes")


def lufs(samples):
    """BS.1770 from its own filter coefficients and gates, apart from FFmpeg's meter."""
    shelf = [1.53512486, -2.69169619, 1.19839281, 1, -1.69065929, 0.73248077]
    weighted = scipy.signal.sosfilt([shelf, [1, -2, 1, 1, -1.99004745, 0.99007225]], samples)
    power = (weighted**2).sum(axis=0)
    blocks = np.lib.stride_tricks.sliding_window_view(power, 19_200)[::4800].mean(axis=1)
    blocks = blocks[blocks > 1e-7]
    return 10 * np.log10(blocks[blocks > blocks.mean() / 10].mean()) - 0.691


def heard(folder, speech, ending=".mp4", **options):
    animation = emoanim.Animation(np.zeros((1, 52)), Fraction(1), open_sound(speech, 16_000))
    avatar = avatars.write(folder, avatars.document())
    animation.save(path := folder / f"a{ending}", avatar=avatar, size=16, **options)
    with av.open(str(path)) as container:
        resample = av.AudioResampler("fltp").resample
        return np.hstack(
            [f.to_ndarray() for one in container.decode(audio=0) for f in resample(one)]
        )


@pytest.mark.parametrize(("scale", "ending"), [(0.1, ".mp4"), (3, ".mp4"), (0.3, ".webm")])
def test_quiet_and_loud_speech_reach_the_platforms_loudness_with_no_clipping(
    tmp_path, scale, ending
):
    speech = scale * SPEECH[:64_000]
    speech[30_000:30_004] = 1  # A click, far louder than the words.
    sound = heard(tmp_path, speech, ending)
    assert len(sound) == 1 and abs(lufs(sound) + 16) < 0.5
    assert np.abs(scipy.signal.resample_poly(sound[0], 4, 1)).max() < 0.95


def test_loudness_is_one_gain_that_can_be_chosen_or_left_off(tmp_path):
    speech = SPEECH[:48_000] * np.repeat(np.float32([0.3, 0.03]), 24_000)
    source = np.concatenate(list(open_sound(speech, 16_000).chunks(RATE)))
    np.testing.assert_allclose(
        heard(tmp_path, speech, ".mov", loudness="off")[0], source, atol=1e-6
    )
    sound = heard(tmp_path, speech, ".mov", loudness="-30 LUFS")
    assert abs(lufs(sound) + 30) < 0.2
    np.testing.assert_allclose(sound[0], source * sound.std() / source.std(), atol=1e-5)


@pytest.mark.filterwarnings("ignore::emoanim.InputWarning")
def test_a_hiss_or_a_silence_is_not_raised_to_speech(tmp_path):
    hiss = np.random.default_rng(0).normal(0, 1, 16_000).astype(np.float32)
    assert not heard(tmp_path, 0 * hiss, ".mov").any()
    assert lufs(heard(tmp_path, 1e-3 * hiss, ".mov")) < -25


@pytest.mark.parametrize("level", [1, 0.02])
def test_music_loops_in_stereo_ducks_under_the_words_and_fades(tmp_path, level):
    speech = np.concatenate([SPEECH[:32_000], np.zeros(48_000, np.float32), SPEECH[:32_000]])
    hum = level * tone(16_000, 1.0)
    music = write_channels(tmp_path / "music.wav", hum, -hum)
    sound = heard(tmp_path, speech, ".mov", music=music)
    voice, tune = (sound[0] + sound[1]) / 2, (sound[0] - sound[1]) / 2
    assert sound.shape == (2, 7 * RATE) and abs(lufs(sound) + 16) < 0.5

    def level_at(start, end):
        return 20 * np.log10(tune[int(start * RATE) : int(end * RATE)].std())

    assert -18 < lufs(tune[None, RATE // 2 : 2 * RATE]) - lufs(voice[None]) < -13
    assert 6 < level_at(3.2, 3.8) - level_at(1, 1.5) < 10
    assert abs(level_at(5.5, 6) - level_at(1, 1.5)) < 1.5
    assert max(level_at(0, 0.02), level_at(6.95, 7)) < level_at(1, 1.5) - 15
    source = np.concatenate(list(open_sound(speech, 16_000).chunks(RATE)))
    assert np.corrcoef(voice, source)[0, 1] > 0.99  # So the speech is not a sample late.
    louder = heard(tmp_path, speech, ".mov", music=music, music_volume=6)
    assert (
        1.8
        < np.diff(louder, axis=0).std() / louder.sum(axis=0).std() * voice.std() / tune.std()
        < 2.2
    )


def test_music_is_checked_first_and_reaches_only_videos(tmp_path):
    music = write_wav(tmp_path / "music.wav", tone(16_000), 16_000)
    faults = {"No such file": {"music": "gone.mp3"}, "in dB": {"music_volume": "loud"}}
    for cause, options in (faults | {"off, or in LUFS": {"loudness": 16}}).items():
        with pytest.raises(emoanim.InputError, match=cause):
            avatars.BRIEF.save(tmp_path / "a.mp4", **options)
    with pytest.raises(TypeError, match="Did you mean 'music'"):
        avatars.BRIEF.save(tmp_path / "a.mp4", musik=music)
    with pytest.warns(emoanim.InputWarning, match="music is heard only in"):
        avatars.BRIEF.save(tmp_path / "a.json", music=music)
