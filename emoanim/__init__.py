"""Facial animation from speech and a timeline of emotions."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from emoanim.errors import InputError, InputWarning
from emoanim.plugins import allow_imports

__all__ = [
    "Animation",
    "Animator",
    "Chunk",
    "Idle",
    "InputError",
    "InputWarning",
    "Reply",
    "Seam",
    "Span",
    "Speech",
    "Spoken",
    "Stream",
    "Style",
    "Voice",
    "allow_imports",
    "animate",
    "batches",
    "load",
    "load_checkpoint",
    "train",
]
__version__ = "0.2.0"
_MODULES = {"Speech": "speech.voice", "Voice": "speech.voice", "Idle": "live.idle"}
_MODULES |= {"Reply": "live.reply", "Spoken": "live.reply", "Seam": "live.seam"}
_MODULES |= dict.fromkeys(("batches", "load_checkpoint", "train"), "training.research")
# ONNX Runtime reports to Microsoft as it is imported, which is before its own switch can be called.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from emoanim.inference.animation import Animation
    from emoanim.inference.animator import Animator, animate, load
    from emoanim.inference.chunk import Chunk
    from emoanim.inference.stream import Stream
    from emoanim.inference.style import Style
    from emoanim.live.idle import Idle
    from emoanim.live.reply import Reply, Spoken
    from emoanim.live.seam import Seam
    from emoanim.speech.voice import Speech, Voice
    from emoanim.timeline.spans import Span
    from emoanim.training.research import batches, load_checkpoint, train


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `--help` and Beam's workers don't wait for inference."""
    if name not in __all__:
        raise AttributeError(f"module 'emoanim' has no attribute {name!r}")
    module = _MODULES.get(name, "inference.animator")
    return getattr(importlib.import_module(f"emoanim.{module}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
