"""An avatar's surfaces in their resting pose, with how each control and each bone move them."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from jaxtyping import Float, Float32, Int, Int32

from emoanim.avatar import document, names
from emoanim.avatar.gltf import Gltf, item
from emoanim.avatar.rig import Rig
from emoanim.avatar.scene import Scene
from emoanim.errors import InputError

MAX_TRIANGLES = 2_000_000
_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)
LINEAR = np.where(_LEVELS < 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)


@dataclasses.dataclass(frozen=True)
class Material:
    name: str
    # In linear light, with premultiplied alpha so that it filters cleanly.
    texture: Float32[np.ndarray, "height width 4"]
    blended: bool
    cutoff: float  # Where alpha is under this, there is a hole.
    double_sided: bool
    unlit: bool


@dataclasses.dataclass(frozen=True)
class Mesh:
    rest: Float32[np.ndarray, "6 vertices"]  # positions, then normals
    colours: Float32[np.ndarray, "3 vertices"]
    uvs: Float32[np.ndarray, "2 vertices"]
    triangles: Int32[np.ndarray, "triangles 3"]
    morphs: dict[str, Float32[np.ndarray, "6 vertices"]]  # By control.
    share_of_turn: Float32[np.ndarray, " vertices"]  # How much of each vertex is on the head.
    material: Material
    # The skin: the nodes that each vertex follows, and how much it follows each.
    joints: Int32[np.ndarray, "vertices 4"]
    joint_weights: Float32[np.ndarray, "vertices 4"]
    node: int

    def share(self, nodes: Sequence[int]) -> Float32[np.ndarray, " vertices"]:
        """Returns how much each vertex follows these nodes."""
        return (self.joint_weights * np.isin(self.joints, nodes)).sum(axis=1)

    def transformed(self, matrices: Float[np.ndarray, "#vertices 3 4"]) -> "Mesh":
        """Returns the mesh and its morphs, moved by one matrix or by one for each vertex."""
        moving = matrices[..., :3]
        # Normals follow the cofactors, which are the inverse transpose but for their size.
        tilting = np.cross(np.roll(moving, -1, axis=1), np.roll(moving, -2, axis=1))
        signs = np.sign(np.linalg.det(moving))[:, None, None]
        sizes = np.maximum(np.linalg.norm(tilting, axis=(1, 2), keepdims=True), 1e-30)
        pair = np.stack([moving, tilting * signs * 3**0.5 / sizes])
        pair = pair.transpose(0, 2, 3, 1).astype(np.float32, order="C")

        def placed(vectors: np.ndarray) -> np.ndarray:
            return np.einsum("kijv,kjv->kiv", pair, vectors.reshape(2, 3, -1)).reshape(6, -1)

        rest = placed(self.rest)
        rest[:3] += matrices[..., 3].T
        return dataclasses.replace(
            self,
            rest=rest,
            triangles=np.ascontiguousarray(self.triangles[:, :: -1 if signs.mean() < 0 else 1]),
            morphs={name: placed(deltas) for name, deltas in self.morphs.items()},
        )

    def texels(self) -> Float32[np.ndarray, "vertices 4"]:
        """Returns the texture's colour and alpha at each vertex."""
        texture = self.material.texture
        column, row = (self.uvs % 1 * np.array(texture.shape[1::-1])[:, None] - 1e-3).astype(int)
        return texture[row, column]

    def posed(
        self, controls: Float[np.ndarray, "controls"]
    ) -> tuple[Float32[np.ndarray, "3 vertices"], Float32[np.ndarray, "3 vertices"]]:
        """Positions and unit normals. Axes come first, which is the layout numpy is quick on."""
        vertices = self.rest.copy()
        for name, deltas in self.morphs.items():
            if weight := float(controls[names.INDEX[name]]):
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


def movement(
    meshes: Sequence[Mesh], control: str
) -> tuple[Float[np.ndarray, "3 vertices"], Float[np.ndarray, " vertices"]]:
    """Returns the vertices of the meshes that have `control`, and its squared move of each."""
    moved = [mesh for mesh in meshes if control in mesh.morphs]
    points = np.hstack([mesh.rest[:3] for mesh in moved]).astype(float)
    deltas = np.hstack([mesh.morphs[control][:3] for mesh in moved]).astype(float)
    return points, (deltas**2).sum(axis=0)


