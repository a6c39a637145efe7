"""A team's own ONNX image classifier as the emotion recogniser."""

import functools
import io
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from jaxtyping import Float
from PIL import Image

from emoanim.audio.clock import SAMPLE_RATE
from emoanim.labellers import windows
from emoanim.labellers.mlp import softmax
from emoanim.labellers.moments import Moments
from emoanim.labellers.onnx_classifier import OnnxClassifier
from emoanim.labellers.subject import Subject
from emoanim.schema import Struct

_DEFAULT_PIXELS = 224


class ImageSettings(Struct, frozen=True):
    """The YAML file beside the model. Its input is (pixel / 255 - mean) / std."""

    classes: tuple[str, ...]
    mean: float | tuple[float, float, float] = 0.0
    std: float | tuple[float, float, float] = 1.0
    channels: Literal["rgb", "bgr"] = "rgb"
    output: Literal["logits", "probabilities"] = "logits"


class ImageRecogniser:
    def __init__(self, model: bytes, settings: ImageSettings, source: str) -> None:
        self.classes, self._settings = settings.classes, settings
        blank = functools.partial(self._batch, Image.new("RGB", (8, 8)))
        # One thread, since every core already has a worker.
        self._model = OnnxClassifier(model, source, self.classes, blank, "one float image", 1)

    def observe(self, subject: Subject) -> Moments:
        return Moments.of(np.zeros((0, 1)), 0.0)

    def probabilities(
        self, subject: Subject, speaker: Moments | None
    ) -> Float[np.ndarray, "windows classes"]:
        times = np.array([time for time, _ in subject.portraits])
        members = windows.window_members(times, len(subject.audio) / SAMPLE_RATE)
        logits = [self._log_probabilities(Image.open(io.BytesIO(p))) for _, p in subject.portraits]
        means = windows.window_means(np.reshape(logits, (-1, len(self.classes))), members)
        return softmax(means) * members.any(axis=1, keepdims=True)

    def _log_probabilities(self, image: Image.Image) -> Float[np.ndarray, "classes"]:
        scores = self._model.scores(self._batch(image, self._model.input.shape))
        return np.log(scores + 1e-9) if self._settings.output == "probabilities" else scores

    def _batch(self, image: Image.Image, stated: Sequence[Any]) -> np.ndarray:
        settings = self._settings
        shape = [size if isinstance(size, int) else _DEFAULT_PIXELS for size in stated]
        is_channels_first = shape[1] in (1, 3)
        height, width, channels = (*shape[2:], shape[1]) if is_channels_first else shape[1:]
        resized = image.convert("L" if channels == 1 else "RGB").resize((width, height))
        pixels = np.asarray(resized).reshape(height, width, channels) / 255
        pixels = pixels[..., ::-1] if settings.channels == "bgr" else pixels
        pixels = ((pixels - settings.mean) / settings.std).astype(np.float32)
        return (pixels.transpose(2, 0, 1) if is_channels_first else pixels)[None]
