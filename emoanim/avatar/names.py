"""Which control a shape's name means, in the spellings that tools use."""

import re

from emoanim.face import presets, shapes
from emoanim.tables import folded

CONTROLS = shapes.NAMES + presets.NAMES
INDEX = {name: index for index, name in enumerate(CONTROLS)}
# VRM 0.x's presets, which VRoid's shapes follow, and Oculus's visemes.
_PRESETS = {folded(name): name for name in presets.NAMES} | {
    "a": "aa", "i": "ih", "u": "ou", "e": "ee", "o": "oh", "joy": "happy", "sorrow": "sad",
    "eyeclose": "blink", "eyesclosed": "blink", "mouthopen": "aa",
}  # fmt: skip
_PRESET_PREFIX = re.compile(r"^(viseme|vrcv|vrc|fcl(mth(?=.$)|all)?)")
_SIDES = {"l": "Left", "r": "Right"}
_PAIRS = [name.removesuffix("Left") for name in shapes.NAMES if re.search("[A-Z].*Left", name)]


def meaning(name: str) -> tuple[tuple[str, ...], str]:
    """The controls whose mean drives a shape, and the side, if it is one half of a control."""
    name = name[-100:]
    name = re.sub(r"^([LR]|[Ll]eft|[Rr]ight)(?:_|(?=[A-Z]))(.*)", r"\2_\1", name)
    name = re.sub(r"(?:[_.\- ]([LRlr])|(?<=[a-z])([LR]))$", _whole_side, name)
    whole = folded(name)
    side = next((side for side in _SIDES.values() if whole.endswith(side.lower())), "")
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
