"""Hands each `InputWarning` to the request that caused it, and not to the log."""

import contextlib
import contextvars
import warnings
from collections.abc import Iterator
from typing import Any

from emoanim.errors import InputWarning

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
