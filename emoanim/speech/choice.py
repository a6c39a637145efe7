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
    """With no choice, any Chinese in the text picks a voice that also says English words."""
    if isinstance(choice, Voice):
        return choice
    return _load(os.fspath(choice or (CHINESE if re.search(mandarin.HAN, text) else ENGLISH)))


@functools.lru_cache(maxsize=2)
def _load(name: str) -> Voice:
    is_kokoro = re.fullmatch(kokoro.NAME, name) and not os.path.exists(name)  # noqa: PTH110
    return kokoro.Kokoro(name) if is_kokoro else Piper(name)
