"""Writing GLB: the avatar's own file, or only its nodes, with the animation added."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from jaxtyping import Float

from emoanim.avatar import neck
from emoanim.avatar.avatar import Avatar
from emoanim.avatar.gltf import Gltf
from emoanim.avatar.rig import target_names
from emoanim.avatar.scene import local_matrix, turn_and_scale
from emoanim.export.frames import Frames
from emoanim.export.gltf_writer import GltfWriter
from emoanim.export.staging import Staging

_IMAGE_TYPES = {b"\x89P": "png", b"\xff\xd8": "jpeg", b"RI": "webp", b"\xabK": "ktx2"}
_NODE_KEYS = ("name", "children", "matrix", "translation", "rotation", "scale")
SPECK = 1e-4 * np.eye(3, dtype=np.float32)  # The corners of a triangle too small to see, in metres.


def write_glb(frames: Frames, path: Path, staging: Staging) -> None:
    avatar = staging.avatar
    writer = _without_meshes(avatar) if staging.no_mesh else self_contained(avatar.gltf)
    rig = avatar.rig
    writer.start_animation(frames.name, frames.times)
    controls = rig.controls(frames.values)
    for node, matrix in rig.matrices.items():
        if matrix.any():
            writer.animate(node, "weights", rig.rests[node] + controls @ matrix)
    postures = avatar.postures(frames.values, frames.head, float(frames.fps))
    turns = avatar.turns(controls, postures)
    # With no bone for the head there is no neck to bend, so all of it turns.
    roots = avatar.scene.roots if avatar.head is None and frames.head is not None else []
    turns |= dict.fromkeys(roots, neck.rotation(postures[:, :3]))
    for node, rotations in turns.items():
        _turn(writer, avatar, node, rotations, is_about_neck=node in roots)
    writer.write(path)


def self_contained(gltf: Gltf) -> GltfWriter:
    """Returns a writer that holds the avatar as one file, with its buffers and images inside."""
    writer = GltfWriter(copy.deepcopy(gltf.plain))
    offsets = [writer.add_bytes(buffer) for buffer in gltf.buffers]
    for plain, view in zip(writer.document["bufferViews"], gltf.document.buffer_views, strict=True):
        if view.buffer:
            plain |= {"buffer": 0, "byteOffset": offsets[view.buffer] + view.byte_offset}
    for index, data in gltf.linked_images.items():
        image = writer.document["images"][index]
        del image["uri"]
        kind = _IMAGE_TYPES.get(bytes(data[:2]), "png")
        image |= {"bufferView": writer.add_view(data), "mimeType": f"image/{kind}"}
    return writer


def _without_meshes(avatar: Avatar) -> GltfWriter:
    """Returns a writer that holds the avatar's nodes and skins.

    glTF animates morph targets only on a mesh, so each one that moves leaves a speck with its
    targets. Its names and primitives are kept, since programs match a clip to a model by those.
    """
    gltf, plain = avatar.gltf, avatar.gltf.plain
    nodes = [{key: node[key] for key in _NODE_KEYS if key in node} for node in plain["nodes"]]
    scenes = [{"nodes": avatar.scene.roots}]
    asset = {"version": "2.0", "generator": "emoanim"}
    writer = GltfWriter({"asset": asset, "scene": 0, "scenes": scenes, "nodes": nodes})
    corners = writer.add_accessor(SPECK, "VEC3", min=[0] * 3, max=SPECK.max(axis=0).tolist())
    skinned = {
        "JOINTS_0": writer.add_accessor(np.zeros((3, 4), np.uint8), "VEC4"),
        "WEIGHTS_0": writer.add_accessor(np.tile(np.eye(1, 4), (3, 1)), "VEC4"),
    }
    for skin in gltf.document.skins:
        kept: dict[str, Any] = {"joints": skin.joints}
        if skin.inverse_bind_matrices is not None:
            binds = gltf.floats(skin.inverse_bind_matrices, 16, None)
            kept["inverseBindMatrices"] = writer.add_accessor(binds, "MAT4")
        writer.append("skins", kept)
    for node in (node for node, matrix in avatar.rig.matrices.items() if matrix.any()):
        own, mesh = gltf.document.nodes[node], avatar.scene.meshes[node]
        primitive = {
            "attributes": {"POSITION": corners} | ({} if own.skin is None else skinned),
            "targets": [{"POSITION": corners}] * len(mesh.primitives[0].targets),
        }
        speck = {
            "name": mesh.name,
            "primitives": [primitive] * len(mesh.primitives),
            "extras": {"targetNames": target_names(gltf.document, mesh)},
        }
        nodes[node]["mesh"] = writer.append("meshes", speck)
        nodes[node] |= {} if own.skin is None else {"skin": own.skin}
    return writer


def _turn(
    writer: GltfWriter,
    avatar: Avatar,
    node: int,
    rotations: Float[np.ndarray, "frames 3 3"],
    is_about_neck: bool,
) -> None:
    """Animates a node by rotations about the world's axes, wherever its own axes point."""
    rotation = scipy.spatial.transform.Rotation
    parent, local = avatar.scene.parent_world(node), local_matrix(avatar.gltf.document.nodes[node])
    axes, above = turn_and_scale(parent)
    rest, scale = turn_and_scale(local)
    plain = writer.document["nodes"][node]
    own = rotation.from_quat(avatar.gltf.document.nodes[node].rotation)
    if plain.pop("matrix", None) is not None:  # glTF doesn't animate a node that has one.
        own = rotation.from_matrix(rest)
        parts = {"translation": local[:3, 3], "rotation": own.as_quat(), "scale": scale}
        plain |= {name: part.tolist() for name, part in parts.items()}
    turns = rotation.from_matrix(rotations).as_quat(canonical=True)
    # A mirror among the parents reverses the axis along with the sense of the turn.
    mirrors = np.sign(above)
    turns[:, :3] = turns[:, :3] @ axes * mirrors * mirrors.prod()
    turned = rotation.from_quat(turns)
    writer.animate(node, "rotation", (turned * own).as_quat())
    if is_about_neck:
        pivot = (avatar.pivot * avatar.scale + avatar.origin)[:, 0] @ axes
        writer.animate(node, "translation", pivot + turned.apply(local[:3, 3] - pivot))
