"""Named arrays with a typed, versioned header, in one safetensors file."""

import json
from collections.abc import Mapping
from typing import TypeVar

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from emoanim import schema
from emoanim.errors import InputError

_T = TypeVar("_T")


def pack(arrays: Mapping[str, np.ndarray], header: object = None) -> bytes:
    metadata = None if header is None else {"emoanim": msgspec.json.encode(header).decode()}
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous, metadata)


def unpack(data: bytes, source: object) -> dict[str, np.ndarray]:
    try:
        return safetensors.numpy.load(data)
    except safetensors.SafetensorError as error:
        raise InputError(f"{source} is not a safetensors file, or is damaged: {error}") from None


def unpack_with_header(
    data: bytes, kind: type[_T], supported_version: int, source: object
) -> tuple[dict[str, np.ndarray], _T]:
    arrays = unpack(data, source)
    # The library reads metadata only from local paths.
    metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")]).get("__metadata__", {})
    return arrays, schema.parse_json(metadata.get("emoanim", "{}"), kind, supported_version, source)
