"""What goes over a live connection as JSON. docs/serving.md describes the exchange."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from emoanim.audio.decode import Samples
from emoanim.errors import InputError
from emoanim.face import oculus, presets
from emoanim.speech.words import Word


class _Command(msgspec.Struct, tag=str.lower, frozen=True, forbid_unknown_fields=True):
    pass


class Emotion(_Command, frozen=True):
    emotion: str


class Cue(_Command, frozen=True):
    cue: str


class Text(_Command, frozen=True):
    text: str


class Idle(_Command, frozen=True):
    manner: Literal["listening", "thinking", "off"] = "listening"


class Finish(_Command, frozen=True):
    pass


class Interrupt(_Command, frozen=True):
    at: Annotated[float, msgspec.Meta(ge=0)] | None = None
    utterance: Annotated[int, msgspec.Meta(ge=0, lt=2**31)] | None = None


Command = Emotion | Cue | Text | Idle | Finish | Interrupt
_MAX_COMMAND_CHARACTERS = 1000


def read_command(text: str) -> Command:
    try:
        command = msgspec.json.decode(text, type=Command)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            'a text message must be like {"type": "emotion", "emotion": "happy"}, with the type '
            f"text, emotion, cue, idle, finish or interrupt: {str(error)[:200]}"
        ) from None
    if len(text) > _MAX_COMMAND_CHARACTERS and not isinstance(command, Text):
        raise InputError(f"a command has at most {_MAX_COMMAND_CHARACTERS} characters")
    return command


def encoded(samples: Samples, encoding: str) -> bytes:
    scaled = samples if encoding == "float32" else np.round(32767 * samples.clip(-1, 1))
    return scaled.astype(np.dtype(encoding).newbyteorder("<")).tobytes()


def words(timed: Iterable[Word]) -> list[dict[str, Any]]:
    return [{"word": word, "start": round(a, 3), "end": round(b, 3)} for word, a, b in timed]


def curves(frames: Any, with_presets: bool, with_visemes: bool) -> dict[str, Any]:
    """Returns the frames of a `Chunk` or an `Animation` as the fields of a JSON message."""
    fields = {"frames": frames.weights, "head": frames.head}
    if with_presets:
        fields["presets"] = presets.from_weights(frames.weights)
    if with_visemes:
        fields["visemes"] = oculus.from_weights(frames.weights)
    return {"times": frames.times.tolist()} | {
        name: rows.astype(np.float64).round(4).tolist()
        for name, rows in fields.items()
        if rows is not None
    }
