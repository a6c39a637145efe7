"""The 52 ARKit shapes of the skin, sculpted as fields of movement in millimetres.

Each is written for both sides at once, with X pointing outward, and is then split in two.
"""

import numpy as np

from emoanim.face import eyes, mouth, shapes
from scripts.hosts import surface
from scripts.hosts.face import LIP_RING, Face
from scripts.hosts.fields import Field, bump, curve, ramp, xyz
from scripts.hosts.makehuman import Base, Points

JAW_SLIDES = {"jawForward": (0, -1.4, 6), "jawLeft": (8, 0, 0), "jawRight": (-8, 0, 0)}
_LID_PER_DEGREE = 0.1  # How far the upper lid follows the gaze.


def sculpted(face: Face, base: Base) -> dict[str, Points]:
    def borrowed(*names: str) -> Points:
        moves = face.subdivided(sum(base.arkit_shape(name) for name in names))
        return face.mirrored(surface.blurred(moves, face.quads, 4))

    both = _eyes(face) | _brows(face) | _mouth(face) | {"cheekPuff": borrowed("cheekPuff")}
    both["noseSneer"] += borrowed("noseSneerLeft", "noseSneerRight") * ramp(face.y, 8, -12)[:, None]
    left = ramp(face.points[:, 0], -12, 12)[:, None]
    result = {}
    for name, outward in both.items():
        moves = face.mirrored(outward)
        if name.startswith(("mouth", "jaw")):
            moves = surface.blurred(moves, face.quads, 2)
        if name in shapes.INDEX:
            result[name] = moves
        else:
            result |= {f"{name}Left": moves * left, f"{name}Right": moves * (1 - left)}
    for name, slide in JAW_SLIDES.items():
        result[name] = _jaw_share(face, 0.5 - 0.2 * face.lip_side)[:, None] * slide
    around_lips = bump(face.from_lips / 24) * _front(face)
    for name, way in ("mouthLeft", 1), ("mouthRight", -1):
        across = np.tanh(way * face.points[:, 0] / face.half_width)
        result[name] = xyz(9 * way, 1.5 * across, -4 * across) * around_lips[:, None]
    return {name: _with_usual_gap(face, name, result[name]) for name in shapes.NAMES}


def at_ease(face: Face) -> Points:
    """A trace of a smile, without which a resting face looks stern."""
    return face.mirrored(_corners(face, 1, 1.7, -0.6))


def jaw_opening(face: Face, points: Points) -> Points:
    """Returns how bone that belongs to the jaw moves. It turns at its hinge, and slides forward."""
    _, below, ahead = (points - (0, -25, face.lips[2] - 125)).T
    return xyz(0, -0.27 * ahead, 0.17 * below)


def _with_usual_gap(face: Face, name: str, moves: Points) -> Points:
    """Parts or presses the lips by as much as this shape does on the reference head."""
    is_middle = (np.abs(face.mouth_ring - LIP_RING) < 0.2) & (face.x < 0.01)
    lacking = mouth.LIP_GAP_MM[shapes.INDEX[name]] - moves[is_middle, 1] @ face.lip_side[is_middle]
    return moves + _parting(face, 0.3 * lacking, 0.7 * lacking)


def _front(face: Face) -> Field:
    return ramp(face.z, face.lips[2] - 85, face.lips[2] - 35)


def _parting(face: Face, upper: float, lower: float, roundness: float = 1.2) -> Points:
    """Raises the upper lip and lowers the lower one. A greater roundness spares the corners."""
    side = face.lip_side
    to_nose = ramp(face.y, face.nose[1] + 6, face.lips[1] + 6)
    rise = np.where(side > 0, upper * to_nose, -lower * ramp(face.from_lips, 36, 6))
    return xyz(0, rise * np.abs(side) ** roundness * bump(face.from_lips / 30) * _front(face))


def _jaw_share(face: Face, at_lips: Field) -> Field:
    """How far the skin follows the jaw. All the jawline does, so the chin keeps its width."""
    broad = ramp(face.above_lips + 0.25 * (face.z - face.lips[2]).clip(max=0), 20, -26)
    broad *= 1 - ramp(face.lip_side, 0.3, 0.9)
    share = at_lips + (broad - at_lips) * ramp(face.from_lips, 2, 26)
    under_jaw = face.y - face.chin_y + 0.4 * (face.z - face.lips[2] + 18).clip(max=0)
    return share * ramp(under_jaw, -52, -4) * ramp(face.z - face.lips[2], -125, -65)


