"""What goes over a live connection as JSON. docs/serving.md describes the exchange."""

from typing import Any

import msgspec
import numpy as np

from emoanim.errors import InputError
from emoanim.face import oculus, presets


class _Command(msgspec.Struct, tag=str.lower, frozen=True, forbid_unknown_fields=True):
    pass


class Emotion(_Command, frozen=True):
    emotion: str


class Cue(_Command, frozen=True):
    cue: str


class Finish(_Command, frozen=True):
    pass


class Interrupt(_Command, frozen=True):
    pass


Command = Emotion | Cue | Finish | Interrupt
_MAX_COMMAND_CHARACTERS = 1000


def read_command(text: str) -> Command:
    if len(text) > _MAX_COMMAND_CHARACTERS:
        raise InputError(f"a command has at most {_MAX_COMMAND_CHARACTERS} characters")
    try:
        return msgspec.json.decode(text, type=Command)
    except msgspec.DecodeError as error:
        raise InputError(
            'a text message must be {"type": "emotion", "emotion": "happy"}, '
            '{"type": "cue", "cue": "nod"}, {"type": "finish"} '
            f'or {{"type": "interrupt"}}: {error}'
        ) from None


def curves(frames: Any, with_presets: bool, with_visemes: bool) -> dict[str, Any]:
    """`frames` is a `Chunk` or an `Animation`."""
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
