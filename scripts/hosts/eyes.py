"""The eyeballs, the shadow that the lids cast on them, their highlights, and the lashes."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation

from emoanim.face import eyes
from scripts.hosts import surface
from scripts.hosts.cast import Host
from scripts.hosts.face import Face
from scripts.hosts.fields import Field, bump, curve, linear, mix, noise, ramp, unit, xyz
from scripts.hosts.makehuman import Points
from scripts.hosts.surface import Part

_IRIS_RADIUS, _PUPIL_RADIUS, _TEXTURE_RADIUS = 6.5, 2.4, 16
_MIRROR = np.array([-1, 1, 1])
_COLUMNS = 21


def parts(face: Face, host: Host, shapes: dict[str, Points]) -> list[Part]:
    return [_eyeballs(face, host), _shade(face, shapes), _glints(face), _lashes(face, host, shapes)]


def _paired(left: Field) -> tuple[Points, surface.Quads]:
    """Returns a grid of points with its mirror image, and their quads."""
    quads = surface.grid(*left.shape[:-1])
    points = left.reshape(-1, 3)
    return np.vstack([points, points * _MIRROR]), np.vstack([quads, len(points) + quads[:, ::-1]])


def _eyeballs(face: Face, host: Host) -> Part:
    ball = surface.ellipsoid(19, 25)[5:] @ Rotation.from_euler("x", -90, True).as_matrix()
    offsets, quads = _paired(face.eye_radius * ball)
    side = np.repeat([1, -1], len(offsets) // 2)
    shapes = {}
    for name, sign in ("Left", 1), ("Right", -1):
        for way, axis, turn in (
            ("Out", "y", sign),
            ("In", "y", -sign),
            ("Down", "x", 1),
            ("Up", "x", -1),
        ):
            turned = Rotation.from_euler(axis, turn * eyes.FULL_LOOK_DEGREES, True).apply(offsets)
            shapes[f"eyeLook{way}{name}"] = (turned - offsets) * (side == sign)[:, None]
    uvs = 0.5 + offsets[quads, :2] * (1, -1) / (2 * _TEXTURE_RADIUS)
    points = offsets + face.eye_centre * xyz(side, 1, 1)
    return Part("eyeballs", points, quads, np.ones(3), 0.12, uvs, _iris(host), shapes=shapes)


def _iris(host: Host) -> Field:
    down, across = np.mgrid[-1:1:384j, -1:1:384j] * _TEXTURE_RADIUS
    radius, angle = np.hypot(across, down), np.arctan2(across, down)
    out = radius / _IRIS_RADIUS
    fibres = noise((256, 64), (0.8, 7), 0)[
        (angle * 128 / np.pi).astype(int), (10 * out).astype(int)
    ]
    # Light from above crosses the cornea, and falls on the lower half of the iris.
    glow = 0.7 + 1.5 * bump((out - 0.65) / 0.25) * ramp(down, -2, 4)
    iris = linear(host.iris) * (glow * (1 + 0.22 * fibres))[..., None]
    iris = mix(iris, linear("#17100d"), 0.9 * ramp(out, 0.78, 0.97))
    iris = mix(iris, linear("#050404"), ramp(radius, _PUPIL_RADIUS + 0.25, _PUPIL_RADIUS - 0.2))
    white = mix(linear("#e2dcd9"), linear("#dfb9b2"), ramp(radius, 9, 15))
    return mix(iris, white, ramp(out, 0.96, 1.07))


def _lid_edge(face: Face, lid: np.ndarray, start: float, stop: float) -> Callable[[Points], Points]:
    """Returns a function that samples per-vertex values evenly along the edge of a left lid."""
    places = np.linspace(start, stop, _COLUMNS)
    return lambda values: np.stack(
        [np.interp(places, face.along_eye[lid], v) for v in values[lid].T], 1
    )


def _following(
    name: str, face: Face, shapes: dict[str, Points], build: Callable[[Points, str], Field]
) -> Part:
    """Makes a part that `build` derives from the skin's left half, in each of the skin's shapes."""
    rest = build(face.points, "")
    points, quads = _paired(rest)
    left = {shape: build(face.points + moves, shape) - rest for shape, moves in shapes.items()}
    swapped = {
        s: s.replace("Left", "Right") if "Left" in s else s.replace("Right", "Left") for s in left
    }
    moves = {s: np.stack([left[s], left[swapped[s]] * _MIRROR]).reshape(-1, 3) for s in left}
    rows, columns = rest.shape[-3:-1]
    at = np.arange(len(points))
    uvs = np.c_[at % columns / (columns - 1), at // columns % rows / (rows - 1)] * 0.98 + 0.01
    return Part(name, points, quads, np.ones(3), 1, uvs[quads], alpha_mode="BLEND", shapes=moves)


def _shade(face: Face, shapes: dict[str, Points]) -> Part:
    """A dark film between the lids. It follows them, where paint would turn with the eye."""
    upper, lower = (_lid_edge(face, lid, 0, 1) for lid in (face.upper_lid, face.lower_lid))
    up = np.linspace(-0.08, 1.08, 7)[:, None, None]

    def build(points: Points, _: str) -> Field:
        return face.on_eyeball(lower(points) * (1 - up) + upper(points) * up, 0.25)

    part = _following("lid shadow", face, shapes, build)
    height, along = np.mgrid[0:1:32j, 0:1:32j]
    clear = (1 - 0.88 * ramp(height, 0.42, 0.98)) * (1 - 0.25 * ramp(height, 0.25, 0))
    clear *= 1 - 0.55 * ramp(np.abs(along - 0.5), 0.2, 0.55)
    part.texture = np.dstack([np.tile(linear("#24130f"), (32, 32, 1)), 1 - clear])
    return part


def _glints(face: Face) -> Part:
    """The key light's reflection. It is painted, so that it shows under any viewer's lights."""
    square = xyz(*np.meshgrid([-1.3, 1.3], [-1.3, 1.3]))
    sides = [face.on_eyeball(face.eye_centre + square + (s * -2.1, 1.4, 0), 0.35) for s in (1, -1)]
    points = np.stack([sides[0], sides[1][:, ::-1] * _MIRROR]).reshape(-1, 3)
    quads = surface.grid(2, 2, 2)
    uvs = np.tile([[0, 0], [1, 0], [1, 1], [0, 1]], (2, 1, 1))
    alpha = ramp(np.hypot(*np.mgrid[-1:1:16j, -1:1:16j]), 0.95, 0.55)
    texture = np.dstack([np.ones((16, 16, 3)), 0.92 * alpha])
    return Part("glints", points, quads, np.ones(3), 1, uvs, texture, "BLEND")


def _lashes(face: Face, host: Host, shapes: dict[str, Points]) -> Part:
    edges = _lid_edge(face, face.upper_lid, 0.1, 0.99), _lid_edge(face, face.lower_lid, 0.25, 0.97)
    along, out = np.linspace(0, 1, _COLUMNS), np.linspace(0, 1, 4)[:, None]
    length = host.lash_length * curve(along, {0: 0.4, 0.4: 0.85, 0.8: 1, 1: 0.85})

    def build(points: Points, shape: str) -> Field:
        droop = 1.1 * (shape == "eyeBlinkLeft")
        rises = (0.05 + (0.3 + 0.35 * host.make_up) * out - droop, -0.5 - 0.4 * out)
        sheets = [
            edge(points) + xyz(0, lift, 1.2)
            + unit(xyz(along - 0.3, np.sin(rise), np.cos(rise))) * (share * length * out)[..., None]
            for edge, rise, lift, share in zip(edges, rises, (0.3, -0.7), (1, 0.4), strict=True)
        ]  # fmt: skip
        return np.stack(sheets)

    part = _following("lashes", face, shapes, build)
    is_lower = np.arange(len(part.quads)) // (len(part.quads) // 4) % 2
    part.uvs = (part.uvs + is_lower[:, None, None] * (0, 1)) / (1, 2)
    image, rng = Image.new("L", (1024, 256)), np.random.default_rng(0)
    for top, count in (0, 60 + int(90 * host.make_up)), (128, 30):
        for root in (np.arange(count) + rng.random(count)) * 1024 / count:
            tip = root + rng.normal(0, 9), top + rng.uniform(80, 126)
            ImageDraw.Draw(image).polygon([(root - 5, top), (root + 5, top), tip], 255 - top // 2)
    alpha = np.asarray(image.reduce(4)) / 255
    part.texture = np.dstack([np.tile(linear("#120c0a"), (*alpha.shape, 1)), alpha])
    part.is_double_sided = True
    return part
