"""VRM animation, which plays on any VRM avatar: expressions, gaze, the head and the body."""

import itertools
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import scipy

from emoanim.avatar import names, neck
from emoanim.avatar.avatar import Avatar
from emoanim.avatar.document import Document
from emoanim.avatar.rig import Rig
from emoanim.avatar.scene import Scene
from emoanim.avatar.skeleton import Skeleton
from emoanim.export.frames import Frames
from emoanim.export.gltf_writer import GltfWriter
from emoanim.export.staging import Staging
from emoanim.face import eyes, presets

_EXTENSION = "VRMC_vrm_animation"
# The bones that VRM requires or that move, in a T pose, with their parents and offsets in metres.
_BONES: dict[str, tuple[str, tuple[float, float, float]]] = {
    "hips": ("", (0, 0.9, 0)),
    "spine": ("hips", (0, 0.1, 0)),
    "chest": ("spine", (0, 0.12, 0)),
    "neck": ("chest", (0, 0.28, 0)),
    "head": ("neck", (0, 0.1, 0)),
}
for _side, _x in ("left", 1), ("right", -1):
    _BONES |= {
        f"{_side}UpperLeg": ("hips", (0.1 * _x, 0, 0)),
        f"{_side}LowerLeg": (f"{_side}UpperLeg", (0, -0.4, 0)),
        f"{_side}Foot": (f"{_side}LowerLeg", (0, -0.4, 0)),
        f"{_side}Shoulder": ("chest", (0.03 * _x, 0.23, 0)),
        f"{_side}UpperArm": (f"{_side}Shoulder", (0.12 * _x, 0, 0)),
        f"{_side}LowerArm": (f"{_side}UpperArm", (0.27 * _x, 0, 0)),
        f"{_side}Hand": (f"{_side}LowerArm", (0.25 * _x, 0, 0)),
    }


def write_vrma(frames: Frames, path: Path, staging: Staging) -> None:
    avatar, rig = staging.avatar, staging.avatar.rig
    controls = np.clip(rig.controls(frames.values, is_for_player=True), 0, 1)
    writer = GltfWriter({"asset": {"version": "2.0", "generator": "emoanim"}, "scene": 0})
    writer.start_animation(frames.times)
    bones = _add_skeleton(writer)
    postures = avatar.postures(frames.values, frames.head, float(frames.fps))
    for role, turns in _skeleton(avatar, writer, bones).turns(postures).items():
        quaternions = scipy.spatial.transform.Rotation.from_matrix(turns).as_quat(canonical=True)
        writer.animate(bones[role]["node"], "rotation", quaternions)

    # Older UniVRM removes the expressions' nodes without renumbering, so this one comes first.
    up, down, left, right = (controls[:, names.INDEX[name]] for name in presets.LOOKS)
    gaze = eyes.FULL_LOOK_DEGREES * np.column_stack([left - right, down - up, 0 * up])
    look = writer.append("nodes", {"name": "look"})
    writer.animate(look, "rotation", neck.quaternions(gaze))

    driven = _expressions(rig)
    expressions: dict[str, dict[str, Any]] = {}
    for (kind, name), sources in driven.items():
        node = writer.append("nodes", {"name": f"expression {name}"})
        expressions.setdefault(kind, {})[name] = {"node": node}
        weight = controls[:, [names.INDEX[source] for source in sources]].mean(axis=1)
        writer.animate(node, "translation", np.outer(weight, [1, 0, 0]))

    writer.append("scenes", {"nodes": [0, *range(look, len(writer.document["nodes"]))]})
    extension = {
        "specVersion": "1.0",
        "humanoid": {"humanBones": bones},
        "expressions": expressions,
    }
    if not any(control.startswith("eyeLook") for control in itertools.chain(*driven.values())):
        extension["lookAt"] = {"node": look}
    writer.document |= {"extensionsUsed": [_EXTENSION], "extensions": {_EXTENSION: extension}}
    writer.write(path)


def _add_skeleton(writer: GltfWriter) -> dict[str, dict[str, int]]:
    bones: dict[str, dict[str, int]] = {}
    for name, (parent, place) in _BONES.items():
        bones[name] = {"node": writer.append("nodes", {"name": name, "translation": place})}
        if parent:
            above = writer.document["nodes"][bones[parent]["node"]]
            above.setdefault("children", []).append(bones[name]["node"])
    return bones


def _skeleton(avatar: Avatar, writer: GltfWriter, bones: dict[str, dict[str, int]]) -> Skeleton:
    """Returns a VRM avatar's own skeleton, which may lack some bones, or else the file's."""
    if "spine" in avatar.scene.human_bones:
        return avatar.skeleton
    vrm = {"extensions": {"VRMC_vrm": {"humanoid": {"humanBones": bones}}}}
    scene = Scene(msgspec.convert(writer.document | vrm, Document))
    return Skeleton.of(scene, bones["head"]["node"], avatar.rig.adaptation.moves_body)


def _expressions(rig: Rig) -> dict[tuple[str, str], tuple[str, ...]]:
    """Returns the controls that drive each VRM expression: either presets or ARKit's shapes."""
    if not any(shape.is_expression for shape in rig.driven):
        return {("preset", name): (name,) for name in (*presets.VOWELS, *presets.MOODS, "blink")}
    found = {}
    for shape in (shape for shape in rig.driven if shape.is_expression):
        preset = next((name for name in names.meaning(shape.name)[0] if name in presets.NAMES), "")
        if preset not in presets.LOOKS:  # VRM drives those from the gaze.
            found[("preset", preset) if preset else ("custom", shape.name)] = shape.controls
    return found
