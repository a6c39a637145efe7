"""Which voice speaks a text."""

import collections
import dataclasses
import functools
import os
import re
import threading
from collections.abc import Sequence

from emoanim import files, processes
from emoanim.speech import kokoro, mandarin, numbers, piper
from emoanim.speech.delivery import PLAIN, Delivery, delivery_of, levelled
from emoanim.speech.voice import Engine, Speech, Voice, check_script

ENGLISH, CHINESE = "en_US-john-medium", "zf_xiaoxiao"
VoiceChoice = files.PathLike | Voice | None
_loading = collections.defaultdict[str, threading.Lock](threading.Lock)


@dataclasses.dataclass(frozen=True)
class NamedVoice:
    """A voice of Piper or Kokoro, loaded on first use. In a server, each engine has a process."""

    name: str

    def say(self, text: str, marks: Sequence[int], delivery: Delivery = PLAIN) -> Speech:
        """Speaks text whose numbers have been written out as words."""
        return processes.call(_engine(self.name).__name__, _say, self.name, text, marks, delivery)

    def language_for(self, text: str) -> str | None:
        """Returns "en", "zh" or None for another language. It refuses letters that it can't say."""
        return processes.call(_engine(self.name).__name__, _language_for, self.name, text)


def voice_for(text: str, choice: VoiceChoice) -> Voice:
    """Returns the chosen voice, or by default one for the text's language."""
    if isinstance(choice, Voice):
        return choice
    return NamedVoice(os.fspath(choice or (CHINESE if re.search(mandarin.HAN, text) else ENGLISH)))


def downloaded_defaults() -> list[str]:
    """Returns the default voices that can be loaded with no request."""
    found = {ENGLISH: piper.is_downloaded(ENGLISH), CHINESE: kokoro.is_downloaded(CHINESE)}
    return [name for name, is_downloaded in found.items() if is_downloaded]


def warm_up(name: str) -> None:
    """Loads a voice, and has it say a word, since its first takes much longer than the rest."""
    is_chinese = _engine(name) is kokoro.Kokoro and name.startswith("z")
    text = numbers.spelt_out("好 OK 10" if is_chinese else "10", "zh" if is_chinese else "en")
    NamedVoice(name).say(text, [], delivery_of({"happy": 1}))


def _say(name: str, text: str, marks: Sequence[int], delivery: Delivery) -> Speech:
    speech = _loaded(name).say(text, marks, delivery)
    return dataclasses.replace(speech, samples=levelled(speech.samples, delivery.decibels))


def _language_for(name: str, text: str) -> str | None:
    voice = _loaded(name)
    check_script(text, voice.language, name)
    return voice.language


def _loaded(name: str) -> Engine:
    with _loading[name]:  # Two threads would otherwise each load a copy.
        return _load(name)


@functools.lru_cache(maxsize=3)
def _load(name: str) -> Engine:
    return _engine(name)(name)


def _engine(name: str) -> type[kokoro.Kokoro | piper.Piper]:
    is_kokoro = re.fullmatch(kokoro.NAME, name) and not os.path.exists(name)  # noqa: PTH110
    return kokoro.Kokoro if is_kokoro else piper.Piper
