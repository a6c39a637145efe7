"""Measuring an avatar's face, so that weights made for the reference head look the same on it.

The face is cut by an upright plane and seen from the front. Along that profile, the lips meet where
the jaw's movement begins, and an eye begins where its lid's movement ends. Lengths are millimetres
in the reference head's space.
"""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import scipy
from jaxtyping import Bool, Float, Int

from emoanim.avatar import moods, names
from emoanim.avatar.mapping import Adaptation, Lips
from emoanim.avatar.meshes import Mesh, movement
from emoanim.avatar.rig import Rig
from emoanim.face import mouth, presets, shapes

# How far each shape moves the reference head's skin with its gains, as `reach` measures it.
USUAL_REACH_MM = {
    "browDown": 8.2, "browInnerUp": 8.6, "browOuterUp": 7.7, "eyeWide": 3.9, "cheekSquint": 8.7,
    "noseSneer": 4.7, "mouthSmile": 18.3, "mouthFrown": 6.5,
}  # fmt: skip
_LEEWAY = 1.25  # A shape within this factor of the usual reach is left as its artist made it.
_GAIN_RANGE = 0.4, 1.6
_STEP_MM = 0.2
_LEAST_OPENING = 0.05  # Of the open jaw. A mood that parts the lips less is left as it is.
_LIP_SHAPES = ("mouthPucker", "mouthSmileLeft", "mouthFunnel", "ou")  # They leave the teeth still.
_BLINK_GAINS = np.arange(0.6, 1.61, 0.05)
_MOST_SEGMENTS = 5000  # In one profile. More would take too much memory, and is no ordinary face.


def fitted(meshes: Sequence[Mesh], adaptation: Adaptation) -> Adaptation:
    """Returns `adaptation` with what was measured, wherever it has no setting of its own."""
    gains = _reach_gains(meshes) | _blink_gains(meshes) | adaptation.gains
    return dataclasses.replace(adaptation, gains=gains, lips=adaptation.lips or lips(meshes))


def reach(meshes: Sequence[Mesh], prefix: str) -> float:
    """Returns how far the shapes whose names start with `prefix` move the surface, in mm."""
    lengths = [
        np.linalg.norm(deltas[:3], axis=0).max()
        for mesh in meshes
        for name, deltas in mesh.morphs.items()
        if name.startswith(prefix)
    ]
    return 1000 * float(max(lengths, default=0))


def _reach_gains(meshes: Sequence[Mesh]) -> dict[str, float]:
    gains: dict[str, float] = {}
    for prefix, usual in USUAL_REACH_MM.items():
        if own := reach(meshes, prefix):
            gain = np.clip(np.clip(own, usual / _LEEWAY, usual * _LEEWAY) / own, *_GAIN_RANGE)
            if (gain := round(float(gain), 2)) != 1:
                gains |= {name: gain for name in shapes.NAMES if name.startswith(prefix)}
    return gains


def lips(meshes: Sequence[Mesh]) -> Lips | None:
    """Measures how each control changes the gap between the lips, or returns None without lips."""
    if not any(name.startswith("mouth") for mesh in meshes for name in mesh.morphs):
        return None  # Vowels alone need no fit: they are all 0 when the lips meet.
    if not (measured := _lip_gaps(meshes)):
        return None
    opener, rest, gaps = measured
    # A mouth that is drawn small isn't forced as wide as a real one, and vowels keep their size.
    usual = mouth.LIP_GAP_MM[shapes.INDEX[opener]] if opener == "jawOpen" else presets.WIDE_MM
    scale = gaps[opener] / float(usual)
    scale = min(scale * _GAIN_RANGE[1], 1) if opener == "jawOpen" else scale
    by_name = {name: round(gap / scale, 2) for name, gap in gaps.items()}
    # Fading a mood at each closure would make the whole face flicker.
    left_out = set(moods.NAMES)
    if any(left_out & mesh.morphs.keys() for mesh in meshes):  # The smile gives way to those.
        left_out.update(itertools.compress(shapes.NAMES, shapes.EXPRESSIVE))
    kept = {name: gap for name, gap in by_name.items() if gap and name not in left_out}
    return Lips(round(rest / scale, 2), kept)


