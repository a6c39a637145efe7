"""From written text to the steps of its performance: phrases, emotions, cues, pauses and sounds."""

import dataclasses
import itertools
import re
import unicodedata
import warnings
from collections.abc import Collection

from emoanim.errors import InputError, InputWarning, suggestion
from emoanim.speech import mandarin, numbers
from emoanim.speech.mandarin import HAN
from emoanim.speech.numbers import Reading
from emoanim.timeline import cues, directions
from emoanim.timeline.clauses import Clauses
from emoanim.timeline.directions import Act, Direction, Insert
from emoanim.timeline.markup import Markup
from emoanim.timeline.script import has_words
from emoanim.timeline.vocabulary import Vocabulary

_BRACKET = re.compile(r"([\[［【])([^][［］【】]{1,100})[\]］】]")
_READING = re.compile(r"\s*([^|｜]*[^|｜\s])\s*[|｜]\s*([^|｜]*\w[^|｜]*?)\s*")
# What the clause before left over, such as a closing quotation mark.
_LEFT_OVER = re.compile(r"(?:[\s!?,;:—…。！？，、；：”’)）」』》]|\.(?!\d)|[\"'](?=\s))+")


@dataclasses.dataclass
class Phrase:
    """Words that the voice says in one breath.

    Attributes:
        text: As a subtitle shows it.
        readings: Those that the writer set, as in "[read|red]".
        acts: Each tag between its words, after the number of characters that come before it.
    """

    text: str = ""
    readings: list[Reading] = dataclasses.field(default_factory=list)
    acts: list[tuple[int, Act]] = dataclasses.field(default_factory=list)

    def add(self, text: str) -> None:
        self.text = tidy(self.text + text)

    def changes(self, language: str | None) -> list[Reading]:
        """Returns all that is said differently from how it is written, in order.

        With no `language`, numbers are left for the voice to read.
        """
        text, changes = self.text, list(self.readings)
        for start, end, _ in self.readings:
            text = text[:start] + "_" * (end - start) + text[end:]
        if language:
            changes = [
                (
                    start,
                    end,
                    said if mandarin.is_pinyin(said) else numbers.spelt_out(said, language),
                )
                for start, end, said in changes
            ]
            changes += numbers.readings(text, language)
        taken = {place for start, end, _ in changes for place in range(start, end)}
        is_chinese = language == "zh" or (language is None and bool(re.search(HAN, text)))
        stop, comma = "。，" if is_chinese else ".,"
        punctuation = (
            (rf"\A{_LEFT_OVER.pattern}", ""),
            (r"(?<=[\w%+)）])\n", f"{stop} "),  # A heading or an item of a list
            (rf"(?<={HAN}) (?={HAN})", comma),
        )
        for pattern, said in punctuation:
            changes += [
                (*m.span(), said) for m in re.finditer(pattern, text) if m.start() not in taken
            ]
        return sorted(changes)


Step = Phrase | Direction


class Splitter:
    """Cleans text and cuts it into clauses, which are the same however the text arrives.

    Live text is cut into short clauses, so that speech starts soon, and other text into sentences.
    """

    def __init__(self, vocabulary: Vocabulary, is_live: bool) -> None:
        self._markup, self._clauses = Markup(vocabulary), Clauses(is_live)

    def push(self, text: str) -> list[str]:
        return self._clauses.push(self._markup.push(text))

    def finish(self) -> list[str]:
        # The last line ends like any other, whether or not its writer pressed Enter.
        rest = self._markup.push("\n", is_final=True)
        return self._clauses.push(rest) + self._clauses.finish()

    @property
    def awaits_space(self) -> bool:
        return self._clauses.awaits_space


