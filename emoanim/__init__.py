"""Facial animation from speech and a timeline of emotions."""

__version__ = "0.1.0"
