"""Which voice speaks a text."""

import collections
import dataclasses
import functools
import os
import re
import threading
from collections.abc import Sequence

from emoanim import assets, files, processes
from emoanim.speech import kokoro, mandarin, numbers, piper
from emoanim.speech.delivery import PLAIN, Delivery, delivery_of, levelled
from emoanim.speech.voice import Engine, Speech, Voice, check_script

# Each host's voice for English and for Chinese. A host's name may stand for a voice's.
HOSTS = {
    "woman": ("en_US-ljspeech-medium", "zf_xiaoxiao"),
    "man": ("en_US-john-medium", "zm_yunxi"),
}
ENGLISH, CHINESE = HOSTS[assets.DEFAULT_AVATAR]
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
    """Returns the chosen voice. For a host, or by default, it depends on the text's language."""
    if isinstance(choice, Voice):
        return choice
    if (choice := choice or assets.DEFAULT_AVATAR) in HOSTS:
        english, chinese = HOSTS[str(choice)]
        choice = chinese if re.search(mandarin.HAN, text) else english
    return NamedVoice(os.fspath(choice))


def or_hosts(choice: VoiceChoice, avatar_name: str | None) -> VoiceChoice:
    """Returns the choice, or else the host's own voice if the avatar is a host."""
    return choice or (avatar_name if avatar_name in HOSTS else None)


def to_warm_up(choice: str | None) -> list[str]:
    """Returns a voice that is named, or else those of a host that load with no request."""
    if choice and choice not in HOSTS:
        return [choice]
    english, chinese = HOSTS[choice or assets.DEFAULT_AVATAR]
    found = {english: piper.is_downloaded(english), chinese: kokoro.is_downloaded(chinese)}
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
