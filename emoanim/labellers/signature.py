"""A few hundred numbers that tell one person from another, with no pretrained face model.

They describe the face's shape, its shading and its colouring, and the voice's timbre. Hair, clothes
and the background are left out, since those change from day to day. A linear map then shrinks the
directions in which one person's clips differ, such as by a smile.
"""

import functools
import io
from collections.abc import Mapping

import numpy as np
import scipy
from jaxtyping import Float
from PIL import Image

from emoanim import assets, schema, tensors
from emoanim.audio import spectrum
from emoanim.audio.clock import SAMPLES_PER_FRAME
from emoanim.face import framing
from emoanim.labellers.subject import Subject

FORMAT_VERSION = 1
FACE_SIZE, VOICE_SIZE = 256, 48
MESH = 468  # The landmarks without the irises, which follow the gaze.
PARTS = ("shape", "shading", "colouring", "voice")
_PORTRAITS = 8
_BLURS_PIXELS = (0.7, 1.5, 3.5)
_VOICED_WITHIN_DB = 15
Arrays = Mapping[str, np.ndarray]


class SignatureHeader(schema.Struct, frozen=True):
    version: int


@functools.cache
def shipped() -> Arrays:
    data = assets.SIGNATURE.read_bytes()
    arrays, _ = tensors.unpack_with_header(data, SignatureHeader, FORMAT_VERSION, assets.SIGNATURE)
    return {
        name: a.astype(np.float32) if a.dtype == np.float16 else a for name, a in arrays.items()
    }


def signature_of(subject: Subject) -> bytes:
    """Returns the face's numbers and then the voice's, as float16. Curves have none."""
    return projected(features(subject, shipped()), shipped()) if subject.portraits else b""


def projected(parts: Arrays, model: Arrays) -> bytes:
    *face, voice = ((parts[name] - model[f"{name}/mean"]) @ model[name] for name in PARTS)
    return np.concatenate([np.sum(face, axis=0), voice]).astype(np.float16).tobytes()


def features(subject: Subject, model: Arrays) -> dict[str, Float[np.ndarray, "_"]]:
    """Averages the two sides of the face, which cancels a light from one side, and a mirror."""
    left, right = model["pairs"]
    shape = mean_shape(subject)
    spread = np.unique(np.linspace(0, len(subject.portraits) - 1, _PORTRAITS).round().astype(int))
    looks = np.mean([_look(subject, *subject.portraits[number]) for number in spread], axis=0)
    shading, colouring = (looks[..., left] + looks[..., right]).reshape(2, -1)
    return {
        "shape": (shape[left] + shape[right] * [-1, 1, 1]).ravel(),
        "shading": shading,
        "colouring": colouring,
        "voice": _timbre(subject.audio, model["mel_filters"]),
    }


def mean_shape(subject: Subject) -> Float[np.ndarray, "468 3"]:
    points = subject.level_landmarks[subject.valid, :MESH].mean(axis=0)
    points -= points.mean(axis=0)
    return points / points.std()


def _look(subject: Subject, time: float, portrait: bytes) -> Float[np.ndarray, "2 2 468"]:
    """Returns the picture's local contrast at two scales, and its colour, at each landmark.

    Logarithms make the light's strength and tint into offsets, which the differences remove.
    """
    picture = np.log(np.asarray(Image.open(io.BytesIO(portrait)).reduce(2), np.float32) + 8)
    points = framing.PORTRAIT.place(subject.landmarks[np.searchsorted(subject.times, time)])

    def sampled(plane: np.ndarray, blur: float) -> np.ndarray:
        blurred = scipy.ndimage.gaussian_filter(plane, blur)
        return scipy.ndimage.map_coordinates(blurred, points[:MESH].T[::-1] / 2 - 0.5, order=1)

    shading = np.diff([sampled(picture.mean(axis=2), blur) for blur in _BLURS_PIXELS], axis=0)
    colour = np.array([sampled(plane, 1) for plane in np.diff(picture).transpose(2, 0, 1)])
    colour -= np.median(colour, axis=1, keepdims=True)
    return np.stack([part / max(part.std(), 0.01) for part in (shading, colour)])


def _timbre(samples: np.ndarray, mel_filters: np.ndarray) -> Float[np.ndarray, "48"]:
    """Returns the mean and the deviation of the loud frames' cepstrum."""
    padded = np.pad(samples, (0, -len(samples) % SAMPLES_PER_FRAME))
    mel = spectrum.log_mel(padded * 0.5 / max(float(np.abs(samples).max()), 1e-4), mel_filters)
    level = 10 * np.log10((10 ** (4 * mel)).sum(axis=1))
    loud = mel[level > np.percentile(level, 90) - _VOICED_WITHIN_DB]
    cepstrum = scipy.fft.dct(loud, norm="ortho")[:, 1 : VOICE_SIZE // 2 + 1]
    return np.concatenate([cepstrum.mean(axis=0), cepstrum.std(axis=0)])
