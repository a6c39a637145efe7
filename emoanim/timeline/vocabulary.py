"""The emotions and cues that a model knows, and the words for them."""

import difflib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from emoanim.errors import InputError, suggestion

NEUTRAL = "neutral"
_NEUTRAL_WORDS = (NEUTRAL, "calm", "normal", "rest", "none", "中性", "平静", "自然")


def fold(word: str) -> str:
    """Removes differences of letter case, width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", word).casefold().split())


class CueKind(NamedTuple):
    """A gesture that a timeline can ask for, such as a nod, whatever the emotion."""

    seconds: float  # How long it lasts when no end is given.
    is_held: bool  # It is a state, like a look, and not an event, like a nod.
    synonyms: tuple[str, ...] = ()


class Vocabulary:
    """Maps words to emotions and cues. Neutral is always known: it is the absence of the others.

    A word for an emotion is never a cue.
    """

    def __init__(
        self, synonyms: Mapping[str, Sequence[str]], cues: Mapping[str, CueKind] | None = None
    ) -> None:
        self.emotions = tuple(synonyms)
        self._emotion_of = dict.fromkeys(_NEUTRAL_WORDS, NEUTRAL)
        self._emotion_of |= {fold(word): name for name in synonyms for word in synonyms[name]}
        self._emotion_of |= {fold(name): name for name in synonyms}
        self.cues = {name: kind for name, kind in (cues or {}).items() if name not in synonyms}
        self._cue_of = {
            _joined(word): name for name, cue in self.cues.items() for word in (name, *cue.synonyms)
        }

    def get(self, word: str) -> str | None:
        """Returns the emotion that `word` names."""
        return self._emotion_of.get(fold(word))

    def meaning(self, word: str) -> str | None:
        """Returns the emotion or the cue that `word` names."""
        return self.get(word) or self._cue_of.get(_joined(word))

    def phrases(self, words: Sequence[str]) -> list[str]:
        """Joins adjacent words that together name a cue, like "look" and "left"."""
        result: list[str] = []
        for word in words:
            if result and not self.get(result[-1]) and _joined(result[-1] + word) in self._cue_of:
                result[-1] += f" {word}"
            else:
                result.append(word)
        return result

    def nearest(self, word: str) -> str | None:
        """Returns the known word that `word` is, or is a likely misspelling of."""
        return next(iter(difflib.get_close_matches(fold(word), self._emotion_of, 1, 0.8)), None)

    def nearest_cue(self, word: str) -> str | None:
        """Returns the cue that `word` names, or is a likely misspelling of."""
        if cue := self._cue_of.get(_joined(word)):
            return cue
        near = difflib.get_close_matches(_joined(word[:40]), self._cue_of, 1, 0.8)
        return self._cue_of[near[0]] if near else None

    def resolve(self, word: str) -> str:
        if (name := self.meaning(word)) is not None:
            return name
        cue = self.nearest_cue(word)
        hint = f" Did you mean {cue!r}?" if cue else suggestion(fold(word), self._emotion_of)
        cues = ", ".join(name for name in self.cues if name.islower())
        raise InputError(
            f"unknown emotion {word[:40]!r}.{hint} "
            f"The model knows: {', '.join((NEUTRAL, *self.emotions))}"
            + (f". The cues are: {cues}, and any ARKit shape." if cues else "")
        )


def _joined(word: str) -> str:
    return re.sub(r"[ _-]", "", fold(word))


def check_name(emotion: str, source: object) -> None:
    """Refuses a name that a timeline couldn't hold."""
    if not re.fullmatch(r"[^\W\d]+", emotion):
        raise InputError(f"{source}: the emotion {emotion!r} must be letters and underscores only")