def read_meshes(
    gltf: Gltf, scene: Scene, rig: Rig, head: int | None, worlds: Mapping[int, np.ndarray]
) -> Iterator[Mesh]:
    """Yields every primitive of triangles that the scene shows, with its nodes at `worlds`."""
    on_head = [] if head is None else scene.under(head)
    material_at = functools.cache(functools.partial(_material, gltf))
    count = 0
    for node, mesh in scene.meshes.items():
        for primitive in mesh.primitives:
            if primitive.mode in (_TRIANGLES, _STRIP, _FAN) and "POSITION" in primitive.attributes:
                reader = _Reader(gltf, primitive)
                if (count := count + len(reader.triangles)) > MAX_TRIANGLES:
                    raise InputError(f"it has more triangles than the limit of {MAX_TRIANGLES}")
                if len(reader.triangles):
                    read = _mesh(reader, node, worlds, rig, material_at)
                    yield dataclasses.replace(read, share_of_turn=read.share(on_head))


class _Reader:
    """Reads only the vertices that a primitive draws, since several often share one array."""

    def __init__(self, gltf: Gltf, primitive: document.Primitive) -> None:
        self.gltf, self.primitive = gltf, primitive
        position = primitive.attributes["POSITION"]
        self.count = item(gltf.document.accessors, position, "accessor").count
        gltf.spend(100 * self.count)
        if primitive.indices is None:
            corners = np.arange(self.count)
        else:
            corners = gltf.indices(primitive.indices, 1, None, self.count)[:, 0]
        gltf.spend(40 * len(corners))
        self.used, corners = np.unique(corners, return_inverse=True)
        self.triangles = _triangles(corners.astype(np.int32), primitive.mode)

    def read(self, source: dict[str, int], name: str, width: int, default: float = 0) -> np.ndarray:
        if name not in source:
            return np.full((width, len(self.used)), default, np.float32)
        return np.ascontiguousarray(self.gltf.floats(source[name], width, self.count)[self.used].T)

    def geometry(self, source: dict[str, int]) -> Float32[np.ndarray, "6 vertices"]:
        self.gltf.spend(24 * len(self.used))
        return np.concatenate([self.read(source, "POSITION", 3), self.read(source, "NORMAL", 3)])


