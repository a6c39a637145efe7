"""Which control a shape's name means, in the spellings that tools use."""

import re

from emoanim.face import oculus, presets, shapes
from emoanim.tables import folded

CONTROLS = shapes.NAMES + presets.NAMES + oculus.CONSONANTS
INDEX = {name: index for index, name in enumerate(CONTROLS)}
# VRM 0.x's presets, which VRoid's shapes follow, and Oculus's and Character Creator's visemes.
_PRESETS = {folded(name): name for name in presets.NAMES + oculus.CONSONANTS} | {
    "a": "aa", "i": "ih", "u": "ou", "e": "ee", "o": "oh", "joy": "happy", "sorrow": "sad",
    "eyeclose": "blink", "eyesclosed": "blink", "mouthopen": "aa",
    "vopen": "aa", "vwide": "ee", "vtighto": "ou", "vexplosive": "PP", "vdentallip": "FF",
    "vaffricate": "CH",
}  # fmt: skip
# Character Creator's words for ARKit's shapes. It splits some into halves or quarters.
_CREATOR_WORDS = {
    "browdrop": "browDown", "browraiseinner": "browInnerUp", "browraiseouter": "browOuterUp",
    "cheekraise": "cheekSquint", "mouthdownlower": "mouthLowerDown", "mouthupupper": "mouthUpperUp",
    "mouthrollinlower": "mouthRollLower", "mouthrollinupper": "mouthRollUpper",
    "mouthpuckerup": "mouthPucker", "mouthpuckerdown": "mouthPucker",
    "mouthfunnelup": "mouthFunnel", "mouthfunneldown": "mouthFunnel",
}  # fmt: skip
_CREATOR_LOOK = re.compile("eye([lr])look(up|down|left|right)$")
_PRESET_PREFIX = re.compile(r"^(viseme|vrcv|vrc|fcl(mth(?=.$)|all)?)")
_SIDES = {"l": "Left", "r": "Right"}
_PAIRS = [name.removesuffix("Left") for name in shapes.NAMES if re.search("[A-Z].*Left", name)]


def meaning(name: str) -> tuple[tuple[str, ...], str]:
    """Returns the controls whose mean drives a shape, and which part it is if it is only a part."""
    name = name[-100:]
    name = re.sub(r"^([LR]|[Ll]eft|[Rr]ight)(?:_|(?=[A-Z].))(.*)", r"\2_\1", name)
    name = re.sub(r"(?:[_.\- ]([LRlr])|(?<=[a-z])([LR]))$", _whole_side, name)
    whole = folded(name)
    side = next((side for side in _SIDES.values() if whole.endswith(side.lower())), "")
    if look := _CREATOR_LOOK.search(whole):
        eye, way = _SIDES[look[1]], look[2].title()
        way = way if not side else "Out" if side == eye else "In"
        return (f"eyeLook{way}{eye}",), ""
    for words, shape in _CREATOR_WORDS.items():
        if side and whole.endswith(words + side.lower()):
            return ((shape,), words + side) if shape in INDEX else ((shape + side,), "")
    for shape in shapes.NAMES:
        if whole.endswith(shape.lower()):
            return (shape,), ""
        if side and whole.endswith((shape + side).lower()):
            return (shape,), side
    if pair := next((pair for pair in _PAIRS if whole.endswith(pair.lower())), None):
        return (pair + "Left", pair + "Right"), ""
    preset = _PRESETS.get(_PRESET_PREFIX.sub("", folded(re.sub(r"^.{4,}[.:|]", "", name))))
    return ((preset,) if preset else ()), ""


def _whole_side(match: re.Match[str]) -> str:
    return _SIDES[(match[1] or match[2]).lower()]
