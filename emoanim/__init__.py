"""Facial animation from speech and a timeline of emotions."""

from emoanim.errors import InputError, InputWarning
from emoanim.inference.animation import Animation
from emoanim.inference.animator import Animator, animate, load
from emoanim.inference.performance import Chunk
from emoanim.inference.stream import Stream
from emoanim.inference.style import Style

__all__ = [
    "Animation",
    "Animator",
    "Chunk",
    "InputError",
    "InputWarning",
    "Stream",
    "Style",
    "animate",
    "load",
]
__version__ = "0.1.0"
