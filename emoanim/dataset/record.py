"""The one record schema, which both the writer and the readers use."""

import dataclasses
import functools
import hashlib
from typing import Any

import msgspec
import numpy as np
import tensorflow_datasets as tfds
from jaxtyping import Bool, Float, Int16, UInt8
from tensorflow_datasets.proto import tf_example_pb2, tf_feature_pb2

from emoanim.audio import activity
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE
from emoanim.audio.hints import WIDTH, Hints
from emoanim.audio.phones import Phone
from emoanim.dataset.manifest import IndexEntry
from emoanim.face import framing, landmarks, mouth, shapes
from emoanim.timeline.spans import Span
from emoanim.timeline.vocabulary import NEUTRAL


@dataclasses.dataclass(frozen=True, eq=False)
class Record:
    """Up to 30 s of one clip. Frames that aren't `valid` hold zeros."""

    path: str
    speaker: str
    known_emotion: str  # Empty if the corpus gave none.
    start: float  # Seconds into the clip's sound.
    audio_delay: float  # Already added to `times`. Take it off for the file's own timing.
    audio: Int16[np.ndarray, "samples"]
    times: Float[np.ndarray, "frames"]  # Seconds from the first sample of `audio`.
    valid: Bool[np.ndarray, "frames"]
    weights: Float[np.ndarray, "frames 52"]  # Calibrated, to drive a rig.
    scores: Float[np.ndarray, "frames 52"]  # As tracked.
    lip_gap: Float[np.ndarray, "frames"]  # As tracked, in millimetres.
    head: Float[np.ndarray, "frames 3"]
    landmarks: Float[np.ndarray, "tracked 478 3"]  # Facing forward. Empty for a phone's take.
    rest_scores: Float[np.ndarray, "52"]  # The speaker's resting face.
    rest_landmarks: Float[np.ndarray, "478 3"]
    crops: UInt8[np.ndarray, "cropped 64 64 3"]  # Only when asked for.
    crop_landmarks: Float[np.ndarray, "cropped 478 2"]
    probabilities: Float[np.ndarray, "windows classes"]  # The recogniser's, every half second.
    spans: list[Span]

    @property
    def samples(self) -> Float[np.ndarray, "samples"]:
        return self.audio.astype(np.float32) / 32768

    @functools.cached_property
    def sounding(self) -> Bool[np.ndarray, "every_20_ms"]:
        return activity.speaking(self.samples, 0)

    @property
    def seconds(self) -> float:
        return len(self.audio) / SAMPLE_RATE


@dataclasses.dataclass(frozen=True, eq=False)
class SpeechRecord(Record):
    """A record of speech with no video, labelled with a teacher's neutral face every 20 ms."""

    hints: Float[np.ndarray, "hinted 66"]  # What the probe reads in each frame, if it was asked.
    phones: list[Phone]  # Where they are known.

    @functools.cached_property
    def sounding(self) -> Bool[np.ndarray, "every_20_ms"]:
        return Hints.of(self.hints).phones[:, 0] < 0.5 if len(self.hints) else super().sounding


def speech_record(
    path: str,
    speaker: str,
    start: float,
    audio: Int16[np.ndarray, "samples"],
    weights: Float[np.ndarray, "frames 52"],
    hints: Float[np.ndarray, "hinted 66"],
    phones: list[Phone],
) -> SpeechRecord:
    empty: dict[str, Any] = {
        name: np.zeros((0, *shape), kind) for name, (kind, shape) in array_types(0).items()
    }
    known: dict[str, Any] = {
        "audio": audio,
        "times": np.arange(len(weights)) / FRAME_RATE,
        "valid": np.ones(len(weights), bool),
        "weights": weights,
        "scores": weights,
        "lip_gap": mouth.lip_gap(weights),
        "head": np.zeros((len(weights), 3)),
        "rest_scores": shapes.vector({}),
        "rest_landmarks": np.zeros((landmarks.COUNT, 3)),
        "spans": [Span(0.0, len(audio) / SAMPLE_RATE, {})],
    }
    return SpeechRecord(
        path, speaker, NEUTRAL, start, 0.0, **(empty | known), hints=hints, phones=phones
    )


# Most of a record's bytes, which few readers want. They are stored last.
BULKY = ("crop_landmarks", "crops", "landmarks")
_TEXTS = ("path", "speaker", "known_emotion")
_NUMBERS = ("start", "audio_delay")


