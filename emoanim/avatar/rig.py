"""From ARKit weights to controls, and from those to an avatar's own morph targets."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float, Float32

from emoanim.avatar import names
from emoanim.avatar.document import Document, Mesh
from emoanim.avatar.gltf import Gltf, item
from emoanim.avatar.mapping import Adaptation
from emoanim.avatar.scene import Scene
from emoanim.errors import InputError, suggestion
from emoanim.face import mouth, presets, shapes

_LID_SHAPES = ("Squint", "LookDown", "LookUp", "Wide")
# Presets stand in only where the avatar lacks the finer shapes that start with these.
_STAND_INS = {
    presets.VOWELS: ("jawOpen",),
    presets.MOODS: ("mouthSmile", "brow"),
    ("blink",): ("eyeBlink",),
    ("blinkLeft", "blinkRight"): ("eyeBlink", "blink"),
    presets.LOOKS: ("eyeLook",),
}


@dataclasses.dataclass(frozen=True)
class Shape:
    """A morph target, or a VRM expression that binds several."""

    name: str
    binds: tuple[tuple[int, int, float], ...]  # Node, target and weight.
    is_expression: bool = False
    controls: tuple[str, ...] = ()  # It follows their mean.


class Rig:
    """`shapes` are all that the avatar has, and `driven` those that move."""

    def __init__(self, gltf: Gltf, scene: Scene, adaptation: Adaptation) -> None:
        self._adaptation, self.gains = adaptation, _gains(adaptation)
        counts = {node: len(mesh.primitives[0].targets) for node, mesh in scene.meshes.items()}
        for node, mesh in scene.meshes.items():
            gltf.spend(len(mesh.primitives) * (10_000 + 5000 * counts[node]))
            if any(len(primitive.targets) != counts[node] for primitive in mesh.primitives):
                raise InputError(f"the primitives of node {node} differ in their morph targets")
        self.shapes = [*_expressions(gltf, counts), *_targets(gltf.document, scene)]
        self.driven = _chosen(self.shapes, adaptation)
        # For each node with targets: their own default weights, and what each control adds.
        self.rests: dict[int, Float32[np.ndarray, " targets"]] = {}
        self.matrices: dict[int, Float32[np.ndarray, "controls targets"]] = {}
        for node, count in counts.items():
            stated = gltf.document.nodes[node].weights or scene.meshes[node].weights
            self.rests[node] = np.clip([*stated, *[0] * count][:count], -9, 9).astype(np.float32)
            self.matrices[node] = np.zeros((len(names.CONTROLS), count), np.float32)
        for shape in self.driven:
            for node, target, weight in shape.binds:
                rows = [names.INDEX[control] for control in shape.controls]
                self.matrices[node][rows, target] += np.clip(weight, -9, 9) / len(rows)

    @property
    def used(self) -> set[str]:
        return {control for shape in self.driven for control in shape.controls}

    def controls(self, weights: Float[np.ndarray, "frames 52"]) -> Float32[np.ndarray, "frames 68"]:
        return to_controls(weights, self._adaptation)

    def head(self, angles: Float[np.ndarray, "*frames 3"]) -> Float[np.ndarray, "*frames 3"]:
        return to_head(angles, self._adaptation)


def to_head(
    angles: Float[np.ndarray, "*frames 3"], adaptation: Adaptation
) -> Float[np.ndarray, "*frames 3"]:
    return angles * [-1, 1, -1] if adaptation.mirror else angles


def to_controls(
    weights: Float[np.ndarray, "frames 52"], adaptation: Adaptation
) -> Float32[np.ndarray, "frames 68"]:
    """In the order of `names.CONTROLS`, and without the mixtures that break a face."""
    safe = mouth.without_folding(
        np.nan_to_num(weights[:, shapes.MIRROR] if adaptation.mirror else weights)
    )
    # A blink alone shuts the eye, so the other lid shapes get only the room that it leaves.
    for side in ("Left", "Right"):
        lids = [shapes.INDEX[f"eye{name}{side}"] for name in _LID_SHAPES]
        safe[:, lids] = np.minimum(safe[:, lids], 1 - safe[:, [shapes.INDEX[f"eyeBlink{side}"]]])
    rest = np.array([adaptation.rest.get(name, 0) for name in names.CONTROLS])
    controls = np.hstack([safe, presets.from_weights(safe)])
    return (rest + (1 - rest) * _gains(adaptation) * controls).astype(np.float32)


def _gains(adaptation: Adaptation) -> Float[np.ndarray, "68"]:
    return np.array([adaptation.gains.get(name, 1) for name in names.CONTROLS], float)


def _targets(document: Document, scene: Scene) -> Iterator[Shape]:
    for node, mesh in scene.meshes.items():
        stated = _target_names(mesh)
        for target in range(len(mesh.primitives[0].targets)):
            name = stated[target] if target < len(stated) else None
            # Some exporters write an empty target for every name that they know.
            if any(_moves(document, primitive.targets[target]) for primitive in mesh.primitives):
                yield Shape(name if isinstance(name, str) else f"#{target}", ((node, target, 1.0),))


def _moves(document: Document, target: dict[str, int]) -> bool:
    if "POSITION" not in target:
        return False
    accessor = item(document.accessors, target["POSITION"], "accessor")
    return any(accessor.min + accessor.max)


def _target_names(mesh: Mesh) -> list[object]:
    for extras in mesh.extras, mesh.primitives[0].extras:
        if isinstance(extras, dict) and isinstance(extras.get("targetNames"), list):
            return extras["targetNames"]
    return []


def _expressions(gltf: Gltf, counts: dict[int, int]) -> Iterator[Shape]:
    for name, binds in _vrm_binds(gltf.document):
        gltf.spend(10_000 * len(binds))
        if kept := [bind for bind in binds if 0 <= bind[1] < counts.get(bind[0], 0)]:
            yield Shape(name, tuple(kept), is_expression=True)


def _vrm_binds(document: Document) -> Iterator[tuple[str, list[tuple[int, int, float]]]]:
    if vrm1 := document.extensions.vrm1:
        for name, expression in (vrm1.expressions.preset | vrm1.expressions.custom).items():
            yield name, [(b.node, b.index, b.weight) for b in expression.morph_target_binds]
    elif vrm0 := document.extensions.vrm0:
        nodes = {node.mesh: index for index, node in enumerate(document.nodes)}
        for group in vrm0.blend_shape_master.blend_shape_groups:
            name = group.name if group.preset_name in ("unknown", "") else group.preset_name
            yield name, [(nodes.get(b.mesh, -1), b.index, b.weight / 100) for b in group.binds]


def _chosen(offered: Sequence[Shape], adaptation: Adaptation) -> list[Shape]:
    named = list(_named(offered, adaptation))
    taken = {shape.name for shape in named}
    meant = [(shape, *names.meaning(shape.name)) for shape in offered if shape.name not in taken]
    # An expression speaks for the whole avatar, and a target for its own mesh. One that drives both
    # sides comes last, so that it serves only where the two are lacking.
    meant.sort(key=lambda entry: (not entry[0].is_expression, len(entry[1])))
    found, served = [], set()
    for shape, controls, side in meant:
        scope = None if shape.is_expression else shape.binds[0][0]
        is_served = any(
            control in adaptation.shapes or (control, half, place) in served
            for control in controls
            for half in ("", side)
            for place in (None, scope)
        )
        if controls and not is_served:
            served |= {(control, side, scope) for control in controls}
            found.append(dataclasses.replace(shape, controls=controls))
    present = {control for shape in named + found for control in shape.controls}
    if "jawOpen" not in present and "mouthPucker" in present:  # Only the jaw is lacking.
        found = [
            dataclasses.replace(shape, controls=("jawOpen",)) if "aa" in shape.controls else shape
            for shape in found
        ]
    for group, finer in _STAND_INS.items():
        others = {control for shape in named + found for control in shape.controls} - set(group)
        if any(control.startswith(finer) for control in others - set(presets.BLINKS[1:])):
            found = [shape for shape in found if shape.controls[0] not in group]
    return named + found


def _named(offered: Sequence[Shape], adaptation: Adaptation) -> Iterator[Shape]:
    """A shape that is named for several controls follows their mean."""
    wanted = adaptation.shapes
    for name in dict.fromkeys(name for listed in wanted.values() for name in listed):
        matches = [shape for shape in offered if shape.name == name]
        matches = matches or [s for s in offered if s.name.casefold() == name.casefold()]
        if not matches:
            hint = suggestion(name, {shape.name for shape in offered})
            raise InputError(f"it has no shape called {name!r}, which the mapping names.{hint}")
        controls = tuple(control for control, listed in wanted.items() if name in listed)
        for shape in [shape for shape in matches if shape.is_expression] or matches:
            yield dataclasses.replace(shape, controls=controls)
