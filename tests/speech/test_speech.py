"""Text to speech: the choice of voice, its delivery and times, and a team's own engine."""

import subprocess
import sys

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st

import emoanim
from emoanim import assets
from emoanim.audio.hints import Hints
from emoanim.audio.phones import class_shares
from emoanim.face import mouth
from emoanim.labellers.probe import Probe
from emoanim.speech import choice, kokoro, mandarin, pitch
from emoanim.speech.narrator import Narrator, narrate
from tests.helpers.sounds import SPEECH


def spoken(text, **options):
    narrator = Narrator(emoanim.load().vocabulary, **options)
    return narrate(narrator, narrator.read(text))


def test_pinyin_sets_a_characters_reading():
    assert mandarin.phonemes("OK hang2 lv4", "<{}>".format) == " <OK> xa↗ŋly↘"


def test_english_words_keep_their_place_in_a_chinese_sentence():
    spelt = mandarin.phonemes("你好，用Apple Pay吧！", lambda words: f"<{words}>")
    assert spelt.split(",")[0] == " ni↓xau̯↓" and "<Apple Pay> pa!" in spelt


@given(st.text("ab ,.!”", max_size=40), st.integers(1, 60))
def test_sentences_lose_no_symbol_and_fit_the_model(text, repeats):
    pieces = list(kokoro._sentences(text * repeats))
    assert "".join(pieces) == text * repeats
    assert max(map(len, pieces), default=0) <= 250


def test_the_voice_follows_the_text_unless_one_is_named():
    assert choice.voice_for("Hello", None).name == "en_US-ljspeech-medium"
    assert choice.voice_for("Hello", "man").name == "en_US-john-medium"
    assert choice.voice_for("你好", "man").name == "zm_yunxi"
    assert choice.voice_for("Hello 大家", None).name == "zf_xiaoxiao"
    assert choice.voice_for("大家好", "zm_yunxi").name == "zm_yunxi"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["[开心] 大家好", "--voice", "en_US-john-medium"], "can't say '大'. Name no voice"),
        (["Привет"], "can't say 'П'. Name a Piper voice"),
        (["Hello", "--voice", "jf_alpha"], "z for Mandarin"),
        (["你好", "--voice", "zf_cut"], "not a whole Kokoro voice"),
    ],
)
def test_text_that_a_voice_cannot_say_is_refused(cli, monkeypatch, tmp_path, flags, cause):
    (tmp_path / "zf_cut.bin").write_bytes(bytes(2048))
    monkeypatch.setenv("EMOANIM_VOICES", str(tmp_path))
    status, printed = cli("animate", "--text", *flags, "-o", tmp_path / "a.json")
    assert status == 2 and cause in printed


def test_a_missing_extra_is_reported_before_any_download(monkeypatch):
    monkeypatch.setitem(sys.modules, "misaki", None)
    monkeypatch.setattr(kokoro, "_file", lambda *_: pytest.fail("it looked for a file"))
    with pytest.raises(emoanim.InputError, match="'chinese' extra"):
        kokoro.Kokoro("zf_xiaoxiao")


