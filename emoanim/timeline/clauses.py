"""Cutting text that arrives in pieces, as from a language model, into clauses to speak."""

import re
import unicodedata

_OPEN, _CLOSE, _TAG_LENGTH = "[［【", "]］】", 101
_STOPS, _PAUSES = "!?。！？\n", ",;，、；—…"
_QUOTES = "\"'”’)）」』》"
_ABBREVIATION = re.compile(
    r"(?<![\w'’])(?:[A-HJ-Z]|[a-z]\.[a-z]|Mrs?|Ms|Dr|Prof|St|Sr|Jr|Mt|vs|approx)\.$|^\s*\d\d?\.$"
)
_SHORTEST_LATER, _LONGEST = 30, 200  # In letters, or what takes as long to say.
_MOST_CHARACTERS = 600  # Tags and spaces included.
_UNSPOKEN = re.compile(
    r"(?<!\d)\*+|\*+(?!\d)|`+|^\s*(?:#+|[-•>]) "  # Markdown
    r"|[\u2600-\u27bf\u2b50\ufe0f\u200d\U0001f000-\U0001faff]"  # Emoji
)


class Clauses:
    """A splitter whose clauses are the same however the text is cut into pieces.

    The first clause ends at the first pause, so that speech starts soon. Later ones run on past
    an early comma, which sounds better. No tag, number or abbreviation is cut in two.
    """

    def __init__(self) -> None:
        self._text, self._is_first = "", True

    def push(self, text: str) -> list[str]:
        """Returns the clauses that `text` completes."""
        self._text += text
        clauses = []
        while end := _end_of_clause(self._text, self._is_first):
            clauses.append(self._text[:end])
            self._text, self._is_first = self._text[end:], False
        return clauses

    def finish(self) -> list[str]:
        rest, self._text = self._text, ""
        return [rest] if rest else []

    @property
    def awaits_space(self) -> bool:
        """Whether it ends like "there.", which is a clause unless it goes on like "there.com"."""
        is_number = self._text[-2:-1].isdigit()
        return not is_number and bool(_end_of_clause(self._text + " ", self._is_first))


def spoken_part(clause: str) -> str:
    """Drops Markdown's marks, emoji, and punctuation that is left over from the clause before."""
    left_over = rf"^[\s{_STOPS}{_PAUSES}”’)）」』》]+|^\.+(?!\d)"
    return re.sub(left_over, "", _UNSPOKEN.sub("", clause))


def ends_sentence(words: str) -> bool:
    return not words.rstrip(_QUOTES).endswith(tuple(_PAUSES + ":："))


def _end_of_clause(text: str, is_first: bool) -> int:
    """Returns the first clause's length, or 0 until that is known. It looks one character on."""
    length, tag_ends = 0, 0
    for index, character in enumerate(text[:_MOST_CHARACTERS]):
        end = index + 1
        if character in _OPEN:
            tag_ends = end + _TAG_LENGTH
        elif index < tag_ends:
            tag_ends = 0 if character in _CLOSE else tag_ends
        elif letters := _length_in_letters(character):
            length += letters
            if length > _LONGEST + 50:  # There has been no space to break at.
                return end
        elif length and (character in _STOPS or (character == " " and length > _LONGEST)):
            return end
        elif length and character in _PAUSES + ".:：":
            may_end = is_first or length >= _SHORTEST_LATER or character == "."
            if may_end and _is_break(text[:end], text[end : end + 1]):
                return end
    return _MOST_CHARACTERS if len(text) >= _MOST_CHARACTERS else 0


def _length_in_letters(character: str) -> int:
    if character.isalpha():
        return 3 if character >= "\u3000" else 1
    is_said = (
        character.isalnum() or character in "%&@/\\" or unicodedata.category(character)[0] == "S"
    )
    return 5 * is_said


def _is_break(text: str, following: str) -> bool:
    """Tells whether the mark at the end of `text` parts words, unlike those of 3.5 and 1,299."""
    if text[-1] in ".:":
        is_apart = following.isspace() or following >= "\u3000" or following in (*_QUOTES, "[", "*")
        return is_apart and not _ABBREVIATION.search(text[-10:])
    return not text[-2].isdigit() or (following != "" and not following.isdigit())
