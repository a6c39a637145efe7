"""Facial animation from speech and a timeline of emotions."""

import importlib
from typing import TYPE_CHECKING, Any

from emoanim.errors import InputError, InputWarning

__all__ = [
    "Animation",
    "Animator",
    "Chunk",
    "InputError",
    "InputWarning",
    "Span",
    "Speech",
    "Stream",
    "Style",
    "Voice",
    "animate",
    "load",
]
__version__ = "0.1.0"

if TYPE_CHECKING:
    from emoanim.inference.animation import Animation
    from emoanim.inference.animator import Animator, animate, load
    from emoanim.inference.performance import Chunk
    from emoanim.inference.stream import Stream
    from emoanim.inference.style import Style
    from emoanim.speech.voice import Speech, Voice
    from emoanim.timeline.spans import Span


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `--help` and Beam's workers don't wait for inference."""
    if name not in __all__:
        raise AttributeError(f"module 'emoanim' has no attribute {name!r}")
    module = "speech.voice" if name in ("Speech", "Voice") else "inference.animator"
    return getattr(importlib.import_module(f"emoanim.{module}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
