"""Reads arrays and images out of a binary glTF file."""

import io
import json
import struct
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Num
from PIL import Image

from emoanim.errors import InputError

_HEADER = struct.Struct("<4sII")
_CHUNK_HEADER = struct.Struct("<I4s")
_COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}


class Glb:
    """A .glb file: `document` is its JSON, and the methods decode what that points to."""

    def __init__(self, path: Path) -> None:
        data = path.read_bytes()
        json_start = _HEADER.size + _CHUNK_HEADER.size
        if len(data) < json_start or _HEADER.unpack_from(data) != (b"glTF", 2, len(data)):
            raise InputError(f"{path} is not a complete binary glTF 2 (.glb) file")
        json_end = json_start + _CHUNK_HEADER.unpack_from(data, _HEADER.size)[0]
        self.document: dict[str, Any] = json.loads(data[json_start:json_end])
        self._binary = memoryview(data)[json_end + _CHUNK_HEADER.size :]

    def accessor(self, index: int) -> Num[np.ndarray, "count width"]:
        """An accessor's values, dense, with normalised integers turned to floats."""
        accessor = self.document["accessors"][index]
        dtype = np.dtype(_COMPONENT_TYPES[accessor["componentType"]])
        count, width = accessor["count"], _WIDTHS[accessor["type"]]
        if "bufferView" in accessor:
            values = self._rows(accessor, dtype, count, width).copy()
        else:
            values = np.zeros((count, width), dtype)
        if sparse := accessor.get("sparse"):
            index_dtype = np.dtype(_COMPONENT_TYPES[sparse["indices"]["componentType"]])
            rows = self._rows(sparse["indices"], index_dtype, sparse["count"], 1)[:, 0]
            values[rows] = self._rows(sparse["values"], dtype, sparse["count"], width)
        if accessor.get("normalized"):
            return np.maximum(values.astype(np.float32) / np.iinfo(dtype).max, -1)
        return values

    def texture(self, index: int) -> Float[np.ndarray, "height width 4"]:
        """A colour texture in linear light, with premultiplied alpha so that it filters cleanly."""
        source = self.document["images"][self.document["textures"][index]["source"]]
        with Image.open(io.BytesIO(self._view(source["bufferView"]))) as image:
            encoded = np.asarray(image.convert("RGBA"))
        levels = np.linspace(0, 1, 256, dtype=np.float32)
        linear = np.where(levels < 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
        alpha = levels[encoded[..., 3:]]
        return np.concatenate([linear[encoded[..., :3]] * alpha, alpha], axis=-1)

    def _view(self, index: int) -> memoryview:
        view = self.document["bufferViews"][index]
        return self._binary[view.get("byteOffset", 0) :][: view["byteLength"]]

    def _rows(
        self, source: dict[str, Any], dtype: np.dtype, count: int, width: int
    ) -> Num[np.ndarray, "count width"]:
        view = source["bufferView"]
        stride = self.document["bufferViews"][view].get("byteStride", width * dtype.itemsize)
        offset = source.get("byteOffset", 0)
        return np.ndarray((count, width), dtype, self._view(view), offset, (stride, dtype.itemsize))
