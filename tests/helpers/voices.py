"""A stand-in for Piper and Kokoro, which shows what reaches them and costs no synthesis."""

import numpy as np

import emoanim
from emoanim.speech import choice
from emoanim.speech.delivery import PLAIN
from tests.helpers.sounds import SPEECH

CHARACTER_SECONDS = 0.06


class Listener:
    """An engine that gives each character 60 ms of a tone, or of real speech."""

    def __init__(self, phones=(), is_real=False):
        self.phones, self.texts, self.deliveries, self.names = phones, [], [], []
        self._sound = SPEECH[8000:] if is_real else np.float32([0.3, 0.3, -0.3, -0.3])

    def say(self, text, marks, delivery=PLAIN):
        self.texts.append(text)
        self.deliveries.append(delivery)
        samples = np.pad(np.resize(self._sound, 960 * len(text)), 8000)
        times = [0.5 + CHARACTER_SECONDS * mark for mark in marks]
        return emoanim.Speech(samples, 16_000, times, self.phones)

    def load(self, name):
        self.names.append(name)
        self.language = "zh" if name.startswith("z") else "en"
        return self

    def standing_in(self, monkeypatch):
        """Takes the place of every named voice."""
        monkeypatch.setattr(choice, "_load", self.load)
        return self
