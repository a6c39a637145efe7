"""The mapping from controls to an avatar's own morph targets, with VRM's override rules."""

import dataclasses
import re
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float, Float32

from emoanim.avatar import controls as common
from emoanim.avatar import moods, names
from emoanim.avatar.document import Document, Mesh
from emoanim.avatar.gltf import Gltf, item
from emoanim.avatar.mapping import Adaptation
from emoanim.avatar.scene import Scene
from emoanim.errors import InputError, suggestion
from emoanim.face import oculus, presets, shapes

# Each group of presets is used only if the avatar has no finer shapes with these prefixes.
# A drawn character's own moods are the exception.
_STAND_INS = {
    presets.VOWELS + oculus.CONSONANTS: ("jawOpen",),
    moods.NAMES: ("mouthSmile", "brow"),
    ("blink",): ("eyeBlink",),
    ("blinkLeft", "blinkRight"): ("eyeBlink", "blink"),
    presets.LOOKS: ("eyeLook",),
}
_SPOKEN = {name for name in shapes.NAMES if name.startswith(("jaw", "mouth", "tongue"))}
_SPOKEN -= {name for name, is_kept in zip(shapes.NAMES, shapes.EXPRESSIVE, strict=True) if is_kept}
IS_MOOD = np.isin(names.CONTROLS, moods.NAMES)
_LIDS = (*presets.BLINKS, *(name for name in shapes.NAMES if re.match("eye(?!Look)", name)))
_MOODS_SHARE = 0.75  # The rest of ARKit's expression tells apart the emotions of one mood.
_Binds = list[tuple[int, int, float]]


@dataclasses.dataclass(frozen=True)
class Shape:
    """A morph target, or a VRM expression that binds several."""

    name: str
    binds: tuple[tuple[int, int, float], ...]  # Node, target and weight.
    is_expression: bool = False
    controls: tuple[str, ...] = ()  # It follows their mean.
    is_binary: bool = False
    # The controls that give way to it, and whether they stop at once (block) or fade (blend).
    overrides: tuple[tuple[tuple[str, ...], bool], ...] = ()
    override_mouth: str = "none"  # Only a VRM player follows it. Here the lips always move.
    is_part: bool = False  # It is one of several shapes that make up a control.


@dataclasses.dataclass(frozen=True)
class Override:
    """The controls `yielding` give way to the controls `by`. Both are rows of `names.CONTROLS`."""

    yielding: list[int]
    by: list[int]
    blocking: list[int]  # Those of `by` that count in full as soon as they are above 0.
    share: float = 1  # How far they give way.


class Rig:
    """An avatar's morph targets: `shapes` are all that it has, and `driven` those that move.

    `expressions` are those that a VRM animation moves, since it can't reach a morph target.
    """

    def __init__(self, gltf: Gltf, scene: Scene, adaptation: Adaptation) -> None:
        self.adaptation = adaptation
        counts = {node: len(mesh.primitives[0].targets) for node, mesh in scene.meshes.items()}
        for node, mesh in scene.meshes.items():
            gltf.spend(len(mesh.primitives) * (10_000 + 5000 * counts[node]))
            if any(len(primitive.targets) != counts[node] for primitive in mesh.primitives):
                raise InputError(f"the primitives of node {node} differ in their morph targets")
        self.shapes = [*_expressions(gltf, counts), *_targets(gltf.document, scene)]
        chosen = _chosen(self.shapes, adaptation)
        self.expressions = [shape for shape in chosen if shape.is_expression]
        # A mood for the whole face often opens the mouth and shuts the eyes, unlike its parts.
        parted = {_mood(shape) for shape in chosen if shape.is_part} - {None}
        self.driven = [shape for shape in chosen if shape.is_part or _mood(shape) not in parted]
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
        self.binary = [names.INDEX[c] for s in self.driven if s.is_binary for c in s.controls]
        self._mood_overrides = list(_mood_overrides(self.driven))
        self.overrides = [*_overrides(self.driven), *self._mood_overrides]
        # What each control adds to the targets that several of them share.
        matrix = np.hstack([np.zeros((len(names.CONTROLS), 0)), *self.matrices.values()]).clip(0)
        self.shared = np.unique(matrix[:, matrix.sum(axis=0) > matrix.max(axis=0).clip(1)], axis=1)

    @property
    def used(self) -> set[str]:
        return {control for shape in self.driven for control in shape.controls}

    @property
    def room(self) -> Float[np.ndarray, " shared"]:
        """How far each shared target may go: to 1, or as far as one control alone takes it."""
        return (common.gains(self.adaptation)[:, None] * self.shared).max(axis=0).clip(1)

    def controls(
        self, weights: Float[np.ndarray, "frames 52"], is_for_player: bool = False
    ) -> Float32[np.ndarray, "frames controls"]:
        """Returns the value of each of `names.CONTROLS`, as web/controls.js does in the browser.

        A VRM player applies `isBinary` and VRM's overrides itself, so they are left out for one.
        """
        binary = [] if is_for_player else self.binary
        controls = common.from_weights(weights, self.adaptation)
        controls[:, binary] = controls[:, binary] > 0.5
        for override in self._mood_overrides if is_for_player else self.overrides:
            taken = controls[:, override.by].sum(axis=1, keepdims=True)
            taken += (controls[:, override.blocking] > 0).any(axis=1, keepdims=True)
            controls[:, override.yielding] *= 1 - override.share * np.clip(taken, 0, 1)
        room = self.room  # Moods take theirs first, since a mood that gave way would flicker.
        for rows in (IS_MOOD, ~IS_MOOD) if self.shared.size else ():
            binds = self.shared[rows]
            fits = np.clip(room / np.maximum(controls[:, rows] @ binds, 1e-9), 0, 1)
            for row, bind in zip(np.flatnonzero(rows), binds, strict=True):
                controls[:, row] *= fits[:, bind > 0].min(axis=1, initial=1)
            room = room - controls[:, rows] @ binds
        controls[:, binary] = controls[:, binary] > 0.5
        return controls

    def head(self, angles: Float[np.ndarray, "*frames 3"]) -> Float[np.ndarray, "*frames 3"]:
        return common.head(angles, self.adaptation)


