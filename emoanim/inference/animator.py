"""Speech and a timeline to an animation."""

import functools
import math
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from jaxtyping import Float

from emoanim import curves, files
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE
from emoanim.audio.decode import open_sound
from emoanim.errors import InputError
from emoanim.face import eyes, landmarks, poses, shapes
from emoanim.inference.animation import Animation
from emoanim.inference.frame_rate import FrameRate, parse_frame_rate
from emoanim.model import store
from emoanim.timeline.spans import strengths_at
from emoanim.timeline.text import read_timeline
from emoanim.timeline.vocabulary import NEUTRAL, Vocabulary

Rest = Mapping[str, float] | files.PathLike | None


class Animator:
    """A loaded model. It compiles on its first use, once for sounds of every length."""

    def __init__(self, model: store.StoredModel) -> None:
        self._model = model
        self._vocabulary = Vocabulary(model.info.emotions)

    @property
    def emotions(self) -> tuple[str, ...]:
        return (NEUTRAL, *self._vocabulary.emotions)

    @property
    def output(self) -> str:
        """What the model predicts: "weights", "offsets" or "landmarks"."""
        return self._model.info.config.output

    def animate(
        self,
        audio: files.PathLike | np.ndarray,
        emotions: files.PathLike | None = None,
        *,
        fps: FrameRate = 30,
        seed: int = 0,
        sample_rate: int | None = None,
        rest: Rest = None,
    ) -> Animation:
        """Animates a face that says `audio` and feels `emotions`.

        Args:
            audio: An audio or video file, or samples shaped [samples] or [samples, channels].
            emotions: A timeline such as "0-1 happy, 1-3 sad:0.5", or a file that holds one.
            fps: Frames a second, such as 24, 29.97 or "30000/1001".
            seed: Chooses the blinks and glances.
            sample_rate: The rate of `audio`, when it is an array.
            rest: A head's own default weights by name, or a YAML or JSON file of them. Only for a
                model whose `output` is "offsets".

        Raises:
            InputError: If an argument can't be used. This comes before any long work.
        """
        rate = parse_frame_rate(fps)
        if seed < 0:
            raise InputError(f"the seed must be 0 or more, not {seed}")
        rest_weights = self._rest_weights(rest)
        sound = open_sound(audio, sample_rate)
        seconds = float(sound.seconds)
        spans = read_timeline(emotions, self._vocabulary, seconds)

        inner_times = np.arange(math.ceil(seconds * FRAME_RATE) + 1) / FRAME_RATE
        inner = self._predictor(
            sound.chunks(SAMPLE_RATE),
            len(inner_times),
            lambda times: strengths_at(spans, self._vocabulary.emotions, times, seconds),
        )
        times = np.arange(math.ceil(sound.seconds * rate)) * rate.denominator / rate.numerator
        outputs = curves.resample(inner, inner_times, times)
        if self.output == "landmarks":
            moves = outputs.reshape(len(times), -1, 3) * landmarks.DISPLACEMENT_UNIT_MM
            points = self._model.constants["rest_landmarks"] + moves
            return Animation(None, rate, sound, points)
        weights = np.clip(outputs + rest_weights, 0, 1)
        jaw, close = shapes.INDEX["jawOpen"], shapes.INDEX["mouthClose"]
        # mouthClose only undoes jawOpen. Beyond that it folds the lower lip over the upper.
        weights[:, close] = np.minimum(weights[:, close], weights[:, jaw])
        return Animation(eyes.with_living_eyes(weights, times, seed), rate, sound)

    def _rest_weights(self, rest: Rest) -> Float[np.ndarray, "52"]:
        if rest is None:
            return shapes.vector({})
        if self.output != "offsets":
            raise InputError(f"a rest is added only to offsets, and this model gives {self.output}")
        source = "rest" if isinstance(rest, Mapping) else rest
        pose = dict(rest) if isinstance(rest, Mapping) else files.read_yaml(Path(rest))
        return poses.read_pose(pose, source)

    @functools.cached_property
    def _predictor(self) -> Callable[..., np.ndarray]:
        # Imported late, so that bad input is refused without waiting for JAX.
        from emoanim.inference.predictor import Predictor

        return Predictor(self._model)


def load(model: files.PathLike | None = None) -> Animator:
    """Loads the shipped model, or a workdir, a checkpoint in one, or an exported model."""
    return _shipped() if model is None else Animator(store.read_model(model))


def animate(
    audio: files.PathLike | np.ndarray,
    emotions: files.PathLike | None = None,
    *,
    fps: FrameRate = 30,
    seed: int = 0,
    sample_rate: int | None = None,
    rest: Rest = None,
    model: files.PathLike | None = None,
) -> Animation:
    """Short for `load(model).animate(...)`. See `Animator.animate`."""
    return load(model).animate(
        audio, emotions, fps=fps, seed=seed, sample_rate=sample_rate, rest=rest
    )


@functools.cache
def _shipped() -> Animator:
    return Animator(store.read_model(store.DEFAULT_MODEL))
