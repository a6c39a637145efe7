"""What a transcript holds besides the words that are said: speakers' names, asides and tags.

They are blanked and not removed, so that every word keeps its offset in the text.
"""

import bisect
import re
from collections.abc import Sequence

from emoanim.timeline import cues
from emoanim.timeline.script import has_words
from emoanim.timeline.vocabulary import Vocabulary

_BLANK = "\0"
_SQUARE = re.compile(r"[\[［【][^\[［【\]］】]{1,100}[\]］】](?:[:：](?= ))?")
_READING = re.compile(r"\[([^][|]{1,40})\|[^][|]{1,40}\]")
_ROUND = re.compile(r"[(（][^()（）]{1,100}[)）]")
# A speaker's name opens a line, or follows the sentence of the speaker before.
_TURN = r"(?:^|(?<=[.!?。！？] ))(?:[-–>\0]{1,102} ?){0,3}"
_CLOCK = r"\(?\d\d?:\d\d(?::\d\d)?\)?"
_UNSAID = re.compile(
    rf"{_TURN}(?:(?i:speaker|spk)|说话人|发言人)[ _]?(?:\d+|[A-Z]\b)[ \t]*(?:{_CLOCK})?[:：]?"
    rf"|^{_CLOCK}[ \t\r]*$"
    # So few words in brackets or stars are a sound or a manner, like (sighs).
    r"|[(（] ?(?:[一-鿿]{1,4}|[a-zA-Z][a-z]+(?: [a-z]+)?|[A-Z]{5,}) ?[)）]"
    r"|(?<![*\w])\*[a-z]+s\*(?!\*)",
    re.MULTILINE,
)
_NAME = r"[A-ZÀ-Þ][\w.'’-]{0,20}(?: [A-ZÀ-Þ\d][\w.'’-]{0,20}){0,2}|[一-鿿]{1,5}[A-Z\d]?"
# "Robert:" names a speaker, and "Remember:" is said.
_DOUBTFUL = re.compile(
    rf"{_TURN}\**(?:{_NAME})[ \0*]*[:：](?!\d\d)\**|{_ROUND.pattern}", re.MULTILINE
)


def with_square_tags(text: str, vocabulary: Vocabulary) -> str:
    """Rewrites (happy) as [happy], since subtitles may put a tag in either."""
    return _ROUND.sub(
        lambda m: f"[{m[0][1:-1]}]" if cues.mentions_tags(m[0], vocabulary) else m[0], text
    )


def without_readings(text: str) -> str:
    """Leaves only the word of [行|hang2], which a script for a voice may hold."""
    return _READING.sub(lambda match: (_BLANK + match[1]).ljust(len(match[0]), _BLANK), text)


def without_square(text: str) -> str:
    return _SQUARE.sub(_blanked, text)


def versions(text: str, spoken: Sequence[int] | None) -> list[str]:
    """Returns the text with only what is said, and then, if that is in doubt, with all that may be.

    Args:
        spoken: The offsets of the words that have times of their own, if the file has such times.
            They settle any doubt.
    """
    most = _UNSAID.sub(_blanked, without_square(text))

    def judged(match: re.Match[str]) -> str:
        first, last = (bisect.bisect_left(spoken or (), edge) for edge in match.span())
        return match[0] if first < last else _blanked(match)

    least = _DOUBTFUL.sub(judged, most)
    return list(filter(has_words, dict.fromkeys([least] if spoken else [least, most])))


def shown(text: str) -> str:
    """Closes up the blanks, and leaves single spaces and line ends."""
    text = re.sub(r"(?<=[!-~])\0+(?=[A-Za-z\d])", " ", text)
    text = re.sub(r" *\0[\0 ]*(?=[,.!?;:，。！？])|(?<=[一-鿿，。！？]) ?\0[\0 ]*|\0", "", text)
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines())))


def _blanked(match: re.Match[str]) -> str:
    return _BLANK * len(match[0])
