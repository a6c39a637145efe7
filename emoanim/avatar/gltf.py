"""Reading arrays and images from a glTF file, which is untrusted.

Nothing outside its folder is read, and every size is checked before the memory is taken.
"""

import base64
import io
import struct
import urllib.parse
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from jaxtyping import Float32, Num, UInt8
from PIL import Image

from emoanim import files
from emoanim.avatar import compression
from emoanim.avatar.document import Accessor, Document, Region, Stretch, Texture
from emoanim.errors import InputError

MAX_FILE_MB, MAX_JSON_MB, MAX_DECODED_MB = 256, 64, 1500
MAX_IMAGE_SIDE = 8192
# A parsed value takes up to 200 bytes however short its text is, and copying it recurses.
MAX_JSON_VALUES, MAX_JSON_DEPTH = 1_000_000, 64
HEADER = struct.Struct("<4sII")
CHUNK_HEADER = struct.Struct("<I4s")
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_LARGEST_VALUE = 1e7
_TEXTURE_SIDE = 1024
_COMPRESSIONS = {"EXT_meshopt_compression", "KHR_meshopt_compression", "KHR_draco_mesh_compression"}
_OTHER_FILES = {
    b"Kaydara FBX": "an FBX file", b"; FBX": "an FBX file", b"BLENDER": "a Blender file",
    b"\x89PNG": "a picture", b"\xff\xd8": "a picture", b"PK": "a ZIP archive",
    b"PMX ": "an MMD model",
}  # fmt: skip
_T = TypeVar("_T")


def item(items: Sequence[_T], index: int, kind: str) -> _T:
    if not 0 <= index < len(items):
        raise InputError(f"it refers to {kind} {index}, and has only {len(items)}")
    return items[index]


