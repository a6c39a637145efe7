"""A script: the words of a recording, with tags that name emotions and cues between them."""

import dataclasses
import itertools
import re
import warnings
from collections.abc import Sequence

from emoanim.errors import InputError, InputWarning, located
from emoanim.timeline.cues import split_script
from emoanim.timeline.entries import Entry, arranged, is_only_cues
from emoanim.timeline.spans import Span
from emoanim.timeline.text import parse_mix
from emoanim.timeline.vocabulary import CueKind, Vocabulary

MAX_CHARACTERS = 20_000


@dataclasses.dataclass(frozen=True, eq=False)
class Script:
    words: str
    # Each emotion or mix, after the number of characters that come before it.
    tags: list[tuple[int, dict[str, float]]]
    cues: dict[str, CueKind] = dataclasses.field(default_factory=dict)  # Those that a tag may name.

    @property
    def has_emotions(self) -> bool:
        return not all(is_only_cues(strengths, self.cues) for _, strengths in self.tags)

    def spans(self, starts: Sequence[float], seconds: float) -> list[Span]:
        """Returns the tags as spans, given each one's start. An emotion holds until the next."""
        timed = [
            (round(start, 3), strengths)
            for start, (_, strengths) in zip(starts, self.tags, strict=True)
            if round(start, 3) < seconds
        ]
        # Of two emotions on one word, the later wins.
        felt = {start: mix for start, mix in timed if not is_only_cues(mix, self.cues)}
        cued = [(start, mix) for start, mix in timed if is_only_cues(mix, self.cues)]
        entries = [Entry("a tag", mix, start, None) for start, mix in [*felt.items(), *cued]]
        return arranged(entries, seconds, self.cues)


def has_words(text: str) -> bool:
    return bool(re.search(r"[^\W_]", text))


def names_a_script(text: str) -> bool:
    """Tells whether what was typed as a text to speak is the name of a file that holds one."""
    return bool(re.fullmatch(r"(?:\S+|[^\n]*[/\\][^\n]*)\.(?:txt|md|ssml)", text, re.IGNORECASE))


def check_length(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the text is longer than the limit of {MAX_CHARACTERS} characters")


def read_script(text: str, vocabulary: Vocabulary) -> Script:
    check_length(text)
    words, tags = split_script(text.encode(errors="replace").decode().replace("\0", ""), vocabulary)
    mixes = []
    for before, neighbours in itertools.groupby(tags, lambda tag: tag[0]):
        named = [tag for _, tag in neighbours]
        mix = "+".join(named)
        with located(f"the tag [{mix[:60]}]"):
            mixes.append((before, parse_mix(mix, vocabulary)))
        if sum(not is_only_cues(parse_mix(tag, vocabulary), vocabulary.cues) for tag in named) > 1:
            note = f"[{']['.join(named)}] have no words between them, and are mixed as [{mix}]"
            warnings.warn(note, InputWarning, stacklevel=2)
    return Script(words, mixes, vocabulary.cues)
