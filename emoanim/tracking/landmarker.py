"""MediaPipe's face landmarker, applied to a part of a picture."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import mediapipe
import numpy as np
from jaxtyping import Float
from mediapipe.tasks.python import BaseOptions, vision

from emoanim.face import landmarks, shapes
from emoanim.tracking.video import Picture

MAX_FACES = 4


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


class Detection(NamedTuple):
    """One face in one frame."""

    pixels: Float[np.ndarray, "478 3"]  # In the whole picture.
    scores: Float[np.ndarray, "52"]
    head: Float[np.ndarray, "3"]


class FaceDetector:
    """Finds faces in single pictures. It keeps no state, so one serves every clip."""

    def __init__(self, model: bytes) -> None:
        self._task = _create(model, num_faces=MAX_FACES)

    def find(self, picture: Picture, box: Box) -> list[Float[np.ndarray, "478 3"]]:
        result = self._task.detect(_image(picture, box))
        return [_pixels(face, box) for face in result.face_landmarks]


class Tracker:
    """Follows one face in one box. Asking for more faces would turn its smoothing off."""

    def __init__(self, model: bytes, box: Box) -> None:
        self.box = box
        self._task = _create(
            model,
            running_mode=vision.RunningMode.VIDEO,
            output_face_blendshapes=True,
            output_facial_transformation_matrixes=True,
        )

    def track(self, picture: Picture, time: float) -> Detection | None:
        result = self._task.detect_for_video(_image(picture, self.box), round(time * 1000))
        if not result.face_landmarks:
            return None
        names, scores = zip(
            *((c.category_name, c.score) for c in result.face_blendshapes[0]), strict=True
        )
        return Detection(
            _pixels(result.face_landmarks[0], self.box),
            shapes.by_name(names, np.array(scores)),
            landmarks.head_angles(result.facial_transformation_matrixes[0][:3, :3]),
        )

    def close(self) -> None:
        self._task.close()


def _create(model: bytes, **options: object) -> vision.FaceLandmarker:
    return vision.FaceLandmarker.create_from_options(
        vision.FaceLandmarkerOptions(BaseOptions(model_asset_buffer=model), **options)
    )


def _image(picture: Picture, box: Box) -> mediapipe.Image:
    part = np.ascontiguousarray(picture[box.top : box.bottom, box.left : box.right])
    return mediapipe.Image(mediapipe.ImageFormat.SRGB, part)


def _pixels(points: Sequence[Any], box: Box) -> Float[np.ndarray, "478 3"]:
    """Converts MediaPipe's landmarks, in shares of a box, to pixels of the whole picture."""
    shares = np.array([(point.x, point.y, point.z) for point in points])
    width, height = box.right - box.left, box.bottom - box.top
    return shares * np.array([width, height, width], float) + [box.left, box.top, 0]
