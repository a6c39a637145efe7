"""VRM animation, which plays on any VRM avatar: expressions, gaze, the head and the body."""

import warnings
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import scipy

from emoanim.avatar import names, neck
from emoanim.avatar.avatar import Avatar
from emoanim.avatar.document import Document
from emoanim.avatar.rig import Rig, Shape
from emoanim.avatar.scene import Scene
from emoanim.avatar.skeleton import Skeleton
from emoanim.errors import InputWarning
from emoanim.export.frames import Frames
from emoanim.export.gltf_writer import GltfWriter
from emoanim.export.staging import Staging
from emoanim.face import eyes, presets

_EXTENSION = "VRMC_vrm_animation"
# The most that an expression may be, where a player would let it take over the mouth.
_MOST_BY_OVERRIDE = {"blend": 0.5, "block": 0}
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
    writer.start_animation(frames.name, frames.times)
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
    for (kind, name), shape in driven.items():
        node = writer.append("nodes", {"name": f"expression {name}"})
        expressions.setdefault(kind, {})[name] = {"node": node}
        weight = controls[:, [names.INDEX[source] for source in shape.controls]].mean(axis=1)
        most = 1 if name in presets.VOWELS else _MOST_BY_OVERRIDE.get(shape.override_mouth, 1)
        if weight.any() and not most:
            note = f"the .vrma leaves out {name!r}, whose overrideMouth would stop the lips"
            warnings.warn(note, InputWarning, stacklevel=2)
        weight = np.minimum(weight, most)
        writer.animate(node, "translation", np.outer(weight, [1, 0, 0]))

    writer.append("scenes", {"nodes": [0, *range(look, len(writer.document["nodes"]))]})
    extension = {
        "specVersion": "1.0",
        "humanoid": {"humanBones": bones},
        "expressions": expressions,
    }
    if not any(shape.controls[0].startswith("eyeLook") for shape in driven.values()):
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


def _expressions(rig: Rig) -> dict[tuple[str, str], Shape]:
    """Returns each VRM expression by its kind and name: the avatar's own, or the usual presets."""
    # Morph targets may move the avatar's mouth or lids elsewhere, and here its presets must.
    used = [control for shape in rig.expressions for control in shape.controls]
    usual = [*presets.MOODS, "relaxed"] * (not used)
    usual += presets.VOWELS * {"jawOpen", "aa"}.isdisjoint(used)
    usual += ["blink"] * (not any(name.startswith(("eyeBlink", "blink")) for name in used))
    found = {
        ("preset", name): Shape(name, (), controls=("beaming" if name == "happy" else name,))
        for name in usual
    }
    for shape in rig.expressions:
        meant = names.meaning(shape.name).controls
        preset = next((name for name in meant if name in (*presets.NAMES, "relaxed")), "")
        if preset not in presets.LOOKS:  # VRM drives those from the gaze.
            found[("preset", preset) if preset else ("custom", shape.name)] = shape
    return found
