"""Recognisers of emotion in a voice: the shipped one, and a team's own ONNX model."""

import functools
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

import numpy as np
from jaxtyping import Float

from emoanim import assets, files, processes, schema, tensors
from emoanim.audio.clock import SAMPLE_RATE, SAMPLES_PER_FRAME
from emoanim.audio.encoder_config import EncoderConfig
from emoanim.labellers.onnx_classifier import OnnxClassifier

FORMAT_VERSION = 1
ENCODER = EncoderConfig("tiny", 3)
WINDOW_SAMPLES = 2 * SAMPLE_RATE
Windows = Float[np.ndarray, "windows samples"]
_BATCH = 8  # One shape, so that the encoder is compiled once.
_PEAK_AMPLITUDE, _QUIET_SHARE = 0.2, 0.06


@runtime_checkable
class VoiceRecogniser(Protocol):
    classes: tuple[str, ...]

    def logits(self, windows: Windows) -> Float[np.ndarray, "windows classes"]:
        """Scores windows of `WINDOW_SAMPLES` at 16 kHz."""


class Header(schema.Struct, frozen=True):
    version: int
    classes: tuple[str, ...]


class _ShippedRecogniser:
    """A logistic regression on `VoiceFeatures`. Its arrays are kernel, bias and mel_filters."""

    def __init__(self) -> None:
        data, name = assets.VOICE_EMOTIONS.read_bytes(), "the recogniser"
        self._arrays, header = tensors.unpack_with_header(data, Header, FORMAT_VERSION, name)
        self.classes, self.mel_filters = header.classes, self._arrays["mel_filters"]

    def logits(self, windows: Windows) -> Float[np.ndarray, "windows classes"]:
        # In a server's own process, Whisper would take the XLA threads that live streams need.
        features = processes.call("recogniser", _shipped_features, windows)
        return features @ self._arrays["kernel"] + self._arrays["bias"]

    @functools.cached_property
    def features(self) -> "VoiceFeatures":
        return VoiceFeatures(self.mel_filters)


shipped_recogniser = functools.cache(_ShippedRecogniser)
_one_at_a_time = threading.Lock()  # Or two threads would each load and compile Whisper.


def _shipped_features(windows: Windows) -> Float[np.ndarray, "windows features"]:
    with _one_at_a_time:
        return shipped_recogniser().features(windows)


class _OnnxSettings(schema.Struct, frozen=True):
    classes: tuple[str, ...]
    output: Literal["logits", "probabilities"] = "logits"


class OnnxRecogniser:
    """A model from float samples shaped [1, samples] to a score for each class.

    A YAML file of the same name beside it lists the classes.
    """

    def __init__(self, path: Path) -> None:
        model, beside = files.read_bytes(path), path.with_suffix(".yaml")
        self._settings = schema.convert(files.read_yaml(beside), _OnnxSettings, beside)
        self.classes = self._settings.classes
        silence = np.zeros((1, WINDOW_SAMPLES), np.float32)
        self._model = OnnxClassifier(
            model, path, self.classes, lambda _: silence, "a row of samples"
        )

    def logits(self, windows: Windows) -> Float[np.ndarray, "windows classes"]:
        scores = np.array([self._model.scores(row[None].astype(np.float32)) for row in windows])
        return scores if self._settings.output == "logits" else np.log(np.maximum(scores, 1e-9))


class VoiceFeatures:
    """The mean and deviation of whisper-tiny's third layer over each window's sounding frames."""

    def __init__(self, mel_filters: Float[np.ndarray, "201 80"]) -> None:
        import jax  # Late, so that bad input is refused without waiting for it.

        from emoanim.audio import whisper

        encoder = whisper.encoder(ENCODER)

        def encode(weights: Mapping[str, jax.Array], samples: jax.Array) -> jax.Array:
            return jax.nn.standardize(encoder(weights, samples))

        weights = jax.device_put({**encoder.load(), "mel_filters": mel_filters})
        self._encode = functools.partial(jax.jit(encode), weights)

    def __call__(self, windows: Windows) -> Float[np.ndarray, "windows features"]:
        amplitudes = frame_amplitudes(windows)
        peaks = amplitudes.max(axis=1, keepdims=True) + 1e-9
        levelled = np.pad(windows * _PEAK_AMPLITUDE / peaks, [(0, -len(windows) % _BATCH), (0, 0)])
        batches = levelled.astype(np.float32).reshape(-1, _BATCH, WINDOW_SAMPLES)
        rows = np.concatenate([self._encode(batch) for batch in batches])[: len(windows)]
        shares = (amplitudes > _QUIET_SHARE * peaks) + 1e-9
        shares = (shares / shares.sum(axis=1, keepdims=True))[..., None]
        mean = (shares * rows).sum(axis=1, keepdims=True)
        return np.hstack([mean[:, 0], np.sqrt((shares * (rows - mean) ** 2).sum(axis=1))])


def frame_amplitudes(windows: Windows) -> Float[np.ndarray, "windows frames"]:
    return windows.reshape(len(windows), -1, SAMPLES_PER_FRAME).std(axis=2)
