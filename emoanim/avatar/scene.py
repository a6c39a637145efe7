"""Where each of an avatar's nodes stands, and which bone is which."""

import re

import numpy as np
import scipy
from jaxtyping import Float

from emoanim.avatar.document import Document, Node
from emoanim.avatar.gltf import item
from emoanim.errors import InputError, suggestion

_Matrix = Float[np.ndarray, "4 4"]
_LARGEST_SCALE = 1e7


class Scene:
    """The node tree, in a world that faces +Z. That is glTF's rule, and VRM 0.x is turned round.

    `facing` is the rotation that another file needs to follow that rule.
    """

    def __init__(self, document: Document, facing: Float[np.ndarray, "3 3"] | None = None) -> None:
        self._document = document
        nodes = document.nodes
        self.parents: dict[int, int] = {}
        for parent, child in ((i, c) for i, node in enumerate(nodes) for c in node.children):
            item(nodes, child, "node")
            if child in self.parents:
                raise InputError(f"node {child} has two parents")
            self.parents[child] = parent
        tops = [index for index in range(len(nodes)) if index not in self.parents]
        turn = -1 if document.extensions.vrm0 else 1
        self.facing = np.eye(3) if facing is None else facing
        self.top = np.eye(4)  # The transform above the topmost nodes.
        self.top[:3, :3] = self.facing * [turn, 1, turn]
        self.worlds: dict[int, _Matrix] = {}
        for index in self.under(*tops):
            self.worlds[index] = self.parent_world(index) @ local_matrix(nodes[index])
            if np.abs(self.worlds[index]).max() > _LARGEST_SCALE:
                raise InputError(f"node {index} is impossibly large or far away")
        if len(self.worlds) < len(nodes):
            raise InputError("some of its nodes are their own ancestors")
        shown = item(document.scenes, document.scene, "scene").nodes if document.scenes else tops
        self.roots = sorted(set(shown) & set(tops))
        self.meshes = {
            index: item(document.meshes, mesh, "mesh")
            for index in self.under(*self.roots)
            if (mesh := nodes[index].mesh) is not None
        }
        self.joints = {joint for skin in document.skins for joint in skin.joints} & {*self.worlds}
        vrm0, vrm1 = document.extensions.vrm0, document.extensions.vrm1
        bones = {bone.bone: bone for bone in vrm0.humanoid.human_bones} if vrm0 else {}
        bones |= vrm1.humanoid.human_bones if vrm1 else {}
        self.human_bones = {role: b.node for role, b in bones.items() if b.node in self.worlds}

    def name(self, node: int) -> str:
        """Returns the end of a node's name, which is short enough to search by a pattern."""
        return self._document.nodes[node].name[-100:]

    def place(self, node: int) -> Float[np.ndarray, "3"]:
        return self.worlds[node][:3, 3]

    def children(self, node: int) -> tuple[int, ...]:
        return self._document.nodes[node].children

    def parent_world(self, node: int) -> _Matrix:
        return self.worlds[self.parents[node]] if node in self.parents else self.top

    def above(self, node: int) -> list[int]:
        """Returns a node's ancestors, the nearest first."""
        found = []
        while node in self.parents:
            found.append(node := self.parents[node])
        return found

    def under(self, *nodes: int) -> list[int]:
        """Returns these nodes and their descendants, parents first."""
        found = list(nodes)
        for index in found:
            found.extend(self.children(index))
        return found

    def head(self, name: str | None) -> int | None:
        """Returns the bone that turns the head, or None if there is no skeleton."""
        return self.bone("head", name, re.compile(r"(?<![a-z])(head|HEAD)|Head|頭"))

    def bone(self, role: str, name: str | None, pattern: re.Pattern[str]) -> int | None:
        """Finds the node called `name`, or VRM's bone for `role`, or a joint that matches."""
        names = [node.name for node in self._document.nodes]
        if name is not None:
            if name not in names:
                raise InputError(f"it has no node called {name!r}.{suggestion(name, names)}")
            return names.index(name)
        matches = (i for i in self.worlds if i in self.joints and pattern.search(self.name(i)))
        return self.human_bones.get(role, next(matches, None))


def turn_and_scale(matrix: _Matrix) -> tuple[Float[np.ndarray, "3 3"], Float[np.ndarray, "3"]]:
    """Splits a matrix into a rotation and a scale, whose X is negative if it mirrors."""
    scale = np.linalg.norm(matrix[:3, :3], axis=0)
    left, _, right = np.linalg.svd(matrix[:3, :3])
    mirror = np.array([np.sign(np.linalg.det(left @ right)), 1, 1])
    return left @ right * mirror, scale * mirror


def local_matrix(node: Node) -> _Matrix:
    if node.matrix is not None:
        return np.array(node.matrix, float).reshape(4, 4).T
    if np.linalg.norm(node.rotation) < 1e-6:
        raise InputError(f"the rotation of node {node.name!r} is all zeros")
    matrix = np.diag([*node.scale, 1.0])
    if any(node.rotation[:3]):  # The reference head has none, and scipy.spatial is slow to import.
        turn = scipy.spatial.transform.Rotation.from_quat(node.rotation)
        matrix[:3, :3] = turn.as_matrix() * node.scale
    matrix[:3, 3] = node.translation
    return matrix
