"""A humanoid skeleton with Mixamo's names, whose bind pose has the arms relaxed."""

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from scripts.hosts.fields import unit
from scripts.hosts.makehuman import Base, Points

Weights = Float[np.ndarray, "vertices bones"]
# Where the bones of the left arm point, in a relaxed stance.
_AIMS = {"Arm": (0.17, -1, -0.03), "ForeArm": (0.1, -1, 0.2), "Hand": (0.0, -1, 0.2)}
_SHOULDER_DROP_DEGREES = 4


class Skeleton:
    """Parents come before their children. `joints` are in the relaxed pose."""

    def __init__(self, base: Base, body: Points) -> None:
        def plain(name: str) -> str:
            return name.removeprefix("mixamorig:")

        def place(end: dict) -> np.ndarray:
            if end["strategy"] == "CUBE":
                return body[base.group(end["cube_name"])].mean(axis=0)
            return body[end.get("vertex_indices") or [end["vertex_index"]]].mean(axis=0)

        rig = base.rig("rig.mixamo")
        bones = {plain(name): bone for name, bone in rig.get("bones", rig).items()}
        self.names = ["Hips"]
        for parent in self.names:  # The list grows as it is walked.
            self.names += [name for name, bone in bones.items() if plain(bone["parent"]) == parent]
        self.parents = [-1, *(self.names.index(plain(bones[n]["parent"])) for n in self.names[1:])]

        self.weights = np.zeros((len(body), len(bones)))
        for name, pairs in base.rig("weights.mixamo")["weights"].items():
            vertices, shares = np.array(pairs).T
            self.weights[vertices.astype(int), self.names.index(plain(name))] = shares
        self.weights /= self.weights.sum(axis=1, keepdims=True).clip(min=1e-9)

        self._heads = np.array([place(bones[name]["head"]) for name in self.names])
        self.joints, self._turns = self._heads.copy(), np.tile(np.eye(3), (len(bones), 1, 1))
        for bone, (name, parent) in list(enumerate(zip(self.names, self.parents, strict=True)))[1:]:
            turn, side = self._turns[parent], 1 if name.startswith("Left") else -1
            self.joints[bone] = self.joints[parent] + turn @ (
                self._heads[bone] - self._heads[parent]
            )
            if aim := _AIMS.get(name.removeprefix("Left").removeprefix("Right")):
                along = turn @ unit(place(bones[name]["tail"]) - self._heads[bone])
                swing = Rotation.align_vectors(unit(np.multiply(aim, (side, 1, 1))), along)[0]
                turn = swing.as_matrix() @ turn
            elif name.endswith("Shoulder"):
                turn = Rotation.from_euler("z", -side * _SHOULDER_DROP_DEGREES, True).as_matrix()
            self._turns[bone] = turn

    def relaxed(self, points: Points, weights: Weights) -> Points:
        """Moves points from MakeHuman's A pose to the bind pose."""
        shifts = self.joints - np.einsum("bij,bj->bi", self._turns, self._heads)
        turns = (weights @ self._turns.reshape(-1, 9)).reshape(-1, 3, 3)
        return np.einsum("vij,vj->vi", turns, points) + weights @ shifts

    def only(self, name: str) -> Float[np.ndarray, " bones"]:
        return np.eye(len(self.names))[self.names.index(name)]
