"""Which voice speaks a text."""

import functools
import os
import re

from emoanim import files
from emoanim.speech import kokoro, mandarin
from emoanim.speech.piper import Piper
from emoanim.speech.voice import Voice

ENGLISH, CHINESE = "en_US-john-medium", "zf_xiaoxiao"
VoiceChoice = files.PathLike | Voice | None


def voice_for(text: str, choice: VoiceChoice) -> Voice:
    """Returns the chosen voice, or by default one for the text's language."""
    if isinstance(choice, Voice):
        return choice
    return _load(os.fspath(choice or (CHINESE if re.search(mandarin.HAN, text) else ENGLISH)))


def warm_up(choice: VoiceChoice) -> None:
    """Loads a voice, and has it say a word, since its first takes much longer than the rest."""
    voice = voice_for("", choice)
    voice.say("好 OK" if isinstance(voice, kokoro.Kokoro) and voice.is_chinese else "OK", [])


@functools.lru_cache(maxsize=2)
def _load(name: str) -> Voice:
    is_kokoro = re.fullmatch(kokoro.NAME, name) and not os.path.exists(name)  # noqa: PTH110
    return kokoro.Kokoro(name) if is_kokoro else Piper(name)