def _corners(face: Face, out: float, up: float, forward: float, reach: float = 22) -> Points:
    """Pulls the corners of the mouth. Both lips follow alike, so they stay together."""
    half, far = face.half_width, face.half_width + 2.2 * reach
    stretch = curve(face.x, {0: 0, 0.6 * half: 0.62, 1.1 * half: 1, far: 0})
    bend = curve(face.x, {0: 0, 0.3 * half: 0.08, 0.7 * half: 0.5, 1.12 * half: 1.03, far: 0})
    height = face.above_lips - 0.45 * np.sign(up) * (face.x - half).clip(min=0)
    near = bump(height / reach) * _front(face)
    # The cheek stays where it is, or pulling the corner back would hollow it.
    back = bend * ramp(face.x, half + 26, half + 2)
    return xyz(out * stretch, up * bend, forward * back) * near[:, None]


def _fold(face: Face) -> Field:
    """A crease from the wing of the nose to beside the mouth, with the cheek swelling over it."""
    half, nose, lips = face.half_width, face.nose[1], face.lips[1]
    line = curve(face.y, {nose + 16: 15, nose + 3: 22.5, lips + 5: half + 6, lips - 12: half + 7})
    beyond = face.x - line
    length = ramp(face.y, nose + 22, nose + 8) * ramp(face.y, lips - 16, lips + 6)
    swell = ramp(beyond, -1.5, 7) * bump(beyond / 20) - 0.3 * bump(beyond / 3)
    return swell * length * _front(face) * (face.mouth_ring > LIP_RING)


def _mouth(face: Face) -> dict[str, Points]:
    x, y, side, height = face.x, face.y, face.lip_side, face.above_lips
    half, front = face.half_width, _front(face)
    lips, around = (bump(face.from_lips / radius) * front for radius in (11, 22))
    upper, lower = lips * side.clip(min=0), lips * (-side).clip(min=0)
    fuller = height * bump(height / 11) * ramp(x, 1.4 * half, 0.4 * half) * front
    outside = ramp(face.mouth_ring, -1, 4)
    apple = bump((x - 41) / 20, (y - face.nose[1] - 12) / 19) * front * ramp(face.from_lids, 1, 13)
    wing = bump((x - 17) / 9, (y - face.nose[1] - 6) / 9) * front
    chin = bump(x / 20, (y - face.chin_y - 14) / 14) * front
    below_nose = ramp(y, face.nose[1] + 9, face.nose[1] - 9)
    fold = _fold(face)
    wrinkles = np.sin((y + 0.8 * x) * (2 * np.pi / 8)) * bump((x - 8) / 5, (y + 11) / 8) * front

    on_lips = 0.34 - np.where(side > 0, 0.34, -0.66) * np.abs(side) ** 1.05
    opening = jaw_opening(face, face.points)
    share = _jaw_share(face, on_lips)
    sealing = (0.25 - on_lips) * np.where(side > 0, below_nose, ramp(face.from_lips, 42, 4))
    sealing *= ramp(x, half + 22, half - 2) * front

    def narrowed(by: float) -> Field:
        across = curve(x, {0: 0, half: 1, half + 8: 0.85, half + 45: 0})
        return -by * across * bump(height / 21) * front * (0.25 + 0.75 * below_nose)

    baring = _parting(face, 2, -2)  # An open mouth shows its upper teeth more than its lower ones.
    # Presses the lips together at the sides, so that whatever opens them leaves a round hole.
    rounding = _parting(face, 1.4, 1.4, 4) - _parting(face, 1.4, 1.4, 0.9)
    return {
        "jawOpen": opening * share[:, None] + xyz(narrowed(1.5)) + baring,
        "mouthClose": opening * sealing[:, None] - baring,
        "mouthSmile": _corners(face, 0.32 * half, 0.27 * half, -8)
        + _parting(face, 1.6, 0, 2.5)
        + _parting(face, 0, -4.4, 0.9)
        + xyz(0, 2.5 * around * below_nose - 0.2 * fuller, -2 * lips)
        + xyz(1.0, 3.2, 2.8) * apple[:, None]
        + xyz(1.0, 0.9, -0.4) * wing[:, None]
        + xyz(0.9 * fold, 0, 2.2 * fold),
        "cheekSquint": xyz(0.3, 4.4, 2.4) * apple[:, None]
        + face.lids(0, 2.6 * face.eye_opening**1.4, 15)
        + xyz(0, 0, 0.8 * bump((face.from_lids - 4) / 2.5) * face.eye_opening * ~face.is_upper_lid)
        + xyz(0.2 * fold, 0, 0.6 * fold),
        "mouthFrown": _corners(face, 1.2, -6.8, -1, 17)
        + xyz(0, 0.8 * chin + 0.6 * lips, 1.2 * lower),
        "mouthDimple": _corners(face, 3, 0.8, -3.5, 13),
        "mouthStretch": _corners(face, 6, -3, -4) + xyz(0, -0.12 * fuller, -lips),
        "mouthPucker": xyz(narrowed(6.4), 0.1 * fuller, 6 * around * below_nose + 1.5 * lips)
        + _corners(face, 0, -1.8, 0, 16)
        + rounding,
        "mouthFunnel": xyz(
            narrowed(5.5), 0.1 * fuller, 4 * around * below_nose + 3 * (upper + lower)
        )
        + _parting(face, 4, 7.5, 1.4),
        "mouthPress": _corners(face, 1.2, 0, -1, 12) + xyz(0, -0.3 * fuller, -1.2 * lips * outside),
        "mouthRollLower": xyz(0, -0.55 * fuller * (side < 0), -4.5 * lower * outside),
        "mouthRollUpper": xyz(0, -0.5 * fuller * (side > 0), -4 * upper * outside),
        "mouthShrugLower": xyz(
            0, 4.5 * chin + 0.45 * fuller * (side < 0), 3 * chin + 5.5 * lower + 1.5 * upper
        )
        + _parting(face, 0, -4),
        "mouthShrugUpper": _parting(face, 3.5, 0) + xyz(0, 0, 1.5 * upper),
        "mouthLowerDown": _parting(face, 0, 4, 1.3) + xyz(0, 0, 0.8 * lower),
        "mouthUpperUp": _parting(face, 5, 0, 1) + xyz(0, wing + 0.8 * fold, 0.9 * fold),
        "noseSneer": xyz(0.7 * wrinkles, 2.2 * wing + 1.8 * fold, 1.2 * fold + 0.8 * wrinkles),
        "tongueOut": 0 * opening,
    }


