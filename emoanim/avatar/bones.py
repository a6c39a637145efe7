"""Eye and jaw bones, which are turned where no blendshape moves the eyes or the jaw."""

import dataclasses
import re
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float

from emoanim.avatar import names, neck
from emoanim.avatar.document import Document
from emoanim.avatar.meshes import Mesh
from emoanim.avatar.scene import Scene
from emoanim.face import eyes, presets

_PATTERNS = {
    "jaw": r"jaw(root)?$",
    "leftEye": r"(left|(?<![a-z])l)[ _.]?(face)?eye$|eye[ _.]?(left|l)$",
    "rightEye": r"(right|(?<![a-z])r)[ _.]?(face)?eye$|eye[ _.]?(right|r)$",
}
_JAW_DEGREES = 20
_LEAST_SHARE = 0.25  # A shape that moves a bone's part this much of the way does the bone's work.


@dataclasses.dataclass(frozen=True, eq=False)
class Bone:
    """An eye or jaw bone, with the yaw, pitch and roll that each control gives it in world axes."""

    node: int
    turns: Float[np.ndarray, "controls 3"]

    @property
    def is_jaw(self) -> bool:
        return bool(self.turns[names.INDEX["jawOpen"]].any())


def find(document: Document, scene: Scene, named: dict[str, str | None]) -> list[Bone]:
    """Finds the bones that could be driven. `named` is a mapping's choice, where None means off."""
    vrm0, vrm1 = document.extensions.vrm0, document.extensions.vrm1
    look: float = eyes.FULL_LOOK_DEGREES
    # A drawn eye is nearly flat, so its file says how far it may turn.
    if vrm1:
        look = min(abs(vrm1.look_at.range_map_horizontal_outer.output_scale), look)
    elif vrm0:
        look = min(abs(vrm0.first_person.look_at_horizontal_outer.y_range), look)
    found = []
    for role, pattern in _PATTERNS.items():
        if named.get(role, "") is None:
            continue
        node = scene.bone(role, named.get(role), re.compile(pattern, re.IGNORECASE))
        if node is not None:
            turns = np.zeros((len(names.CONTROLS), 3))
            for control, angles in _turns(role, look).items():
                turns[names.INDEX[control], :2] = angles
            found.append(Bone(node, turns))
    return found


def _turns(role: str, look: float) -> dict[str, tuple[float, float]]:
    if role == "jaw":
        return {"jawOpen": (0, _JAW_DEGREES)}
    side, out = ("Left", look) if role == "leftEye" else ("Right", -look)
    ways = {"Out": (out, 0.0), "In": (-out, 0.0), "Down": (0.0, look), "Up": (0.0, -look)}
    return {f"eyeLook{way}{side}": angles for way, angles in ways.items()}


def drive(bones: Sequence[Bone], meshes: Sequence[Mesh], scene: Scene) -> Iterator[Bone]:
    """Yields the bones that are needed, and adds their movement to the meshes' morphs."""
    for bone in bones:
        moved = [mesh for mesh in meshes if mesh.shares[bone.node].any()]
        pivot = scene.worlds[bone.node][:3, 3:]
        controls = [names.CONTROLS[row] for row in np.flatnonzero(bone.turns.any(axis=1))]
        morphs = [{name: _morph(mesh, bone, name, pivot) for name in controls} for mesh in moved]
        own = sum(_reach(m, bone, ours[controls[0]]) for m, ours in zip(moved, morphs, strict=True))
        # The bone that a file calls its jaw is often wrong, so vowel shapes take priority.
        others = (presets.VOWELS[0],) if bone.is_jaw else presets.LOOKS
        shaped = sum(
            _reach(mesh, bone, mesh.morphs[name])
            for mesh in moved
            for name in mesh.morphs.keys() & {controls[0], *others}
        )
        has_vowels = any(presets.VOWELS[0] in mesh.morphs.keys() & others for mesh in meshes)
        if shaped < _LEAST_SHARE * own and not has_vowels:
            for mesh, ours in zip(moved, morphs, strict=True):
                mesh.morphs.update({n: mesh.morphs.get(n, 0) + ours[n] for n in controls})
            yield bone


def _morph(mesh: Mesh, bone: Bone, control: str, pivot: Float[np.ndarray, "3 1"]) -> np.ndarray:
    change = neck.rotation(bone.turns[names.INDEX[control]]) - np.eye(3)
    deltas = np.vstack([change @ (mesh.rest[:3] - pivot), change @ mesh.rest[3:]])
    return (deltas * mesh.shares[bone.node]).astype(np.float32)


def _reach(mesh: Mesh, bone: Bone, deltas: np.ndarray) -> float:
    return float(np.linalg.norm(deltas[:3], axis=0) @ mesh.shares[bone.node])
