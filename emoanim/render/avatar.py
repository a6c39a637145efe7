"""A head as meshes that ARKit weights move. Metres, +Y up, facing +Z, origin between the eyes."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Float32, Int32

from emoanim.face import shapes
from emoanim.render.gltf import Glb

_LID_SHAPES = ("Squint", "LookDown", "LookUp", "Wide")


@dataclasses.dataclass(frozen=True)
class Material:
    name: str
    texture: Float32[np.ndarray, "height width 4"]
    blended: bool
    double_sided: bool


@dataclasses.dataclass(frozen=True)
class Mesh:
    rest: Float32[np.ndarray, "6 vertices"]  # positions, then normals
    colours: Float32[np.ndarray, "3 vertices"]
    uvs: Float32[np.ndarray, "2 vertices"]
    triangles: Int32[np.ndarray, "triangles 3"]
    morphs: dict[str, Float32[np.ndarray, "6 vertices"]]
    material: Material

    def posed(
        self, weights: Float[np.ndarray, "52"]
    ) -> tuple[Float32[np.ndarray, "3 vertices"], Float32[np.ndarray, "3 vertices"]]:
        """Positions and unit normals. Axes come first, which is the layout numpy is quick on."""
        vertices = self.rest.copy()
        for name, deltas in self.morphs.items():
            if weight := float(weights[shapes.INDEX[name]]):
                vertices += weight * deltas
        positions, normals = vertices[:3], vertices[3:]
        return positions, normals / np.sqrt(np.maximum((normals**2).sum(axis=0), 1e-12))

    def smoothed(
        self, values: Float32[np.ndarray, " vertices"], rounds: int
    ) -> Float32[np.ndarray, " vertices"]:
        """Blurs per-vertex values along the surface, by one ring of neighbours a round."""
        corners = np.ascontiguousarray(self.triangles.T, np.intp)
        counts = 3 * np.maximum(np.bincount(corners.ravel(), minlength=len(values)), 1)
        for _ in range(rounds):
            sums = np.tile(values[corners].sum(axis=0), 3)
            values = (np.bincount(corners.ravel(), sums, len(values)) / counts).astype(np.float32)
        return values


@dataclasses.dataclass(frozen=True)
class Avatar:
    meshes: tuple[Mesh, ...]
    gains: Float32[np.ndarray, "52"]  # rigs differ in how far a weight of 1 reaches

    def rig_weights(self, weights: Float[np.ndarray, "52"]) -> Float32[np.ndarray, "52"]:
        """Turns ARKit weights into this rig's, avoiding the mixtures that break a face."""
        safe = np.clip(np.nan_to_num(weights), 0, 1).astype(np.float32)
        # mouthClose only undoes jawOpen: beyond that, the lower lip rides over the nose.
        close, jaw = shapes.INDEX["mouthClose"], shapes.INDEX["jawOpen"]
        safe[close] = min(safe[close], safe[jaw])
        # A blink alone shuts the eye, so the other lid shapes give way to it.
        for side in ("Left", "Right"):
            lids = [shapes.INDEX[f"eye{name}{side}"] for name in _LID_SHAPES]
            safe[lids] *= 1 - safe[shapes.INDEX[f"eyeBlink{side}"]]
        return safe * self.gains


def read_meshes(path: Path) -> tuple[Mesh, ...]:
    """Every primitive of a .glb file, with the morph targets that bear ARKit's names."""
    glb = Glb(path)
    return tuple(
        _read_mesh(glb, primitive, mesh.get("extras", {}).get("targetNames", []))
        for mesh in glb.document["meshes"]
        for primitive in mesh["primitives"]
    )


def _read_mesh(glb: Glb, primitive: dict[str, Any], target_names: list[str]) -> Mesh:
    attributes = primitive["attributes"]
    count = glb.document["accessors"][attributes["POSITION"]]["count"]

    def read(source: dict[str, int], name: str, width: int, default: float = 0.0) -> np.ndarray:
        if name not in source:
            return np.full((width, count), default, np.float32)
        return np.ascontiguousarray(glb.accessor(source[name]).T[:width], np.float32)

    def geometry(source: dict[str, int]) -> np.ndarray:
        return np.concatenate([read(source, "POSITION", 3), read(source, "NORMAL", 3)])

    targets = zip(target_names, primitive.get("targets", []), strict=False)
    morphs = {name: geometry(target) for name, target in targets if name in shapes.INDEX}
    return Mesh(
        rest=geometry(attributes),
        colours=read(attributes, "COLOR_0", 3, default=1.0),
        uvs=read(attributes, "TEXCOORD_0", 2),
        triangles=glb.accessor(primitive["indices"]).reshape(-1, 3).astype(np.int32),
        morphs={name: deltas for name, deltas in morphs.items() if deltas.any()},
        material=_read_material(glb, glb.document["materials"][primitive["material"]]),
    )


def _read_material(glb: Glb, material: dict[str, Any]) -> Material:
    surface = material.get("pbrMetallicRoughness", {})
    texture = np.ones((1, 1, 4), np.float32)
    if "baseColorTexture" in surface:
        texture = glb.texture(surface["baseColorTexture"]["index"])
    *tint, alpha = surface.get("baseColorFactor", (1, 1, 1, 1))
    return Material(
        name=material.get("name", ""),
        texture=texture * np.array([*tint, 1], np.float32) * alpha,
        blended=material.get("alphaMode") == "BLEND",
        double_sided=material.get("doubleSided", False),
    )
