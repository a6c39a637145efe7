"""Which voice speaks a text."""

import collections
import dataclasses
import functools
import os
import re
import threading
from collections.abc import Sequence

from emoanim import files, processes
from emoanim.speech import kokoro, mandarin, piper
from emoanim.speech.voice import Speech, Voice

ENGLISH, CHINESE = "en_US-john-medium", "zf_xiaoxiao"
VoiceChoice = files.PathLike | Voice | None
_loading = collections.defaultdict[str, threading.Lock](threading.Lock)


@dataclasses.dataclass(frozen=True)
class NamedVoice:
    """A voice of Piper or Kokoro, loaded on first use. In a server, each engine has a process."""

    name: str

    def say(self, text: str, marks: Sequence[int]) -> Speech:
        return processes.call(_engine(self.name).__name__, _say, self.name, text, marks)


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
    NamedVoice(name).say("好 OK" if is_chinese else "OK", [])


def _say(name: str, text: str, marks: Sequence[int]) -> Speech:
    with _loading[name]:  # Two threads would otherwise each load a copy.
        voice = _load(name)
    return voice.say(text, marks)


@functools.lru_cache(maxsize=3)
def _load(name: str) -> Voice:
    return _engine(name)(name)


def _engine(name: str) -> type[kokoro.Kokoro | piper.Piper]:
    is_kokoro = re.fullmatch(kokoro.NAME, name) and not os.path.exists(name)  # noqa: PTH110
    return kokoro.Kokoro if is_kokoro else piper.Piper
