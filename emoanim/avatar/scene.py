"""Where each of an avatar's nodes stands, and which of them is its head."""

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
    """The node tree, in a world that faces +Z. That is glTF's rule, and VRM 0.x is turned round."""

    def __init__(self, document: Document) -> None:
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
        self._top = np.diag([turn, 1.0, turn, 1.0])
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

    def parent_world(self, node: int) -> _Matrix:
        return self.worlds[self.parents[node]] if node in self.parents else self._top

    def under(self, *nodes: int) -> list[int]:
        """Returns these nodes and their descendants, parents first."""
        found = list(nodes)
        for index in found:
            found.extend(self._document.nodes[index].children)
        return found

    def head(self, name: str | None) -> int | None:
        """Returns the bone that turns the head, or None if there is no skeleton."""
        return self.bone("head", name, re.compile(r"(?<![a-z])(head|HEAD)|Head"))

    def bone(self, role: str, name: str | None, pattern: re.Pattern[str]) -> int | None:
        """Finds the node called `name`, or VRM's bone for `role`, or a joint that matches."""
        document = self._document
        names = [node.name for node in document.nodes]
        if name is not None:
            if name not in names:
                raise InputError(f"it has no node called {name!r}.{suggestion(name, names)}")
            return names.index(name)
        vrm0, vrm1 = document.extensions.vrm0, document.extensions.vrm1
        bones = {bone.bone: bone for bone in vrm0.humanoid.human_bones} if vrm0 else {}
        bones |= vrm1.humanoid.human_bones if vrm1 else {}
        if role in bones and bones[role].node in self.worlds:
            return bones[role].node
        joints = {joint for skin in document.skins for joint in skin.joints}
        return next(
            (i for i in self.worlds if i in joints and pattern.search(names[i][-100:])), None
        )


def local_matrix(node: Node) -> _Matrix:
    if node.matrix is not None:
        return np.array(node.matrix, float).reshape(4, 4).T
    if np.linalg.norm(node.rotation) < 1e-6:
        raise InputError(f"the rotation of node {node.name!r} is all zeros")
    matrix = np.diag([*node.scale, 1.0])
    if any(node.rotation[:3]):  # The default head has none, and scipy.spatial is slow to import.
        turn = scipy.spatial.transform.Rotation.from_quat(node.rotation)
        matrix[:3, :3] = turn.as_matrix() * node.scale
    matrix[:3, 3] = node.translation
    return matrix
