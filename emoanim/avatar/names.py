"""Which control a shape's name means, in the spellings that tools use.

web/names.js reads names in the same way, and a test holds the two equal.
"""

import functools
import itertools
import re
import unicodedata
from typing import NamedTuple

from emoanim.avatar import moods
from emoanim.avatar.recipes import RECIPES
from emoanim.face import oculus, presets, shapes
from emoanim.tables import folded

CONTROLS = (*shapes.NAMES, *presets.NAMES, *oculus.CONSONANTS, *moods.PARTS)
INDEX = {name: index for index, name in enumerate(CONTROLS)}
# VRM 0.x's presets, which VRoid's shapes follow, the visemes of Character Creator, and MMD's.
_PRESETS = {folded(name): name for name in CONTROLS[len(shapes.NAMES) :]} | {
    "a": "aa", "i": "ih", "u": "ou", "e": "ee", "o": "oh", "joy": "happy", "sorrow": "sad",
    "eyeclose": "blink", "eyesclosed": "blink", "mouthopen": "aa",
    "vopen": "aa", "vwide": "ee", "vtighto": "ou", "vexplosive": "PP", "vdentallip": "FF",
    "vaffricate": "CH", "fun": "relaxed", "あ": "aa", "い": "ih", "う": "ou", "え": "ee",
    "お": "oh", "まばたき": "blink", "ウィンク": "blinkLeft", "ウィンク右": "blinkRight",
}  # fmt: skip
# Character Creator's words for ARKit's shapes. It splits some into halves or quarters.
_CREATOR_WORDS = {
    "browdrop": "browDown", "browraiseinner": "browInnerUp", "browraiseouter": "browOuterUp",
    "cheekraise": "cheekSquint", "mouthdownlower": "mouthLowerDown", "mouthupupper": "mouthUpperUp",
    "mouthrollinlower": "mouthRollLower", "mouthrollinupper": "mouthRollUpper",
    "mouthpuckerup": "mouthPucker", "mouthpuckerdown": "mouthPucker",
    "mouthfunnelup": "mouthFunnel", "mouthfunneldown": "mouthFunnel",
}  # fmt: skip
# Faceshift's words, which ARKit renamed.
_FACESHIFT_WORDS = {
    "eyeopen": "eyeWide", "eyedown": "eyeLookDown", "eyeup": "eyeLookUp", "eyein": "eyeLookIn",
    "eyeout": "eyeLookOut", "browsd": "browDown", "browsuc": "browInnerUp", "browsu": "browOuterUp",
    "jawfwd": "jawForward", "lipstogether": "mouthClose", "lipspucker": "mouthPucker",
    "lipsfunnel": "mouthFunnel", "lipsstretch": "mouthStretch", "lipsupperclose": "mouthRollUpper",
    "lipslowerclose": "mouthRollLower", "lipsupperup": "mouthUpperUp", "sneer": "noseSneer",
    "lipslowerdown": "mouthLowerDown", "chinlowerraise": "mouthShrugLower", "puff": "cheekPuff",
    "chinupperraise": "mouthShrugUpper",
}  # fmt: skip
_CREATOR_LOOK = re.compile("eye([lr])look(up|down|left|right)$")
_PRESET_PREFIX = re.compile(r"^(viseme|vrcv|vrc|fcl(mth(?=.$)|all)?)")
_SIDES = {"l": "Left", "r": "Right"}
_PAIRS = [name.removesuffix("Left") for name in shapes.NAMES if re.search("[A-Z].*Left", name)]


class Meaning(NamedTuple):
    controls: tuple[str, ...]  # The shape follows their mean.
    part: str = ""  # Which part of them it is, if it is only a part.
    weight: float = 1


@functools.cache
def _recipes() -> dict[str, Meaning]:
    """Returns the meaning of each shape in `RECIPES`, by its folded name."""
    found: dict[str, Meaning] = {}
    for (control, mix), side in itertools.product(RECIPES.items(), _SIDES.values()):
        for shape, weight in mix.items():
            name, controls = (
                folded(shape.replace("*", side[0])),
                _both_sides(control.replace("*", side)),
            )
            earlier = found[name].controls if name in found else ()
            found[name] = Meaning(tuple(dict.fromkeys(earlier + controls)), weight=weight)
    return found


def meaning(name: str) -> Meaning:
    name = unicodedata.normalize("NFKC", name[-100:])
    if recipe := _recipes().get(_bare(name)):
        return recipe._replace(part=folded(name))
    name = re.sub(r"^([LR]|[Ll]eft|[Rr]ight)(?:_|(?=[A-Z].))(.*)", r"\2_\1", name)
    name = re.sub(r"(?:[_.\- ]([LRlr])|(?<=[a-z])([LR]))$", _whole_side, name)
    controls, part = _in_arkit(name)
    preset = _PRESETS.get(_PRESET_PREFIX.sub("", _bare(name)))
    return Meaning(controls or ((preset,) if preset else ()), part)


def _bare(name: str) -> str:
    """Folds a name, without its mesh's name before it, or Autodesk's mark of the teeth."""
    return folded(re.sub(r"^(.*(?=Fcl_)|.{4,}[.:|])?(t_)?", "", name))


def _in_arkit(name: str) -> tuple[tuple[str, ...], str]:
    whole = folded(name)
    side = next((side for side in _SIDES.values() if whole.endswith(side.lower())), "")
    if shape := _FACESHIFT_WORDS.get(folded(name.split(".")[-1]).removesuffix(side.lower())):
        whole = (shape + side).lower()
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
    pair = next((pair for pair in _PAIRS if whole.endswith(pair.lower())), None)
    return (_both_sides(pair) if pair else ()), ""


def _both_sides(name: str) -> tuple[str, ...]:
    return (name,) if name in INDEX else (name + "Left", name + "Right")


def _whole_side(match: re.Match[str]) -> str:
    return _SIDES[(match[1] or match[2]).lower()]
