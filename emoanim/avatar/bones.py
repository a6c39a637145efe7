"""Eye and jaw bones, which are turned where no blendshape moves the eyes or the jaw."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float, Float32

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
_DRAWN_EYE_DEGREES = 12
# A shape that moves a bone's part this much of the way does the bone's work. An eye's bar is low,
# since a drawn iris slides only a little, and shapes that move just the lids don't touch it.
_LEAST_JAW_SHARE, _LEAST_EYE_SHARE = 0.25, 0.03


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
        nodes, pivot = scene.under(bone.node), scene.place(bone.node)[:, None]
        moved = [(mesh, share) for mesh in meshes if (share := mesh.share(nodes)).any()]
        if not bone.is_jaw and _is_flat(moved, pivot):
            bone = Bone(bone.node, bone.turns.clip(-_DRAWN_EYE_DEGREES, _DRAWN_EYE_DEGREES))
        controls = [names.CONTROLS[row] for row in np.flatnonzero(bone.turns.any(axis=1))]
        own = sum(_reach(_morph(m, share, bone, controls[0], pivot), share) for m, share in moved)
        # The bone that a file calls its jaw is often wrong, so vowel shapes take priority.
        others = (presets.VOWELS[0],) if bone.is_jaw else presets.LOOKS
        shaped = sum(
            _reach(mesh.morphs[name], share)
            for mesh, share in moved
            for name in mesh.morphs.keys() & {controls[0], *others}
        )
        has_vowels = any(presets.VOWELS[0] in mesh.morphs.keys() & others for mesh in meshes)
        least = _LEAST_JAW_SHARE if bone.is_jaw else _LEAST_EYE_SHARE
        if shaped < least * own and not has_vowels:
            for (mesh, share), name in itertools.product(moved, controls):
                ours = _morph(mesh, share, bone, name, pivot)
                mesh.morphs[name] = mesh.morphs.get(name, 0) + ours
            yield bone


def _is_flat(moved: Sequence[tuple[Mesh, np.ndarray]], pivot: Float[np.ndarray, "3 1"]) -> bool:
    """Tells a drawn iris, which lies far in front of its bone, from a ball around the bone."""
    offsets = [(mesh.rest[:3] - pivot) * share for mesh, share in moved]
    lengths = sum(np.linalg.norm(one, axis=0).sum() for one in offsets)
    return bool(np.linalg.norm(sum(one.sum(axis=1) for one in offsets)) > 0.9 * lengths)


def _morph(
    mesh: Mesh, share: np.ndarray, bone: Bone, control: str, pivot: Float[np.ndarray, "3 1"]
) -> Float32[np.ndarray, "6 vertices"]:
    change = neck.rotation(bone.turns[names.INDEX[control]]) - np.eye(3)
    deltas = np.vstack([change @ (mesh.rest[:3] - pivot), change @ mesh.rest[3:]])
    return (deltas * share).astype(np.float32)


def _reach(deltas: np.ndarray, share: np.ndarray) -> float:
    return float(np.linalg.norm(deltas[:3], axis=0) @ share)
