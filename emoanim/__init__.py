"""Facial animation from speech and a timeline of emotions."""

from emoanim.errors import InputError, InputWarning
from emoanim.inference.animation import Animation
from emoanim.inference.animator import Animator, animate, load

__all__ = ["Animation", "Animator", "InputError", "InputWarning", "animate", "load"]
__version__ = "0.1.0"