def test_onnx_runtimes_telemetry_is_off_before_it_can_be_imported(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    code = "import emoanim, os; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "1"


def test_espeak_is_not_started_again_for_each_run_of_english(monkeypatch):
    first = kokoro._english("en-us", "Apple Pay")
    monkeypatch.setattr("piper.espeakbridge.initialize", lambda _: pytest.fail("it started again"))
    assert kokoro._english("en-us", "Apple Pay") == first == "ˈæpəl pˈA"


@pytest.mark.parametrize(
    ("accent", "spelt"),
    [
        ("en-us", "I nˈO ðə bˈɛTəɹ ʧˈYs, ʤˈɔɹʤ, hˈɜɹd ðɛɹ nˈW"),
        ("en-gb-x-rp", "I nˈQ ðə bˈɛtə ʧˈYs, ʤˈɔːʤ, hˈɜːd ðɛː nˈW"),
    ],
)
def test_kokoro_gets_english_in_the_symbols_that_it_learned(accent, spelt):
    assert kokoro._english(accent, "I know the better choice, George, heard there now") == spelt


@pytest.mark.parametrize("voice", [None, pytest.param("af_heart", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("text", "pauses"), [("Ask Dr. J. Smith first", 0), ("Hello，Mr. Smith。Come in", 2)]
)
def test_a_voice_pauses_at_wide_punctuation_and_not_after_a_title(voice, text, pauses):
    phones = choice.voice_for(text, voice).say(text, []).phones
    marked = "".join(" " if phone == "sil" else phone for phone, *_ in phones)
    assert len(marked.split()) == 1 + pauses


@pytest.mark.parametrize(
    ("text", "ending"),
    [("and then we went on, " * 62, ", "), ("so on " * 200, " "), ("7" * 300, "7")],
)
def test_piper_takes_a_long_sentence_in_parts_of_bounded_memory(text, ending):
    voice = choice._load(choice.ENGLISH)
    parts = voice._parts(text)
    assert "".join(parts) == text and all(part.endswith(ending) for part in parts)
    assert max(len(said) for part in parts for said in voice._speaker.phonemize(part)) <= 250


@pytest.mark.parametrize(
    ("text", "firsts"),
    [
        ("Move a boot in the shop, for 25.", "m ɐ b ɪ ð ʃ f t"),
        pytest.param("妈妈用Apple Pay付￥8。", "m m j æ p f p", marks=pytest.mark.slow),
    ],
)
def test_each_word_starts_with_its_first_phone(text, firsts):
    speech = spoken(text)
    assert "".join(word for word, *_ in speech.words) == text.replace(" ", "")
    heard = [
        next(p for p, _, end in speech.phones if end > at + 0.002) for _, at, _ in speech.words
    ]
    assert heard == firsts.split()


def test_ones_own_engine_times_the_tags_and_shuts_the_lips():
    class Recorded:
        def __init__(self, phones):
            self.phones = phones

        def say(self, text, marks):
            assert [text[mark:].split()[0] for mark in marks] == ["Good", "morning."]
            return emoanim.Speech(SPEECH[:32_000], 16_000, [0, 0.6], self.phones)

    plain, shut = (
        emoanim.load().say("[sad] Good [angry] morning", voice=Recorded(phones))
        for phones in ([], [("m", 0.2, 1.8)])
    )
    (good, _, end), (morning, start, _) = shut.words
    assert (good, morning) == ("Good", "morning") and 0.3 < start == end < 0.7
    assert [span.start for span in shut.spans] == pytest.approx([0, start], abs=1e-3)
    assert mouth.lip_gap(shut.weights)[12:48].max() < 2 < 8 < mouth.lip_gap(plain.weights).max()


@pytest.mark.parametrize("voice", [None, pytest.param("af_heart", marks=pytest.mark.slow)])
def test_happy_is_higher_and_louder_than_neutral_and_sad_lower_and_slower(voice):
    def measured(emotion, speed=1):
        speech = spoken(f"[{emotion}] We are all going away now.", voice=voice, speed=speed)
        hertz = pitch.track(speech.samples, speech.rate)
        seconds = speech.words[-1][2] - speech.words[0][1]
        return np.median(hertz[hertz > 0]), seconds, np.sum(speech.samples**2) / seconds

    neutral = np.array(measured("neutral"))
    happy, sad, quick = (measured(*how) / neutral for how in (["happy"], ["sad"], ["neutral", 1.5]))
    assert 1.1 < happy[0] < 1.3 and happy[1] < 1 and happy[2] > 1.5
    assert 0.85 < sad[0] < 0.98 and sad[1] > 1.08 and sad[2] < 0.9
    assert quick[1] == pytest.approx(1 / 1.5, rel=0.12)


def test_a_change_of_pitch_widens_the_range_and_keeps_the_timing():
    times = np.arange(22_050) / 22_050
    phase = 2 * np.pi * np.cumsum(100 * 2 ** (times / 2)) / 22_050  # It rises by six semitones.
    buzz = sum(np.sin(n * phase) / n for n in range(1, 30))
    sound = np.pad(0.2 * buzz, 4410).astype(np.float32)
    changed = pitch.changed(sound, 22_050, 2.0, 1.5)
    semitones = 12 * np.log2(pitch.track(changed, 22_050)[[45, 70, 95]] / 100)
    assert semitones == pytest.approx([2.75, 5, 7.25], abs=0.2) and len(changed) == len(sound)
    loud = np.flatnonzero(np.abs(changed) > 0.05)
    assert loud[[0, -1]] == pytest.approx([4410, 26_460], abs=330)


@pytest.mark.slow
@pytest.mark.parametrize("emotion", ["neutral", "excited", "sad"])
@pytest.mark.parametrize("voice", ["woman", "man", "af_heart"])
def test_a_voices_phones_are_on_time(voice, emotion):
    text = f"[{emotion}] Maybe my mother bought five blue boots from the market."
    speech = spoken(text, voice=voice)
    samples = soxr.resample(speech.samples, speech.rate, 16_000)
    heard = Hints.of(Probe.load(assets.PROBE)(samples)).phones[:, 1:]
    times, shifts = np.arange(len(heard)) / 50, np.arange(-6, 7) / 100
    fits = [(heard * class_shares(speech.phones, times + shift)[:, 1:]).sum() for shift in shifts]
    assert abs(shifts[np.argmax(fits)]) <= 0.01


@pytest.mark.slow
def test_chinese_is_spoken_with_its_tags_on_their_words():
    animation = emoanim.load().say("[开心] 大家好！[难过] 妈妈没买面包。", fps=50)
    happy, sad = animation.spans
    assert (*happy.strengths, *sad.strengths) == ("happy", "sad") and 0.8 < sad.start < 2.5
    is_shut = mouth.lip_gap(animation.weights[round(50 * sad.start) :]) < mouth.SHUT_MM
    assert (np.diff(is_shut.astype(int)) == -1).sum() >= 5  # Each syllable starts with m or b.