class Gltf:
    """A .glb, .gltf or .vrm file. `plain` is its whole JSON, and `document` the typed part.

    Compressed geometry is decoded on reading, and both then describe a file that has none.
    """

    def __init__(self, path: Path) -> None:
        self.paths = [path]
        self._unread, self._spare = MAX_FILE_MB * 10**6, MAX_DECODED_MB * 10**6
        text, embedded = _chunks(self._read(path))
        if len(text) > MAX_JSON_MB * 10**6:
            raise InputError(f"its JSON is larger than the limit of {MAX_JSON_MB} MB")
        # Every value but the first follows one of these. Those inside strings only add a few.
        if sum(map(bytes(text).count, b"[{,")) > MAX_JSON_VALUES:
            raise InputError(f"its JSON holds more than the limit of {MAX_JSON_VALUES:,} values")
        try:
            self.plain: dict[str, Any] = msgspec.json.decode(str(text, "utf-8-sig"))
            self.document = msgspec.convert(self.plain, Document, strict=False)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise InputError(f"it is not a valid glTF 2, GLB or VRM file: {error}") from None
        _check_depth(self.plain)
        self.buffers = []
        for buffer in self.document.buffers:
            if any(extension.fallback for extension in buffer.extensions.values()):
                self.buffers.append(embedded[:0])  # It only stands for what meshopt decodes to.
            else:
                self.buffers.append(embedded if buffer.uri is None else self._fetch(buffer.uri))
        self.spend(sum(map(len, self.buffers)))
        self.was_compressed = not _COMPRESSIONS.isdisjoint(
            self.document.extensions_used + self.document.extensions_required
        )
        if self.was_compressed:
            self._decompress()
        self.linked_images = {
            index: self._fetch(image.uri)
            for index, image in enumerate(self.document.images)
            if image.uri is not None
        }
        for index in range(len(self.document.buffer_views)):
            self._view(index)

    @property
    def has_ktx2(self) -> bool:
        """Whether any texture has only a KTX2 image, which isn't decoded and reads as white."""
        return any(_is_only_ktx2(texture) for texture in self.document.textures)

    def spend(self, size: int) -> None:
        """Counts bytes against the memory limit, since a small file can reuse one array often."""
        self._spare -= size + 10_000
        if self._spare < 0:
            raise InputError(f"it would take more memory than the limit of {MAX_DECODED_MB} MB")

    def floats(self, index: int, width: int, count: int | None) -> Float32[np.ndarray, "_count _"]:
        """Reads the first `width` columns of an accessor, which must have `count` rows."""
        accessor, values = self._dense(index, width, count)
        with np.errstate(invalid="ignore"):
            result = values[:, :width].astype(np.float32)
        if accessor.normalized and values.dtype.kind != "f":
            return np.maximum(result / np.iinfo(values.dtype).max, -1)
        if not np.abs(result).max(initial=0) < _LARGEST_VALUE:
            raise InputError(f"accessor {index} holds a number that is huge or isn't finite")
        return result

    def indices(self, index: int, width: int, count: int | None, below: int) -> np.ndarray:
        values = self._dense(index, width, count)[1][:, :width]
        if values.dtype.kind != "u" or values.max(initial=0) >= below:
            raise InputError(f"accessor {index} must hold whole numbers under {below}")
        return values.astype(np.int32)

    def texture(self, index: int) -> UInt8[np.ndarray, "height width 4"]:
        """Reads a texture as sRGB with straight alpha, no larger than a portrait can show."""
        texture = item(self.document.textures, index, "texture")
        if _is_only_ktx2(texture):
            return np.full((1, 1, 4), 255, np.uint8)
        source = texture.extensions.webp.source if texture.source is None else texture.source
        if source is None:
            raise InputError(f"texture {index} has no PNG, JPEG or WebP image")
        view = item(self.document.images, source, "image").buffer_view
        data = self.linked_images.get(source, b"") if view is None else self._view(view)
        try:
            with warnings.catch_warnings(action="ignore"):
                image = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "WEBP"))
            if max(image.size) > MAX_IMAGE_SIDE:
                raise ValueError(f"a side is longer than the limit of {MAX_IMAGE_SIDE} pixels")
            self.spend(4 * image.width * image.height)
            factors = [-(-side // _TEXTURE_SIDE) for side in image.size]
            # Band by band, or Pillow would blacken the colours under an alpha that goes unused.
            bands = [
                band.reduce((factors[0], factors[1])) for band in image.convert("RGBA").split()
            ]
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            reason = "it is no PNG, JPEG or WebP" if "BytesIO" in str(error) else error
            raise InputError(f"can't read image {source}: {reason}") from None
        return np.stack([np.asarray(band) for band in bands], axis=-1)

    def _decompress(self) -> None:
        for decode in self._decode_meshopt, self._decode_draco:
            decode()
            self.document = msgspec.convert(self.plain, Document, strict=False)
        for key in "extensionsUsed", "extensionsRequired":
            if kept := [name for name in self.plain.pop(key, []) if name not in _COMPRESSIONS]:
                self.plain[key] = kept

    def _decode_meshopt(self) -> None:
        views = zip(self.document.buffer_views, self.plain.get("bufferViews", []), strict=True)
        for view, plain in views:
            if stated := view.extensions.khr or view.extensions.ext:
                self.spend(2 * stated.count * stated.byte_stride)
                data = compression.decode_meshopt(self._region(stated, "meshopt's data"), stated)
                plain |= self._added(data)
                _drop_compression(plain)

    def _decode_draco(self) -> None:
        compressed = [
            (primitive, draco, self.plain["meshes"][number]["primitives"][place])
            for number, mesh in enumerate(self.document.meshes)
            for place, primitive in enumerate(mesh.primitives)
            if (draco := primitive.extensions.draco)
        ]
        if not compressed:
            return
        streams = [self._view(draco.buffer_view) for _, draco, _ in compressed]
        self.spend(3 * sum(map(len, streams)))
        arrays = compression.decode_draco(streams, self._spare // 2)
        for number, (primitive, draco, plain) in enumerate(compressed):
            parts = [
                (primitive.attributes.get(name), key) for name, key in draco.attributes.items()
            ]
            for index, key in [*parts, (primitive.indices, compression.INDICES)]:
                if index is not None:
                    self._fill(index, arrays.get(f"{number}/{key}"), key != compression.INDICES)
            _drop_compression(plain)

    def _fill(self, index: int, values: np.ndarray | None, is_of_vertices: bool) -> None:
        """Gives an accessor the values that were decoded for it."""
        accessor = item(self.document.accessors, index, "accessor")
        if values is None or values.shape != (accessor.count, WIDTHS.get(accessor.type)):
            raise InputError(f"its Draco data doesn't match accessor {index}")
        self.spend(8 * values.size)
        with np.errstate(invalid="ignore"):
            rows = values.astype(_COMPONENT_TYPES[accessor.component_type]).view(np.uint8)
        if is_of_vertices:  # glTF starts each vertex at a multiple of four bytes.
            rows = np.pad(rows, [(0, 0), (0, -rows.shape[1] % 4)])
        stride = {"byteStride": rows.shape[1]} if is_of_vertices else {}
        views = self.plain["bufferViews"]
        self.plain["accessors"][index] |= {"bufferView": len(views), "byteOffset": 0}
        views.append(self._added(memoryview(rows.tobytes())) | stride)

    def _added(self, data: memoryview) -> dict[str, int]:
        """Makes a buffer of `data`, and returns the fields of a view of it."""
        self.plain["buffers"].append({"byteLength": len(data)})
        self.buffers.append(data)
        return {"buffer": len(self.buffers) - 1, "byteOffset": 0, "byteLength": len(data)}

    def _read(self, path: Path) -> memoryview:
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        self._unread -= path.stat().st_size
        if self._unread < 0:
            raise InputError(f"its files are larger than the limit of {MAX_FILE_MB} MB")
        return memoryview(files.read_bytes(path))

    def _fetch(self, uri: str) -> memoryview:
        folder = self.paths[0].parent.resolve()
        try:
            if uri.startswith("data:"):
                return memoryview(base64.b64decode(uri.partition(",")[2]))
            name = urllib.parse.unquote(uri).replace("\\", "/")
            # Resolved, so that a link can't lead out either.
            if ":" in name or not (path := (folder / name).resolve()).is_relative_to(folder):
                raise ValueError("only files in the avatar's own folder are read")
            self.paths.append(path)
            return self._read(path)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"can't read {uri[:60]!r}: {error}") from None

    def _view(self, index: int) -> memoryview:
        view = item(self.document.buffer_views, index, "buffer view")
        return self._region(view, f"buffer view {index}")

    def _region(self, view: Region, name: str) -> memoryview:
        data = item(self.buffers, view.buffer, "buffer")[view.byte_offset :][: view.byte_length]
        if len(data) < view.byte_length:
            raise InputError(f"{name} runs past the end of its buffer")
        return data

    def _dense(
        self, index: int, least_width: int, count: int | None
    ) -> tuple[Accessor, np.ndarray]:
        accessor = item(self.document.accessors, index, "accessor")
        dtype, width = _COMPONENT_TYPES[accessor.component_type], WIDTHS.get(accessor.type, 0)
        if width < least_width or count not in (None, accessor.count):
            raise InputError(f"accessor {index} has the wrong type or count for its use")
        sparse = accessor.sparse
        self.spend(4 * width * (accessor.count + (sparse.count if sparse else 0)))
        values = np.zeros((accessor.count, width), dtype)
        if accessor.buffer_view is not None:
            stretch = Stretch(accessor.buffer_view, accessor.byte_offset)
            values[:] = self._rows(stretch, dtype, accessor.count, width)
        if sparse:
            index_type = _COMPONENT_TYPES[sparse.indices.component_type]
            rows = self._rows(sparse.indices, index_type, sparse.count, 1)[:, 0]
            if rows.max(initial=0) >= accessor.count:
                raise InputError(f"accessor {index} has a sparse index past its end")
            values[rows] = self._rows(sparse.values, dtype, sparse.count, width)
        return accessor, values

    def _rows(
        self, stretch: Stretch, dtype: str, count: int, width: int
    ) -> Num[np.ndarray, "count width"]:
        data, size = self._view(stretch.buffer_view), np.dtype(dtype).itemsize
        stride = self.document.buffer_views[stretch.buffer_view].byte_stride or width * size
        if not count or stretch.byte_offset + (count - 1) * stride + width * size > len(data):
            raise InputError(
                f"an accessor is empty, or runs past buffer view {stretch.buffer_view}"
            )
        return np.ndarray((count, width), dtype, data, stretch.byte_offset, (stride, size))


def _is_only_ktx2(texture: Texture) -> bool:
    others = texture.source, texture.extensions.webp.source
    return others == (None, None) and texture.extensions.ktx2.source is not None


def _drop_compression(plain: dict[str, Any]) -> None:
    if kept := {k: v for k, v in plain.pop("extensions").items() if k not in _COMPRESSIONS}:
        plain["extensions"] = kept


def _check_depth(plain: dict[str, Any]) -> None:
    level: list[Any] = [plain]
    for _ in range(MAX_JSON_DEPTH):
        members = (parent.values() if isinstance(parent, dict) else parent for parent in level)
        level = [value for values in members for value in values if isinstance(value, dict | list)]
    if level:
        raise InputError(f"its JSON is nested deeper than the limit of {MAX_JSON_DEPTH}")


def _chunks(data: memoryview) -> tuple[memoryview, memoryview]:
    """Splits a file into its JSON and the buffer that a binary file embeds."""
    if data[:4] != b"glTF":
        if (head := bytes(data[:1000]).lstrip(b"\xef\xbb\xbf \t\r\n"))[:1] != b"{":
            kind = next((name for mark, name in _OTHER_FILES.items() if head.startswith(mark)), "")
            raise InputError(
                f"it is {f'{kind}, and ' if kind else ''}not a valid glTF 2, GLB or VRM file. "
                "Export the character as .glb with its blendshapes, for example from Blender."
            )
        return data, data[:0]
    start = HEADER.size + CHUNK_HEADER.size
    if len(data) < start or HEADER.unpack_from(data)[2] > len(data):
        raise InputError("it is truncated")
    end = start + CHUNK_HEADER.unpack_from(data, HEADER.size)[0]
    return data[start:end], data[end + CHUNK_HEADER.size :]
