"""Typed records for what is stored or typed: configs, manifests and messages."""

import contextlib
import copy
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
        message = _with_keys(str(error), data, kind).replace("`$.", "`")
        unknown = re.search("unknown field `(.*?)`", message)
        hint = suggestion(unknown[1], _fields(kind)) if unknown else ""
        if place := re.search(r"(\w+)`$", message):
            wanted = _fields(kind).get(place[1])
            hint += (
                f" It takes {', '.join(get_args(wanted))}." if get_origin(wanted) is Literal else ""
            )
        if re.match(r"Expected `(float|int)\b.*got `str`", message):
            hint += " Write a number like 0.9 or 1000, with no comma or unit."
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


def _with_keys(message: str, data: Any, kind: Any) -> str:
    """Names the dictionary keys in an error's path, where msgspec writes only `[...]`."""
    if not (path := re.search(r"`\$(\S*\[\.\.\.\])", message)):
        return message
    named = message
    with contextlib.suppress(LookupError, TypeError, AttributeError, RecursionError):
        node = data = copy.deepcopy(data)
        for step in re.findall(r"\[\.\.\.\]|\w+", path[1]):
            if step == "[...]":
                # The key at fault is the one that gives the same error when it is left alone.
                for step, value in list(node.items()):
                    node.clear()
                    node[step] = value
                    if _error(data, kind) == message:
                        break
                named = named.replace("[...]", f".{str(step)[:60]}", 1)
            node = node[int(step) if isinstance(node, list) else step]
    return named


def _error(data: Any, kind: Any) -> str:
    try:
        msgspec.convert(data, kind, strict=False)
    except msgspec.ValidationError as error:
        return str(error)
    return ""


def _fields(kind: Any) -> dict[str, Any]:
    """Returns the type of each field of a struct, at any depth."""
    if not (isinstance(kind, type) and issubclass(kind, msgspec.Struct)):
        return {}
    fields = msgspec.structs.fields(kind)
    inner = {name: its for field in fields for name, its in _fields(field.type).items()}
    return inner | {field.name: field.type for field in fields}
