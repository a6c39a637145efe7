"""Hands each `InputWarning` to the request that caused it, and not to the log."""

import contextlib
import contextvars
import json
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from emoanim.errors import InputWarning

HEADER = "Emoanim-Warnings"
_current: contextvars.ContextVar[list[str]] = contextvars.ContextVar("notes")


def install() -> None:
    """Routes warnings by context, since `warnings.catch_warnings` would mix up the threads."""
    show = warnings.showwarning

    def divert(message: Warning | str, category: type[Warning], *rest: Any) -> None:
        if category is InputWarning:
            _current.get([]).append(str(message))
        else:
            show(message, category, *rest)

    warnings.showwarning = divert  # type: ignore[assignment]
    warnings.simplefilter("always", InputWarning)


@contextlib.contextmanager
def collected(notes: list[str]) -> Iterator[None]:
    token = _current.set(notes)
    try:
        yield
    finally:
        _current.reset(token)


def as_header(notes: Iterable[str]) -> dict[str, str]:
    """Returns the first few different notes, cut short so that they fit in a response's header."""
    shown = [note[:300] for note in dict.fromkeys(notes)][:5]
    return {HEADER: json.dumps(shown)} if shown else {}