def _overrides(driven: Sequence[Shape]) -> Iterator[Override]:
    def rows(controls: Sequence[str]) -> list[int]:
        return [names.INDEX[control] for control in controls]

    used = {control for shape in driven for control in shape.controls}
    for group in presets.VOWELS, _LIDS, presets.LOOKS:
        stated = [
            (control, is_block)
            for shape in driven
            for control in set(shape.controls) - set(group)
            for overridden, is_block in shape.overrides
            if overridden == group
        ]
        if group == presets.VOWELS:  # They share one mouth with the consonants.
            stated += [(control, False) for control in oculus.CONSONANTS if control in used]
        if group == _LIDS and any(s.is_part and s.controls == ("beaming",) for s in driven):
            stated += [("beaming", False)]
        if stated:
            by, blocking = [c for c, _ in stated], [c for c, is_block in stated if is_block]
            yield Override(rows(group), rows(by), rows(blocking))


def _mood_overrides(driven: Sequence[Shape]) -> Iterator[Override]:
    """ARKit's expressive shapes give way to the avatar's own moods, or both would add up."""
    own = {mood for shape in driven if (mood := _mood(shape))}
    upper = shapes.group("brow", "eye")
    # Drawn anger is often mild, so it keeps ARKit's slanted brows and narrowed eyes.
    for region, by in (~upper, own), (upper, own - {"angry"}):
        if by:
            yielding = np.flatnonzero(shapes.EXPRESSIVE & region).tolist()
            yield Override(yielding, sorted(names.INDEX[mood] for mood in by), [], _MOODS_SHARE)


def _targets(document: Document, scene: Scene) -> Iterator[Shape]:
    for node, mesh in scene.meshes.items():
        for target, name in enumerate(target_names(document, mesh)):
            # Some exporters write an empty target for every name that they know.
            if any(_moves(document, primitive.targets[target]) for primitive in mesh.primitives):
                yield Shape(name, ((node, target, 1.0),))


def _moves(document: Document, target: dict[str, int]) -> bool:
    if "POSITION" not in target:
        return False
    accessor = item(document.accessors, target["POSITION"], "accessor")
    return any(accessor.min + accessor.max)


def target_names(document: Document, mesh: Mesh) -> list[str]:
    """Returns the name of each of a mesh's morph targets, or its number where it has none."""
    targets = mesh.primitives[0].targets
    # FBX2glTF and some other exporters name only each target's accessor.
    positions = (target.get("POSITION") for target in targets)
    stated = [i is not None and item(document.accessors, i, "accessor").name for i in positions]
    for extras in mesh.primitives[0].extras, mesh.extras:
        if isinstance(extras, dict) and isinstance(listed := extras.get("targetNames"), list):
            stated[: len(listed)] = listed[: len(targets)]
    return [name if name and isinstance(name, str) else f"#{i}" for i, name in enumerate(stated)]


