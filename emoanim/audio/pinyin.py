"""Mandarin syllables as the English phones nearest to them, which an English aligner can time."""

import re
from typing import Any

from emoanim.errors import needs_extra

HAN = "[〇㐀-䶿一-鿿]"
# Each sound is its letters in the IPA, as the Mandarin voices spell them, a colon, and its ARPAbet.
_INITIALS = {
    "": "", "b": "p:B", "p": "p:P", "m": "m:M", "f": "f:F", "d": "t:D", "t": "t:T", "n": "n:N",
    "l": "l:L", "g": "k:G", "k": "k:K", "h": "x:HH", "j": "ʨ:JH", "q": "ʨ:CH", "x": "ɕ:SH",
    "zh": "ꭧ:JH", "ch": "ꭧ:CH", "sh": "ʂ:SH", "r": "ɻ:R", "z": "ʦ:Z", "c": "ʦ:T+S", "s": "s:S",
}  # fmt: skip
_FINALS = {
    "a": "a:AA", "ai": "ai:AY", "an": "a:AE n:N", "ang": "a:AA ŋ:NG", "ao": "au:AW", "e": "ɤ:AH",
    "ei": "ei:EY", "en": "ə:AH n:N", "eng": "ə:AH ŋ:NG", "er": "ɚ:AH+R", "i": "i:IY",
    "ia": "j:Y a:AA", "ian": "j:Y ɛ:EH n:N", "iang": "j:Y a:AA ŋ:NG", "iao": "j:Y au:AW",
    "ie": "j:Y e:EH", "in": "i:IY n:N", "ing": "i:IY ŋ:NG", "iong": "j:Y ʊ:UH ŋ:NG",
    "iou": "j:Y ou:OW", "o": "w:W o:AO", "ong": "ʊ:OW ŋ:NG", "ou": "ou:OW", "u": "u:UW",
    "ua": "w:W a:AA", "uai": "w:W ai:AY", "uan": "w:W a:AE n:N", "uang": "w:W a:AA ŋ:NG",
    "uei": "w:W ei:EY", "uen": "w:W ə:AH n:N", "ueng": "w:W ə:AH ŋ:NG", "uo": "w:W o:AO",
    "v": "y:IY", "van": "ɥ:Y ɛ:EH n:N", "ve": "ɥ:Y e:EH", "vn": "y:IY n:N",
}  # fmt: skip
# Whole syllables that their initial and final would spell wrongly.
_SYLLABLES = {
    "zhi": "ꭧ:JH ɨ:ER", "chi": "ꭧ:CH ɨ:ER", "shi": "ʂ:SH ɨ:ER", "ri": "ɻ:R ɨ:ER",
    "zi": "ʦ:Z ɨ:IH", "ci": "ʦ:T+S ɨ:IH", "si": "s:S ɨ:IH", "wu": "u:W+UW", "yi": "i:Y+IY",
    "yu": "y:Y+IY", "o": "ɔ:AO", "m": "m:M", "n": "n:N", "ng": "ŋ:NG", "hm": "h:HH m:M",
    "hng": "h:HH ŋ:NG",
}  # fmt: skip


def syllables(characters: str) -> list[str]:
    """Returns each character's pinyin with its tone's number, like "ni3". Neighbours choose it."""
    with needs_extra("transcript"):
        import pypinyin

    def vowels(unread: str) -> Any:
        return ["e5"] * len(unread)  # These hold the places of characters with no known reading.

    style = pypinyin.Style.TONE3
    return pypinyin.lazy_pinyin(characters, style, vowels, neutral_tone_with_five=True)


def is_syllable(word: str) -> bool:
    """Tells pinyin from an English word, whose numbers have been spelt out."""
    return bool(re.fullmatch("[a-zê]+[1-5]", word))


def sounds(syllable: str) -> list[tuple[str, list[str]]]:
    """Returns a syllable's sounds, each as its letters in the IPA and its phones in ARPAbet."""
    from pypinyin.contrib.tone_convert import to_finals, to_initials

    plain = syllable[:-1]
    spelt = _SYLLABLES.get(plain) or (
        f"{_INITIALS[to_initials(plain)]} {_FINALS.get(to_finals(plain), _FINALS['e'])}"
    )
    pairs = (sound.split(":") for sound in spelt.split())
    return [(letters, phones.split("+")) for letters, phones in pairs]
