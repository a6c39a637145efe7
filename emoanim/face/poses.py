"""The library of expression poses: the emotions, their synonyms, and how each looks."""

import dataclasses
import re
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from jaxtyping import Float

from emoanim import assets, files, schema
from emoanim.errors import InputError, suggestion
from emoanim.face import shapes
from emoanim.timeline.vocabulary import NEUTRAL, fold

FORMAT_VERSION = 1


class _Emotion(schema.Struct, frozen=True):
    synonyms: tuple[str, ...] = ()
    pose: dict[str, Annotated[float, msgspec.Meta(ge=0, le=1)]] = {}  # noqa: RUF012


class _File(schema.Struct, frozen=True):
    emotions: dict[str, _Emotion]
    version: int = FORMAT_VERSION


@dataclasses.dataclass(frozen=True, eq=False)
class PoseLibrary:
    synonyms: dict[str, tuple[str, ...]]
    # A row of zeros is an emotion that is learned from footage alone.
    weights: Float[np.ndarray, "emotions 52"]


def load_poses(path: Path = assets.POSES) -> PoseLibrary:
    data = files.read_yaml(path)
    schema.check_version(data, FORMAT_VERSION, path)
    emotions = {fold(name): e for name, e in schema.convert(data, _File, path).emotions.items()}
    emotions.pop(NEUTRAL, None)
    if not emotions:
        raise InputError(f"{path} lists no emotion besides neutral")
    for name in emotions:
        if not re.fullmatch(r"[^\W\d]+", name):
            raise InputError(f"{path}: the name {name!r} must be letters and underscores only")
    return PoseLibrary(
        {name: emotion.synonyms for name, emotion in emotions.items()},
        np.stack([_weights(emotion.pose, path) for emotion in emotions.values()]),
    )


def _weights(pose: dict[str, float], path: Path) -> Float[np.ndarray, "52"]:
    """A name without Left or Right sets both sides."""
    values = {}
    for name, value in pose.items():
        spellings = [name.lower() + side for side in ("", "left", "right")]
        matches = [shape for shape in shapes.NAMES if shape.lower() in spellings]
        if not matches:
            raise InputError(f"{path}: unknown shape {name!r}.{suggestion(name, shapes.NAMES)}")
        values |= dict.fromkeys(matches, value)
    return shapes.vector(values)