def _eyes(face: Face) -> dict[str, Points]:
    gap, arch = face.upper_y - face.lower_y, face.eye_opening
    look = _LID_PER_DEGREE * eyes.FULL_LOOK_DEGREES * arch
    blink = face.lids(-0.88 * gap - 0.5 * arch, 0.12 * gap, 15)
    # The upper lid closes in front of the lower one, so that a squint can't push through it.
    blink[:, 2] += 1.1 * arch * face.is_upper_lid * ramp(face.from_lids, 12, 3)
    sideways = xyz(0.9 * arch * ramp(face.from_lids, 8, 1))
    return {
        "eyeBlink": blink,
        "eyeSquint": face.lids(-0.5 * arch, 2.7 * arch**1.4, 14),
        "eyeWide": face.lids(3.7 * arch, -0.9 * arch),
        "eyeLookDown": face.lids(-1.8 * look, -0.5 * look),
        "eyeLookUp": face.lids(0.75 * look, 0.35 * look),
        "eyeLookIn": -sideways,
        "eyeLookOut": sideways,
    }


def _brows(face: Face) -> dict[str, Points]:
    x, y = face.x, face.y
    front = ramp(face.z, -45, -10) * ramp(face.eye_ring, 2, 6)
    brow = curve(y, {-14: 0, 2: 0.3, 13: 1, 27: 1, 50: 0.4, 80: 0}) * front
    brow *= ramp(face.from_lids, 0, 10)
    inner = curve(x, {0: 0.8, 11: 1, 24: 0.62, 40: 0.1, 52: -0.1, 68: 0})
    outer = curve(x, {0: 0, 12: 0.12, 28: 0.72, 42: 1, 56: 0.75, 72: 0})
    knit = curve(x, {0: 0, 13: 1, 30: 0.7, 60: 0})
    lines = np.sin((y + 0.002 * x**2 - 33) * (2 * np.pi / 12)) * bump((y - 44) / 14) * front
    furrow = (0.8 * bump((x - 11) / 5) - bump((x - 4.5) / 2.2)) * bump((y - 17) / 11) * front
    lowered = curve(x, {0: 0.5, 13: 1, 28: 0.72, 48: 0.25, 66: 0})
    return {
        "browInnerUp": xyz(-1.5 * knit * brow, 9.8 * inner * brow, 0.4 * lines * bump(x / 28)),
        "browOuterUp": xyz(0, 8.3 * outer * brow, (0.3 * lines - brow) * outer),
        "browDown": xyz(
            -3.8 * knit * brow, -6.3 * lowered * brow, 1.8 * lowered * brow + 1.1 * furrow
        )
        + face.lids(-0.6 * face.eye_opening, 0),
    }
