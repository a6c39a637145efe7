import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emoanim
from emoanim.audio.decode import open_sound
from emoanim.inference import auto
from emoanim.labellers import dictation
from emoanim.speech.phrases import Phrase, Splitter, steps_of
from emoanim.timeline.spans import Span
from emoanim.timeline.vocabulary import Vocabulary
from tests.helpers.sounds import SPEECH

VOCABULARY = Vocabulary({"angry": ("anger",), "sad": ()})
# It scores a loud window as its first class, and a quiet one as its second.
LOUDNESS = """
<ir_version: 8, opset_import: ["": 13]>
loudness (float[1, n] sound) => (float[1, 3] scores) {
    slopes = Constant <value = float[1, 3] {40, 0, 0}> ()
    biases = Constant <value = float[1, 3] {-8, 0, -9}> ()
    peak = ReduceMax <axes = [1]> (sound)
    scaled = Mul (peak, slopes)
    scores = Add (scaled, biases)
}"""


class Drawn:
    classes = ("anger", "sad", "neutral")

    def __init__(self, seed, size):
        self._rng, self._size = np.random.default_rng(seed), size

    def logits(self, windows):
        return self._rng.normal(0, self._size, (len(windows), 3))


@given(st.integers(0, 999), st.integers(1, len(SPEECH)))
def test_proposals_are_ordered_spans_within_the_sound_and_none_when_unsure(seed, length):
    sound = open_sound(np.append(SPEECH[:length], 0.5), 16_000)
    spans = auto.proposed_spans(sound, Drawn(seed, 9), VOCABULARY)
    edges = [0, *(edge for span in spans for edge in (span.start, span.end)), float(sound.seconds)]
    assert edges == sorted(edges)
    assert all(0.4 <= value <= 1 for span in spans for value in span.strengths.values())
    assert auto.proposed_spans(sound, Drawn(seed, 0.05), VOCABULARY) == []


def test_a_teams_model_stands_in(tmp_path):
    onnx.save(onnx.parser.parse_model(LOUDNESS), tmp_path / "own.onnx")
    (tmp_path / "own.yaml").write_text("classes: [Anger, neutral, wistful]")
    model = emoanim.load(voice_emotions=tmp_path / "own.onnx")
    line = SPEECH[:64_000] / np.abs(SPEECH[:64_000]).max()
    with pytest.warns(emoanim.InputWarning, match="has no wistful"):
        result = model.animate(np.append(line / 50, line), "Auto, 1-2 nod", sample_rate=16_000)
    (span,) = result.spans
    assert 1 < span.start < 5 and span.end == 8 and span.strengths["angry"] > 0.8
    assert len(result.cues) == 1
    with pytest.raises(emoanim.InputError, match="only cues may follow"):
        model.animate(line, "auto, 1-2 sad", sample_rate=16_000)
    with pytest.raises(emoanim.InputError, match="needs the whole sound"):
        model.stream("auto")
    (tmp_path / "own.yaml").write_text("classes: [angry]")
    with pytest.raises(emoanim.InputError, match="3 scores for 1 classes"):
        emoanim.load(voice_emotions=tmp_path / "own.onnx")


def test_an_emotion_called_auto_wins():
    assert auto.after_auto("auto", Vocabulary({"auto": ()})) is None
    assert auto.after_auto("auto", VOCABULARY) == ""


def test_words_that_are_sure_come_before_the_voice(monkeypatch):
    def chances(sentences):
        return ("sad", "neutral"), np.array(
            [{"a": [1, 0], "b": [0.55, 0.45]}[s] for s in sentences]
        )

    monkeypatch.setattr(auto.text_emotions, "chances", chances)
    monkeypatch.setattr(auto, "proposed_spans", lambda *_: [Span(0.5, 8, {"angry": 1})])
    sentences = [("a", 1, 2), ("b", 2.5, 4), ("a", 4, 5)]
    spans = auto.from_words_and_voice(open_sound(SPEECH, 16_000), sentences, VOCABULARY)
    assert [(span.start, span.end, *span.strengths) for span in spans] == [
        (1, 2.5, "sad"), (2.5, 4, "angry"), (4, 5, "sad"), (5, 8, "angry"),
    ]  # fmt: skip


def test_with_no_network_the_voice_decides_alone(monkeypatch):
    def unreachable(sentences):
        raise emoanim.InputError("can't download")

    monkeypatch.setattr(auto.text_emotions, "chances", unreachable)
    monkeypatch.setattr(auto, "proposed_spans", lambda *_: [Span(0, 1, {"angry": 1})])
    with pytest.warns(emoanim.InputWarning, match="voice alone: can't download"):
        (span,) = auto.from_words_and_voice(open_sound(SPEECH, 16_000), [("a", 0, 1)], VOCABULARY)
    assert span.strengths == {"angry": 1}


@pytest.mark.slow
def test_a_script_is_tagged_by_its_words_in_both_languages():
    vocabulary = emoanim.load().vocabulary
    text = "Great, we won the cup! [nod] Dr. Li opens at nine. 很抱歉，您的包裹丢了。你太过分了！"
    splitter = Splitter(vocabulary, is_live=False)
    clauses = splitter.push(text) + splitter.finish()
    steps = auto.tagged([s for c in clauses for s in steps_of(c, vocabulary, ())], vocabulary)
    shown = [
        s.text.strip()[:2] if isinstance(s, Phrase) else "+".join(s.strengths)
        for s in steps
        if s != Phrase(" ")
    ]
    assert shown[:9] == ["happy", "Gr", "nod", "", "Dr", "sad", "很抱", "angry", "你太"]


@pytest.mark.slow
def test_whisper_hears_every_line_of_a_long_sound_and_none_in_noise():
    lines = list(dictation.lines_heard([np.tile(np.pad(SPEECH, (0, 48_000)), 4)]))
    starts = [start for text, start, _ in lines if "morning" in text]
    np.testing.assert_allclose(starts, np.arange(4) * (len(SPEECH) / 16_000 + 3), atol=3.2)
    assert sum("move away" in text for text, *_ in lines) == 4
    noise = np.random.default_rng(0).normal(0, 0.1, 80_000).astype(np.float32)
    assert not list(dictation.lines_heard([noise]))


def test_the_shipped_recogniser_hears_anger_at_any_gain_and_leaves_a_reading_alone(shared):
    """Neither voice is in its training data, and nor is the first one's language."""
    line = np.concatenate(list(open_sound(shared / "data/javased/08-02-06_01.mp4").chunks(16_000)))
    sounds = (
        *(open_sound(g * line, 16_000) for g in (1, 0.05)),
        open_sound(shared / "data/speech/english_reading.ogg"),
    )
    loud, quiet, read = (
        auto.proposed_spans(s, auto.shipped_recogniser(), emoanim.load().vocabulary) for s in sounds
    )
    assert loud == quiet and [list(span.strengths) for span in loud] == [["angry"]]
    assert read == []
