"""The emotions that a model knows, and the words for them."""

import difflib
import re
import unicodedata
from collections.abc import Mapping, Sequence

from emoanim.errors import InputError, suggestion

NEUTRAL = "neutral"
_NEUTRAL_WORDS = (NEUTRAL, "calm", "normal", "rest", "none", "中性", "平静", "自然")


def fold(word: str) -> str:
    """Removes differences of letter case, width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", word).casefold().split())


class Vocabulary:
    """Maps words to emotions. Neutral is always known: it is the absence of the others."""

    def __init__(self, synonyms: Mapping[str, Sequence[str]]) -> None:
        self.emotions = tuple(synonyms)
        self._emotion_of = dict.fromkeys(_NEUTRAL_WORDS, NEUTRAL)
        self._emotion_of |= {fold(word): name for name in synonyms for word in synonyms[name]}
        self._emotion_of |= {fold(name): name for name in synonyms}

    def get(self, word: str) -> str | None:
        return self._emotion_of.get(fold(word))

    def nearest(self, word: str) -> str | None:
        """Returns the known word that `word` is, or is a likely misspelling of."""
        return next(iter(difflib.get_close_matches(fold(word), self._emotion_of, 1, 0.8)), None)

    def resolve(self, word: str) -> str:
        emotion = self.get(word)
        if emotion is None:
            raise InputError(
                f"unknown emotion {word[:40]!r}.{suggestion(fold(word), self._emotion_of)} "
                f"The model knows: {', '.join((NEUTRAL, *self.emotions))}"
            )
        return emotion


def check_name(emotion: str, source: object) -> None:
    """Refuses a name that a timeline couldn't hold."""
    if not re.fullmatch(r"[^\W\d]+", emotion):
        raise InputError(f"{source}: the emotion {emotion!r} must be letters and underscores only")
