import numpy as np

from emoanim.audio.encoder_config import EncoderConfig
from emoanim.corpus.recordings import Piece, Recording, Utterance
from emoanim.labellers.fitting import probe
from tests.helpers.sounds import SPEECH


def test_effort_is_learned_from_the_voice_and_not_from_which_corpus_shouts():
    rng = np.random.default_rng(0)

    def window(speaker, effort, is_acted):
        """The first feature follows the effort, and the second tells the corpus."""
        heard = [effort + rng.normal(0, 0.3), 3 * is_acted + rng.normal(0, 0.3)]
        shares, efforts = np.zeros((250, 32)), np.full(250, effort)
        return probe._Window(np.tile(heard, (250, 1)), shares, efforts, speaker)

    acted = [window(f"actor {n % 4}", rng.choice([0.0, 1.0]), True) for n in range(200)]
    read = [window(f"reader {n % 4}", 0.0, False) for n in range(400)]
    (voice, corpus), bias = probe._fit_effort(acted + read, np.zeros((250, 2)))
    assert voice > 0.3 and abs(corpus) < 0.05 and abs(bias) < 0.15


def test_acted_takes_with_no_speaker_are_compared_with_each_other(monkeypatch):
    def speaker_of(path, speaker, emotion):
        said = [Utterance(0, 2, "", emotion)]
        audio = (SPEECH[:32_000] * 32_767).astype(np.int16)
        piece = Piece(Recording(path, path, speaker), 0, audio, said, [("a", 0, 1)])
        return next(probe._windows(EncoderConfig(), piece, None, np.random.default_rng(0))).speaker

    monkeypatch.setattr(probe.probe, "listen", lambda *_: (np.zeros((1, 250, 2)), [0]))
    assert speaker_of("a.wav", "a.wav", "angry") == speaker_of("b.wav", "b.wav", "sad")
    assert speaker_of("a.wav", "ann", "angry") != speaker_of("b.wav", "bo", "sad")
    assert speaker_of("a.wav", "a.wav", "") != speaker_of("b.wav", "b.wav", "sad")
