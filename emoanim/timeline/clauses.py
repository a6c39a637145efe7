"""Cutting text that arrives in pieces, as from a language model, into clauses to speak."""

import re
import unicodedata

ABBREVIATION = r"(?<![\w'’])(?:[A-HJ-Z]|[a-z]\.[a-z]|Mrs?|Ms|Dr|Prof|St|Sr|Jr|Mt|vs|approx)"
_NO_STOP = re.compile(rf"{ABBREVIATION}\.$|^\s*\d\d?\.$")  # Nor is a list's number a sentence.
_OPEN, _CLOSE = r"\[［【", r"\]］】"
_TAG = re.compile(rf"[{_OPEN}][^{_OPEN}{_CLOSE}]{{0,100}}(?:(?P<closed>[{_CLOSE}])|\Z)")
_STOPS, _PAUSES = "!?。！？\n", ",;，、；—…"
_FULL_WIDTH = "。！？，、；："
_QUOTES = "\"'”’)）」』》"
_WORD_ENDS = " 的了吗呢吧啊"  # Chinese has no spaces, but these particles mostly end a word.
# In letters, or what takes as long to say.
_SHORTEST_LATER, _LONGEST_LIVE, _LONGEST = 30, 100, 400
_MOST_CHARACTERS = 600  # Tags and spaces included.


class Clauses:
    """A splitter whose clauses are the same however the text is cut into pieces.

    Live, the first clause ends at the first pause, so that speech starts soon, and later ones run
    on past an early comma, which sounds better. Otherwise a clause is a whole sentence. No tag,
    number or abbreviation is cut in two, and no clause takes a voice long to say.
    """

    def __init__(self, is_live: bool = True) -> None:
        self._text, self._is_live, self._is_first = "", is_live, is_live

    def push(self, text: str) -> list[str]:
        """Returns the clauses that `text` completes."""
        self._text += text
        return self._completed(is_final=False)

    def finish(self) -> list[str]:
        clauses = self._completed(is_final=True)
        rest, self._text = self._text, ""
        return [*clauses, rest] if rest else clauses

    @property
    def awaits_space(self) -> bool:
        """Whether it ends like "there.", which is a clause unless it goes on like "there.com"."""
        is_number = self._text[-2:-1].isdigit()
        return not is_number and bool(self._end(self._text + " ", is_final=False))

    def _completed(self, is_final: bool) -> list[str]:
        clauses = []
        while end := self._end(self._text, is_final):
            clauses.append(self._text[:end])
            self._text, self._is_first = self._text[end:], False
        return clauses

    def _end(self, text: str, is_final: bool) -> int:
        return _end_of_clause(text, self._is_live, self._is_first, is_final)


def ends_sentence(words: str) -> bool:
    return words.rstrip(_QUOTES).endswith(tuple(_STOPS + "."))


def _end_of_clause(text: str, is_live: bool, is_first: bool, is_final: bool) -> int:
    """Returns the length of the clause that `text` starts with, or 0 until that is known."""
    length = tag_ends = last_pause = last_word = 0
    has_chinese = False
    for end, character in enumerate(text[:_MOST_CHARACTERS], 1):
        if end <= tag_ends:
            continue
        if (tag := _TAG.match(text, end - 1)) and (tag["closed"] or not is_final):
            tag_ends = tag.end()
            if not tag["closed"]:
                return 0  # It may yet turn out to be a bracket before ordinary words.
            length += 5 * any(bar in tag[0] for bar in "|｜")  # A word with its reading
        elif letters := _length_in_letters(character):
            length += letters
            has_chinese |= character >= "\u3000"
            if length > (_LONGEST_LIVE if is_live else _LONGEST):
                return last_pause or last_word or end - 1
        elif length and character in _STOPS + _PAUSES + ".:：":
            # In "OK，好的", the Chinese that follows has to choose the voice for "OK" too.
            awaits_chinese = is_first and character in _FULL_WIDTH and not has_chinese
            may_end = (is_first or character in _STOPS + ".") and not awaits_chinese
            if character in _STOPS or _is_break(text[:end], text[end : end + 1]):
                if may_end or (is_live and length >= _SHORTEST_LATER):
                    return end
                last_pause = end
        follows_number = text[max(end - 2, 0)].isdigit()  # Its unit may come next.
        if character in _WORD_ENDS and length >= _SHORTEST_LATER and not follows_number:
            last_word = end
    return _MOST_CHARACTERS if len(text) >= _MOST_CHARACTERS else 0


def _length_in_letters(character: str) -> int:
    if character.isalpha():
        return 4 if character >= "\u3000" else 1
    is_said = (
        character.isalnum() or character in "%&@/\\" or unicodedata.category(character)[0] == "S"
    )
    return 5 * is_said


def _is_break(text: str, following: str) -> bool:
    """Tells whether the mark at the end of `text` parts words, unlike those of 3.5 and 1,299."""
    if text[-1] in ".:":
        is_apart = following.isspace() or following >= "\u3000" or following in (*_QUOTES, "[", "*")
        return is_apart and not _NO_STOP.search(text[-10:])
    return not text[-2].isdigit() or (following != "" and not following.isdigit())
