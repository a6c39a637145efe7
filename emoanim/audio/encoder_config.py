"""Which pretrained encoder a model uses. Reading this needs no JAX."""

from typing import Any, Literal, NamedTuple

from emoanim.schema import Struct


class _Size(NamedTuple):
    width: int
    layers: int
    revision: str = "main"


_SIZES = {
    "tiny": _Size(384, 4, "169d4a4341b33bc18d8881c4b69c2e104e1cc0af"),
    "base": _Size(512, 6, "e37978b90ca9030d5170a5c07aadb050351a65bb"),
    "small": _Size(768, 12, "973afd24965f72e36ca33b3055d56a652f456b4d"),
    "medium": _Size(1024, 24),
    "large-v2": _Size(1280, 32),
}


class EncoderConfig(Struct, frozen=True):
    """A Whisper encoder, and the layer whose output is used, counted from 1."""

    size: Literal["tiny", "base", "small", "medium", "large-v2"] = "small"
    layer: int = 5

    def __post_init__(self) -> None:
        if not 1 <= self.layer <= (most := _SIZES[self.size].layers):
            raise ValueError(f"layer must be from 1 to {most} for whisper-{self.size}")

    @property
    def width(self) -> int:
        return _SIZES[self.size].width

    @property
    def repository(self) -> str:
        return f"openai/whisper-{self.size}"

    @property
    def revision(self) -> str:
        return _SIZES[self.size].revision


class CustomEncoder(Struct, frozen=True):
    """A user's own `Encoder`: the import path of its class, and the arguments to make it with."""

    source: str
    options: dict[str, Any] = {}  # noqa: RUF012


AnyEncoder = EncoderConfig | CustomEncoder
DEFAULT_ENCODER = EncoderConfig("tiny", 3)
