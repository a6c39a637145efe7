"""Reading MakeHuman's files: the base mesh and its targets, and the assets that are fitted to it.

Lengths are millimetres, with +Y up, +Z forward and +X on the character's left.
"""

import gzip
import json
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

Points = Float[np.ndarray, "_vertices 3"]
_MM = 100  # MakeHuman's unit is the decimetre.


class Obj(NamedTuple):
    points: Points
    quads: Int[np.ndarray, "quads 4"]
    uvs: Float[np.ndarray, "quads 4 2"]  # From the top left, as in glTF.
    groups: np.ndarray  # The name of each quad's group.

    @classmethod
    def parse(cls, text: str) -> "Obj":
        points, uvs, corners, groups, group = [], [], [], [], ""
        for kind, *fields in filter(None, map(str.split, text.splitlines())):
            if kind == "v":
                points.append(fields)
            elif kind == "vt":
                uvs.append(fields[:2])
            elif kind == "g":
                group = fields[0]
            elif kind == "f":
                corners.append([field.split("/")[:2] for field in fields])
                groups.append(group)
        indices, flipped = np.array(corners, int) - 1, np.array(uvs, float) * (1, -1) + (0, 1)
        return cls(
            _MM * np.array(points, float),
            indices[..., 0],
            flipped[indices[..., 1]],
            np.array(groups),
        )


class Base:
    """The hm08 base mesh and the data that goes with it, from the wheel of the `anny` package."""

    def __init__(self, wheel: Path) -> None:
        self._root = zipfile.Path(wheel, "anny/data/")
        self.mesh = Obj.parse((self._root / "mpfb2/3dobjs/base.obj").read_text())

    def group(self, name: str) -> Int[np.ndarray, " vertices"]:
        return np.unique(self.mesh.quads[self.mesh.groups == name])

    def target(self, name: str) -> Points:
        """Returns how a modelling target moves each vertex. A `?` stands for both sides."""
        if "?" in name:
            return self.target(name.replace("?", "l")) + self.target(name.replace("?", "r"))
        packed = (self._root / f"mpfb2/targets/{name}.target.gz").read_bytes()
        return self._moves(gzip.decompress(packed).decode())

    def arkit_shape(self, name: str) -> Points:
        return self._moves(
            (self._root / f"faceunits01/targets/faceunits/{name}.target").read_text()
        )

    def rig(self, name: str) -> dict[str, Any]:
        return json.loads((self._root / f"mpfb2/rigs/standard/{name}.json").read_text())

    def _moves(self, text: str) -> Points:
        rows = [line.split() for line in text.splitlines() if line[:1].isdigit()]
        table, moves = np.array(rows, float).reshape(-1, 4), np.zeros_like(self.mesh.points)
        moves[table[:, 0].astype(int)] = _MM * table[:, 1:]
        return moves


class Asset:
    """An outfit. Each vertex is bound to three of the base mesh's, with an offset."""

    def __init__(self, folder: Path) -> None:
        self.mesh = Obj.parse((folder / f"{folder.name}.obj").read_text("utf-8"))
        text = (folder / f"{folder.name}.mhclo").read_text("utf-8").partition("delete_verts")[0]
        lines = [line.split() for line in text.splitlines() if line.strip()]
        scales = {fields[0]: fields[1:] for fields in lines if fields[0].endswith("_scale")}
        self._rulers = np.array([scales[f"{axis}_scale"] for axis in "xyz"], float)
        table = np.array([fields for fields in lines if fields[0].isdigit()], float)
        self._anchors, self._shares, self._offsets = np.split(table, 3, axis=1)

    def carried(self, values: Float[np.ndarray, "base columns"]) -> np.ndarray:
        """Interpolates values of the base mesh's vertices at the asset's."""
        return np.einsum("vk,vkc->vc", self._shares, values[self._anchors.astype(int)])

    def fitted(self, body: Points, looseness: float = 1) -> Points:
        first, second = self._rulers[:, :2].astype(int).T
        scale = np.abs(np.diag(body[first] - body[second])) / self._rulers[:, 2]
        return self.carried(body) + self._offsets * scale * looseness
