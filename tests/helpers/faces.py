"""Mouth poses and the emotion vocabulary that several tests share."""

from emoanim.face.poses import load_poses, read_pose
from emoanim.timeline.vocabulary import Vocabulary

SOUNDS = {
    "m": {"jawOpen": 0.1, "mouthClose": 0.1, "mouthPress": 0.3},
    "f": {"jawOpen": 0.06, "mouthRollLower": 0.85, "mouthUpperUp": 0.45, "mouthShrugUpper": 0.2},
    "s": {"jawOpen": 0.04, "mouthLowerDown": 0.4, "mouthUpperUp": 0.25},
    "ah": {"jawOpen": 0.45},
    "oo": {"jawOpen": 0.08, "mouthPucker": 0.8, "mouthFunnel": 0.3},
    "ee": {"jawOpen": 0.12, "mouthStretch": 0.38, "mouthDimple": 0.4, "mouthLowerDown": 0.35},
}
ROUNDING = read_pose({"mouthPucker": 1, "mouthFunnel": 1}, "") - read_pose(
    {"mouthSmile": 0.5, "mouthStretch": 0.5}, ""
)
VOCABULARY = Vocabulary(load_poses().synonyms)
