"""Checks the package's annotations, shapes included, while the tests run."""

from beartype import BeartypeConf, beartype

_checked = beartype(conf=BeartypeConf(is_pep484_tower=True))  # An int will do for a float.


def check_types(function):
    """A nested function would be wrapped anew on each call, which is slow and not thread-safe."""
    return function if "<locals>" in function.__qualname__ else _checked(function)
