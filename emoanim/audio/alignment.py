"""Forced alignment of an English transcript to its sound, with pocketsphinx."""

import functools
import re
import threading
from typing import Any

import numpy as np
from jaxtyping import Int16

from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.phones import PAUSE, Phone
from emoanim.errors import needs_extra

_IPA = {
    "AA": "ɑ", "AE": "æ", "AH": "ʌ", "AO": "ɔ", "AW": "aʊ", "AY": "aɪ", "CH": "tʃ", "DH": "ð",
    "EH": "ɛ", "ER": "ɚ", "EY": "eɪ", "G": "ɡ", "HH": "h", "IH": "ɪ", "IY": "i", "JH": "dʒ",
    "NG": "ŋ", "OW": "oʊ", "OY": "ɔɪ", "R": "ɹ", "SH": "ʃ", "TH": "θ", "UH": "ʊ", "UW": "u",
    "Y": "j", "ZH": "ʒ", **{letter: letter.lower() for letter in "BDFKLMNPSTVWZ"},
}  # fmt: skip
_HOP_SECONDS = 0.01
_WINDOW_LAG_SECONDS = 0.008  # Its windows are 26 ms long, and it numbers them by their starts.


def align(audio: Int16[np.ndarray, "samples"], text: str) -> list[Phone]:
    """Returns the phones of `text`, or none if it has an unknown word or doesn't fit the sound."""
    decoder = _decoder(threading.get_ident())
    words = re.findall(r"\w+(?:'\w+)*", text.casefold().replace("’", "'"))
    if not words or not all(map(decoder.lookup_word, words)):
        return []
    try:
        decoder.reinit_feat()  # Otherwise the last sound's noise and level would carry over.
        decoder.set_align_text(" ".join(words))
        _decode(decoder, audio)
        decoder.set_alignment()  # The first pass found the words, and the second finds the phones.
        _decode(decoder, audio)
    except RuntimeError:
        return []
    return [
        (_IPA.get(phone.name, PAUSE), _seconds(phone.start), _seconds(phone.start + phone.duration))
        for phone in decoder.get_alignment().phones()
    ]


def _seconds(hops: int) -> float:
    return round(hops * _HOP_SECONDS + _WINDOW_LAG_SECONDS, 3)


def _decode(decoder: Any, audio: Int16[np.ndarray, "samples"]) -> None:
    decoder.start_utt()
    decoder.process_raw(audio.tobytes(), full_utt=True)
    decoder.end_utt()


@functools.cache
def _decoder(thread: int) -> Any:
    with needs_extra("preprocess"):
        import pocketsphinx
    return pocketsphinx.Decoder(samprate=SAMPLE_RATE, lm=None, bestpath=False, loglevel="FATAL")
