"""Adding buffers and an animation to a glTF document, and writing it as one binary file."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from jaxtyping import Float

from emoanim.avatar.gltf import CHUNK_HEADER, HEADER
from emoanim.errors import InputError

_FLOAT, _BYTE = 5126, 5121
_TYPES = {"weights": "SCALAR", "translation": "VEC3", "rotation": "VEC4"}


class GltfWriter:
    """Changes `document` in place."""

    def __init__(self, document: dict[str, Any]) -> None:
        self.document = document
        self._binary = bytearray()
        self._animation: dict[str, Any] = {}
        self._times = 0

    def add_bytes(self, data: bytes | memoryview) -> int:
        """Returns their offset in the file's one buffer."""
        offset = len(self._binary)
        self._binary += data
        self._binary += bytes(-len(data) % 4)
        return offset

    def add_view(self, data: bytes | memoryview) -> int:
        view = {"buffer": 0, "byteOffset": self.add_bytes(data), "byteLength": len(data)}
        return self.append("bufferViews", view)

    def append(self, kind: str, entry: dict[str, Any]) -> int:
        self.document.setdefault(kind, []).append(entry)
        return len(self.document[kind]) - 1

    def start_animation(self, name: str, times: Float[np.ndarray, "frames"]) -> None:
        earlier = [animation.get("name") for animation in self.document.get("animations", [])]
        name = f"{name} {len(earlier) + 1}" if name in earlier else name
        self._animation = {"name": name, "channels": [], "samplers": []}
        self.append("animations", self._animation)
        first, last = times[[0, -1]].astype(np.float32).tolist()
        self._times = self.add_accessor(times, "SCALAR", min=[first], max=[last])

    def animate(self, node: int, path: str, values: Float[np.ndarray, "frames columns"]) -> None:
        samplers = self._animation["samplers"]
        target = {"node": node, "path": path}
        self._animation["channels"].append({"sampler": len(samplers), "target": target})
        samplers.append({"input": self._times, "output": self.add_accessor(values, _TYPES[path])})

    def write(self, path: Path) -> None:
        self.document["buffers"] = [{"byteLength": len(self._binary)}]
        text = msgspec.json.encode(self.document)
        text += b" " * (-len(text) % 4)
        size = HEADER.size + 2 * CHUNK_HEADER.size + len(text) + len(self._binary)
        if size >= 2**32:
            raise InputError("the animation is too long for glTF, whose files end at 4 GB")
        with path.open("wb") as file:
            file.write(HEADER.pack(b"glTF", 2, size) + CHUNK_HEADER.pack(len(text), b"JSON") + text)
            file.write(CHUNK_HEADER.pack(len(self._binary), b"BIN\0"))
            file.write(self._binary)

    def add_accessor(self, values: np.ndarray, kind: str, **bounds: list[float]) -> int:
        is_bytes = values.dtype == np.uint8
        accessor = {
            "bufferView": self.add_view(values.astype("u1" if is_bytes else "<f4").tobytes()),
            "componentType": _BYTE if is_bytes else _FLOAT,
            "count": values.size if kind == "SCALAR" else len(values),
            "type": kind,
        }
        return self.append("accessors", accessor | bounds)
