"""The emotions that can be performed: a model's own, and those of a user's pose files."""

import dataclasses
import functools
import os
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from emoanim import files
from emoanim.errors import InputError
from emoanim.face import shapes
from emoanim.face.habits import Habits, Motion
from emoanim.face.poses import load_poses
from emoanim.face.traits import Acting, MotionTraits
from emoanim.model.store import ModelInfo
from emoanim.timeline.vocabulary import fold

PoseFiles = files.PathLike | Sequence[files.PathLike] | None


@dataclasses.dataclass(frozen=True, eq=False)
class EmotionSet:
    """Each emotion's synonyms, traits and pose. The model's come first, in its input's order."""

    synonyms: dict[str, tuple[str, ...]]
    traits: list[MotionTraits]
    poses: Float[np.ndarray, "emotions 52"]  # Zeros where the pose isn't known.
    is_laid_over: Bool[np.ndarray, "emotions"]  # By a user's pose, in place of the network's.
    acting: Acting
    motion: Motion | None = None

    @property
    def habits(self) -> Habits:
        stock = Habits(wander=self.acting.wander, swell=self.acting.swell)
        return self.motion.habits if self.motion else stock

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.synonyms)

    @property
    def identity(self) -> tuple:
        """All that the stages of motion take from it, as a key for their compiled code."""
        poses, flow = (
            (self.poses.tolist(), self.is_laid_over.tolist()),
            self.motion and self.motion.flow,
        )
        return self.traits, poses, self.acting, self.habits, flow


def emotion_set(info: ModelInfo, pose_files: PoseFiles = None) -> EmotionSet:
    """Joins a model's emotions with `pose_files`, whose entries add emotions or change them."""
    paths = [pose_files] if isinstance(pose_files, str | os.PathLike) else pose_files or []
    if paths:
        info.config.require_weights("a pose file")
    own = load_poses(paths)
    posed = {name: pose for name, pose in own.weights.items() if pose.any()}
    stated = {name: manner for name, manner in own.traits.items() if manner != MotionTraits()}
    for name in own.weights.keys() - {*info.emotions, *posed, *stated}:
        raise InputError(f"the new emotion {name!r} needs a pose, like 'pose: {{mouthSmile: 0.5}}'")

    taken = {fold(word) for words in own.synonyms.values() for word in words}
    synonyms = {
        name: (*(w for w in info.emotions.get(name, ()) if fold(w) not in taken), *own_words)
        for name, own_words in (dict.fromkeys(info.emotions, ()) | own.synonyms).items()
    }
    for shape in {shape for pose in info.poses.values() for shape in pose} - set(shapes.NAMES):
        raise InputError(f"the model is damaged: its poses hold the unknown shape {shape!r}")
    poses = {name: shapes.vector(pose) for name, pose in info.poses.items()} | posed
    habits = info.motion.habits if info.motion else Habits()
    manners = {
        name: habits.manner(name, info.traits.get(name, MotionTraits())) for name in synonyms
    }
    return EmotionSet(
        synonyms,
        list((manners | stated).values()),
        np.stack([poses.get(name, shapes.vector({})) for name in synonyms]),
        np.array([name in posed for name in synonyms]),
        info.acting or Acting(),
        info.motion,
    )
