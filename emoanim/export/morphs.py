"""Curves for an avatar's own morph targets and bones, under their own names."""

from pathlib import Path

import msgspec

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
    bones = [
        {"node": nodes[node].name, "angles": json_rows(angles)}
        for node, angles in avatar.turns(controls, frames.head).items()
    ]
    document = {
        "version": FORMAT_VERSION,
        "fps": float(frames.fps),
        "morphs": morphs,
        "bones": bones,
    }
    path.write_bytes(msgspec.json.encode(document) + b"\n")
