"""Typed records for what is stored or typed: configs, manifests and messages."""

import contextlib
import functools
import operator
import re
from collections.abc import Callable
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

from emoanim.errors import InputError, suggestion

_T = TypeVar("_T")


class Struct(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An immutable record in which an unknown key is an error."""


def convert(data: Any, kind: type[_T], source: object) -> _T:
    """Checks plain `data` against `kind`. Errors name `source` and the key."""
    try:
        return msgspec.convert(data, kind, strict=False)
    except msgspec.ValidationError as error:
        message = str(error).replace("`$.", "`")
        message = message.replace("[...]", _bad_key(data, kind, message), 1)
        unknown = re.search("unknown field `(.*?)`", message)
        hint = suggestion(unknown[1], _fields(kind)) if unknown else ""
        if place := re.search(r"(\w+)`$", message):
            wanted = _fields(kind).get(place[1])
            hint += (
                f" It takes {', '.join(get_args(wanted))}." if get_origin(wanted) is Literal else ""
            )
        raise InputError(f"{source}: {message}.{hint}") from None


def check_version(data: Any, supported: int, source: object) -> None:
    version = data.get("version", 1) if isinstance(data, dict) else 1
    if isinstance(version, int) and version > supported:
        raise InputError(
            f"{source} has format version {version}, and this release reads up to {supported}. "
            "Upgrade emoanim."
        )


def parse_json(
    data: bytes | str,
    kind: type[_T],
    supported_version: int,
    source: object,
    migrate: Callable[[Any], Any] = lambda plain: plain,
) -> _T:
    """Reads a stored record. `migrate` brings an earlier version's contents up to date."""
    try:
        plain = msgspec.json.decode(data)
    except msgspec.DecodeError as error:
        raise InputError(f"{source} is damaged: {error}") from None
    check_version(plain, supported_version, source)
    with contextlib.suppress(LookupError, TypeError, AttributeError):  # `convert` names the fault.
        plain = migrate(plain)
    return convert(plain, kind, source)


def to_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def _bad_key(data: Any, kind: Any, message: str) -> str:
    """Finds the dictionary key that an error is about, since msgspec writes only `[...]`."""
    if not (place := re.search(r"`([\w.]+)\[\.\.\.\]", message)):
        return "[...]"
    names, wanted = place[1].split("."), _fields(kind)
    with contextlib.suppress(LookupError, TypeError):
        for key, value in functools.reduce(operator.getitem, names, data).items():
            try:
                msgspec.convert({key: value}, wanted[names[-1]], strict=False)
            except msgspec.ValidationError:
                return f".{str(key)[:60]}"
    return "[...]"


def _fields(kind: Any) -> dict[str, Any]:
    """Returns the type of each field of a struct, at any depth."""
    if not (isinstance(kind, type) and issubclass(kind, msgspec.Struct)):
        return {}
    fields = msgspec.structs.fields(kind)
    inner = {name: its for field in fields for name, its in _fields(field.type).items()}
    return inner | {field.name: field.type for field in fields}
