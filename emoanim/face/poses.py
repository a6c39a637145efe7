"""The library of expression poses: the emotions, their synonyms, and how each looks."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from jaxtyping import Float

from emoanim import assets, files, schema
from emoanim.errors import InputError, suggestion
from emoanim.face import eyes, shapes
from emoanim.face.traits import Acting, MotionTraits
from emoanim.timeline.vocabulary import NEUTRAL, check_name, fold

FORMAT_VERSION = 1
Pose = dict[str, Annotated[float, msgspec.Meta(ge=0, le=1)]]


class _Emotion(schema.Struct, frozen=True):
    synonyms: tuple[str, ...] = ()
    pose: Pose = {}  # noqa: RUF012
    manner: MotionTraits = MotionTraits()


class PoseFile(schema.Struct, frozen=True):
    """The contents of one file of poses."""

    emotions: dict[str, _Emotion]
    version: int = FORMAT_VERSION
    acting: Acting | None = None


class Look(schema.Struct, frozen=True):
    """An emotion's pose as it was learned from video."""

    pose: Pose
    share: float  # How much of it is the video's. The rest is the prior's.
    strength: Annotated[float, msgspec.Meta(gt=0)]  # At which the data's spans show all of it.


@dataclasses.dataclass(frozen=True, eq=False)
class PoseLibrary:
    synonyms: dict[str, tuple[str, ...]]
    weights: dict[str, Float[np.ndarray, "52"]]
    traits: dict[str, MotionTraits]
    acting: Acting | None = None  # That of the last file that has any.

    def matrix(self, emotions: Sequence[str]) -> Float[np.ndarray, "emotions 52"]:
        """Returns the poses as rows. An emotion that is learned from footage alone has zeros."""
        return np.stack([self.weights.get(name, shapes.vector({})) for name in emotions])

    def named(self) -> dict[str, Pose]:
        """Returns each pose by the names of its shapes, as a model stores it."""
        return {emotion: named(pose) for emotion, pose in self.weights.items()}


def named(pose: Float[np.ndarray, "52"]) -> Pose:
    return {shapes.NAMES[i]: round(float(pose[i]), 4) for i in np.flatnonzero(pose)}


def read_pose_file(path: Path) -> PoseFile:
    data = files.read_yaml(path)
    schema.check_version(data, FORMAT_VERSION, path)
    return schema.convert(data, PoseFile, path)


def load_poses(
    paths: Sequence[files.PathLike] = ("default",), default: PoseFile | None = None
) -> PoseLibrary:
    """Reads pose files. Later ones add to earlier ones, or replace their emotions.

    The path "default" stands for `default`, or else for the shipped library. A word that another
    file gives as a synonym is taken out of it.
    """
    contents = {path: read_pose_file(Path(path)) for path in paths if path != "default"}
    if "default" in paths:
        shipped = default or read_pose_file(assets.POSES)
        contents["default"] = _without_words_of(shipped, list(contents.values()))
    synonyms, weights, traits, acting = {}, {}, {}, None
    for path in paths:
        acting = contents[path].acting or acting
        for written, emotion in contents[path].emotions.items():
            name = fold(written)
            check_name(name, path)
            if name != NEUTRAL:
                synonyms[name], weights[name] = emotion.synonyms, _named_weights(emotion.pose, path)
                traits[name] = _with_eyes_of(weights[name], emotion.manner)
    owners: dict[str, str] = {}
    for name, words in synonyms.items():
        for word in words:
            if (owner := owners.setdefault(fold(word), name)) != name:
                raise InputError(f"the pose files make {word!r} a synonym of {owner} and of {name}")
    return PoseLibrary(synonyms, weights, traits, acting)


def _with_eyes_of(pose: Float[np.ndarray, "52"], manner: MotionTraits) -> MotionTraits:
    """The lids and the gaze are generated, so a pose's `eyeBlink` and `eyeLook` join its manner."""
    yaw, pitch = eyes.look_degrees(pose[None])[0].clip(-30, 30).tolist()
    stated = {
        "lids": float(pose[shapes.group("eyeBlink")].mean()),
        "gaze_yaw": yaw,
        "gaze_pitch": pitch,
    }
    return msgspec.structs.replace(
        manner, **{k: getattr(manner, k) or v for k, v in stated.items()}
    )


def _without_words_of(shipped: PoseFile, own: Sequence[PoseFile]) -> PoseFile:
    entries = [(fold(name), emotion) for file in own for name, emotion in file.emotions.items()]
    taken = {fold(word) for name, e in entries for word in e.synonyms if fold(word) != name}
    return msgspec.structs.replace(shipped, emotions={
        name: msgspec.structs.replace(e, synonyms=tuple(w for w in e.synonyms if w not in taken))
        for name, e in shipped.emotions.items()
        if name not in taken
    })  # fmt: skip


def read_pose(data: object, source: object) -> Float[np.ndarray, "52"]:
    """Checks one mapping of shapes' names to weights."""
    return _named_weights(schema.convert({"pose": data}, _Emotion, source).pose, source)


def _named_weights(pose: Mapping[str, float], path: object) -> Float[np.ndarray, "52"]:
    """Returns a pose as a vector. A name without a side sets each side that isn't named."""
    values: dict[str, float] = {}
    for name, value in sorted(pose.items(), key=lambda item: len(item[0])):
        spellings = [name.lower() + side for side in ("", "left", "right")]
        matches = [shape for shape in shapes.NAMES if shape.lower() in spellings]
        if not matches:
            raise InputError(f"{path}: unknown shape {name!r}.{suggestion(name, shapes.NAMES)}")
        values |= dict.fromkeys(matches, float(value))
    return shapes.vector(values)
