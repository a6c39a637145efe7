"""Loading an avatar, and moving and scaling it to match the reference head."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float, Float32, Int32

from emoanim.avatar import body, bones, facing, fitting, moods, names, neck
from emoanim.avatar.bones import Bone
from emoanim.avatar.gltf import Gltf
from emoanim.avatar.mapping import Adaptation
from emoanim.avatar.meshes import Mesh, movement, read_meshes
from emoanim.avatar.rig import Rig
from emoanim.avatar.scene import Scene
from emoanim.avatar.skeleton import Skeleton
from emoanim.errors import InputError, located
from emoanim.face import presets

# What `_find_face` measures on the reference head, in metres.
_FACE_SIZE, _FACE_MIDDLE = 0.11, np.array([0, -0.0276, 0.0347])
_FARTHEST = 1e3
_PARTS = {  # What an audience would miss, and how the names of its controls start.
    "speech": ("jawOpen", *presets.VOWELS),
    "emotions (brows or moods)": ("brow", *moods.NAMES),
    "blinks": ("eyeBlink", "blink"),
}


@dataclasses.dataclass(frozen=True, eq=False)
class Avatar:
    """`meshes` and `pivot` are in the reference head's space: +Y up, facing +Z, in its metres, with
    the origin about between the eyes. A point there is `point * scale + origin` in the scene.
    The meshes have their arms down, whatever the file's own pose.
    """

    gltf: Gltf
    scene: Scene
    rig: Rig
    head: int | None  # The bone that turns.
    meshes: tuple[Mesh, ...]
    pivot: Float[np.ndarray, "3 1"]
    origin: Float[np.ndarray, "3 1"]
    scale: float
    bones: tuple[Bone, ...]  # The eye and jaw bones that move. `meshes` has them as morphs.
    skeleton: Skeleton
    is_reference: bool = False  # It is the bare head, on which the measures are defined.

    @functools.cached_property
    def own_meshes(self) -> tuple[Mesh, ...]:
        """The meshes in the file's own pose, in the scene's space, and with no bone as a morph."""
        return tuple(read_meshes(self.gltf, self.scene, self.rig, self.head, self.scene.worlds))

    @functools.cached_property
    def used(self) -> set[str]:
        """The controls that move a shape or a bone."""
        rows = (row for bone in self.bones for row in np.flatnonzero(bone.turns.any(axis=1)))
        return self.rig.used | {names.CONTROLS[row] for row in rows}

    def postures(
        self,
        weights: Float[np.ndarray, "frames 52"],
        head: Float[np.ndarray, "frames 3"] | None,
        fps: float,
    ) -> Float[np.ndarray, "frames 8"]:
        """Returns the motion of the head and the body, as `body.postures` describes it."""
        angles = np.zeros((len(weights), 3)) if head is None else self.rig.head(head)
        return body.postures(weights, angles, fps)

    def turns(
        self,
        controls: Float[np.ndarray, "frames controls"],
        postures: Float[np.ndarray, "frames 8"],
    ) -> dict[int, Float[np.ndarray, "frames 3 3"]]:
        """Returns each moving node's rotations from its parent, about the resting scene's axes."""
        turns = {self.skeleton.nodes[r]: turn for r, turn in self.skeleton.turns(postures).items()}
        return {bone.node: neck.rotation(controls @ bone.turns) for bone in self.bones} | turns

    def skin(
        self, mesh: Mesh
    ) -> tuple[Int32[np.ndarray, "vertices 4"], Float32[np.ndarray, "vertices 4"]]:
        """Returns which of `transforms` each vertex of one of `meshes` follows, and how much."""
        if self.head is None:
            return np.ones_like(mesh.joints), np.pad(mesh.share_of_turn[:, None], [(0, 0), (0, 3)])
        return self.skeleton.slots[mesh.joints], mesh.joint_weights

    def transforms(
        self, postures: Float[np.ndarray, "frames 8"]
    ) -> Float[np.ndarray, "frames slots 3 4"]:
        """Returns the matrices that move `meshes`. The first leaves a vertex where it is."""
        rotations = {role: neck.rotation(turn) for role, turn in body.angles(postures).items()}
        if self.head is None:
            moved = [np.dstack([rotations["head"], self.pivot - rotations["head"] @ self.pivot])]
        else:
            skeleton, origin = self.skeleton, self.origin[:, 0]
            places = {
                role: ((skeleton.worlds[node][:3, 3] - origin) / self.scale).clip(
                    -_FARTHEST, _FARTHEST
                )
                for role, node in skeleton.nodes.items()
            }
            moved = list(skeleton.transforms(rotations, places).values())
        return np.stack([np.broadcast_to(np.eye(3, 4), moved[0].shape), *moved], axis=1)

    @property
    def notes(self) -> list[str]:
        """Warnings about what this avatar can't show."""
        used = self.used
        lacking = [p for p, starts in _PARTS.items() if not any(n.startswith(starts) for n in used)]
        return [
            f"the avatar has no shapes for {' or '.join(lacking)}. "
            "`emoanim inspect` lists its own, and a mapping file can name them."
        ] * bool(lacking)


