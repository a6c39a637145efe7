"""Writing GLB: the avatar's own file, with the animation added."""

import copy
from pathlib import Path

import numpy as np
import scipy
from jaxtyping import Float

from emoanim.avatar import neck
from emoanim.avatar.avatar import Avatar
from emoanim.avatar.gltf import Gltf
from emoanim.avatar.scene import local_matrix, turn_and_scale
from emoanim.export.frames import Frames
from emoanim.export.gltf_writer import GltfWriter
from emoanim.export.staging import Staging

_IMAGE_TYPES = {b"\x89P": "png", b"\xff\xd8": "jpeg", b"RI": "webp", b"\xabK": "ktx2"}


def write_glb(frames: Frames, path: Path, staging: Staging) -> None:
    avatar = staging.avatar
    writer, rig = self_contained(avatar.gltf), avatar.rig
    writer.start_animation(frames.times)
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
