"""What a tag or a stage direction in spoken text asks for, such as [pause 1s] or *smiles*."""

import itertools
import re
from typing import NamedTuple

from emoanim.errors import InputError, located
from emoanim.timeline.cues import is_mix, near_miss
from emoanim.timeline.entries import emotions_of, is_only_cues
from emoanim.timeline.text import is_time, parse_time, read_entries
from emoanim.timeline.vocabulary import NEUTRAL, Vocabulary, fold

MAX_SECONDS = 10  # Of one pause, laugh or sound.
_PAUSE = re.compile(
    r"(short |long |短|长)?(?:pause|break|silence|停顿|暂停)(?: for|一下)?[ :=]*(.*)"
)
_PAUSE_SECONDS = {None: 0.6, "short ": 0.3, "短": 0.3, "long ": 1.2, "长": 1.2}
_SOUND = re.compile(r"(?:sound[ :=]|音效)[ :=]*(.+)")
_LENGTH = re.compile(r"(?<=[^\d.: ]) ?[\d.]+ ?[a-z秒毫]+$|(?<=\d) [\d.]+ ?[a-z秒毫]+$")
# How scripts and language models say what a tag would. The first that matches is used.
_PHRASINGS = {
    r"\b(?:laughs|chuckl|giggles)|^笑$|笑声|笑出声|[偷轻]笑": "laughing 1s",
    r"\b(?:sigh|pauses|breath|inhales|exhales|clears \w* ?throat|cough)|叹|吸.?气|沉默|咳": "pause",
    r"\bshak\w+ \w* ?head": "shake",
    r"\b(?:smirk|scoff)|冷笑": "contemptuous",
    r"\b(?:cries|crying|sobs|sobbing|frown)|苦笑|哭": "sad",
    r"\bgasp": "surprised",
    r"\bblush|脸红": "shy",
    r"\b(?:grin(?:s|ning)?|beams|beaming)\b|(?<![大欢])笑": "happy",
}
# These mark a stage direction too, but the face can't act them.
_UNACTED = (
    r"^(?:whisper|wave|lean|shrug|tilt|clap|point|bow|gesture|adjust|raise|look|take|hold)s\b"
    r"|^(?:softly|quietly|gently|warmly|whispering|applause|music)$"
    r"|[歪低抬挠转]头|[挥招摆拍]手|鼓掌|鞠躬|[轻小大低]声|语气|皱眉|耸肩|镜头|[拿举]起|指[着向]|比心"
)
_MOST_WORDS, _MOST_CHINESE = 6, 12


class Act(NamedTuple):
    """An emotion or a cue. With `seconds`, a cue lasts that long, and an emotion is wordless."""

    strengths: dict[str, float]
    is_cue: bool
    seconds: float | None = None


class Pause(NamedTuple):
    seconds: float


class Insert(NamedTuple):
    """One of the user's own sounds, by its name."""

    name: str


Direction = Act | Pause | Insert


def read_tag(tag: str, vocabulary: Vocabulary) -> list[Direction]:
    """Reads what stands in a tag's brackets. The list is empty if that is no tag."""
    tag = fold(tag)
    with located(f"the tag [{tag[:60]}]"):
        if is_mix(_LENGTH.sub("", tag), vocabulary):
            return _acts(tag, vocabulary)
        if sound := _SOUND.fullmatch(tag):
            return [Insert(sound[1])]
        if (pause := _PAUSE.fullmatch(tag)) and (not pause[2] or is_time(pause[2])):
            return [Pause(_checked(parse_time(pause[2]) if pause[2] else _PAUSE_SECONDS[pause[1]]))]
    return []


def read_direction(text: str, vocabulary: Vocabulary) -> list[Direction]:
    """Reads a tag, or else finds what words like "smiles warmly" or 生气地说 ask for."""
    text = fold(text)
    phrased = next((tag for words, tag in _PHRASINGS.items() if re.search(words, text)), "")
    is_laugh = phrased.startswith("laughing") and " " not in text  # [laughs] is no lasting state.
    if not is_laugh and (directions := read_tag(text, vocabulary)):
        return directions
    if not _is_brief(text) or re.search(r"\b(?:not|no|without)\b|[不没别]", text):
        return []
    named = [name for word in _candidates(text) if (name := vocabulary.meaning(word))]
    cues = [name for name in dict.fromkeys(named) if name in vocabulary.cues]
    felt = [name for name in named if name not in (NEUTRAL, *cues)]
    tags = dict.fromkeys([phrased, *felt[: phrased in ("", "pause", "shake")], *cues])
    return [direction for tag in tags if tag for direction in read_tag(tag, vocabulary)]


def is_stage_direction(text: str, vocabulary: Vocabulary, opens_sentence: bool) -> bool:
    """Tells *sighs* from an emphasised *word*, and (微笑) from an aside that is to be read."""
    if not _is_brief(text):
        return False
    if re.search(_UNACTED, fold(text)):
        return True
    if not (words := text.split()):
        return False
    # An emphasis or an aside at a sentence's start would have a capital.
    is_lower = bool(re.fullmatch(r"[a-z][a-z ,'-]+", text))
    first = words[0].strip(",")
    is_verb = first.endswith("s") and not first.endswith(("ss", "ous"))
    try:
        if opens_sentence or is_verb or not text.isascii():
            meant = read_direction(first if text.isascii() and words[1:] else text, vocabulary)
            return bool(meant or read_tag(text, vocabulary)) or (opens_sentence and is_lower)
        return any(isinstance(direction, Pause) for direction in read_tag(text, vocabulary))
    except InputError:
        return False


def why_unknown(tag: str, vocabulary: Vocabulary) -> str:
    if re.search(_UNACTED, fold(tag)):
        return f"the face can't act {tag!r}, so that direction is left out"
    meant = near_miss(tag, vocabulary) or vocabulary.nearest_cue(tag)
    return f"[{tag}] is no tag, and is left out" + (f". Did you mean [{meant}]?" if meant else "")


def _acts(tag: str, vocabulary: Vocabulary) -> list[Direction]:
    acts: list[Direction] = []
    for entry in read_entries(tag, vocabulary):
        seconds, mix = entry.length and _checked(entry.length), entry.strengths
        acts += [Act({name: mix[name]}, True, seconds) for name in mix if name in vocabulary.cues]
        if not is_only_cues(mix, vocabulary.cues):
            acts.append(Act(emotions_of(mix, vocabulary.cues), False, seconds))
    return acts


def _checked(seconds: float) -> float:
    if seconds > MAX_SECONDS:
        raise InputError(f"it may last {MAX_SECONDS} s at most, and asks for {seconds:g} s")
    return seconds


def _is_brief(text: str) -> bool:
    return len(text.split()) <= _MOST_WORDS if text.isascii() else len(text) <= _MOST_CHINESE


def _candidates(text: str) -> list[str]:
    """Lists what might be a name in the vocabulary: words, pairs of them, and their stems."""
    words = re.findall("[a-z]+", text)
    stems = [re.sub("ily$", "y", word).removesuffix("ly").removesuffix("s") for word in words]
    pairs = [f"{first} {second}" for first, second in itertools.pairwise(words)]
    runs = [] if text.isascii() else [text[i : i + n] for n in (3, 2) for i in range(len(text))]
    return [*pairs, *words, *stems, *runs]
