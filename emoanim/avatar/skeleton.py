"""The bones of the head, spine and arms: finding them, lowering the arms, and posing them.

A bone's role is its name in VRM. web/skeleton.js finds and poses the same bones in a browser.
"""

import itertools
import re
from collections.abc import Mapping

import numpy as np
from jaxtyping import Float, Int

from emoanim.avatar import body, neck
from emoanim.avatar.scene import Scene

_SIDES = {"left": 1, "right": -1}
_ARM = ("Shoulder", "UpperArm", "LowerArm")
_ROLES = ("spine", "chest", "neck", *(side + part for side in _SIDES for part in _ARM))
_NECK = re.compile("neck|首", re.IGNORECASE)
_UPPER_ARM = re.compile("arm(?!ature)|shldr|腕", re.IGNORECASE)
_LOWER_ARM = re.compile("(fore|lower).?arm|elbow|ひじ", re.IGNORECASE)
_ABOVE_ELBOW = re.compile(f"{_UPPER_ARM.pattern}|shoulder", re.IGNORECASE)
# Where the left upper arm and forearm point once they hang.
_HANGING = np.array([[0.2, -1, -0.03], [0.12, -1, 0.2]])
_VRM_SPLAY = 1.9  # Drawn characters have narrow shoulders and wide clothes.
_SHOULDER_DROP_DEGREES = 10  # From a T pose, which lifts the collarbones.
# An arm is in a T or an A pose if it points this far sideways, and is about this straight.
_LEAST_SIDEWAYS, _LEAST_STRAIGHT = 0.45, 0.5
_Rotations = Mapping[str, Float[np.ndarray, "*frames 3 3"]]


class Skeleton:
    """The bones that the body's motion turns, by role, with parents before their children.

    Attributes:
        nodes: Each bone's node.
        slots: For each node of the scene, which of `transforms` moves it. 0 is none.
        stance: Each bone's rotation in the world, from the file's pose to one with the arms down.
        worlds: Each node's matrix in the scene, with the arms down.
    """

    def __init__(self, scene: Scene, nodes: Mapping[str, int]) -> None:
        roles = {node: role for role, node in nodes.items()}
        self.nodes = {roles[node]: node for node in scene.worlds if node in roles}
        self.slots: Int[np.ndarray, " nodes"] = np.zeros(len(scene.worlds), np.int32)
        self._parents: dict[str, str | None] = {}
        for slot, (role, node) in enumerate(self.nodes.items(), 1):
            self._parents[role] = [None, *self.nodes][self.slots[node]]
            self.slots[scene.under(node)] = slot
        self.stance = dict.fromkeys(self.nodes, np.eye(3))
        for side in _SIDES:
            self.stance |= _lowered_arm(scene, self.nodes, side)
        places = {role: scene.place(node) for role, node in self.nodes.items()}
        moves = self.transforms(self.stance, places).values()
        standing = [np.eye(4), *(np.vstack([move, [0, 0, 0, 1]]) for move in moves)]
        self.worlds = {n: standing[self.slots[n]] @ world for n, world in scene.worlds.items()}

    @classmethod
    def of(cls, scene: Scene, head: int | None, has_body: bool) -> "Skeleton":
        if head is None:
            return cls(scene, {})
        return cls(scene, (_body_bones(scene, head) if has_body else {}) | {"head": head})

    def turns(self, postures: Float[np.ndarray, "frames 8"]) -> dict[str, np.ndarray]:
        """Returns each bone's rotations from its parent, about the axes of the resting scene."""
        angles = body.angles(postures)
        world = {role: neck.rotation(angles[role]) @ self.stance[role] for role in self.nodes}
        return {
            role: world[parent].mT @ world[role] if parent else world[role]
            for role, parent in self._parents.items()
        }

    def transforms(
        self, rotations: _Rotations, places: Mapping[str, Float[np.ndarray, "3"]]
    ) -> dict[str, Float[np.ndarray, "*frames 3 4"]]:
        """Returns the matrices that give the bones at `places` these rotations in the world."""
        found: dict[str, np.ndarray] = {}
        for role, parent in self._parents.items():
            place = found[parent] @ [*places[role], 1] if parent else places[role]
            shift = place - rotations[role] @ places[role]
            found[role] = np.concatenate([rotations[role], shift[..., None]], axis=-1)
        return found


