"""Tags, like the [happy] in "[happy] We won!", in a transcript or in subtitles."""

import itertools
import re
import warnings
from collections.abc import Sequence

from emoanim.errors import InputError, InputWarning, located
from emoanim.timeline.entries import Entry, emotions_of, is_only_cues
from emoanim.timeline.subtitles import Subtitle, read_cues
from emoanim.timeline.text import parse_mix
from emoanim.timeline.vocabulary import Vocabulary, fold

# Also in their full-width and Chinese forms.
_OPEN, _CLOSE = r"\[\uff3b\u3010", r"\]\uff3d\u3011"
_SQUARE = rf"[{_OPEN}]([^{_OPEN}{_CLOSE}]{{1,100}})[{_CLOSE}]"
_ROUND = r"[(\uff08]([^()\uff08\uff09]{1,100})[)\uff09]"
_WORD = r"[^\W\d]{1,40}"
# Subtitle editors round their times, so an overlap this short isn't worth a warning.
_ROUNDING_SECONDS = 0.1


def split_script(script: str, vocabulary: Vocabulary) -> tuple[str, list[tuple[int, str]]]:
    """Returns the words, and each tag with the number of characters before it.

    Brackets that hold no emotion are ordinary words.
    """
    words, tags, pending = "", [], ""
    for index, piece in enumerate(re.split(_SQUARE, script)):
        if index % 2 == 0:
            refuse_half_a_tag(piece, vocabulary)
            pending += piece
        elif is_mix(piece, vocabulary):
            words, pending = words + _spoken(pending), ""
            tags.append((len(words), piece))
        elif meant := near_miss(piece, vocabulary):
            _warn(f"[{piece}] is no emotion, and is left out. Did you mean [{meant}]?")
            pending += " "
        else:
            pending += f"[{piece}]"
    return (words + _spoken(pending)).rstrip(), tags


def without_asides(script: str, vocabulary: Vocabulary) -> str:
    """Removes bracketed text that isn't a tag, such as [music], since it isn't spoken."""

    def kept(match: re.Match[str]) -> str:
        is_tag = is_mix(match[1], vocabulary) or near_miss(match[1], vocabulary)
        return match[0] if is_tag else " "

    return re.sub(_SQUARE, kept, script)


def without_brackets(script: str) -> str:
    return re.sub(_SQUARE, " ", script)


def has_tags(script: str, vocabulary: Vocabulary) -> bool:
    """Tells whether any tag names an emotion, and not only cues."""
    tags = [(0, piece) for piece in re.findall(_SQUARE, script) if is_mix(piece, vocabulary)]
    return not _names_only_gestures(tags, vocabulary)


def mentions_tags(words: str, vocabulary: Vocabulary) -> bool:
    """Tells whether any brackets in a subtitle hold an emotion, even a misspelt one."""
    pieces = {square or round_ for square, round_ in re.findall(f"{_SQUARE}|{_ROUND}", words)}
    return any(is_mix(piece, vocabulary) or near_miss(piece, vocabulary) for piece in pieces)


def read_subtitles(text: str, vocabulary: Vocabulary) -> list[Entry]:
    """Reads subtitles as a timeline. Each is a bare emotion, or words with tags among them."""
    subtitles, tagged, unknown = read_cues(text), [], set()
    has_brackets = any(re.search(f"{_SQUARE}|{_ROUND}", subtitle.words) for subtitle in subtitles)
    for subtitle in subtitles:
        if is_mix(subtitle.words, vocabulary) or not has_brackets:
            with located(subtitle.place):
                _check_bare_mix(subtitle.words, vocabulary)
            tagged.append((subtitle, [(0, subtitle.words)], 0))
            continue
        tags, spoken = [], 0
        for index, piece in enumerate(re.split(f"{_SQUARE}|{_ROUND}", subtitle.words)):
            if index % 3 == 0:
                spoken += len(piece.strip())
            elif piece and is_mix(piece, vocabulary):
                tags.append((spoken, piece))
            elif piece:
                unknown.add(piece)
        tagged += [(subtitle, tags, spoken)] if tags else []
    if unknown:
        names = ", ".join(map(repr, sorted(unknown)[:8]))
        _warn(f"these tags are no emotions, and are left out: {names}")
    # A subtitle with only cues, such as [nod], may overlap the others.
    free = {
        subtitle: subtitle.end
        for subtitle, tags, _ in tagged
        if subtitle.end > subtitle.start and _names_only_gestures(tags, vocabulary)
    }
    ends, entries = _ends([subtitle for subtitle, *_ in tagged if subtitle not in free]) | free, []
    for subtitle, tags, spoken in tagged:
        if subtitle in ends:
            with located(subtitle.place):
                entries += _shared_out(tags, spoken, subtitle.start, ends[subtitle], vocabulary)
    return entries


