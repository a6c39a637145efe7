"""The container of binary FBX 7.4: a tree of named records, and the links between its objects."""

import dataclasses
import itertools
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from emoanim.errors import InputError

VERSION = 7400
TICKS_PER_SECOND = 46_186_158_000
_MAGIC = b"Kaydara FBX Binary  \0\x1a\0"
# Autodesk's reader checks that these three agree, by a cipher that it doesn't publish.
_CREATION_TIME = "1970-01-01 10:00:00:000"
_FILE_ID = bytes.fromhex("28b32aebb624ccc2bfc8b02aa92bfcf1")
_FOOTER_ID = bytes.fromhex("fabcab09d0c8d466b176fb831cf7267e")
_LAST_BYTES = bytes.fromhex("f85a8c6adef5d97eece90ce3758f290b")
_RECORD_HEADER = struct.Struct("<IIIB")
_ARRAY_CODES = {"float32": b"f", "float64": b"d", "int32": b"i", "int64": b"l"}


@dataclasses.dataclass
class Record:
    name: str
    values: Sequence[Any] = ()
    children: Sequence["Record"] = ()


def records(**values: Any) -> list[Record]:
    return [Record(name, [value]) for name, value in values.items()]


def properties(*rows: Sequence[Any]) -> Record:
    """Makes a record of properties, each a name, a type, a second type, flags and values."""
    return Record("Properties70", children=[Record("P", row) for row in rows])


class FbxWriter:
    ROOT = np.int64(0)

    def __init__(self) -> None:
        self._objects: list[Record] = []
        self._links: list[Record] = []

    def add(self, kind: str, name: str, subkind: str, *children: Record) -> np.int64:
        """Returns the object's id. `kind` is its record's name, then its class if that differs."""
        identity, (record, *others) = np.int64(1000 + len(self._objects)), kind.split()
        label = f"{name.replace(chr(0), '')}\0\1{others[0] if others else record}"
        self._objects.append(Record(record, [identity, label, subkind], children))
        return identity

    def link(self, child: np.int64, parent: np.int64, parents_property: str = "") -> None:
        tail = [parents_property] if parents_property else []
        self._links.append(Record("C", ["OP" if tail else "OO", child, parent, *tail]))

    def write(self, path: Path, settings: Record) -> None:
        kinds = itertools.groupby(sorted(record.name for record in self._objects))
        counts = [Record("ObjectType", [k], records(Count=len(list(same)))) for k, same in kinds]
        header = records(FBXHeaderVersion=1003, FBXVersion=VERSION, Creator="emoanim")
        document = Record("Document", [np.int64(1), "", "Scene"], records(RootNode=self.ROOT))
        top = [
            Record("FBXHeaderExtension", children=header),
            *records(FileId=_FILE_ID, CreationTime=_CREATION_TIME, Creator="emoanim"),
            Record("GlobalSettings", children=[*records(Version=1000), settings]),
            Record("Documents", children=[*records(Count=1), document]),
            Record("References"),
            Record("Definitions", children=records(Version=100, Count=len(self._objects)) + counts),
            Record("Objects", children=self._objects),
            Record("Connections", children=self._links),
        ]
        data = bytearray(_MAGIC + struct.pack("<I", VERSION))
        _append_all(data, top)
        data += _FOOTER_ID + bytes(4)
        data += bytes(16 - len(data) % 16) + struct.pack("<I", VERSION) + bytes(120) + _LAST_BYTES
        path.write_bytes(data)


def _append_all(data: bytearray, siblings: Sequence[Record]) -> None:
    for record in siblings:
        start, values = len(data), b"".join(map(_encoded, record.values))
        data += bytes(_RECORD_HEADER.size) + record.name.encode() + values
        # Autodesk's reader skips these objects unless they end as a record with children does.
        if record.children or not record.values or record.name.startswith("Animation"):
            _append_all(data, record.children)
        if len(data) >= 2**32:
            raise InputError("the animation is too long for FBX, whose files end at 4 GB")
        counts = len(data), len(record.values), len(values), len(record.name)
        _RECORD_HEADER.pack_into(data, start, *counts)
    data += bytes(_RECORD_HEADER.size)


def _encoded(value: Any) -> bytes:
    match value:
        case np.ndarray():
            packed = zlib.compress(value.astype(value.dtype.newbyteorder("<")).tobytes(), 1)
            header = struct.pack("<III", value.size, 1, len(packed))
            return _ARRAY_CODES[value.dtype.name] + header + packed
        case str():
            return b"S" + struct.pack("<I", len(value.encode())) + value.encode()
        case bytes():
            return b"R" + struct.pack("<I", len(value)) + value
        case np.integer():
            return b"L" + struct.pack("<q", value)
        case int():
            return b"I" + struct.pack("<i", value)
    return b"D" + struct.pack("<d", value)
