"""What a text-to-speech engine must provide, and what the shipped ones share."""

import dataclasses
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, runtime_checkable

from emoanim.audio.decode import Samples
from emoanim.audio.phones import PAUSE, Phone
from emoanim.errors import InputError
from emoanim.speech.delivery import Delivery
from emoanim.timeline.clauses import ABBREVIATION

PAUSE_SECONDS = 0.3  # Before, between and after sentences.
STRESS = "ˈˌ"
_TRAILING = "ːʰʲ→↗↓↘"  # Length, release and tone belong to the phoneme before them.
# By Unicode's names. A voice says a Greek letter's name, as a reader would.
_SCRIPTS = {"en": ("LATIN", "GREEK"), "zh": ("LATIN", "GREEK", "CJK", "IDEO")}
_NARROW = {ord(wide): f"{mark} " for wide, mark in zip("，、；：。！？", ",,;:.!?", strict=True)}


@dataclasses.dataclass(frozen=True, eq=False)
class Speech:
    """Spoken text.

    Attributes:
        samples: Mono sound, from -1 to 1.
        sample_rate: Of `samples`, in hertz.
        mark_times: For each mark that was asked for, when the word after it starts, in seconds.
        phones: Each phone in the IPA with its start and end, if known. They sharpen the lips.
    """

    samples: Samples
    sample_rate: int
    mark_times: Sequence[float]
    phones: Sequence[Phone] = ()


@runtime_checkable
class Voice(Protocol):
    """A text-to-speech engine with one voice chosen. `Animator.say` takes any such object."""

    def say(self, text: str, marks: Sequence[int]) -> Speech:
        """Speaks a sentence or a clause. `marks` are the offsets of its words, to be timed."""


@runtime_checkable
class Engine(Protocol):
    """A loaded voice of Piper or Kokoro. Its `language` is "en", "zh", or None for another."""

    language: str | None

    def say(self, text: str, marks: Sequence[int], delivery: Delivery) -> Speech: ...


def check_script(text: str, language: str | None, voice: str) -> None:
    """Refuses letters that an English or Chinese voice would only spell out."""
    scripts = _SCRIPTS.get(language or "", ("",))
    for letter in dict.fromkeys(unicodedata.normalize("NFKC", text)):
        name = unicodedata.name(letter, "")
        is_letter = unicodedata.category(letter) in ("Lu", "Ll", "Lo")
        if is_letter and not name.startswith(scripts):
            remedy = (
                "Name no voice, or a Chinese one such as zf_xiaoxiao."
                if name.startswith("CJK")
                else "Name a Piper voice of that language, such as ru_RU-irina-medium for Russian."
            )
            raise InputError(f"the voice {voice} can't say {letter!r}. {remedy}")


def without_false_stops(text: str) -> str:
    """Drops the full stops of "Dr. J. Smith", at which eSpeak would end a sentence."""
    return re.sub(rf"({ABBREVIATION})\.(?=\s)", r"\1", text)


def for_espeak(english: str) -> str:
    """Prepares English for eSpeak, which also ignores full-width punctuation."""
    return without_false_stops(english).translate(_NARROW)


def timed_phones(symbols: Iterable[tuple[str, float, float]]) -> list[Phone]:
    """Joins an engine's timed symbols into phones, so that no time falls between them."""
    phones: list[Phone] = []
    waiting = None  # When the stress marks and spaces before the next phone began.
    for symbol, start, end in symbols:
        if symbol in STRESS or symbol == " ":
            waiting = start if waiting is None else waiting
            continue
        if phones and (symbol in _TRAILING or unicodedata.combining(symbol[0])):
            phones[-1] = *phones[-1][:2], end
        else:
            phones.append((symbol if symbol.isalpha() else PAUSE, waiting or start, end))
        waiting = None
    return phones


def onnx_session(model: Any, keeps_memory: bool) -> Any:
    """Makes an ONNX Runtime session whose idle threads sleep, so that animation has the cores.

    With `keeps_memory`, it holds on to the buffers of its longest sentence, and reuses them.
    """
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.enable_cpu_mem_arena = keeps_memory
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