def _body_bones(scene: Scene, head: int) -> dict[str, int]:
    """Returns the body's nodes by role: those that a VRM states, or else by names and places."""
    if "spine" in scene.human_bones:
        return {role: scene.human_bones[role] for role in _ROLES if role in scene.human_bones}

    def is_named(pattern: re.Pattern[str], node: int) -> bool:
        return node in scene.joints and bool(pattern.search(scene.name(node)))

    def run_above(node: int, pattern: re.Pattern[str]) -> list[int]:
        return list(itertools.takewhile(lambda n: is_named(pattern, n), scene.above(node)))

    found: dict[str, int] = {}
    trunk = scene.above(head)
    on_trunk = set(trunk)
    for elbow in (node for node in scene.worlds if is_named(_LOWER_ARM, node)):
        side = "left" if scene.place(elbow)[0] > scene.place(head)[0] else "right"
        parent = scene.parents.get(elbow, -1)
        if f"{side}LowerArm" not in found and is_named(_ABOVE_ELBOW, parent):
            arm = [parent, *run_above(elbow, _UPPER_ARM)][-1]
            found |= {f"{side}LowerArm": elbow, f"{side}UpperArm": arm}
            collar = [node for node in scene.above(arm) if node not in on_trunk]
            found |= {f"{side}Shoulder": collar[-1]} if collar else {}
    necks = run_above(head, _NECK)
    found |= {"neck": necks[-1]} if necks else {}
    # The topmost joint is the hips or the floor, and stays still.
    back = [node for node in trunk[len(necks) :] if node in scene.joints][:-1]
    if found and back:
        found["chest"] = back[0]
        # The spine ends where the legs branch off.
        spine = list(itertools.takewhile(lambda n: len(scene.children(n)) == 1, back[1:]))
        found |= {"spine": spine[-1]} if spine else {}
    return found


def _lowered_arm(scene: Scene, nodes: Mapping[str, int], side: str) -> dict[str, np.ndarray]:
    """Returns the rotations that let an arm hang, or none if it isn't in a T or an A pose."""
    shoulder, upper, lower = (side + part for part in _ARM)
    if upper not in nodes or lower not in nodes:
        return {}
    sign, elbow = _SIDES[side], scene.place(nodes[lower])
    arm = _unit(elbow - scene.place(nodes[upper]))
    ends = (scene.place(node) - elbow for node in scene.children(nodes[lower]))
    forearm = _unit(max(ends, key=lambda end: end @ end, default=arm))
    if not (sign * arm[0] > _LEAST_SIDEWAYS and arm @ forearm > _LEAST_STRAIGHT):
        return {}
    hanging = _HANGING * [sign * (_VRM_SPLAY if scene.human_bones else 1), 1, 1]
    found = {upper: _arc(arm, _unit(hanging[0]))}
    found[lower] = _arc(found[upper] @ forearm, _unit(hanging[1])) @ found[upper]
    if shoulder in nodes:
        drop = _SHOULDER_DROP_DEGREES * min(1 + arm[1], 1)
        found[shoulder] = neck.rotation(np.array([0.0, 0, -sign * drop]))
    return found


def _unit(vector: Float[np.ndarray, "3"]) -> Float[np.ndarray, "3"]:
    return vector / max(float(np.linalg.norm(vector)), 1e-30)


def _arc(start: Float[np.ndarray, "3"], end: Float[np.ndarray, "3"]) -> Float[np.ndarray, "3 3"]:
    """Returns the least rotation that takes one unit vector to another."""
    skew = np.outer(end, start) - np.outer(start, end)
    return np.eye(3) + skew + skew @ skew / (1 + start @ end)
