"""Timed phones in the IPA, and the classes of sound that they fall into."""

import functools
import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from emoanim.audio.clock import FRAME_RATE
from emoanim.errors import InputError
from emoanim.tables import timed_rows

Phone = tuple[str, float, float]  # In the IPA, with its start and end in seconds.
PAUSE = "sil"
# Each class is named by the first of the letters that belong to it. Mandarin has three of its own:
# ɕ for pinyin's j, q and x, y for ü, and ʂ for zh, ch, sh and r.
_LETTERS = (
    "p", "b", "mɱ", "fɸ", "vʋβ", "θð", "tʈ", "dɖɾr", "nɲɳ", "lɫʎɭ", "szʦʣ", "ɕʑʨʥ", "ʃʒʧʤ",
    "kqcɡgɣɟ", "yɥʏ", "ŋ", "hxçχʁɦʔ", "ɹɚɝ", "wʍ", "j", "i", "ɪɨᵻɯ", "ɛe", "æ", "aɑɐ", "ʌəɜɤ",
    "ɔɒœ", "oøɵ", "ʊ", "uʉ", "ʂʐꭧɻ",
)  # fmt: skip
CLASSES = (PAUSE, *(letters[0] for letters in _LETTERS))
_CLASS_OF = {letter: 1 + index for index, letters in enumerate(_LETTERS) for letter in letters}
_HUSHING = {_CLASS_OF[letter] for letter in "ʃɕʂ"}
# The end of "ai" or "au" only moves toward its vowel, and doesn't reach it.
_GLIDES, _GLIDING = {"i": "ɪ", "u": "ʊ"}, ("a", "e", "o")
# What aligners write. Read letter by letter as the IPA, "sp" would shut the lips and IY round them.
_PAUSES = (PAUSE, "sp", "spn", "pau")
_ARPABET = re.compile(r"[a-z]{2}[012]|[aeiu]h|[aeio]y")
_FIRST_PART_WEIGHT = 1.5  # A diphthong dwells on its first vowel.


def parse_phones(text: str, table: str) -> list[Phone]:
    """Reads a CSV with the columns `phone`, `start` and `end`."""
    rows = [row for _, row in timed_rows(text, table, "phone")]
    if spelt := next((phone for phone, _, _ in rows if _ARPABET.fullmatch(phone)), None):
        raise InputError(f"{table}: phones must be in the IPA, and {spelt.upper()!r} is ARPAbet")
    return [(PAUSE if phone in _PAUSES else phone, start, end) for phone, start, end in rows]


def class_shares(
    phones: Sequence[Phone], times: Float[np.ndarray, "frames"]
) -> Float[np.ndarray, "frames classes"]:
    """Returns how much of each 20 ms frame each class fills. A row of zeros is an unknown sound."""
    shares = np.zeros((len(times), len(CLASSES)), np.float32)
    for phone, start, end in with_glides(phones):
        classes, edges = _parts(phone)
        for index, first, last in zip(classes, edges, edges[1:], strict=False):
            opens, closes = start + first * (end - start), start + last * (end - start)
            near = slice(*np.searchsorted(times, [opens - 1 / FRAME_RATE, closes + 1 / FRAME_RATE]))
            covered = (np.array([[opens], [closes]]) - times[near]) * FRAME_RATE
            shares[near, index] += np.diff(np.clip(covered, -0.5, 0.5), axis=0)[0]
    return shares / np.maximum(shares.sum(axis=1, keepdims=True), 1)


def with_glides(phones: Sequence[Phone]) -> list[Phone]:
    """Writes the i and u that end a diphthong as ɪ and ʊ, whether or not it is one phone."""
    written, last = [], ""
    for phone, start, end in phones:
        if phone != PAUSE:
            pairs = zip((last, *phone), phone, strict=False)
            phone = "".join(_GLIDES.get(b, b) if a in _GLIDING else b for a, b in pairs)
        written.append((phone, start, end))
        last = phone[-1:]
    return written


def regrouped(
    shares: Float[np.ndarray, "frames given"], classes: Sequence[str]
) -> Float[np.ndarray, "frames classes"]:
    """Adds up the shares of another list of classes, such as a probe's, into `CLASSES`."""
    return shares @ np.eye(len(CLASSES), dtype=np.float32)[[_parts(c)[0][0] for c in classes]]


@functools.cache
def _parts(phone: str) -> tuple[list[int], list[float]]:
    """Returns the classes that a phone passes through, and where in its length they meet."""
    classes = [0] if phone == PAUSE else [_CLASS_OF[c] for c in phone if c in _CLASS_OF]
    # The lips of "ch" are those of "sh" from its start.
    classes = [index for index in classes if index in _HUSHING][:1] or classes
    edges = np.cumsum([0, _FIRST_PART_WEIGHT, *[1] * (len(classes) - 1)])
    return classes, (edges / edges[-1]).tolist()
