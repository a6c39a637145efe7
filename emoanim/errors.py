"""The errors and the warning that are addressed to users."""

import contextlib
import difflib
import importlib.util
from collections.abc import Iterable, Iterator


class InputError(ValueError):
    """Raised when something that the caller supplied can't be used. The message names the cause."""


class LimitError(InputError):
    """Raised when an input is larger or longer than a server allows."""


class TranscriptError(InputError):
    """A transcript can't be used, though its sound may be animated without it."""


class RunError(RuntimeError):
    """Raised when long work had to stop. The message says why, and what was kept."""


class StoreError(OSError):
    """An object store failed or refused a request, which says nothing about the object."""

    def __str__(self) -> str:
        return f"can't read {self.filename}: {self.strerror}"


class WriteError(OSError):
    """An output couldn't be written. Its `filename` is the user's, and never a scratch file's."""

    def __str__(self) -> str:
        return f"can't write {self.filename}: {self.strerror}"


class InputWarning(UserWarning):
    """Warns that something that the caller supplied was used, but perhaps not as they meant."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Returns " Did you mean 'x'?" for the nearest known word, or nothing if none is near."""
    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


@contextlib.contextmanager
def located(place: object) -> Iterator[None]:
    """Says where an `InputError` arose, such as in which file or on which line."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


@contextlib.contextmanager
def writing_to(place: object, *others: type[Exception]) -> Iterator[None]:
    """Turns an `OSError`, or `others` that a library raises in its place, into a `WriteError`."""
    kinds: tuple[type[Exception], ...] = OSError, *others
    try:
        yield
    except WriteError:
        raise
    except kinds as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())[:200]
        raise WriteError(getattr(error, "errno", None), cause, str(place)) from error


def require(extra: str, module: str) -> None:
    """Checks for an extra's module that only a later step, or another process, imports."""
    if importlib.util.find_spec(module) is None:
        with needs_extra(extra):
            raise ModuleNotFoundError(name=module)


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turns a failed import into a message that names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs the '{extra}' extra ({error.name} is not installed). "
            f'In the emoanim checkout, run: pip install ".[{extra}]"'
        ) from error