def shut_moods(meshes: Sequence[Mesh], rig: Rig) -> None:
    """Takes from each mood as much of the open jaw as it holds, so that the lips can still meet."""
    if rig.used.isdisjoint(moods.NAMES) or not (measured := _lip_gaps(meshes)):
        return
    opener, _, gaps = measured
    for mood in moods.NAMES:
        if (share := min(gaps[mood] / gaps[opener], 1)) > _LEAST_OPENING:
            for matrix in rig.matrices.values():
                matrix[names.INDEX[mood]] -= share * matrix[names.INDEX[opener]]
            for morphs in (mesh.morphs for mesh in meshes if opener in mesh.morphs):
                morphs[mood] = morphs.get(mood, 0) - share * morphs[opener]


def _lip_gaps(meshes: Sequence[Mesh]) -> tuple[str, float, dict[str, float]] | None:
    """Returns the control that opens the mouth, the gap at rest, and what each control adds."""
    moved = {name for mesh in meshes for name in mesh.morphs}
    opener = "jawOpen" if "jawOpen" in moved else presets.VOWELS[0]
    if opener not in moved:
        return None
    x, y = _middle(meshes, opener)
    profile = _Profile.at(meshes, x)
    heights, deltas = profile.seen_at_rest(y + np.arange(60, -30, -_STEP_MM))
    lip_movement = np.abs(deltas[[names.INDEX[name] for name in _LIP_SHAPES]]).max(axis=(0, 2))
    is_skin = lip_movement > 0.1 * lip_movement.max(initial=0)
    heights, rises = heights[is_skin], deltas[:, is_skin, 0]
    partings = -np.diff(rises[names.INDEX[opener]])
    if partings.max(initial=0) < 3:
        return None
    upper = int(partings.argmax())
    gaps = dict(zip(names.CONTROLS, (rises[:, upper] - rises[:, upper + 1]).tolist(), strict=True))
    return opener, float(heights[upper] - heights[upper + 1] - _STEP_MM), gaps


def _blink_gains(meshes: Sequence[Mesh]) -> dict[str, float]:
    """Returns the least gain of each blink that hides its eye, where that is far from 1."""
    gains = {}
    for name in "eyeBlinkLeft", "eyeBlinkRight":
        if not reach(meshes, name):
            continue
        x, y = _middle(meshes, name)
        profile, heights = _Profile.at(meshes, x), y + np.arange(25, -25, -_STEP_MM)
        seen, deltas = profile.seen_at_rest(heights)
        edges = np.diff(deltas[names.INDEX[name], :, 0])
        if edges.max(initial=0) < 2:
            continue
        is_eye = profile.joined_to(profile.nearest({}, seen[[edges.argmax() + 1]])[0][0])
        if profile.deltas[names.INDEX[name], is_eye, :, 0].min() < -edges.max() / 2:
            continue  # The eye is one surface with its lid, and there is no telling them apart.
        for gain in _BLINK_GAINS:
            segments, _ = profile.nearest({name: gain}, heights)
            if not is_eye[segments[segments >= 0]].any():
                # The eye's corners may shut a little later than its middle.
                if not 0.85 <= gain <= 1.001:
                    gains[name] = round(float(gain) + 0.1, 2)
                break
    return gains


def _middle(meshes: Sequence[Mesh], control: str) -> tuple[float, float]:
    """Returns the x and y around which a control moves the surface most."""
    points, weights = movement(meshes, control)
    x, y = 1000 * points[:2] @ weights / max(weights.sum(), 1e-30)
    return float(x), float(y)


