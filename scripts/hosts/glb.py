"""Writing parts and a skeleton as a GLB, in metres, with the feet's level at 0."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from emoanim.avatar.meshes import LINEAR
from emoanim.export.gltf_writer import GltfWriter
from emoanim.face import shapes
from scripts.hosts import surface
from scripts.hosts.skeleton import Skeleton
from scripts.hosts.surface import Part

_COMPONENTS = {"u1": 5121, "<u2": 5123, "<f4": 5126}
_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}
_VERTICES, _INDICES = 34962, 34963
_LEAST_MOVE_MM = 0.12
_UNLIT, _SPECULAR = "KHR_materials_unlit", "KHR_materials_specular"


def write(path: Path, parts: Sequence[Part], skeleton: Skeleton, floor: float) -> None:
    joints = (skeleton.joints - (0, floor, 0)) / 1000
    nodes: list[dict[str, Any]] = []
    for name, parent, joint in zip(skeleton.names, skeleton.parents, joints, strict=True):
        offset = joint - joints[parent] if nodes else joint
        if nodes:
            nodes[parent].setdefault("children", []).append(len(nodes))
        nodes.append({"name": name, "translation": offset.round(6).tolist()})
    asset = {"version": "2.0", "generator": "emoanim", "copyright": "CC0 1.0"}
    writer = GltfWriter({"asset": asset, "nodes": nodes, "scene": 0})
    writer.document["extensionsUsed"] = [_UNLIT, _SPECULAR]
    binds = np.tile(np.eye(4), (len(joints), 1, 1))
    binds[:, 3, :3] = -joints
    skin = {"inverseBindMatrices": _accessor(writer, binds.reshape(-1, 16), "<f4")}
    writer.append("skins", skin | {"joints": list(range(len(joints))), "skeleton": 0})
    roots = [0]
    for part in parts:
        mesh = writer.append("meshes", _mesh(writer, part, floor))
        roots.append(writer.append("nodes", {"name": part.name, "mesh": mesh, "skin": 0}))
    writer.append("scenes", {"name": path.stem, "nodes": roots})
    writer.write(path)


def _mesh(writer: GltfWriter, part: Part, floor: float) -> dict[str, Any]:
    # A vertex is repeated where it has several places in the texture.
    uvs = np.zeros((*part.quads.shape, 2)) if part.uvs is None else part.uvs
    keys = np.c_[part.quads.ravel(), uvs.reshape(-1, 2).round(6)]
    unique, corners = np.unique(keys, axis=0, return_inverse=True)
    kept, triangles = unique[:, 0].astype(int), surface.triangles(corners.reshape(-1, 4))

    bones = np.argsort(-part.weights[kept], axis=1)[:, :4]
    shares = np.take_along_axis(part.weights[kept], bones, axis=1)
    shares = np.floor(255 * shares / shares.sum(axis=1, keepdims=True))
    shares[:, 0] += 255 - shares.sum(axis=1)
    colours = np.broadcast_to(part.colours, part.points.shape)[kept].clip(0, 1)
    colours = np.rint(65535 * np.c_[colours, np.ones(len(kept))])
    normals, positions = part.normals, (part.points[kept] - (0, floor, 0)) / 1000
    attributes = {
        "POSITION": _accessor(writer, positions, "<f4", _VERTICES, **_bounds(positions)),
        "NORMAL": _accessor(writer, normals[kept], "<f4", _VERTICES),
        "COLOR_0": _accessor(writer, colours, "<u2", _VERTICES, normalized=True),
        "JOINTS_0": _accessor(writer, bones * (shares > 0), "u1", _VERTICES),
        "WEIGHTS_0": _accessor(writer, shares, "u1", _VERTICES, normalized=True),
    }
    if part.uvs is not None:
        attributes["TEXCOORD_0"] = _accessor(writer, unique[:, 1:], "<f4", _VERTICES)
    primitive = {
        "attributes": attributes,
        "indices": _accessor(writer, triangles.reshape(-1, 1), "<u2", _INDICES),
        "material": writer.append("materials", _material(writer, part)),
    }

    targets = {}
    for name in filter(part.shapes.__contains__, shapes.NAMES):
        moves = part.shapes[name]
        moved = np.flatnonzero(np.linalg.norm(moves[kept], axis=1) > _LEAST_MOVE_MM)
        if len(moved):
            turns = surface.normals(part.points + moves, part.quads) - normals
            turned = moved[np.linalg.norm(turns[kept[moved]], axis=1) > 0.02]
            moves = moves[kept] / 1000
            bounds = _bounds(moves * np.isin(np.arange(len(kept)), moved)[:, None])
            targets[name] = {
                "POSITION": _sparse(writer, moves, moved, **bounds),
                "NORMAL": _sparse(writer, turns[kept], turned if len(turned) else moved[:1]),
            }
    if not targets:
        return {"name": part.name, "primitives": [primitive]}
    primitives = [primitive | {"targets": list(targets.values())}]
    return {"name": part.name, "primitives": primitives, "extras": {"targetNames": list(targets)}}


def _bounds(vectors: np.ndarray) -> dict[str, list[float]]:
    stored = vectors.astype(np.float32)
    return {"min": stored.min(axis=0).tolist(), "max": stored.max(axis=0).tolist()}


def _accessor(
    writer: GltfWriter, rows: np.ndarray, dtype: str, target: int | None = None, **more: Any
) -> int:
    view = writer.add_view(rows.astype(dtype).tobytes())
    if target:
        writer.document["bufferViews"][view]["target"] = target
    layout = {
        "componentType": _COMPONENTS[dtype],
        "count": len(rows),
        "type": _TYPES[rows.shape[1]],
    }
    return writer.append("accessors", {"bufferView": view} | layout | more)


def _sparse(writer: GltfWriter, vectors: np.ndarray, rows: np.ndarray, **more: Any) -> int:
    indices = writer.add_view(rows.astype("<u2").tobytes())
    sparse = {
        "count": len(rows),
        "indices": {"bufferView": indices, "componentType": _COMPONENTS["<u2"]},
        "values": {"bufferView": writer.add_view(vectors[rows].astype("<f4").tobytes())},
    }
    layout = {"componentType": _COMPONENTS["<f4"], "count": len(vectors), "type": "VEC3"}
    return writer.append("accessors", layout | {"sparse": sparse} | more)


def _material(writer: GltfWriter, part: Part) -> dict[str, Any]:
    finish: dict[str, Any] = {"metallicFactor": 0, "roughnessFactor": part.roughness}
    if part.texture is not None:
        levels = np.interp(part.texture, LINEAR, np.arange(256))
        levels[..., 3:] = 255 * part.texture[..., 3:].clip(0, 1)
        image, encoded = Image.fromarray(levels.round().astype(np.uint8)), io.BytesIO()
        kind = "jpeg" if image.mode == "RGB" else "png"
        image.save(encoded, kind, quality=93, subsampling=0)
        entry = {"bufferView": writer.add_view(encoded.getvalue()), "mimeType": f"image/{kind}"}
        source = writer.append("images", entry | {"name": part.name})
        finish["baseColorTexture"] = {"index": writer.append("textures", {"source": source})}
    material = {"name": part.name, "pbrMetallicRoughness": finish, "alphaMode": part.alpha_mode}
    if part.alpha_mode == "BLEND":  # The eyes' films and the lashes are too thin to take light.
        material["extensions"] = {_UNLIT: {}}
    elif part.name == "hair":  # Its sheen is painted, and a viewer's own would turn it grey.
        material["extensions"] = {_SPECULAR: {"specularFactor": 0.15}}
    return material | {"doubleSided": part.is_double_sided}
