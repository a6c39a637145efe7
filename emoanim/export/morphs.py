"""Curves for an avatar's own morph targets and bones, under their own names."""

from pathlib import Path

import msgspec
import numpy as np
import scipy
from jaxtyping import Float

from emoanim.avatar import neck
from emoanim.export.frames import Frames
from emoanim.export.staging import Staging
from emoanim.export.tables import json_rows

FORMAT_VERSION = 1


def write_json(frames: Frames, path: Path, staging: Staging) -> None:
    avatar = staging.avatar
    rig, nodes = avatar.rig, avatar.gltf.document.nodes
    controls = rig.controls(frames.values).astype(float)
    targets = {shape.binds[0][:2]: shape.name for shape in rig.shapes if not shape.is_expression}
    morphs = [
        {
            "node": nodes[node].name,
            "target": name,
            "weights": json_rows(
                rig.rests[node][target] + controls @ rig.matrices[node][:, target]
            ),
        }
        for (node, target), name in targets.items()
        if rig.matrices[node][:, target].any()
    ]
    # The body is left out, since these curves go into scenes that animate it themselves.
    turns = {bone.node: controls @ bone.turns for bone in avatar.bones}
    if frames.head is not None and avatar.head is not None:
        turns[avatar.head] = rig.head(frames.head)
    bones = [
        {"node": nodes[node].name, "angles": json_rows(_in_own_axes(angles, avatar.scene.facing))}
        for node, angles in turns.items()
    ]
    document = {
        "version": FORMAT_VERSION,
        "fps": float(frames.fps),
        "morphs": morphs,
        "bones": bones,
    }
    path.write_bytes(msgspec.json.encode(document) + b"\n")


def _in_own_axes(
    angles: Float[np.ndarray, "frames 3"], facing: Float[np.ndarray, "3 3"]
) -> Float[np.ndarray, "frames 3"]:
    turns = scipy.spatial.transform.Rotation.from_matrix(facing.T @ neck.rotation(angles) @ facing)
    return turns.as_euler("YXZ", degrees=True)