@dataclasses.dataclass(frozen=True)
class _Profile:
    """The line segments where opaque surfaces cross a plane. Their two ends each have y and z."""

    ends: Float[np.ndarray, "segments 2 2"]
    deltas: Float[np.ndarray, "controls segments 2 2"]

    @classmethod
    def at(cls, meshes: Sequence[Mesh], x: float) -> "_Profile":
        ends, deltas = [np.zeros((0, 2, 2))], [np.zeros((len(names.CONTROLS), 0, 2, 2))]
        for mesh in meshes:
            offsets = 1000 * mesh.rest[0].astype(float) - x
            edges = np.stack([mesh.triangles, np.roll(mesh.triangles, -1, axis=1)], axis=-1)
            is_cut = np.diff(offsets[edges] > 0)[..., 0]
            cut = edges[is_cut].reshape(-1, 2, 2)  # A triangle that is cut has two such edges.
            is_clear = mesh.material.blended or mesh.material.cutoff
            if (is_clear and _is_hair(mesh)) or sum(map(len, ends)) + len(cut) > _MOST_SEGMENTS:
                continue
            shares = offsets[cut][..., ::-1] * [1, -1] / np.diff(offsets[cut])
            ends.append(1000 * np.einsum("aseo,seo->sea", mesh.rest[1:3, cut], shares))
            deltas.append(np.zeros((len(names.CONTROLS), len(cut), 2, 2)))
            for name, morph in mesh.morphs.items():
                moves = np.einsum("aseo,seo->sea", morph[1:3, cut], shares)
                deltas[-1][names.INDEX[name]] = 1000 * moves
        return cls(np.concatenate(ends), np.concatenate(deltas, axis=1))

    def nearest(
        self, pose: Mapping[str, float], heights: Float[np.ndarray, " heights"]
    ) -> tuple[Int[np.ndarray, " heights"], Float[np.ndarray, " heights"]]:
        """Returns the segment that is seen at each height, or -1, and how far along it that is."""
        if not len(self.ends):
            return np.full(len(heights), -1), np.zeros(len(heights))
        ends = self.ends + sum(w * self.deltas[names.INDEX[name]] for name, w in pose.items())
        (first_y, first_z), (rise, advance) = ends[:, 0].T, (ends[:, 1] - ends[:, 0]).T
        along = (heights[:, None] - first_y) / np.where(rise == 0, 1e-9, rise)
        fronts = np.where((along >= 0) & (along <= 1), first_z + along * advance, -np.inf)
        segments, rows = fronts.argmax(axis=1), np.arange(len(heights))
        return np.where(fronts[rows, segments] > -np.inf, segments, -1), along[rows, segments]

    def seen_at_rest(
        self, heights: Float[np.ndarray, " heights"]
    ) -> tuple[Float[np.ndarray, " seen"], Float[np.ndarray, "controls seen 2"]]:
        """Returns the heights at which a surface is seen, and how each control moves it there."""
        segments, along = self.nearest({}, heights)
        is_seen = segments >= 0
        deltas, along = self.deltas[:, segments[is_seen]], along[is_seen, None]
        return heights[is_seen], (1 - along) * deltas[:, :, 0] + along * deltas[:, :, 1]

    def joined_to(self, segment: np.integer) -> Bool[np.ndarray, " segments"]:
        """Marks the segments of one unbroken surface."""
        points = np.unique(self.ends.round(2).reshape(-1, 2), axis=0, return_inverse=True)[1]
        first, second = points.reshape(-1, 2).T
        links = scipy.sparse.coo_array((first >= 0, (first, second)), (points.max() + 1,) * 2)
        parts = scipy.sparse.csgraph.connected_components(links, directed=False)[1][first]
        return parts == parts[segment]


def _is_hair(mesh: Mesh) -> bool:
    """Lashes and hair are mostly holes, and hide nothing."""
    return bool(mesh.texels()[:, 3].mean() < 0.5)