def steps_of(
    clause: str, vocabulary: Vocabulary, sounds: Collection[str], forgives: bool = False
) -> list[Step]:
    """Reads a clause. With `forgives`, a faulty tag is left out with a warning, and not refused."""
    steps: list[Step] = []
    phrase, waiting = Phrase(), list[Direction]()
    for part in _parts(clause, vocabulary, sounds, forgives):
        if not isinstance(part, str | Phrase):
            waiting.append(part)
            continue
        text = part if isinstance(part, str) else part.text
        if waiting and (isinstance(part, Phrase) or has_words(text)):
            if inner := _inner_acts(phrase, waiting):
                phrase.acts += [(len(phrase.text), act) for act in inner]
                if re.fullmatch(f"{HAN}{HAN}", phrase.text.rstrip(" ")[-1:] + text.lstrip()[:1]):
                    phrase.text, text = phrase.text.rstrip(" "), text.lstrip()
            else:
                stop = _LEFT_OVER.match(text)
                phrase.add(stop[0] if stop else "")
                steps += [phrase, *waiting]
                phrase, text = Phrase(), text[stop.end() if stop else 0 :]
            waiting = []
        phrase.add(text)
        if isinstance(part, Phrase):
            end = len(phrase.text)
            phrase.readings.append((end - len(tidy(text)), end, part.readings[0][2]))
    return [step for step in (*steps, phrase, *waiting) if step != Phrase()]


def tidy(text: str) -> str:
    """Removes the spaces that tags and markup leave behind, and joins accents to their letters."""
    text = unicodedata.normalize("NFC", text)
    text = re.sub(r" {2,}", " ", re.sub(r"\s*\n\s*", "\n", text))
    return re.sub(r" (?=[,;!?，。！？；：、]|\.(?!\w))|(?<=[，。！？；：、]) ", "", text)


def _inner_acts(phrase: Phrase, waiting: list[Direction]) -> list[Act]:
    """Returns tags that can be acted while the phrase goes on, or none if it must end here.

    A new emotion ends it only at punctuation, since a cut elsewhere would break its melody.
    """
    acts = [step for step in waiting if isinstance(step, Act)]
    felt = [act for act in acts if not act.is_cue]
    is_between_words = has_words(phrase.text.rstrip(" ")[-1:])
    can_go_on = not felt or (len(felt) == 1 and felt[0].seconds is None and is_between_words)
    return acts if has_words(phrase.text) and len(acts) == len(waiting) and can_go_on else []


def _parts(
    clause: str, vocabulary: Vocabulary, sounds: Collection[str], forgives: bool
) -> list[str | Step]:
    """Splits a clause into plain text, directions, and a `Phrase` for each word with a reading."""
    parts: list[str | Step] = []
    pieces = iter(_BRACKET.split(clause))
    for text, bracket, tag in itertools.zip_longest(pieces, pieces, pieces):
        parts.append(re.sub(r"[][［］【】]", " ", text))
        try:
            cues.refuse_half_a_tag(text, vocabulary)
            if stray := re.search(r"[\[［【]\s*\w.{0,20}", text):
                _warn(f"the bracket at {stray[0]!r} opens no tag, so its words are spoken")
        except InputError as error:
            _forgive(error, forgives)
        try:
            parts += _bracketed(bracket, tag, vocabulary, sounds) if tag else []
        except InputError as error:
            _forgive(error, forgives)
    return parts


def _bracketed(
    bracket: str, tag: str, vocabulary: Vocabulary, sounds: Collection[str]
) -> list[str | Step]:
    if reading := _READING.fullmatch(tag):
        written, said = reading[1], mandarin.numbered_tones(reading[1], reading[2])
        return [Phrase(written, [(0, len(written), said)])]
    # Chinese also puts these brackets around a heading, which may well mention an emotion.
    is_heading = bracket == "【" and len(tag) > 2
    read = directions.read_tag if is_heading else directions.read_direction
    found = read(tag, vocabulary)
    for name in (step.name for step in found if isinstance(step, Insert)):
        if name not in sounds:
            hint = suggestion(name, sounds) if sounds else " Name a folder of sounds with --sounds."
            raise InputError(f"there is no sound called {name!r}.{hint}")
    if found:
        return list(found)
    if bracket == "【":
        _warn(f"【{tag}】 is no tag, and is spoken")
        return [f" {tag} "]
    _warn(directions.why_unknown(tag, vocabulary))
    return [" "]


def _forgive(error: InputError, forgives: bool) -> None:
    if not forgives:
        raise error
    _warn(f"{str(error).rstrip('.')}. The tag is left out.")


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=2)