def array_types(
    class_count: int, is_speech: bool = False
) -> dict[str, tuple[type, tuple[int, ...]]]:
    """Returns each array's stored type, and its shape after the first axis."""
    return {
        "audio": (np.int16, ()),
        "times": (np.float32, ()),
        "valid": (np.bool_, ()),
        "weights": (np.float16, (len(shapes.NAMES),)),
        "scores": (np.float16, (len(shapes.NAMES),)),
        "lip_gap": (np.float16, ()),
        "head": (np.float16, (3,)),
        "landmarks": (np.float16, (landmarks.COUNT, 3)),
        "rest_scores": (np.float16, ()),
        "rest_landmarks": (np.float16, (3,)),
        "crops": (np.uint8, (framing.CROP.pixels, framing.CROP.pixels, 3)),
        "crop_landmarks": (np.float16, (landmarks.COUNT, 2)),
        "probabilities": (np.float16, (max(class_count, 1),)),
        **({"hints": (np.float16, (WIDTH,))} if is_speech else {}),
    }


@functools.cache
def tfds_features(class_count: int, is_speech: bool = False) -> Any:
    def tensor(dtype: type, shape: tuple[int, ...]) -> Any:
        # Raw bytes are a hundred times quicker to write than the default list of numbers.
        return tfds.features.Tensor(shape=(None, *shape), dtype=dtype, encoding="bytes")

    span = {"emotion": np.str_, "start": np.float32, "end": np.float32, "strength": np.float32}
    return tfds.features.FeaturesDict(
        dict.fromkeys(_TEXTS + ("phones",) * is_speech, np.str_)
        | dict.fromkeys(_NUMBERS, np.float32)
        | {name: tensor(*layout) for name, layout in array_types(class_count, is_speech).items()}
        | {"spans": tfds.features.Sequence(span)}
    )


def encode(record: Record) -> dict[str, bytes]:
    """Returns an `Example` for each feature. Joined in this order, they parse as one."""
    layout = record.probabilities.shape[1], isinstance(record, SpeechRecord)
    example = {name: getattr(record, name) for name in _TEXTS + _NUMBERS}
    if isinstance(record, SpeechRecord):
        example["phones"] = msgspec.json.encode(record.phones).decode()
    for name, (dtype, _) in array_types(*layout).items():
        example[name] = getattr(record, name).astype(dtype)
    example["spans"] = [
        {"emotion": emotion, "start": span.start, "end": span.end, "strength": strength}
        for span in record.spans
        for emotion, strength in (span.strengths or {NEUTRAL: 0.0}).items()
    ]
    message = tf_example_pb2.Example.FromString(tfds_features(*layout).serialize_example(example))
    features = message.features.feature
    names = sorted(features, key=lambda name: (name in BULKY, name))
    return {name: _example_of(name, features[name]) for name in names}


def _example_of(name: str, feature: Any) -> bytes:
    return tf_example_pb2.Example(features={"feature": {name: feature}}).SerializeToString()


def decode(data: bytes, class_count: int, is_speech: bool = False) -> Record:
    example = tfds_features(class_count, is_speech).deserialize_example_np(data)
    columns = (
        np.ravel(example["spans"][name]).tolist()
        for name in ("emotion", "start", "end", "strength")
    )
    spans = [
        Span(start, end, {} if emotion.decode() == NEUTRAL else {emotion.decode(): strength})
        for emotion, start, end, strength in zip(*columns, strict=True)
    ]
    fields: dict[str, Any] = {name: example[name].decode() for name in _TEXTS}
    fields |= {name: float(example[name]) for name in _NUMBERS}
    fields |= {name: example[name] for name in array_types(class_count, is_speech)}
    if not is_speech:
        return Record(**fields, spans=spans)
    phones = msgspec.json.decode(example["phones"], type=list[Phone])
    return SpeechRecord(**fields, spans=spans, phones=phones)


def decode_light(data: bytes, class_count: int, is_speech: bool = False) -> Record:
    """Decodes the features that come before the bulky arrays, and leaves those empty."""
    empty = tf_feature_pb2.Feature(bytes_list={"value": [b""]})
    return decode(data + b"".join(_example_of(n, empty) for n in BULKY), class_count, is_speech)


def index_entry(record: Record, offset: int = 0, size: int = 0) -> IndexEntry:
    by_emotion: dict[str, float] = {}
    for span in record.spans:
        emotion = next(iter(span.strengths), NEUTRAL)
        by_emotion[emotion] = round(by_emotion.get(emotion, 0) + span.end - span.start, 3)
    sound = hashlib.sha256(record.audio.tobytes()).hexdigest()[:16]
    return IndexEntry(
        offset, size, record.path, record.speaker, record.seconds, by_emotion, sound, record.start
    )