def _names_only_gestures(tags: list[tuple[int, str]], vocabulary: Vocabulary) -> bool:
    names = (part.partition(":")[0].rstrip(". ") for _, tag in tags for part in tag.split("+"))
    return all(vocabulary.meaning(name) in vocabulary.cues for name in names)


def _ends(subtitles: Sequence[Subtitle]) -> dict[Subtitle, float]:
    """Returns each subtitle's end, cut at the next one's start. Empty ones are left out."""
    lasting = sorted((one for one in subtitles if one.end > one.start), key=lambda one: one.start)
    ends = {one: one.end for one in lasting}
    for one, following in itertools.pairwise(lasting):
        ends[one] = min(one.end, following.start)
    ends = {one: end for one, end in ends.items() if end > one.start}
    skipped = [one for one in subtitles if one not in ends]
    trimmed = [one for one, end in ends.items() if one.end - end > _ROUNDING_SECONDS]
    for changed, note in (
        (skipped, "have no time of their own, and are left out"),
        (trimmed, "overlap the next, and end where it starts"),
    ):
        if changed:
            _warn(f"these subtitles {note}: {', '.join(one.place for one in changed[:8])}")
    return ends


def is_mix(text: str, vocabulary: Vocabulary) -> bool:
    """Tells whether `text` starts with an emotion or a cue, so that it must parse as a mix.

    Only a strength may follow the colon, since "JOY: It rains" names a speaker.
    """
    name, colon, strength = fold(text).partition("+")[0].partition(":")
    has_words = colon and not re.fullmatch(r"[-\d.,% ]*\d[.% ]*", strength)
    return not has_words and vocabulary.meaning(name.rstrip(".")) is not None


def near_miss(text: str, vocabulary: Vocabulary) -> str | None:
    """Returns the emotion that a tag like "hapy" or "very sad" was probably meant to name."""
    words = re.findall(_WORD, text)
    return next(filter(None, map(vocabulary.nearest, words)), None) if len(words) <= 2 else None


def refuse_half_a_tag(words: str, vocabulary: Vocabulary) -> None:
    for stray in re.finditer(rf"[{_OPEN}] ?({_WORD})|({_WORD})(?::[\d.]{{1,9}})?[{_CLOSE}]", words):
        if vocabulary.get(stray[1] or stray[2]):
            raise InputError(f"the bracket at {stray[0]!r} has no partner")


def _spoken(words: str) -> str:
    """Makes all brackets round, so that none is taken for a tag again."""
    words = re.sub(f"[{_CLOSE}]", ")", re.sub(f"[{_OPEN}]", "(", words))
    return " ".join(words.split()) + " " if words.strip() else ""


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=3)


def _check_bare_mix(words: str, vocabulary: Vocabulary) -> None:
    try:
        parse_mix(words, vocabulary)
    except InputError as error:
        raise InputError(f"{error}. A subtitle is an emotion, or like '[happy] We won!'") from None


def _shared_out(
    tags: list[tuple[int, str]], spoken: int, start: float, end: float, vocabulary: Vocabulary
) -> list[Entry]:
    """Divides a subtitle's time among its tags, in proportion to the letters after each."""
    places = sorted({before for before, _ in tags})
    mixes = {place: "+".join(tag for before, tag in tags if before == place) for place in places}
    if not spoken:
        return [Entry(mixes[0], parse_mix(mixes[0], vocabulary), start, end - start)]
    strengths = {place: parse_mix(mix, vocabulary) for place, mix in mixes.items()}
    felt = [place for place in places if not is_only_cues(strengths[place], vocabulary.cues)]
    if len(felt) > 1 and felt[-1] == spoken:
        spoken += spoken // len(felt)  # A tag after the last word needs some time too.
    times = {place: start + (end - start) * place / spoken for place in places}
    edges = [start, *(times[place] for place in felt[1:]), end]
    entries = [
        Entry(mixes[place], emotions_of(strengths[place], vocabulary.cues), first, last - first)
        for place, (first, last) in zip(felt, itertools.pairwise(edges), strict=False)
    ]
    for place in places:
        if gestures := {n: value for n, value in strengths[place].items() if n in vocabulary.cues}:
            entries.append(Entry(mixes[place], gestures, times[place], None))
    return entries