def read_avatar(path: Path, adaptation: Adaptation, is_in_place: bool = False) -> Avatar:
    with located(path), np.errstate(all="ignore"):
        gltf = Gltf(path)
        scene = Scene(gltf.document)
        rig, head = Rig(gltf, scene, adaptation), scene.head(adaptation.head)
        offered = bones.find(gltf.document, scene, adaptation.bones)
        if not rig.shapes and not any(bone.is_jaw for bone in offered):
            raise InputError(
                "it has no morph targets, so its face can't move. "
                "Export it again with its blendshapes (shape keys, in Blender)."
            )
        skeleton = Skeleton.of(scene, head, adaptation.moves_body)
        meshes = list(read_meshes(gltf, scene, rig, head, skeleton.worlds))
        is_stated = is_in_place or scene.human_bones  # A VRM file says which way it faces.
        if not is_stated and ((turn := facing.find(meshes, offered, scene)) != np.eye(3)).any():
            scene = Scene(gltf.document, turn)
            skeleton = Skeleton.of(scene, head, adaptation.moves_body)
            meshes = list(read_meshes(gltf, scene, rig, head, skeleton.worlds))
        gltf.spend(100 * len(offered) * sum(mesh.rest.shape[1] for mesh in meshes))
        has_shapes = any(deltas[:3].any() for mesh in meshes for deltas in mesh.morphs.values())
        driven = tuple(bones.drive(offered, meshes, scene))
        # Eye bones alone can't show speech.
        if not has_shapes and not any(bone.is_jaw for bone in driven):
            raise InputError(_nothing_moves(rig))
        origin, scale = (np.zeros((3, 1)), 1.0) if is_in_place else _find_face(meshes)
        meshes = [_moved(mesh, origin, scale, has_skeleton=head is not None) for mesh in meshes]
        pivot = neck.PIVOT if head is None else (scene.worlds[head][:3, 3:] - origin) / scale
        pivot = np.clip(pivot, -_FARTHEST, _FARTHEST).astype(np.float32)
        fitting.shut_moods(meshes, rig)
        if adaptation.is_to_fit:
            rig.adaptation = fitting.fitted(meshes, adaptation)
        return Avatar(gltf, scene, rig, head, tuple(meshes), pivot, origin, scale, driven, skeleton)


def _nothing_moves(rig: Rig) -> str:
    known = list(dict.fromkeys(shape.name[:40] for shape in rig.shapes))
    return (
        "no shape that moves it has a name from ARKit or VRM, such as jawOpen or aa. "
        f"It has {', '.join(map(repr, known[:30]))}{' and more' * (len(known) > 30)}. "
        "Name them in a mapping file, like 'names: {jawOpen: MyShape}'."
    )


def _find_face(meshes: Sequence[Mesh]) -> tuple[Float[np.ndarray, "3 1"], float]:
    """Returns the face's offset and scale. The face is where the controls move the most."""
    reached = []
    for name in {name for mesh in meshes for name in mesh.morphs}:
        points, weights = movement(meshes, name)
        if weights.any():
            middle = points @ weights / weights.sum()
            spread = np.sqrt((points - middle[:, None]) ** 2 @ weights / weights.sum())
            reached += [middle - spread, middle + spread]
    low, high = np.min(reached, axis=0), np.max(reached, axis=0)
    scale = (high - low)[:2].max() / _FACE_SIZE
    if not 1e-9 < scale < np.inf:
        raise InputError("what its shapes move has no size, so no face can be found")
    middle = np.array([*(low + high)[:2] / 2, high[2]])
    return (middle - scale * _FACE_MIDDLE)[:, None], float(scale)


def _moved(mesh: Mesh, origin: np.ndarray, scale: float, has_skeleton: bool) -> Mesh:
    def fitted(vectors: np.ndarray, offset: np.ndarray | float) -> np.ndarray:
        vectors[:3] = (vectors[:3] - offset) / scale
        # The rasteriser checks no bounds, so its input must be finite.
        return np.clip(np.nan_to_num(vectors, copy=False), -_FARTHEST, _FARTHEST, out=vectors)

    rest = fitted(mesh.rest, origin)
    return dataclasses.replace(
        mesh,
        rest=rest,
        morphs={name: fitted(deltas, 0.0) for name, deltas in mesh.morphs.items()},
        share_of_turn=mesh.share_of_turn if has_skeleton else neck.share_of_turn(rest),
    )
