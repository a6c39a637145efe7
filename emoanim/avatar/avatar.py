"""Loading an avatar, and moving and scaling it to match the default head."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from emoanim.avatar import bones, fitting, names, neck
from emoanim.avatar.bones import Bone
from emoanim.avatar.gltf import Gltf
from emoanim.avatar.mapping import Adaptation
from emoanim.avatar.meshes import Mesh, movement, read_meshes
from emoanim.avatar.rig import Rig
from emoanim.avatar.scene import Scene
from emoanim.errors import InputError, located
from emoanim.face import presets

# What `_find_face` measures on the default head, in metres.
_FACE_SIZE, _FACE_MIDDLE = 0.11, np.array([0, -0.0276, 0.0347])
_FARTHEST = 1e3
_PARTS = {  # What an audience would miss, and how the names of its controls start.
    "speech": ("jawOpen", *presets.VOWELS),
    "emotions (brows or moods)": ("brow", *presets.MOODS),
    "blinks": ("eyeBlink", "blink"),
}


@dataclasses.dataclass(frozen=True, eq=False)
class Avatar:
    """`meshes` and `pivot` are in the default head's space: +Y up, facing +Z, in its metres, with
    the origin about between the eyes. A point there is `point * scale + origin` in the scene.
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
    is_reference: bool = False  # It is the bare head, on which the measures are defined.

    @functools.cached_property
    def used(self) -> set[str]:
        """The controls that move a shape or a bone."""
        rows = (row for bone in self.bones for row in np.flatnonzero(bone.turns.any(axis=1)))
        return self.rig.used | {names.CONTROLS[row] for row in rows}

    def turns(
        self,
        controls: Float[np.ndarray, "frames controls"],
        head: Float[np.ndarray, "frames 3"] | None,
    ) -> dict[int, Float[np.ndarray, "frames 3"]]:
        """Returns each moving bone's yaw, pitch and roll in degrees, about the world's axes."""
        turns = {bone.node: controls @ bone.turns for bone in self.bones}
        if head is not None and self.head is not None:
            turns[self.head] = self.rig.head(head)
        return turns

    @property
    def notes(self) -> list[str]:
        """Warnings about what this avatar can't show."""
        used = self.used
        lacking = [p for p, starts in _PARTS.items() if not any(n.startswith(starts) for n in used)]
        notes = [
            f"the avatar has no shapes for {' or '.join(lacking)}. "
            "`emoanim inspect` lists its own, and a mapping file can name them."
        ] * bool(lacking)
        return notes + [
            f"the avatar's {shape.name!r} stops its lips, since its overrideMouth is block. "
            f"To keep them moving, use the mapping 'names: {{{shape.controls[0]}: null}}'."
            for shape in self.rig.driven
            if dict(shape.overrides).get(presets.VOWELS)
        ]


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
        meshes = list(read_meshes(gltf, scene, rig, head, [bone.node for bone in offered]))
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
        if adaptation.is_to_fit:
            rig.adaptation = fitting.fitted(meshes, adaptation)
        return Avatar(gltf, scene, rig, head, tuple(meshes), pivot, origin, scale, driven)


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