def _triangles(corners: np.ndarray, mode: int) -> Int32[np.ndarray, "triangles 3"]:
    if mode == _TRIANGLES:
        return corners[: len(corners) // 3 * 3].reshape(-1, 3)
    first = np.arange(max(len(corners) - 2, 0))
    odd = first % 2
    strip, fan = (first + odd, first + 1 - odd, first + 2), (0 * first, first + 1, first + 2)
    return corners[np.column_stack(strip if mode == _STRIP else fan)]


def _mesh(
    reader: _Reader,
    node: int,
    worlds: Mapping[int, np.ndarray],
    rig: Rig,
    material_at: Callable[[int | None], tuple[Material, document.TextureUse | None]],
) -> Mesh:
    attributes, triangles, count = reader.primitive.attributes, reader.triangles, len(reader.used)
    rest = reader.geometry(attributes)
    if "NORMAL" not in attributes:
        a, b, c = rest[:3].T[triangles.T].astype(float)
        sums = np.zeros((count, 3))
        np.add.at(sums, triangles, np.cross(b - a, c - a)[:, None])
        rest[3:] = sums.T / np.maximum(np.linalg.norm(sums, axis=1), 1e-30)
    morphs: dict[str, np.ndarray] = {}
    targets = zip(reader.primitive.targets, rig.rests[node], rig.matrices[node].T, strict=True)
    for target, weight, shares in targets:
        if (weight or shares.any()) and (deltas := reader.geometry(target)).any():
            rest += weight * deltas
            for row in np.flatnonzero(shares):
                reader.gltf.spend(deltas.nbytes)
                name = names.CONTROLS[row]
                morphs[name] = morphs.get(name, 0) + shares[row] * deltas

    matrices, joints, weights = _placement(reader, node, worlds)
    material, use = material_at(reader.primitive.material)
    return Mesh(
        rest=rest,
        colours=np.clip(reader.read(attributes, "COLOR_0", 3, default=1), 0, 1),
        uvs=_uvs(reader, use),
        triangles=triangles,
        morphs=morphs,
        share_of_turn=np.zeros(count, np.float32),
        material=material,
        joints=np.broadcast_to(joints, (count, 4)).astype(np.int32, order="C"),
        joint_weights=np.broadcast_to(weights, (count, 4)).astype(np.float32, order="C"),
        node=node,
    ).transformed(matrices[:, :3])


def _placement(
    reader: _Reader, node: int, worlds: Mapping[int, np.ndarray]
) -> tuple[
    Float[np.ndarray, "vertices 4 4"],
    Int[np.ndarray, "vertices 4"],
    Float[np.ndarray, "vertices 4"],
]:
    """Returns each vertex's matrix, nodes and weights, or one of each for a mesh with no skin."""
    gltf, attributes = reader.gltf, reader.primitive.attributes
    skin_index = gltf.document.nodes[node].skin
    if skin_index is None or "JOINTS_0" not in attributes:
        return worlds[node][None], np.full((1, 4), node), np.eye(1, 4)
    skin = item(gltf.document.skins, skin_index, "skin")
    gltf.spend(1000 * (len(skin.joints) + len(reader.used)))
    joints = gltf.indices(attributes["JOINTS_0"], 4, reader.count, len(skin.joints))[reader.used]
    for joint in skin.joints:
        item(gltf.document.nodes, joint, "node")
    matrices = np.array([worlds[joint] for joint in skin.joints])
    if skin.inverse_bind_matrices is not None:
        binds = gltf.floats(skin.inverse_bind_matrices, 16, None)[: len(matrices)]
        if len(binds) < len(matrices):
            raise InputError(f"skin {skin_index} has fewer matrices than joints")
        matrices = matrices @ binds.reshape(-1, 4, 4).transpose(0, 2, 1)
    weights = np.abs(reader.read(attributes, "WEIGHTS_0", 4, default=1).T) + 1e-12
    weights /= weights.sum(axis=1, keepdims=True)
    blended = np.einsum("vk,vkij->vij", weights, matrices[joints])
    return blended, np.array(skin.joints)[joints], weights


def _uvs(reader: _Reader, use: document.TextureUse | None) -> Float32[np.ndarray, "2 vertices"]:
    use = use or document.TextureUse(0)
    change = use.extensions.transform
    which = use.tex_coord if change.tex_coord is None else change.tex_coord
    uvs = reader.read(reader.primitive.attributes, f"TEXCOORD_{which}", 2)
    cos, sin = np.cos(change.rotation), np.sin(change.rotation)
    turned = (np.array([[cos, sin], [-sin, cos]]) * change.scale) @ uvs
    return np.clip(turned + np.array(change.offset)[:, None], -1e4, 1e4).astype(np.float32)


def _material(gltf: Gltf, index: int | None) -> tuple[Material, document.TextureUse | None]:
    stated = document.Material()
    if index is not None:
        stated = item(gltf.document.materials, index, "material")
    surface = stated.pbr_metallic_roughness
    use = surface.base_color_texture
    encoded = gltf.texture(use.index) if use else np.full((1, 1, 4), 255, np.uint8)
    gltf.spend(4 * encoded.size)
    texture = np.concatenate([LINEAR[encoded[..., :3]], _LEVELS[encoded[..., 3:]]], axis=-1)
    texture *= np.minimum(surface.base_color_factor, 1).astype(np.float32)
    if stated.alpha_mode == "OPAQUE":
        texture[..., 3] = 1
    texture[..., :3] *= texture[..., 3:]
    material = Material(
        name=stated.name,
        texture=texture,
        blended=stated.alpha_mode == "BLEND",
        cutoff=max(stated.alpha_cutoff, 1e-3) if stated.alpha_mode == "MASK" else 0.0,
        double_sided=stated.double_sided,
        unlit="KHR_materials_unlit" in stated.extensions,
    )
    return material, use