def _expressions(gltf: Gltf, counts: dict[int, int]) -> Iterator[Shape]:
    for shape, binds in _vrm_binds(gltf.document):
        gltf.spend(10_000 * len(binds))
        if kept := [bind for bind in binds if 0 <= bind[1] < counts.get(bind[0], 0)]:
            yield dataclasses.replace(shape, binds=tuple(kept), is_expression=True)


def _vrm_binds(document: Document) -> Iterator[tuple[Shape, _Binds]]:
    if vrm1 := document.extensions.vrm1:
        for name, expression in (vrm1.expressions.preset | vrm1.expressions.custom).items():
            ways = {_LIDS: expression.override_blink, presets.LOOKS: expression.override_look_at}
            stated = tuple(
                (k, way == "block") for k, way in ways.items() if way in ("block", "blend")
            )
            shape = Shape(name, (), is_binary=expression.is_binary, overrides=stated)
            shape = dataclasses.replace(shape, override_mouth=expression.override_mouth)
            yield shape, [(b.node, b.index, b.weight) for b in expression.morph_target_binds]
    elif vrm0 := document.extensions.vrm0:
        nodes = {node.mesh: index for index, node in enumerate(document.nodes)}
        for group in vrm0.blend_shape_master.blend_shape_groups:
            name = group.name if group.preset_name in ("unknown", "") else group.preset_name
            shape = Shape(name, (), is_binary=group.is_binary)
            yield shape, [(nodes.get(b.mesh, -1), b.index, b.weight / 100) for b in group.binds]


def _chosen(offered: Sequence[Shape], adaptation: Adaptation) -> list[Shape]:
    named = list(_named(offered, adaptation))
    taken = {shape.name for shape in named}
    meant = [(shape, *names.meaning(shape.name)) for shape in offered if shape.name not in taken]
    # A VRM expression covers the whole avatar, and a morph target only its own mesh. A shape for
    # both sides is sorted last, so that it is used only if there are no separate ones.
    meant.sort(key=lambda entry: (not entry[0].is_expression, len(entry[1])))
    found, served = [], set()
    for shape, controls, part, weight in meant:
        scope = None if shape.is_expression else shape.binds[0][0]
        is_served = any(
            not {control, moods.PARTS.get(control)}.isdisjoint(adaptation.shapes)
            or (control, half, place) in served
            for control in controls
            for half in ((part,) if control in moods.NAMES else ("", part))
            for place in (None, scope)
        )
        if controls and not is_served:
            served |= {(control, part, scope) for control in controls}
            binds = tuple((node, target, weight * own) for node, target, own in shape.binds)
            found.append(
                dataclasses.replace(shape, controls=controls, binds=binds, is_part=bool(part))
            )
    if adaptation.prefers_visemes:
        if not any(presets.VOWELS[0] in shape.controls for shape in named + found):
            raise InputError("the mapping asks for visemes, and it has none, such as viseme_aa")
        found = [shape for shape in found if shape.controls[0] not in _SPOKEN]
    present = {control for shape in named + found for control in shape.controls}
    renamed: dict[tuple[str, ...], tuple[str, ...]] = {}
    if "jawOpen" not in present and "mouthPucker" in present:  # Only the jaw is lacking.
        renamed["aa",] = ("jawOpen",)
    wholes = {shape.controls for shape in found if not shape.is_part}
    if {("happy",), ("relaxed",)} <= wholes:  # Of two smiles, VRM's happy is the broader.
        renamed["happy",] = ("beaming",)
    elif ("relaxed",) in wholes:
        renamed["relaxed",] = ("happy",)
    found = [
        s if s.is_part else dataclasses.replace(s, controls=renamed.get(s.controls, s.controls))
        for s in found
    ]
    for group, finer in _STAND_INS.items():
        others = {control for shape in named + found for control in shape.controls} - set(group)
        if any(control.startswith(finer) for control in others - set(presets.BLINKS[1:])):
            found = [s for s in found if s.controls[0] not in group or _is_own_mood(s)]
    return named + found


def _mood(shape: Shape) -> str | None:
    """Returns the mood that a shape shows, wholly or in part."""
    control = shape.controls[0]
    return control if control in presets.MOODS else moods.PARTS.get(control)


def _is_own_mood(shape: Shape) -> bool:
    """Tells a drawn character's mood from a morph target that is only named like one."""
    return bool(_mood(shape)) and (shape.is_expression or shape.is_part or "Fcl_" in shape.name)


def _named(offered: Sequence[Shape], adaptation: Adaptation) -> Iterator[Shape]:
    """Yields the shapes that a mapping names. One named for several controls follows their mean."""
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
